/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Allocation, growable arrays and scope guards.
 *
 * These allocators never return NULL: running out of memory ends the process with a message. A
 * size that comes from outside must therefore be checked against a stated limit first.
 */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "bpf/shared/types.h"

void *mem_zalloc(size_t size) __attribute__((returns_nonnull));
void *mem_resize(void *block, size_t count, size_t size) __attribute__((returns_nonnull));
void *mem_dup(const void *bytes, size_t size) __attribute__((returns_nonnull));
char *mem_strdup(const char *text) __attribute__((returns_nonnull));
char *mem_strndup(const char *text, size_t limit) __attribute__((returns_nonnull));
char *mem_printf(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

/* Returns `items`, moved if need be so that it holds `count` elements of `size` bytes. */
void *mem_grow(void *items, size_t *capacity, size_t count, size_t size)
	__attribute__((returns_nonnull));

/* A growable array. All zero is empty; growth moves the elements. */
#define ARRAY(type)              \
	struct {                 \
		type *items;     \
		size_t count;    \
		size_t capacity; \
	}

/* Makes room for so many elements in all. */
#define array_reserve(array, room) \
	((array)->items =          \
		 mem_grow((array)->items, &(array)->capacity, room, sizeof(*(array)->items)))

/* Appends an element; the rest of the arguments are an expression of the element's type. */
#define array_push(array, ...)                                    \
	do {                                                      \
		if ((array)->count == (array)->capacity)          \
			array_reserve(array, (array)->count + 1); \
		(array)->items[(array)->count] = (__VA_ARGS__);   \
		(array)->count++;                                 \
	} while (0)

/* Declares `item`, a pointer to each element in turn. */
// NOLINTBEGIN(bugprone-macro-parentheses)
#define array_for_each(item, array)                                                             \
	for (__auto_type item = (array)->items; item && item < (array)->items + (array)->count; \
	     item++)
// NOLINTEND(bugprone-macro-parentheses)

/* -1, 0 or 1, as the comparisons of array_sort() return. */
static inline int compare_u64(u64 a, u64 b)
{
	return (a > b) - (a < b);
}

#define array_sort(array, compare)                                                               \
	do {                                                                                     \
		if ((array)->count > 1)                                                          \
			qsort((array)->items, (array)->count, sizeof(*(array)->items), compare); \
	} while (0)

#define array_deinit(array)                             \
	do {                                            \
		free((array)->items);                   \
		(array)->items = NULL;                  \
		(array)->count = (array)->capacity = 0; \
	} while (0)

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* Runs `function(&variable)` when the variable leaves its scope, which clang 14 counts as no use.
 */
#define on_exit_scope(function) __attribute__((cleanup(function), unused))
#define auto_free on_exit_scope(guard_free)
#define auto_close on_exit_scope(guard_close)
#define auto_fclose on_exit_scope(guard_fclose)

static inline void guard_free(void *pointer)
{
	free(*(void **)pointer);
}

static inline void guard_close(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}

static inline void guard_fclose(FILE **file)
{
	if (*file)
		fclose(*file);
}

/* Moves a pointer out of a guarded variable. */
#define take_pointer(pointer)                       \
	({                                          \
		typeof(pointer) taken_ = (pointer); \
		(pointer) = NULL;                   \
		taken_;                             \
	})

static inline int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}
