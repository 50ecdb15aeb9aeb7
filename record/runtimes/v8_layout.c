// SPDX-License-Identifier: BSD-2-Clause
#include "record/runtimes/v8_layout.h"

#include <stdarg.h>

#include "format/elf/exports.h"

#define MAJOR_SYMBOL "_ZN2v88internal7Version6major_E"
#define MINOR_SYMBOL "_ZN2v88internal7Version6minor_E"
#define SIZES_SYMBOL "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE"

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the order is for the table's reader
struct v8_version {
	int major, minor;
	bool flags_in_offsets;
	const char *header_type, *positions_type;
	struct v8_layout layout; /* what no symbol gives, or gives rightly, in every version */
};

#define ISOLATE(self, exit_frame, handler, fast_fp, fast_pc, builtin)                             \
	.isolate_self = (self), .isolate_exit_frame = (exit_frame), .isolate_handler = (handler), \
	.isolate_fast_fp = (fast_fp), .isolate_fast_pc = (fast_pc), .isolate_builtin = (builtin)

#define CODE(data, table, flags, size) \
	.code_data = (data), .code_table = (table), .code_flags = (flags), .code_size = (size)

#define OBJECTS_UNTIL_12 \
	.shared_name = 16, .shared_script = 32, .deopt_literals = 32, .deopt_id = 56

#define OBJECTS_FROM_13                                                               \
	.shared_name = 24, .shared_script = 40, .deopt_literals = 40, .deopt_id = 64, \
	.scope_start = 32, .bytecode_positions = 24, .shared_is_wrapped = true,       \
	.entry_saves_fast_call = true, CODE(8, 16, 52, 56)

#define STREAM "InstructionStream__INSTRUCTION_STREAM"
#define BYTES "ByteArray__BYTE_ARRAY"
#define TRUSTED_BYTES "TrustedByteArray__TRUSTED_BYTE_ARRAY"

/* clang-format off */
static const struct v8_version versions[] = {
	/* node 18 */
	{ 10, 2, false, "Code__CODE", BYTES,
	  { ISOLATE(0x44c8, 0x4538, 0x4540, 0x100, 0x108, 64), OBJECTS_UNTIL_12,
	    CODE(16, 24, 48, 40), .bytecode_positions = 32, .allocates_without_row = true } },
	/* node 20 */
	{ 11, 3, false, STREAM, BYTES,
	  { ISOLATE(0x110, 0x180, 0x188, 0xe8, 0xf0, 72), OBJECTS_UNTIL_12,
	    CODE(16, 24, 48, 56), .bytecode_positions = 32, .allocates_without_row = true } },
	/* node 22 */
	{ 12, 4, false, STREAM, TRUSTED_BYTES,
	  { ISOLATE(0x170, 0x110, 0x198, 0xf0, 0xf8, 80), OBJECTS_UNTIL_12,
	    CODE(8, 16, 48, 52), .bytecode_positions = 24 } },
	/* node 24 */
	{ 13, 6, false, STREAM, TRUSTED_BYTES,
	  { ISOLATE(0x1a0, 0x140, 0x1c8, 0x128, 0x120, 88), OBJECTS_FROM_13 } },
	/* node 25 */
	{ 14, 1, true, STREAM, TRUSTED_BYTES,
	  { ISOLATE(0x1a8, 0x148, 0x1d0, 0x130, 0x128, 88), OBJECTS_FROM_13 } },
	/* node 26 */
	{ 14, 6, true, STREAM, TRUSTED_BYTES,
	  { ISOLATE(0x1a8, 0x148, 0x1d0, 0x130, 0x128, 88), OBJECTS_FROM_13 } },
};
/* clang-format on */

#define KNOWN_NODES "18, 20, 22, 24, 25 and 26"

struct v8_symbols {
	const struct loadable *image;
	char missing[128]; /* the first that was asked for in vain */
};

bool v8_is_in(const struct loadable *image)
{
	Elf64_Sym symbol;

	return exports_find(image, MAJOR_SYMBOL, &symbol);
}

