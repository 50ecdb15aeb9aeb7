/* SPDX-License-Identifier: BSD-2-Clause */
/* Telling files apart. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

static inline bool same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}
