// SPDX-License-Identifier: BSD-2-Clause
#include "format/base/parallel.h"

struct parallel_part {
	parallel_work *work;
	void *context;
	size_t from;
	size_t to;
	u32 number;
	struct parallel_job job;
};

u32 parallel_parts(size_t count, size_t least)
{
	cpu_set_t allowed;
	u64 cpus = sched_getaffinity(0, sizeof(allowed), &allowed) ? PARALLEL_PARTS_MAX :
								     CPU_COUNT(&allowed);

	return max_u64(min_u64(min_u64(cpus, PARALLEL_PARTS_MAX), count / least), 1);
}

static void *run_job(void *argument)
{
	const struct parallel_job *job = argument;

	sched_setaffinity(0, sizeof(job->allowed), &job->allowed);
	job->work(job->context);
	return NULL;
}

/* A scheduler may start a thread on its parent's CPU, and a short job ends before it is moved. */
static bool start_elsewhere(struct parallel_job *job)
{
	pthread_attr_t attr;

	pthread_attr_init(&attr);
	if (!sched_getaffinity(0, sizeof(job->allowed), &job->allowed) &&
	    CPU_COUNT(&job->allowed) > 1) {
		cpu_set_t others = job->allowed;

		CPU_CLR(sched_getcpu(), &others);
		pthread_attr_setaffinity_np(&attr, sizeof(others), &others);
	}

	bool started = !pthread_create(&job->thread, &attr, run_job, job);

	pthread_attr_destroy(&attr);
	return started;
}

void parallel_begin(struct parallel_job *job, void (*work)(void *context), void *context)
{
	*job = (struct parallel_job){ .work = work, .context = context };
	job->started = start_elsewhere(job);
	if (!job->started)
		work(context);
}

void parallel_wait(struct parallel_job *job)
{
	if (job->started)
		pthread_join(job->thread, NULL);
	job->started = false;
}

bool parallel_is_busy(struct parallel_job *job)
{
	if (job->started && !pthread_tryjoin_np(job->thread, NULL))
		job->started = false;
	return job->started;
}

static void run_part(void *argument)
{
	const struct parallel_part *part = argument;

	part->work(part->context, part->number, part->from, part->to);
}

void parallel_run(size_t count, u32 parts, parallel_work *work, void *context)
{
	struct parallel_part others[PARALLEL_PARTS_MAX];

	for (u32 i = 1; i < parts; i++) {
		others[i] =
			(struct parallel_part){ work, context, parallel_start(count, parts, i),
						parallel_start(count, parts, i + 1), .number = i };
		parallel_begin(&others[i].job, run_part, &others[i]);
	}
	work(context, 0, 0, parallel_start(count, parts, 1));
	for (u32 i = 1; i < parts; i++)
		parallel_wait(&others[i].job);
}

struct stream_state {
	const struct parallel_stream *stream;
	void *context;
	pthread_mutex_t lock;
	pthread_cond_t turn;
	u64 taken;
	u64 delivered;
	bool stopped;
};

static void serve_stream(void *argument, u32 part, size_t from __attribute__((unused)),
			 size_t to __attribute__((unused)))
{
	struct stream_state *state = argument;

	pthread_mutex_lock(&state->lock);
	while (!state->stopped && state->stream->take(state->context, part)) {
		u64 ticket = state->taken++;

		pthread_mutex_unlock(&state->lock);
		state->stream->make(state->context, part);
		pthread_mutex_lock(&state->lock);
		while (state->delivered != ticket)
			pthread_cond_wait(&state->turn, &state->lock);
		state->stopped |= !state->stream->deliver(state->context, part);
		state->delivered++;
		pthread_cond_broadcast(&state->turn);
	}
	pthread_mutex_unlock(&state->lock);
}

void parallel_stream_run(const struct parallel_stream *stream, u32 parts, void *context)
{
	struct stream_state state = { stream, context, PTHREAD_MUTEX_INITIALIZER,
				      .turn = PTHREAD_COND_INITIALIZER };

	parallel_run(parts, parts, serve_stream, &state);
}
