/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Compiled methods, which the VM calls nmethods: from a place in the code to the Java methods that
 * are active there. The compiler describes some places, its points, each by a chain of scopes from
 * the innermost inlined method outwards. Every call is a point.
 */
#pragma once

#include "record/runtimes/hotspot_methods.h"

#define HOTSPOT_MAX_INLINED 256

struct hotspot_scope {
	struct hotspot_method *method; /* NULL if it is too late to learn */
	u32 bytecode;		       /* or HOTSPOT_NO_POSITION */
};

/* All zero is empty. */
struct hotspot_code {
	struct hotspot_methods methods;
	struct map compiled; /* by a hash of the address and the compile id */
	struct map pushed;   /* by a hash of a pc and the compile id: bytes, at least */
	size_t bytes;	     /* roughly, what those two hold */
	bool knows_flags;
	bool describes_all; /* -XX:+DebugNonSafepoints: every instruction belongs to a point */
};

/* A compiled frame, as the walk found it. */
struct hotspot_place {
	u64 nmethod;
	u32 compile_id;
	u32 offset;	  /* from `nmethod` */
	bool interrupted; /* `offset` is of the next instruction to run, not a return address */
};

void hotspot_code_deinit(struct hotspot_code *code);

/*
 * Fills in the scopes, innermost first, and returns how many: at least 1. Between points, those are
 * the scopes that the points around the place share.
 */
u32 hotspot_code_scopes(struct hotspot_code *code, const struct hotspot_vm *vm,
			const struct hotspot_place *place,
			struct hotspot_scope scopes[HOTSPOT_MAX_INLINED]);

/*
 * Whether the code at `pc`, a stub's if `compile_id` is 0, can have no more than `pushed` bytes on
 * the stack beside its frame. False too if the code can no longer be read.
 */
bool hotspot_code_bears_out(struct hotspot_code *code, const struct hotspot_vm *vm, u64 pc,
			    u32 compile_id, u32 pushed);
