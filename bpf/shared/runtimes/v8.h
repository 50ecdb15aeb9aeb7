/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What the V8 walker and the recorder tell each other.
 *
 * The collector moves objects, so no address leaves a sample. A script, a function and a piece of
 * its code each get a key, made of numbers that V8 never gives out twice. Notes say what a key
 * stands for, with bytes that are copied at the time of the sample.
 */
#pragma once

#include "bpf/shared/types.h"

/* The kinds of heap object that the walker reads. */
enum v8_class {
	V8_SHARED, /* SharedFunctionInfo: what all closures of a function have in common */
	V8_SCRIPT,
	V8_DEBUG_INFO,
	V8_SCOPE_INFO,
	V8_BYTECODE,
	V8_POSITIONS, /* the array of bytes that maps bytecode to source */
	V8_CODE,
	V8_CODE_HEADER, /* what precedes the instructions; in V8 10 that is the Code itself */
	V8_CLASS_COUNT	/* a power of two, for the verifier */
};

/* What differs between versions. Fields are offsets in bytes, unless they say otherwise. */
struct v8_layout {
	u16 types[V8_CLASS_COUNT]; /* instance types */

	u16 isolate_self;
	u16 isolate_exit_frame; /* the last frame that called C++, or 0 while JavaScript runs */
	u16 isolate_handler;	/* in the innermost entry frame, or 0 without one */
	u16 isolate_fast_fp;	/* a call to C that makes no exit frame */
	u16 isolate_fast_pc;
	u16 isolate_builtin; /* the address of one builtin */

	u16 function_shared;
	u16 shared_name; /* a string, or a ScopeInfo */
	u16 shared_script;
	u16 shared_number; /* of the function within its script */
	u16 scope_locals;
	u16 scope_start; /* 0 where the start follows the names */
	u16 bytecode_positions;
	u16 bytecode_data;

	u16 code_header_size;
	u16 code_data;	/* the deoptimisation data, or baseline code's bytecode */
	u16 code_table; /* from offsets in the code to the source, or to the bytecode */
	u16 code_flags;
	u16 code_size;
	u16 baseline_kind; /* in the flags; Maglev's and Turbofan's follow */

	u16 deopt_literals;
	u16 deopt_id; /* followed by the function, its inlined calls, and where the exits begin */

	bool shared_is_wrapped;	    /* in the deoptimisation data */
	bool entry_saves_fast_call; /* an entry frame holds isolate_fast_fp too */
	bool allocates_without_row; /* optimised code's calls for memory have no source position */
};

struct v8_setup {
	u64 image_start; /* the code of the file that holds V8 */
	u64 image_size;
	struct v8_layout layout;
};

/*
 * A sample's words are its stack pointer, and two for each frame: a key, and its place.
 * The place has the frame's distance from the stack pointer in its upper half.
 */
#define V8_PLACE_NATIVE                                                          \
	1 /* the key is the address of a builtin that runs on its caller's frame \
	   */
#define V8_PLACE_OFFSET_SHIFT 1
#define V8_NO_OFFSET 0x7fffffff

enum v8_part {
	/* The first note of each key: */
	V8_IS_SCRIPT,	   /* `value` is the number of lines before its first */
	V8_IS_FUNCTION,	   /* `link` is its script or 0, and `value` its start in the source */
	V8_IS_INTERPRETED, /* for all code, `link` is the function */
	V8_IS_BASELINE,	   /* but here it is the interpreted code */
	V8_IS_MAGLEV,	   /* for the optimised two, `value` is the offset of the first exit */
	V8_IS_TURBOFAN,

	V8_INLINED_FUNCTION, /* number `value` is `link` */

	/* Sequences, in pieces. The first piece's `value` is the length of the whole. */
	V8_NAME,
	V8_SOURCE,
	V8_TABLE,
	V8_BYTECODES,
	V8_INLINED_CALLS,
};

#define V8_NOTE_BYTES 8192

/*
 * A sequence's notes end at this many elements. A source that is in one piece also has its address
 * in its first note's `link`, and if it is any longer than this, the collector never moves it.
 */
#define V8_MAX_SEQUENCE (128 << 10)

struct v8_note {
	u64 key;
	u64 link;
	u32 value;
	u32 start; /* in a sequence, the elements before these */
	u32 size;  /* of the bytes that follow */
	u16 part;
	u16 wide; /* the elements are UTF-16 */
};
