/* SPDX-License-Identifier: BSD-2-Clause */
/* Memory that is filled at once, where page faults would cost as much as the filling. */
#pragma once

#include <sys/mman.h>

#include "format/base/memory.h"

#define HUGE_PAGE (2 << 20)

/* A block for free() and mem_resize(), on huge pages if it is large and the kernel has some. */
static inline void *huge_allocate(size_t size)
{
	void *block;

	if (size < HUGE_PAGE || posix_memalign(&block, HUGE_PAGE, size))
		return mem_resize(NULL, size, 1);
	madvise(block, ALIGN_DOWN(size, HUGE_PAGE), MADV_HUGEPAGE);
	return block;
}

/* Gives an empty ARRAY such a block, with room for so many elements. */
#define huge_reserve(array, room) \
	((array)->items = huge_allocate(((array)->capacity = (room)) * sizeof(*(array)->items)))
