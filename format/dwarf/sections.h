/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Inflating a file's DWARF ahead of libdw, which would inflate every section, and with zlib. That
 * takes about twice as long.
 */
#pragma once

#include <gelf.h>

#include "format/base/memory.h"

/* All zero is empty. */
typedef ARRAY(void *) inflated_sections;

/*
 * Changes what `elf` says of its compressed sections: those that give functions and lines become
 * plain, and the others empty. One that cannot be inflated is left to libdw.
 */
void sections_inflate(inflated_sections *sections, Elf *elf);

/* Once the Elf is no longer read. */
void sections_release(inflated_sections *sections);
