// SPDX-License-Identifier: BSD-2-Clause
#include "record/runtimes/hotspot_flow.h"

#define PUSH_REACH 64 /* instructions */

struct instruction {
	u32 length;
	s64 jump; /* from its start to where it may branch, or 0 */
	s32 pops; /* bytes; negative for a push */
	bool returns, polls;
	bool departs;	 /* never goes on to the next instruction */
	bool dismantles; /* takes the caller's frame pointer back */
};

#ifdef __aarch64__

#include "format/unwind/arm64/code.h"

static s32 bytes_popped(u32 word)
{
	if ((word & 0xbfc003ff) == 0x910003ff) /* add or sub sp, sp, #n */
		return code_bits(word, 10, 12) * (word & BIT(30) ? -1 : 1);
	if ((word & 0xfe8003e0) == 0xa88003e0) /* ldp or stp of x registers that moves sp */
		return 8 * code_signed_bits(word, 15, 7);
	if ((word & 0x3b2007e0) == 0x380007e0) /* the same of one register */
		return code_signed_bits(word, 12, 9);
	return 0;
}

static bool decode(struct cursor code, struct instruction *to)
{
	u32 word = cursor_u32(&code);

	*to = (struct instruction){
		.length = sizeof(word),
		.pops = bytes_popped(word),
		.returns = word == CODE_RET,
		.polls = (word & 0xfffffc1f) == 0xb940001f, /* ldr wzr, [xN] */
		.departs = word >> 26 == 0x05 || (word & 0xffbffc1f) == 0xd61f0000, /* b, br, ret */
		.dismantles = (word & 0xfe407fff) == 0xa8407bfd, /* ldp x29, x30 from sp */
	};
	if ((word & 0xfc000000) == 0x14000000) /* b */
		to->jump = 4 * code_signed_bits(word, 0, 26);
	else if ((word & 0xff000010) == 0x54000000 || (word & 0x7e000000) == 0x34000000)
		to->jump = 4 * code_signed_bits(word, 5, 19); /* b.cond, cbz, cbnz */
	else if ((word & 0x7e000000) == 0x36000000)
		to->jump = 4 * code_signed_bits(word, 5, 14); /* tbz, tbnz */
	return !code.failed;
}

#else

/* Not decode_instruction(), which refuses the runs of zeros that lie amid HotSpot's code. */
#include <Zydis/Zydis.h>

#define SP 4 /* among the registers */

static s32 bytes_popped(const ZydisDecodedInstruction *found)
{
	const struct ZydisDecodedInstructionRaw_ *raw = &found->raw;
	bool wide = raw->rex.W && !raw->rex.R && !raw->rex.X && !raw->rex.B;
	bool to_sp =
		wide && (found->opcode | 2) == 0x83 && raw->modrm.mod == 3 && raw->modrm.rm == SP;

	switch (found->mnemonic) {
	case ZYDIS_MNEMONIC_POP:
	case ZYDIS_MNEMONIC_POPFQ:
		return sizeof(u64);
	case ZYDIS_MNEMONIC_PUSH:
	case ZYDIS_MNEMONIC_PUSHFQ:
		return -(s32)sizeof(u64);
	case ZYDIS_MNEMONIC_ADD:
		return to_sp ? raw->imm[0].value.s : 0;
	case ZYDIS_MNEMONIC_SUB:
		return to_sp ? -raw->imm[0].value.s : 0;
	case ZYDIS_MNEMONIC_LEA:
		return wide && raw->modrm.reg == SP && raw->sib.base == SP && raw->sib.index == SP ?
			       raw->disp.value :
			       0;
	default:
		return 0;
	}
}

static bool decode(struct cursor code, struct instruction *to)
{
	ZydisDecodedInstruction found;
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, NULL, code.at, cursor_left(&code),
						      &found)))
		return false;
	*to = (struct instruction){
		.length = found.length,
		.pops = bytes_popped(&found),
		.returns = found.mnemonic == ZYDIS_MNEMONIC_RET,
		.departs = found.mnemonic == ZYDIS_MNEMONIC_RET ||
			   found.mnemonic == ZYDIS_MNEMONIC_JMP ||
			   found.mnemonic == ZYDIS_MNEMONIC_HLT,
		/* leave, or pop rbp */
		.dismantles = found.length == 1 && (found.opcode == 0xc9 || found.opcode == 0x5d),
		/* test [memory], eax */
		.polls = found.mnemonic == ZYDIS_MNEMONIC_TEST && found.opcode == 0x85 &&
			 found.raw.modrm.mod != 3 && !found.raw.modrm.reg,
	};
	if (found.raw.imm[0].is_relative && found.mnemonic != ZYDIS_MNEMONIC_CALL)
		to->jump = found.length + found.raw.imm[0].value.s;
	return true;
}

#endif

static bool decode_at(struct cursor code, u32 at, struct instruction *to)
{
	return cursor_bytes(&code, at) && decode(code, to);
}

/* The last poll of the loop whose branch back is at `end`, unless it is an inner loop's. */
static u32 find_own_poll(struct cursor code, u32 start, u32 end)
{
	struct instruction next;
	u32 poll = 0;

	for (u32 at = start; at < end && decode_at(code, at, &next); at += next.length) {
		if (next.polls)
			poll = at;
		else if (next.jump < 0 && at + next.jump > start && at + next.jump <= poll)
			poll = 0;
	}
	return poll;
}

struct hotspot_flow hotspot_flow_at(struct cursor code, u32 place)
{
	struct hotspot_flow flow = {};
	struct instruction next;
	u32 at = place;

	/* Slow paths come after a return, and jump back without looping. */
	for (; !flow.poll && decode_at(code, at, &next) && !next.returns; at += next.length) {
		s64 target = at + next.jump;

		if (next.jump < 0 && target >= 0 && target <= place)
			flow = (struct hotspot_flow){ find_own_poll(code, target, at), target, at };
	}
	return flow;
}

u32 hotspot_pushed_before(struct cursor code)
{
	struct instruction next;
	s64 popped = 0, most = 0;
	u32 at = 0;

	/* An epilogue gives up the frame itself, just before it takes the frame pointer back. */
	for (int i = 0; i < PUSH_REACH && decode_at(code, at, &next) && !next.dismantles; i++) {
		most = popped > most ? popped : most;
		if (next.departs && next.jump <= 0)
			break;
		popped += next.pops;
		at += next.departs ? next.jump : next.length;
	}
	return most;
}
