/* SPDX-License-Identifier: BSD-2-Clause */
/* The contents of a compressed section. */
#pragma once

#include "format/base/cursor.h"

/* `method` is the header's ELFCOMPRESS_ value. Returns whether `packed` gave just `size` bytes. */
bool inflate_exactly(u32 method, struct cursor packed, void *to, u64 size);
