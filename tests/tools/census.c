// SPDX-License-Identifier: BSD-2-Clause
/*
 * Compiles ELF files, or all those under folders, and checks every row against libdw.
 *
 * usage: census [--files] [--sabotage] [--inferred | --sframe] PATH...
 *   --files     a line for each file
 *   --sabotage  damages one rule of each table first, to show that the check can fail
 *   --inferred  checks the rules inferred from machine code with the file's CFI ignored
 *   --sframe    the same for the rules of .sframe
 *
 * Exits with 1 after any disagreement.
 */
#include <fcntl.h>
#include <ftw.h>

#include "format/elf/image.h"
#include "format/unwind/compile.h"
#include "format/unwind/gaps.h"
#include "tests/tools/oracle.h"

#define COMPLAINTS_PER_FILE 20

/* docs/unwinding.md says what each of these counts. */
#define COUNTS(X)         \
	X(files)          \
	X(refused)        \
	X(rows)           \
	X(table_bytes)    \
	X(eh_frame_bytes) \
	X(guessed_bytes)  \
	X(inexpressible)  \
	X(invalid) X(checks) X(unchecked) X(disagreements) X(cfi_bytes) X(inferred_bytes)

struct counts {
#define X(name) u64 name;
	COUNTS(X)
#undef X
};

struct check {
	const char *path;
	const struct table_header *table;
	struct oracle oracle;
	gap_list sections; /* the executable ones */
	struct counts counts;
	int complaints;
};

/* nftw() passes no context. */
static struct {
	bool each_file, sabotage;
	bool inferred; /* the rules are not from CFI, and may know less */
	unsigned sources;
	struct map seen; /* by inode */
	struct counts total;
} census;

static void complain(struct check *check, u64 address, const char *what, int reg)
{
	if (check->complaints++ >= COMPLAINTS_PER_FILE)
		return;
	printf("%s: %#llx: %s", check->path, address, what);
	printf(reg < 0 ? "\n" : " %d\n", reg);
}

static bool register_agrees(const struct unwind_arch *arch, const struct caller *ours,
			    const struct verdict *theirs, int reg)
{
	bool known = ours->known & BIT(reg);

	/* Code shows that a pop has restored a register; CFI often does not say. */
	if (census.inferred && reg < REG_COUNT &&
	    (!known || ours->regs[reg] == machine_register(arch, reg) ||
	     !(theirs->caller.known & BIT(reg))))
		return true;

	/* CFI notes late that arm64's link register was saved or restored. Both places hold it. */
	if (census.inferred && reg == REG_PC && arch == &unwind_arm64 &&
	    (theirs->caller.regs[reg] == machine_register(arch, 30) ||
	     ours->regs[reg] == machine_register(arch, 30)))
		return true;
	if (theirs->caller.known & BIT(reg))
		return known && ours->regs[reg] == theirs->caller.regs[reg];
	if (!known)
		return !(theirs->unchanged & arch->callee_saved & BIT(reg));
	return ((theirs->unchanged | theirs->undefined) & BIT(reg)) &&
	       ours->regs[reg] ==
		       (reg == arch->sp ? ours->regs[REG_CFA] : machine_register(arch, reg));
}

/* The kernel's loop uses these words in place of the step. */
static bool quick_agrees(const struct unwind_arch *arch, u32 quick, const struct caller *caller)
{
	u64 fp = machine_register(arch, arch->fp), fp_below = quick_fp_below(quick);
	u64 cfa = quick_cfa(quick, machine_register(arch, arch->sp), fp);

	if (!quick || (quick & QUICK_ROOT))
		return !quick || caller->kind == RULE_ROOT;
	return !caller->interrupted && caller->regs[arch->sp] == cfa &&
	       caller->regs[REG_PC] == machine_word(cfa - quick_pc_below(quick)) &&
	       caller->regs[arch->fp] == (fp_below ? machine_word(cfa - fp_below) : fp);
}

static void disagree(struct check *check, u64 address, const char *what, int reg)
{
	check->counts.disagreements++;
	complain(check, address, what, reg);
}

