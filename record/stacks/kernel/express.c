// SPDX-License-Identifier: BSD-2-Clause
#include "record/stacks/kernel/express.h"

#include "format/perf/layout.h"

struct ring_report {
	struct perf_event_header header;
	u64 id; /* of no event */
	u64 ip;
	u32 pid;
	u32 tid;
	u64 time;
	u64 cpu;
	struct walk_report report;
};

static void put_report(const struct express_sample *sample, u32 cpu, struct buffer *out)
{
	const u64 *user = (const u64 *)(sample + 1), *kernel = user + sample->depth;
	bool in_kernel = sample->kernel_words;
	u8 kernel_depth = sample->kernel_words - in_kernel;
	size_t size = sizeof(struct ring_report) + (kernel_depth + sample->depth) * sizeof(u64);
	struct ring_report *record = buffer_extend(out, size);

	record->header = (struct perf_event_header){ PERF_RECORD_SAMPLE,
						     in_kernel ? PERF_RECORD_MISC_KERNEL :
								 PERF_RECORD_MISC_USER,
						     size };
	record->id = 0;
	record->ip = in_kernel ? *kernel : sample->depth ? *user : 0;
	record->pid = sample->pid;
	record->tid = sample->tid;
	record->time = sample->time;
	record->cpu = cpu;
	record->report = (struct walk_report){
		.view_id = sample->view_id,
		.event = sample->event,
		.period = sample->period,
		.kernel_depth = kernel_depth,
		.end = sample->depth ? WALK_WHOLE : WALK_KERNEL_THREAD,
	};
	if (sample->guessed) {
		record->report.end = WALK_WHOLE_GUESSED;
		record->report.guessed_at = user[sample->guessed - 1];
	}
	memcpy(mempcpy(record + 1, kernel + 1, kernel_depth * sizeof(u64)), user,
	       sample->depth * sizeof(u64));
}

void express_empty(struct express_lane *lane, u32 cpu, struct buffer *out)
{
	u64 head = __atomic_load_n(&lane->head, __ATOMIC_ACQUIRE), tail = lane->tail;

	if (tail == head)
		return;
	while (tail < head) {
		const struct express_sample *sample =
			(const void *)&lane->words[tail % EXPRESS_WORDS];

		put_report(sample, cpu, out);
		tail += EXPRESS_HEAD_WORDS + sample->depth + sample->kernel_words;
	}
	__atomic_store_n(&lane->tail, tail, __ATOMIC_RELEASE);
}
