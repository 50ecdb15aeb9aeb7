// SPDX-License-Identifier: BSD-2-Clause
#include "record/runtimes/hotspot_code.h"

#include "format/base/buffer.h"
#include "record/runtimes/hotspot_flow.h"

#define MAX_SECTION_BYTES (16 << 20)
#define FLOW_REACH 2048 /* how far from a place the ends of its loop are looked for */
#define FLOW_BYTES 96	/* what keeping a flow costs, or a count of pushed bytes */
#define PUSH_WINDOW 512 /* bytes of code in which pops are looked for */

struct point {
	u32 offset; /* from the nmethod */
	u32 scope;  /* where its innermost begins in `scopes`; not 0 */
};

struct nmethod {
	u64 address;
	u32 compile_id;
	u32 code_end; /* an offset; stubs follow */
	struct hotspot_method *method;
	ARRAY(struct point) points; /* by offset */
	struct buffer scopes;
	struct buffer metadata;		 /* addresses, which scopes count from 1 */
	struct hotspot_method **inlined; /* for each of those, once it has been needed */
	struct map flows; /* by offset, for the places between points that samples have hit */
};

/* A scope as it is stored. */
struct link {
	u32 method; /* a number in the metadata */
	u32 bytecode;
};

/* Outermost first. */
struct chain {
	u32 count;
	struct link links[HOTSPOT_MAX_INLINED];
};

struct section {
	u64 start, end;
};

static void nmethod_destroy(void *value)
{
	struct nmethod *nmethod = value;

	array_deinit(&nmethod->points);
	buffer_deinit(&nmethod->scopes);
	buffer_deinit(&nmethod->metadata);
	free(nmethod->inlined);
	map_deinit(&nmethod->flows, free);
	free(nmethod);
}

void hotspot_code_deinit(struct hotspot_code *code)
{
	map_deinit(&code->compiled, nmethod_destroy);
	map_deinit(&code->pushed, free);
	hotspot_methods_deinit(&code->methods);
	*code = (struct hotspot_code){};
}

/*
 * Whether the VM still has this compilation, so that what was just read of it is sound. Code can
 * outlast its classes for a while, and has no method then.
 */
static bool is_alive(const struct hotspot_vm *vm, const struct nmethod *nmethod)
{
	const struct hotspot_layout *at = &vm->layout;

	return hotspot_vm_pointer(vm, nmethod->address + at->nmethod_method) ==
		       nmethod->method->address &&
	       hotspot_vm_number(vm, nmethod->address - at->block_size + at->block_used, 1) &&
	       hotspot_vm_number(vm, nmethod->address + at->nmethod_compile_id, sizeof(u32)) ==
		       nmethod->compile_id;
}

static u64 field(const u8 header[HOTSPOT_HEADER_MAX], u64 offset, size_t size)
{
	struct cursor cursor = cursor_over(header, HOTSPOT_HEADER_MAX);
	u64 value = 0;

	cursor_bytes(&cursor, offset);
	cursor_copy(&cursor, &value, size);
	return value;
}

/* Until JDK 22 these follow the code. JDK 23 moved out the last two, and JDK 25 the first. */
static void find_sections(const struct hotspot_layout *at, const u8 *header, u64 address,
			  struct section *metadata, struct section *scopes, struct section *points)
{
#define INT(member) field(header, at->member, sizeof(u32))
#define POINTER(member) field(header, at->member, sizeof(u64))
	if (at->nmethod_immutable == HOTSPOT_ABSENT) {
		metadata->start = address + INT(nmethod_metadata);
		metadata->end = scopes->start = at->nmethod_scopes == HOTSPOT_ABSENT ?
							POINTER(nmethod_scopes_begin) :
							address + INT(nmethod_scopes);
		scopes->end = points->start = address + INT(nmethod_points);
		points->end = address + INT(nmethod_dependencies);
		return;
	}
	points->start = POINTER(nmethod_immutable) + INT(nmethod_points);
	points->end = scopes->start = POINTER(nmethod_immutable) + INT(nmethod_scopes);
	scopes->end = POINTER(nmethod_immutable) + INT(nmethod_immutable_size);
	if (at->blob_mutable == HOTSPOT_ABSENT) {
		metadata->start =
			address + INT(blob_data) + field(header, at->nmethod_metadata, sizeof(u16));
		metadata->end = address + INT(blob_length);
	} else {
		metadata->start = POINTER(blob_mutable) + INT(blob_relocations_size);
		metadata->end = POINTER(blob_mutable) + INT(blob_mutable_size);
	}
}

static bool read_section(const struct hotspot_vm *vm, struct section section, struct buffer *to)
{
	u64 size = section.end - section.start;

	return !size || (size <= MAX_SECTION_BYTES &&
			 hotspot_vm_read(vm, section.start, buffer_extend(to, size), size));
}