static void compare(struct check *check, u64 address, u64 bias, const struct rule *rule,
		    const struct verdict *theirs)
{
	const struct unwind_arch *arch = check->oracle.arch;
	enum rule_kind kind = theirs->caller.kind;

	if (kind == RULE_UNSUPPORTED || rule->kind == RULE_UNSUPPORTED ||
	    (census.inferred && (rule->kind != RULE_STEP || kind != RULE_STEP)))
		return;

	if (!kind && rule->kind && check->oracle.stops_early) {
		check->counts.unchecked++;
		return;
	}

	struct caller ours = table_step(arch, check->table, address, address - bias);

	/* libdw calls a return column undefined if it is a scratch register that no rule mentions.
	 */
	if (kind == RULE_ROOT && ours.kind == RULE_STEP &&
	    theirs->return_column < arch->register_count &&
	    ours.regs[REG_PC] == machine_register(arch, theirs->return_column) &&
	    theirs->return_column < arch->fp) {
		check->counts.unchecked++;
		return;
	}
	check->counts.checks++;
	if (ours.kind != kind)
		return disagree(check, address, "libdw has a rule of kind", kind);
	if (!quick_agrees(arch, rule_quick(rule, address), &ours))
		return disagree(check, address, "the quick word differs from its rule", -1);
	if (kind != RULE_STEP)
		return;
	if (census.inferred &&
	    (ours.regs[REG_CFA] - theirs->caller.regs[REG_CFA] + BIT(31)) >> 32) {
		check->counts.unchecked++;
		return;
	}
	if (ours.interrupted != theirs->caller.interrupted)
		return disagree(check, address, "libdw differs on the signal frame", -1);
	for (int reg = REG_CFA; reg >= 0;
	     reg = reg == REG_PC ? arch->register_count - 1 : reg - 1) {
		if (!register_agrees(arch, &ours, theirs, reg))
			return disagree(check, address, "libdw differs on register", reg);
	}
}

/* Gaps are searched byte by byte, but not in the data that old linkers put among the code. */
static u64 next_in_section(const struct check *check, u64 address, u64 limit)
{
	array_for_each(section, &check->sections) {
		if (section->end > address)
			limit = min_u64(limit, max_u64(section->start, address));
	}
	return limit;
}

/* Checks both ends of each piece into which libdw's rows cut one of ours. */
static void check_row(struct check *check, u64 start, u64 end, u64 bias, const struct rule *rule)
{
	bool valid = false;

	for (u64 address = start; address < end;) {
		struct verdict theirs = oracle_ask(&check->oracle, address);
		u64 next = rule->flags & RULE_PLT ? address + 1 : min_u64(theirs.end, end);

		valid |= theirs.caller.kind != RULE_UNSUPPORTED;
		if (theirs.caller.kind || rule->kind || address == start || next == end)
			compare(check, address, bias, rule, &theirs);
		if (census.inferred && theirs.caller.kind == RULE_STEP) {
			check->counts.cfi_bytes += next - address;
			check->counts.inferred_bytes += rule->kind ? next - address : 0;
		} else if (next - 1 > address) {
			theirs = oracle_ask(&check->oracle, next - 1);
			compare(check, next - 1, bias, rule, &theirs);
		}
		address =
			theirs.caller.kind || rule->kind ? next : next_in_section(check, next, end);
	}
	if (!valid) {
		check->counts.invalid++;
	} else if (rule->kind == RULE_UNSUPPORTED) {
		check->counts.inexpressible++;
		complain(check, start, "inexpressible", -1);
	}
}

static void check_segment(struct check *check, const struct elf_segment *segment,
			  const builder_rows *rows)
{
	u64 bias = segment->address - segment->offset;

	for (size_t i = 0; i <= rows->count; i++) {
		struct builder_row row = i ? rows->items[i - 1] : (struct builder_row){};
		u64 start = max_u64(row.offset, segment->offset);
		u64 end = min_u64(i < rows->count ? rows->items[i].offset : ~0ULL,
				  segment->offset + segment->size);

		if (start < end)
			check_row(check, start + bias, end + bias, bias,
				  table_rule(check->table, row.rule));
	}
}

static void sabotage(struct table_header *table)
{
	struct rule *rule = (struct rule *)table_rule(table, table->rule_count - 1);

	rule->cfa_offset += 8;
	rule->quick = 0;
}

