/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the walk of HotSpot's frames and the recorder tell each other. */
#pragma once

#include "bpf/shared/types.h"

#define HOTSPOT_MAX_HEAPS 4

/* The fields that the walk needs lie this near the start of a code blob or a ConstMethod. */
#define HOTSPOT_HEADER_MAX 512

/* One part of the code cache. A byte for each segment tells how far back to look for its block. */
struct hotspot_heap {
	u64 start, end;
	u64 segment_map;
};

/* Members named after a class and its field are offsets in bytes. */
struct hotspot_setup {
	u64 code_start, code_end; /* around all the heaps */
	struct hotspot_heap heaps[HOTSPOT_MAX_HEAPS];
	u64 interpreter;
	u64 interpreter_size_at; /* of an int, which shrinks once the interpreter is generated */
	u64 call_return;	 /* where a Java method that the VM called returns to */
	u16 release;		 /* 8 for JDK 8 */
	u16 segment_bits;
	u16 bcp_slot; /* how many words below an interpreted frame's pointer */
	u16 block_size, blob_size, nmethod_size, const_method_size, pool_size;
	u16 thread_anchor, thread_stack_base, thread_stack_size, wrapper_anchor;
	u16 blob_name, blob_length, blob_header_size, blob_frame_size, blob_frame_complete;
	u16 blob_code, blob_code_is_offset; /* or else an address */
	u16 nmethod_compile_id, nmethod_stubs, nmethod_original_pc;
	u16 method_const, const_method_pool, const_method_code_size, const_method_name;
	u16 pool_holder, class_name, symbol_hash;
};

/* The VM's JavaFrameAnchor: the last Java frame of a thread that has called out of Java. */
struct hotspot_anchor {
	u64 sp; /* 0 while Java code runs */
	u64 pc; /* 0 for the word below `sp` */
	u64 fp;
};

/*
 * A sample's words come in pairs: a kind with an address, then an identity with a position. A run
 * of frames, leaf first, lies between native frames.
 */
enum hotspot_kind {
	HOTSPOT_RUN,	     /* begins a run: the address is its stack pointer */
	HOTSPOT_INTERPRETED, /* a Method, its fingerprint or 0, and a bytecode's index */
	HOTSPOT_COMPILED,    /* an nmethod, its compile id, and a return address's offset in it */
	HOTSPOT_INTERRUPTED, /* the same, with the offset of the next instruction to run */
	HOTSPOT_STUB,	     /* the name of a code blob, or 0 for the interpreter between methods */
	HOTSPOT_FROZEN,	     /* stands for the frames that a virtual thread has left in the heap */
	HOTSPOT_ASSUMED, /* no frame: the last one's pc, compile id, and bytes taken as pushed */
	HOTSPOT_ASTRAY,	 /* ends a run that led nowhere: only its first frame is certain */
};

#define HOTSPOT_KIND_SHIFT 56
#define HOTSPOT_NO_POSITION 0xffffffff

/*
 * Tells a method from any that takes its address after its class is unloaded. `class_hash` is the
 * random number that the VM drew for the class's name. Never 0.
 */
static inline u32 hotspot_fingerprint(u64 const_method, u64 name, u16 class_hash, u16 code_size)
{
	const u64 odd = 0x9e3779b97f4a7c15;

	return ((const_method * odd + name) * odd + ((u32)class_hash << 16 | code_size)) * odd >>
		       32 |
	       1;
}
