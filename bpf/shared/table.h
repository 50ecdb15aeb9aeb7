/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * An unwind table: for each byte of a file's code, the rule that finds the caller.
 *
 *	header | rules | ops | index | rows
 *
 * Code is addressed by file offset and cut into blocks. index[b] locates the first row of block b,
 * and index[b + 1] its end. A row is three bytes: an offset in the block and a rule number. It
 * holds until the next row, in whatever block. A row before block 0, and the last row, are
 * RULE_NONE. Every location in a table counts from the table's start.
 */
#pragma once

#include "bpf/shared/types.h"

#define TABLE_BLOCK_BITS 9
#define TABLE_BLOCK_SIZE (1U << TABLE_BLOCK_BITS)
#define TABLE_ROW_SIZE 3
#define TABLE_MAX_RULES (1U << (8 * TABLE_ROW_SIZE - TABLE_BLOCK_BITS))

struct table_header {
	u64 base; /* the file offset of block 0 */
	u32 size; /* of the whole table */
	u32 index;
	u32 block_count;
	u32 row_count;
	u32 rule_count;
	u32 unused;
};

/* Registers have their DWARF numbers, below REG_COUNT. These come after them. */
enum {
	REG_COUNT = 32,
	REG_PC = REG_COUNT, /* as a target only: the return address */
	REG_CFA,	    /* the canonical frame address; as a target, it changes for later ops */
	REG_NONE,
	REG_THREAD, /* as a base only: the thread pointer, which only BPF knows */
};

enum rule_kind {
	RULE_NONE, /* nothing is known here; always rule 0 */
	RULE_STEP,
	RULE_ROOT,	  /* nothing called this code */
	RULE_UNSUPPORTED, /* the CFI is beyond struct rule; always rule 1 */
};

enum rule_flags {
	RULE_DEREF = 1 << 0,   /* see struct rule */
	RULE_PLT = 1 << 1,     /* the CFA is a word higher where (pc & 15) >= cfa_inner */
	RULE_SIGNAL = 1 << 2,  /* the caller was interrupted, so its pc is no return address */
	RULE_PLANTED = 1 << 3, /* returned to without having made a call, so named by its pc */
	RULE_SWITCH = 1 << 4,  /* the caller may be on another stack */
	RULE_GUESSED = 1 << 5, /* inferred from the machine code */
	RULE_CLONE = 1 << 6,   /* a root where register 0 is zero: the child's side of clone */
	RULE_NARROW = 1 << 7,  /* of 32-bit code, whose words are four bytes */
};

/*
 * CFA = cfa_base + cfa_offset, or with RULE_DEREF
 * CFA = load(cfa_base + cfa_index * 8 + cfa_inner) + cfa_offset.
 *
 * In the caller, the stack pointer is the CFA and callee-saved registers are unchanged, unless an
 * op says otherwise. A RULE_STEP has an op for REG_PC.
 */
struct rule {
	u32 quick; /* the same rule as a QUICK word, or 0; see rule_quick() */
	s32 cfa_offset;
	s32 cfa_inner;
	u32 ops;
	u8 op_count;
	u8 kind;
	u8 flags;
	u8 cfa_base;
	u8 cfa_index; /* REG_NONE for no index */
	u8 unused[3];
};

#define RULE_MAX_OPS (REG_COUNT + 1)

/* The caller's `target` is base + offset, or what is stored there. */
struct rule_op {
	s32 offset;
	u8 target;
	u8 base; /* REG_NONE: the value is lost */
	u8 load;
	u8 align; /* if not 0, base - 8 rounded down to 1 << align takes the base's place */
};

/*
 * A QUICK word holds an ordinary rule as far as the stack pointer, the frame pointer and the
 * return address go. Distances are in words: from the base up to the CFA, and from the CFA down
 * to each slot. A frame-pointer slot of 0 means unchanged. No word is 0.
 */
#define QUICK_GUESSED 1U /* only the express walk uses such a word */
#define QUICK_ROOT 2U
#define QUICK_FROM_FP 4U
#define QUICK_SLOT_MAX 127U
#define QUICK_FP_SHIFT 3
#define QUICK_PC_SHIFT 10
#define QUICK_CFA_SHIFT 17
#define QUICK_CFA_MAX ((1U << (32 - QUICK_CFA_SHIFT)) - 1)

/* A PLT's word holds only before a stub's push. `address` is a pc, or the byte before one. */
static inline u32 rule_quick(const struct rule *rule, u64 address)
{
	return (rule->flags & RULE_PLT) && (address & 15) + 1 >= (u32)rule->cfa_inner ? 0 :
											rule->quick;
}

static inline u64 quick_cfa(u64 quick, u64 sp, u64 fp)
{
	return (quick & QUICK_FROM_FP ? fp : sp) + (quick >> QUICK_CFA_SHIFT) * 8;
}

/* How many bytes below the CFA the return address lies. */
static inline u64 quick_pc_below(u64 quick)
{
	return (quick >> QUICK_PC_SHIFT & QUICK_SLOT_MAX) * 8;
}

/* The same for the frame pointer, or 0 if that is unchanged. */
static inline u64 quick_fp_below(u64 quick)
{
	return (quick >> QUICK_FP_SHIFT & QUICK_SLOT_MAX) * 8;
}

static inline u32 row_offset(const u8 *row)
{
	return (row[0] | row[1] << 8) & (TABLE_BLOCK_SIZE - 1);
}

static inline u32 row_rule(const u8 *row)
{
	return (row[1] | row[2] << 8) >> (TABLE_BLOCK_BITS - 8);
}

static inline u32 rule_location(u32 number)
{
	return sizeof(struct table_header) + number * sizeof(struct rule);
}
