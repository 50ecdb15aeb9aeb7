// SPDX-License-Identifier: BSD-2-Clause
#include "record/tasks/debug_cache.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/fsuid.h>
#include <sys/stat.h>

#include "format/elf/cache.h"
#include "format/elf/image.h"
#include "format/elf/likeness.h"
#include "format/base/clock.h"
#include "format/base/files.h"
#include "format/base/memory.h"
#include "format/console/console.h"
#include "record/tasks/locate.h"

#define COPY_SIZE (256 << 10)

/* So many waiting copies hold a descriptor each. Any more go by their path. */
#define BACKLOG_MAX 64

struct store {
	struct job job;
	struct debug_cache *cache; /* not for the worker's thread, which can outlive it */
	char *root;
	struct invoker invoker; /* only its ids */
	char *path;
	struct build_id id; /* in the cache */
	bool has_build_id;
	bool clashes; /* the cache had another program with that id */
	int fd;
	struct stat status; /* as it was when its build-id was known to be `id` */
	int failure;	    /* an errno value */
};

static int copy_bytes(int from, int to)
{
	auto_free char *bytes = mem_resize(NULL, COPY_SIZE, 1);
	off_t at = 0;
	ssize_t got;

	/* The first way can share blocks. The second finishes where that is refused. */
	while (copy_file_range(from, &at, to, NULL, 1 << 30, 0) > 0)
		;
	while ((got = pread(from, bytes, COPY_SIZE, at)) > 0) {
		ssize_t wrote = write(to, bytes, got);

		if (wrote < 0)
			return errno;
		at += wrote;
	}
	return got < 0 ? errno : 0;
}

/* A link would change with a file that is rewritten in place. Packages never do that. */
static bool link_packaged(const struct store *store, const char *target)
{
	auto_free char *source = mem_printf("/proc/self/fd/%d", store->fd);

	return !strncmp(store->path, "/usr/", strlen("/usr/")) &&
	       strncmp(store->path, "/usr/local/", strlen("/usr/local/")) != 0 &&
	       !linkat(AT_FDCWD, source, AT_FDCWD, target, AT_SYMLINK_FOLLOW);
}

/* The copy appears whole or not at all. It is private, as the original may have been. */
static int copy_into_place(const struct store *store, const char *target)
{
	auto_free char *temporary = mem_printf("%s.XXXXXX", target);
	auto_close int fd = mkostemp(temporary, O_CLOEXEC);
	int failure = fd < 0 ? errno : copy_bytes(store->fd, fd);

	/* A file that was rewritten meanwhile is another build. Those in /proc have no size. */
	if (!failure && store->status.st_size && !locate_is_unchanged(store->fd, &store->status))
		failure = ESTALE;
	if (!failure && rename(temporary, target))
		failure = errno;
	if (failure && fd >= 0)
		unlink(temporary);
	return failure;
}

/* Whether a copy with the file's build-id is of something else. Those in /proc have no size. */
static bool is_another_program(const struct store *store, const char *copy)
{
	auto_close int fd = store->status.st_size ? image_open_regular(copy) : -1;

	if (fd < 0)
		return false;

	Elf *ours = image_over_descriptor(store->fd), *theirs = image_over_descriptor(fd);
	bool differs = ours && theirs && !likeness_same_program(ours, theirs);

	elf_end(ours);
	elf_end(theirs);
	return differs;
}

/* Whether a copy at the file's own path can be trusted without reading it. */
static bool is_current(const struct store *store, const struct stat *copy)
{
	return same_file(copy, &store->status) ||
	       (copy->st_size == store->status.st_size &&
		clock_nanoseconds(&copy->st_ctim) > clock_nanoseconds(&store->status.st_ctim));
}

/* `twin` is where the build-id's link leads: perhaps nowhere, or to a copy from another path. */
static int put_file(struct store *store, const char *file, const char *twin)
{
	struct stat own, other;
	bool present = !stat(file, &own), has_twin = !stat(twin, &other);
	bool outdated = present && !is_current(store, &own) && is_another_program(store, file);

	store->clashes = outdated || (has_twin && !(present && same_file(&own, &other)) &&
				      is_another_program(store, twin));
	if (present && !outdated)
		return 0;

	int failure = cache_make_parents(file);

	has_twin &= !store->clashes && other.st_size == store->status.st_size;
	if (failure || (has_twin && !link(twin, file)) || link_packaged(store, file))
		return failure;
	return copy_into_place(store, file);
}