static void add_points(struct nmethod *nmethod, const struct hotspot_layout *at,
		       const struct buffer *table, u32 code_start)
{
	struct cursor all = cursor_over(table->data, table->size);

	while (at->point_size && cursor_left(&all) >= at->point_size) {
		struct cursor pc = cursor_slice(&all, at->point_size), scope = pc;

		cursor_bytes(&pc, at->point_pc);
		cursor_bytes(&scope, at->point_scope);

		struct point point = { code_start + cursor_u32(&pc), cursor_u32(&scope) };

		if (point.scope)
			array_push(&nmethod->points, point);
	}
}

static bool nmethod_read(struct hotspot_code *code, const struct hotspot_vm *vm,
			 struct nmethod *nmethod)
{
	const struct hotspot_layout *at = &vm->layout;
	u8 header[HOTSPOT_HEADER_MAX] = {};
	struct section metadata, scopes, points;
	auto_buffer struct buffer table = {};

	if (!hotspot_vm_read(vm, nmethod->address, header, at->nmethod_size) ||
	    INT(nmethod_compile_id) != nmethod->compile_id)
		return false;
	find_sections(at, header, nmethod->address, &metadata, &scopes, &points);
	if (!read_section(vm, metadata, &nmethod->metadata) ||
	    !read_section(vm, scopes, &nmethod->scopes) || !read_section(vm, points, &table))
		return false;
	add_points(nmethod, at, &table,
		   at->blob_code == HOTSPOT_ABSENT ? POINTER(blob_code_begin) - nmethod->address :
						     INT(blob_code));
	nmethod->code_end = INT(nmethod_stubs);
	nmethod->inlined = mem_zalloc(nmethod->metadata.size + sizeof(u64));
	nmethod->method = hotspot_methods_find(&code->methods, vm, POINTER(nmethod_method), 0);
	return nmethod->method && is_alive(vm, nmethod);
}

static struct nmethod *nmethod_find(struct hotspot_code *code, const struct hotspot_vm *vm,
				    const struct hotspot_place *place)
{
	u64 key = hash_u64(place->nmethod) + place->compile_id;
	struct nmethod *nmethod = map_get(&code->compiled, key);

	if (nmethod)
		return nmethod->address == place->nmethod ? nmethod : NULL;
	nmethod = mem_zalloc(sizeof(*nmethod));
	nmethod->address = place->nmethod;
	nmethod->compile_id = place->compile_id;
	if (!nmethod_read(code, vm, nmethod)) {
		nmethod_destroy(nmethod);
		return NULL;
	}
	map_put(&code->compiled, key, nmethod);
	code->bytes += sizeof(*nmethod) + nmethod->scopes.capacity + 2 * nmethod->metadata.size +
		       nmethod->points.capacity * sizeof(struct point);
	return nmethod;
}

static u64 metadata_at(const struct nmethod *nmethod, u32 number)
{
	struct cursor cursor = cursor_over(nmethod->metadata.data, nmethod->metadata.size);

	cursor_array(&cursor, number - 1, sizeof(u64));
	return cursor_u64(&cursor);
}

/* A chain that does not end in the compiled method itself was misread, and is left empty. */
static void read_chain(const struct hotspot_vm *vm, const struct nmethod *nmethod, u32 point,
		       struct chain *chain)
{
	struct link *end = chain->links + HOTSPOT_MAX_INLINED, *first = end;

	chain->count = 0;
	for (u32 scope = nmethod->points.items[point].scope; scope;) {
		struct cursor stream = cursor_over(nmethod->scopes.data, nmethod->scopes.size);

		if (first-- == chain->links)
			return;
		cursor_bytes(&stream, scope);
		scope = hotspot_vm_unpack(vm, &stream);
		first->method = hotspot_vm_unpack(vm, &stream);
		/* Stored from -1, which is a method's entry, before its first bytecode. */
		first->bytecode = max_u64(hotspot_vm_unpack(vm, &stream), 1) - 1;
		if (stream.failed || !metadata_at(nmethod, first->method))
			return;
	}
	if (first == end || metadata_at(nmethod, first->method) != nmethod->method->address)
		return;
	chain->count = end - first;
	memmove(chain->links, first, chain->count * sizeof(*first));
}

/* Leaves of a chain what it has in common with another. */
static void share_chain(struct chain *chain, const struct chain *other)
{
	u32 limit = min_u64(chain->count, other->count);

	for (chain->count = 0; chain->count < limit;) {
		struct link *link = &chain->links[chain->count];
		const struct link *theirs = &other->links[chain->count];

		if (link->method != theirs->method)
			return;
		chain->count++;
		if (link->bytecode != theirs->bytecode) {
			link->bytecode = HOTSPOT_NO_POSITION;
			return;
		}
	}
}

