// SPDX-License-Identifier: BSD-2-Clause
#include "record/tasks/locate.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

#include "format/elf/image.h"
#include "format/base/clock.h"
#include "format/base/files.h"
#include "format/base/memory.h"
#include "record/system/machine.h"

enum route {
	BY_PATH,
	BY_MAPPING, /* needs CAP_SYS_ADMIN, and reaches deleted files */
	BY_ROOT,
	BY_EXE,
	ROUTES,
};

static void spell(const struct sighting *sighting, enum route route, struct located *found)
{
	const struct mapped *map = &sighting->map;
	char *path = found->path;
	size_t size = sizeof(found->path);

	if (route == BY_PATH)
		snprintf(path, size, "%s", map->path);
	else if (route == BY_MAPPING)
		snprintf(path, size, "/proc/%u/map_files/%llx-%llx", sighting->tid, map->start,
			 map->start + map->size);
	else if (route == BY_ROOT)
		snprintf(path, size, "/proc/%u/root%s", sighting->tid, map->path);
	else
		snprintf(path, size, "/proc/%u/exe", sighting->tid);
}

/* How an MMAP2 begins. */
struct mmap_event {
	struct perf_event_header header;
	u32 pid, tid;
	u64 start, size, offset;
	u32 major, minor;
	u64 inode, generation;
};

/* Maps the file here, and listens to what the kernel says of that. All zero if it fails. */
static struct mmap_event try_mapping(const char *path)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
		.config = PERF_COUNT_SW_DUMMY,
		.disabled = 1,
		.exclude_kernel = 1,
		.mmap_data = 1,
		.mmap2 = 1,
	};
	auto_close int fd = image_open_regular(path), event = perf_event_open(&attr, 0, -1, -1, 0);
	size_t page = getpagesize();
	u8 *ring = mmap(NULL, 3 * page, PROT_READ | PROT_WRITE, MAP_SHARED, event, 0);
	struct mmap_event said = {};

	if (ring == MAP_FAILED)
		return said;
	ioctl(event, PERF_EVENT_IOC_ENABLE, 0);

	void *file = mmap(NULL, page, PROT_READ, MAP_PRIVATE, fd, 0);

	if (file != MAP_FAILED) {
		memcpy(&said, ring + page, sizeof(said));
		munmap(file, page);
	}
	munmap(ring, 3 * page);
	return said;
}

/*
 * On btrfs and overlayfs, stat() and a mapping can name different devices for one file. On
 * overlayfs the inodes can differ too, after a copy-up or under xino, in ways that vary by kernel.
 */
static bool is_the_inode(const struct mapped *map, const struct located *found)
{
	bool same_number = found->status.st_ino == map->inode;
	struct statfs system;

	if (same_number && found->status.st_dev == makedev(map->major, map->minor))
		return true;
	if (statfs(found->path, &system))
		return false;
	if (system.f_type != OVERLAYFS_SUPER_MAGIC || same_number)
		return same_number && (system.f_type == OVERLAYFS_SUPER_MAGIC ||
				       system.f_type == BTRFS_SUPER_MAGIC);

	struct mmap_event said = try_mapping(found->path);

	return said.inode == map->inode && said.major == map->major && said.minor == map->minor &&
	       (!map->generation || said.generation == map->generation);
}

/* An mtime alone can be in the future, and a ctime alone can be a new link. */
static bool was_written_since(const struct stat *status, u64 time)
{
	return time && clock_nanoseconds(&status->st_mtim) > time &&
	       clock_nanoseconds(&status->st_ctim) > time;
}

bool locate_mapped_file(const struct sighting *sighting, const struct stat *known,
			struct located *found)
{
	struct stat *status = &found->status;
	int code = ENOENT;

	for (enum route route = 0; route < ROUTES; route++) {
		spell(sighting, route, found);
		if (stat(found->path, status) || !S_ISREG(status->st_mode) ||
		    !((known && locate_same_contents(known, status)) ||
		      is_the_inode(&sighting->map, found)))
			continue;
		if (!was_written_since(status, sighting->mapped_at))
			return true;
		code = ESTALE;
	}
	errno = code;
	return false;
}

bool locate_same_contents(const struct stat *a, const struct stat *b)
{
	return same_file(a, b) && a->st_size == b->st_size &&
	       clock_nanoseconds(&a->st_mtim) == clock_nanoseconds(&b->st_mtim);
}

bool locate_is_unchanged(int fd, const struct stat *before)
{
	struct stat now;

	return fd >= 0 && !fstat(fd, &now) && locate_same_contents(&now, before);
}

static int open_if(const struct mapped *map, const struct located *found,
		   bool (*same)(const struct stat *a, const struct stat *b))
{
	auto_close int fd = image_open_regular(found->path);
	long generation = 0;
	struct stat now;

	if (fd < 0)
		return -1;

	/* Inode numbers are reused at once, but with a new generation. */
	if (fstat(fd, &now) || !same(&now, &found->status) ||
	    (map->generation && !ioctl(fd, FS_IOC_GETVERSION, &generation) &&
	     (u32)generation != (u32)map->generation)) {
		errno = ESTALE;
		return -1;
	}
	return take_fd(&fd);
}

int locate_open(const struct mapped *map, const struct located *found)
{
	return open_if(map, found, locate_same_contents);
}

int locate_open_growing(const struct mapped *map, const struct located *found)
{
	return open_if(map, found, same_file);
}