/* Of programs with one build-id, the latest gets the link. */
static int put_link(const struct store *store, const char *name, const char *folder)
{
	auto_free char *target = mem_printf("../../%s", folder);

	if (!store->clashes && !faccessat(AT_FDCWD, name, F_OK, AT_EACCESS))
		return 0;

	int failure = cache_make_parents(name);

	unlink(name);
	return failure ?: symlink(target, name) && errno != EEXIST ? errno : 0;
}

static void run_store(struct job *job)
{
	struct store *store = container_of(job, struct store, job);
	auto_free char *folder = cache_folder(store->path, &store->id);
	auto_free char *name = cache_link(&store->id);
	auto_free char *file = mem_printf("%s/%s/%s", store->root, folder, cache_leaf(store->path));
	auto_free char *link = mem_printf("%s/%s", store->root, name);
	auto_free char *twin = mem_printf("%s/%s", link, cache_leaf(store->path));

	if (store->fd < 0) {
		store->fd = image_open_regular(store->path);
		store->failure = store->fd < 0 ? errno : ESTALE;
		if (!locate_is_unchanged(store->fd, &store->status))
			return;
	}

	/* This thread only. Root must not follow links in a folder that the user controls. */
	if (store->invoker.through_sudo) {
		setfsgid(store->invoker.gid);
		setfsuid(store->invoker.uid);
	}
	store->failure = put_file(store, file, twin);
	if (!store->failure && store->has_build_id)
		store->failure = put_link(store, link, folder);
}

static void finish_store(struct job *job)
{
	struct store *store = container_of(job, struct store, job);

	if (store->failure && !store->cache->problem)
		store->cache->problem = mem_printf("cannot copy %s into %s: %s", store->path,
						   store->cache->root, strerror(store->failure));
	if (store->clashes && !store->cache->clash)
		store->cache->clash = mem_strdup(store->path);
	guard_close(&store->fd);
	free(store->root);
	free(store->path);
	free(store);
}

static bool is_at(const char *path, int fd)
{
	struct stat status;

	return !stat(path, &status) && locate_is_unchanged(fd, &status);
}

void debug_cache_store(struct debug_cache *cache, const char *path, const struct build_id *id,
		       u64 stamp, int fd)
{
	if (!cache->root || (!id->size && !stamp))
		return;
	worker_collect(&cache->worker);

	struct store store = {
		.job = { run_store, finish_store, NULL },
		.cache = cache,
		.root = mem_strdup(cache->root),
		.invoker = *cache->invoker,
		.path = mem_strdup(path),
		.id = likeness_cache_id(id, stamp),
		.has_build_id = id->size,
		.fd = cache->worker.outstanding < BACKLOG_MAX || !is_at(path, fd) ?
			      fcntl(fd, F_DUPFD_CLOEXEC, 0) :
			      -1,
	};

	fstat(fd, &store.status);
	worker_submit(&cache->worker, mem_dup(&store, sizeof(store)));
}

void debug_cache_store_kernel(struct debug_cache *cache, const struct build_id *id)
{
	auto_close int fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);

	if (fd >= 0)
		debug_cache_store(cache, CACHE_KERNEL, id, 0, fd);
}

int debug_cache_init(struct debug_cache *cache, const struct invoker *invoker, struct error *error)
{
	*cache = (struct debug_cache){ .invoker = invoker, .root = cache_root(invoker->home) };
	return cache->root ? worker_init(&cache->worker, "perfwalk-cache", error) : 0;
}

void debug_cache_finish(struct debug_cache *cache)
{
	if (cache->worker.outstanding && !cache->problem)
		cache->problem = mem_printf("stopped before every binary was in %s", cache->root);
	worker_abandon(&cache->worker);
	if (cache->problem)
		console_say(
			"%s; names will last only as long as the binaries do (-N skips the cache)",
			cache->problem);
	if (cache->clash)
		console_say("%s has the same build-id as a different program, so perf will confuse "
			    "them; link it with -Wl,--build-id=sha1",
			    cache->clash);
}

void debug_cache_deinit(struct debug_cache *cache)
{
	worker_deinit(&cache->worker);
	free(take_pointer(cache->root));
	free(take_pointer(cache->problem));
	free(take_pointer(cache->clash));
}
