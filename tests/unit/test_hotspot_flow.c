// SPDX-License-Identifier: BSD-2-Clause
#include "tests/unit/unit.h"

#include "record/runtimes/hotspot_flow.h"

#ifdef __aarch64__
/* cmp; b.eq 1f; stp x1, x2, [sp, #-16]!; bl; ldp x1, x2, [sp], #16; 1: the same again; ret */
static const u32 compares[] = { 0xeb02003f, 0x54000080, 0xa9bf0be1, 0x97fffffd,
				0xa8c10be1, 0xa8c10be1, 0xd65f03c0 };
/* b 1f; ret; 1: add sp, sp, #32; ldr q0, [sp], #16; ldr x0, [sp, #16]; ret */
static const u32 jumps[] = {
	0x14000002, 0xd65f03c0, 0x910083ff, 0x3cc107e0, 0xf9400be0, 0xd65f03c0
};
/* add x1, sp, #8; add sp, sp, #1024; ldp x29, x30, [sp], #16; ret */
static const u32 ends[] = { 0x910023e1, 0x911003ff, 0xa8c17bfd, 0xd65f03c0 };
/* sub sp, sp, #16; bl; add sp, sp, #16; ldp x29, x30, [sp, #48]; add sp, sp, #64; ret */
static const u32 calls[] = {
	0xd10043ff, 0x97ffffee, 0x910043ff, 0xa9437bfd, 0x910103ff, 0xd65f03c0
};
#else
/* cmp; je 1f; push rsi; push rcx; call; pop rcx; pop rsi; 1: pop rcx; pop rsi; ret */
static const char compares[] =
	"\x48\x39\xce\x74\x09\x56\x51\xe8\xf4\xff\xff\xff\x59\x5e\x59\x5e\xc3";
/* jmp 1f; ret; 1: lea rsp, [rsp + 32]; add rsp, 8; popf; ret */
static const char jumps[] = "\xeb\x01\xc3\x48\x8d\x64\x24\x20\x48\x81\xc4\x08\0\0\0\x9d\xc3";
/* add r12, 8; lea r12, [rsp + 8]; add rsp, 64; pop rbp; ret */
static const char ends[] = "\x49\x83\xc4\x08\x4c\x8d\x64\x24\x08\x48\x83\xc4\x40\x5d\xc3";
/* sub rsp, 16; call; add rsp, 16; leave; pop rcx; ret */
static const char calls[] = "\x48\x83\xec\x10\xe8\xc6\xff\xff\xff\x48\x83\xc4\x10\xc9\x59\xc3";
#endif

#define PUSHED(code) hotspot_pushed_before(cursor_over(code, sizeof(code)))

TEST(pops_count_beyond_branches_and_jumps)
{
	assert_int_equal(PUSHED(compares), 16);
	assert_int_equal(PUSHED(jumps), 48);
}

TEST(epilogues_and_later_pushes_do_not_count)
{
	assert_int_equal(PUSHED(ends), 0);
	assert_int_equal(PUSHED(calls), 0);
}

UNIT_MAIN(cmocka_unit_test(pops_count_beyond_branches_and_jumps),
	  cmocka_unit_test(epilogues_and_later_pushes_do_not_count))