/* The number of points before `offset`. */
static u32 count_points(const struct nmethod *nmethod, u32 offset)
{
	u32 low = 0, high = nmethod->points.count;

	while (low < high) {
		u32 middle = low + (high - low) / 2;

		if (nmethod->points.items[middle].offset < offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Returns NULL if the code has gone. */
static const struct hotspot_flow *find_flow(struct hotspot_code *code, const struct hotspot_vm *vm,
					    struct nmethod *nmethod, u32 offset)
{
	struct hotspot_flow *flow = map_get(&nmethod->flows, offset);
	u32 start = offset - min_u64(offset, FLOW_REACH);
	u32 end = min_u64(nmethod->code_end, offset + FLOW_REACH);
	u8 bytes[2 * FLOW_REACH];

	if (flow || offset >= end ||
	    !hotspot_vm_read(vm, nmethod->address + start, bytes, end - start) ||
	    !is_alive(vm, nmethod))
		return flow;
	flow = mem_zalloc(sizeof(*flow));
	*flow = hotspot_flow_at(cursor_over(bytes, end - start), offset - start);
	flow->start += start;
	flow->end += start;
	flow->poll += flow->poll ? start : 0;
	map_put(&nmethod->flows, offset, flow);
	code->bytes += FLOW_BYTES;
	return flow;
}

static bool is_point(const struct nmethod *nmethod, u32 point, u32 offset)
{
	return point < nmethod->points.count && nmethod->points.items[point].offset == offset;
}

/*
 * The compiler says nothing of a place between points, and its neighbours are no guide: blocks and
 * instructions are moved. But a loop lies within the scopes that its poll and its calls all share.
 */
static void infer_chain(const struct hotspot_vm *vm, const struct nmethod *nmethod,
			const struct hotspot_flow *flow, struct chain *chain)
{
	u32 poll = count_points(nmethod, flow->poll), end = count_points(nmethod, flow->end + 1);
	struct chain other;

	if (!is_point(nmethod, poll, flow->poll))
		return;
	read_chain(vm, nmethod, poll, chain);
	for (u32 point = count_points(nmethod, flow->start + 1); point < end; point++) {
		read_chain(vm, nmethod, point, &other);
		share_chain(chain, &other);
	}
}

static void find_chain(struct hotspot_code *code, const struct hotspot_vm *vm,
		       struct nmethod *nmethod, const struct hotspot_place *place,
		       struct chain *chain)
{
	/* A point describes the instructions that end at it. */
	u32 next = count_points(nmethod, place->offset + place->interrupted);
	const struct hotspot_flow *flow;

	chain->count = 0;
	if (!code->knows_flags)
		code->describes_all = hotspot_vm_flag(vm, "DebugNonSafepoints");
	code->knows_flags = true;
	if (code->describes_all ? next < nmethod->points.count :
				  is_point(nmethod, next, place->offset))
		read_chain(vm, nmethod, next, chain);
	else if ((flow = find_flow(code, vm, nmethod, place->offset)))
		infer_chain(vm, nmethod, flow, chain);
}

static struct hotspot_method *inlined_method(struct hotspot_code *code, const struct hotspot_vm *vm,
					     struct nmethod *nmethod, u32 number)
{
	if (!nmethod->inlined[number]) {
		struct hotspot_method *method =
			hotspot_methods_find(&code->methods, vm, metadata_at(nmethod, number), 0);

		/* No class is unloaded while code that has inlined it lives. */
		if (is_alive(vm, nmethod))
			nmethod->inlined[number] = method;
	}
	return nmethod->inlined[number];
}

u32 hotspot_code_scopes(struct hotspot_code *code, const struct hotspot_vm *vm,
			const struct hotspot_place *place,
			struct hotspot_scope scopes[HOTSPOT_MAX_INLINED])
{
	struct nmethod *nmethod = nmethod_find(code, vm, place);
	struct chain chain;

	scopes[0] = (struct hotspot_scope){ nmethod ? nmethod->method : NULL, HOTSPOT_NO_POSITION };
	if (!nmethod)
		return 1;
	find_chain(code, vm, nmethod, place, &chain);
	for (u32 i = 0; i < chain.count; i++)
		scopes[chain.count - 1 - i] = (struct hotspot_scope){
			i ? inlined_method(code, vm, nmethod, chain.links[i].method) :
			    nmethod->method,
			chain.links[i].bytecode,
		};
	return chain.count ?: 1;
}

bool hotspot_code_bears_out(struct hotspot_code *code, const struct hotspot_vm *vm, u64 pc,
			    u32 compile_id, u32 pushed)
{
	u64 key = hash_u64(pc) + compile_id;
	u32 *least = map_get(&code->pushed, key);
	u8 bytes[PUSH_WINDOW];
	size_t size = sizeof(bytes);

	if (least)
		return pushed >= *least;

	/* The VM's code may end within the window, with its memory. */
	if (!hotspot_vm_read(vm, pc, bytes, size)) {
		size -= pc % PUSH_WINDOW;
		if (!hotspot_vm_read(vm, pc, bytes, size))
			return false;
	}
	least = mem_zalloc(sizeof(*least));
	*least = hotspot_pushed_before(cursor_over(bytes, size));
	map_put(&code->pushed, key, least);
	code->bytes += FLOW_BYTES;
	return pushed >= *least;
}