/* The value of an int. One that is 0 may have no bytes in the file. */
__attribute__((format(printf, 2, 3))) static int fact(struct v8_symbols *symbols,
						      const char *format, ...)
{
	char name[sizeof(symbols->missing)];
	va_list arguments;
	Elf64_Sym entry;
	int value = 0;

	va_start(arguments, format);
	vsnprintf(name, sizeof(name), format, arguments);
	va_end(arguments);

	if (exports_find(symbols->image, name, &entry))
		loadable_copy(symbols->image, entry.st_value, &value, sizeof(value));
	else if (!*symbols->missing)
		memcpy(symbols->missing, name, sizeof(name));
	return value;
}

static void read_layout(struct v8_layout *layout, const struct v8_version *version,
			struct v8_symbols *symbols)
{
	const char *const types[V8_CLASS_COUNT] = {
		[V8_SHARED] = "SharedFunctionInfo__SHARED_FUNCTION_INFO",
		[V8_SCRIPT] = "Script__SCRIPT",
		[V8_DEBUG_INFO] = "DebugInfo__DEBUG_INFO",
		[V8_SCOPE_INFO] = "ScopeInfo__SCOPE_INFO",
		[V8_BYTECODE] = "BytecodeArray__BYTECODE_ARRAY",
		[V8_POSITIONS] = version->positions_type,
		[V8_CODE] = "Code__CODE",
		[V8_CODE_HEADER] = version->header_type,
	};

	*layout = version->layout;
	for (int i = 0; i < V8_CLASS_COUNT; i++)
		layout->types[i] = fact(symbols, "v8dbg_type_%s_TYPE", types[i]);
	layout->function_shared =
		fact(symbols, "v8dbg_class_JSFunction__shared__SharedFunctionInfo");
	layout->shared_number = fact(symbols, "v8dbg_class_SharedFunctionInfo__flags__int") + 4;
	layout->scope_locals = 8 + 8 * fact(symbols, "v8dbg_scopeinfo_idx_first_vars");
	layout->bytecode_data = fact(symbols, "v8dbg_class_BytecodeArray__data__uintptr_t");
	layout->code_header_size =
		fact(symbols, "v8dbg_class_%.*s__instruction_start__uintptr_t",
		     (int)strcspn(version->header_type, "_"), version->header_type);
	layout->baseline_kind = fact(symbols, "v8dbg_CodeKindBaseline");
}

void v8_build_read_bytecodes(struct v8_build *build, const struct loadable *image)
{
	struct v8_encodings *encodings = &build->encodings;
	Elf64_Sym sizes;

	if (exports_find_any(image, SIZES_SYMBOL, &sizes) &&
	    sizes.st_size <= sizeof(encodings->bytecode_sizes))
		encodings->bytecode_count =
			loadable_copy(image, sizes.st_value, encodings->bytecode_sizes,
				      sizes.st_size) /
			3;
}

int v8_build_read(struct v8_build *build, const struct loadable *image, struct error *error)
{
	struct v8_symbols symbols = { .image = image };
	const struct v8_version *version = NULL;
	int major = fact(&symbols, MAJOR_SYMBOL), minor = fact(&symbols, MINOR_SYMBOL);

	for (size_t i = 0; i < ARRAY_SIZE(versions); i++) {
		if (versions[i].major == major && versions[i].minor == minor)
			version = &versions[i];
	}
	if (!version && !*symbols.missing)
		return error_set(error,
				 "V8 is %d.%d, and only the versions in node " KNOWN_NODES
				 " can be read",
				 major, minor);

	int pointer_size = fact(&symbols, "v8dbg_TaggedSize");

	*build = (struct v8_build){ .names_builtins = exports_has_section(image, ".symtab") };
	if (version)
		read_layout(&build->layout, version, &symbols);
	if (!version || *symbols.missing)
		return error_set(error, "V8 lacks the symbol %s", symbols.missing);
	if (pointer_size != sizeof(u64))
		return error_set(error, "V8 was built with compressed pointers");
	build->encodings.flags_in_offsets = version->flags_in_offsets;
	return 0;
}
