/* SPDX-License-Identifier: BSD-2-Clause */
/* Tells the BPF walker of code that a later process may map again. See bpf/shared/known.h. */
#pragma once

#include "bpf/shared/known.h"
#include "record/stacks/kernel/views.h"

struct known {
	struct programs *programs;
	u64 settled_before; /* by the wall clock; a file that was written later is not known */
	u32 version;	    /* these two are as at the last known_add() */
	u32 tables_loaded;
	u32 last_id;
	struct known_code entries[1 << KNOWN_BITS]; /* what the index leads to; or all zero */
};

/* Free the result with free(). */
struct known *known_create(struct programs *programs);

/* Publishes the mappings whose tables are loaded. `tables_loaded` is the binaries'. */
void known_add(struct known *known, const struct code_map *code, u32 tables_loaded);

/* Call before a table's place in the arena is given back. */
void known_forget_table(struct known *known, u32 location);