static void check_table(struct check *check, const struct loadable *image,
			const struct unwind_arch *arch)
{
	builder_rows rows = table_rows(check->table);
	Elf *elf = image_open(check->path);
	GElf_Shdr header;

	image_for_each_section(section, elf, &header) {
		const char *name = image_section_name(elf, &header);

		if (header.sh_flags & SHF_EXECINSTR)
			array_push(&check->sections,
				   (struct gap){ header.sh_addr, header.sh_addr + header.sh_size,
						 .is_plt = false });
		if (!strcmp(name, ".eh_frame") || !strcmp(name, ".eh_frame_hdr"))
			check->counts.eh_frame_bytes += header.sh_size;
	}
	oracle_open(&check->oracle, elf, arch);
	array_for_each(segment, &image->segments) {
		if (segment->executable)
			check_segment(check, segment, &rows);
	}
	oracle_close(&check->oracle);
	elf_end(elf);
	array_deinit(&rows);
	array_deinit(&check->sections);
}

static bool has_code(const struct loadable *image)
{
	array_for_each(segment, &image->segments) {
		if (segment->executable && segment->size > sizeof(Elf64_Ehdr))
			return !loadable_section(image, ".text", NULL).failed ||
			       !image->header.e_shnum;
	}
	return false;
}

static void examine(struct check *check)
{
	auto_close int fd = image_open_regular(check->path);
	auto_loadable struct loadable image = {};
	struct table_origin origin = { check->path, "" };
	const struct unwind_arch *arch;
	struct error error;

	if (fd < 0 || loadable_open(&image, fd, &error) ||
	    image.header.e_ident[EI_CLASS] != ELFCLASS64 || !has_code(&image) ||
	    !(arch = unwind_arch_by_machine(image.header.e_machine)))
		return;

	unsigned sources = census.sources ?: TABLE_FROM_CFI;
	auto_free struct table_header *whole = table_compile(&image, &origin, &error);
	auto_free struct table_header *part = table_compile_from(&image, &origin, sources, &error);

	check->counts.files = 1;
	if (!whole || !part) {
		printf("%s: %s\n", check->path, error.message);
		check->counts.refused = 1;
		return;
	}
	check->counts.rows = whole->row_count;
	check->counts.table_bytes = whole->size;
	check->counts.guessed_bytes = table_guessed_bytes(whole);
	if (census.sabotage)
		sabotage(part);
	check->table = part;
	check_table(check, &image, arch);
}

static int visit(const char *path, const struct stat *status, int type __attribute__((unused)),
		 struct FTW *position __attribute__((unused)))
{
	struct check check = { .path = path };

	if (!S_ISREG(status->st_mode) ||
	    map_put(&census.seen, hash_u64(status->st_dev) + status->st_ino, &census))
		return 0;
	examine(&check);
	if (census.each_file && check.counts.files)
		printf("%s: %llu rows, %llu bytes, .eh_frame %llu, guessed %llu\n", path,
		       check.counts.rows, check.counts.table_bytes, check.counts.eh_frame_bytes,
		       check.counts.guessed_bytes);
#define X(name) census.total.name += check.counts.name;
	COUNTS(X)
#undef X
	return 0;
}

int main(int argc, char **argv)
{
	setlinebuf(stdout);
	for (int i = 1; i < argc; i++) {
		auto_free char *path = realpath(argv[i], NULL);

		if (!strcmp(argv[i], "--files")) {
			census.each_file = true;
		} else if (!strcmp(argv[i], "--sabotage")) {
			census.sabotage = true;
		} else if (!strcmp(argv[i], "--inferred")) {
			census.inferred = true;
			census.sources = TABLE_FROM_INFERENCE;
		} else if (!strcmp(argv[i], "--sframe")) {
			census.inferred = true;
			census.sources = TABLE_FROM_SFRAME;
		} else if (!path || nftw(path, visit, 64, FTW_PHYS)) {
			perror(argv[i]);
			return 2;
		}
	}
#define X(name) printf("%-16s%llu\n", #name, census.total.name);
	COUNTS(X)
#undef X
	map_deinit(&census.seen, NULL);
	return census.total.disagreements || census.total.refused;
}
