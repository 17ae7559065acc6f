/*
 * Each thread starts on its own range of the tasks, so that from job to job the same rows stay in
 * the same core's cache. It then helps with the others', so a job never waits for a thread that
 * has not woken yet. Waiting threads yield for a moment before they sleep, because a forward pass
 * starts its next job within microseconds.
 */
#include "kernel/pool.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define PATIENCE_NANOSECONDS 300000

typedef struct Range
{
	_Alignas(64) atomic_int next;
	int end;
} Range;

typedef struct Job
{
	PoolTask task;
	void *argument;
	Range *ranges;
	int range_count;
	atomic_flag failed;
	Fault fault;
} Job;

typedef struct Part
{
	Job *job;
	int own_range;
} Part;

typedef enum WorkerState
{
	WORKER_IDLE,
	WORKER_INVITED,
	WORKER_BUSY,
} WorkerState;

typedef struct Worker
{
	_Alignas(128) atomic_int state;
	atomic_int sleepers; /* the worker waiting for a job, or the caller waiting for the worker */
	Job *job;
	Arena *scratch;
	pthread_mutex_t lock;
	pthread_cond_t changed;
} Worker;

static Worker workers[MAX_THREADS - 1];
static int worker_count;
static Arena *main_scratch;

/* Set while this thread is inside a job. */
static _Thread_local Arena *task_scratch;

static void
set_state(Worker *worker, WorkerState state)
{
	worker->state = state;
	if (worker->sleepers)
	{
		pthread_mutex_lock(&worker->lock);
		pthread_cond_broadcast(&worker->changed);
		pthread_mutex_unlock(&worker->lock);
	}
}

static int64_t
nanoseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static void
await_state(Worker *worker, int state)
{
	for (int64_t start = nanoseconds(); nanoseconds() - start < PATIENCE_NANOSECONDS; sched_yield())
		for (int spin = 0; spin < 2000; spin++)
			if (worker->state == state)
				return;
	pthread_mutex_lock(&worker->lock);
	worker->sleepers++;
	while (worker->state != state)
		pthread_cond_wait(&worker->changed, &worker->lock);
	worker->sleepers--;
	pthread_mutex_unlock(&worker->lock);
}

static bool
take_invitation(Worker *worker, WorkerState state)
{
	int expected = WORKER_INVITED;

	return atomic_compare_exchange_strong(&worker->state, &expected, state);
}

static void
claim_tasks(void *argument)
{
	const Part *part = argument;
	const Job *job = part->job;
	ArenaMark mark = arena_mark(task_scratch);

	for (int i = 0; i < job->range_count; i++)
	{
		Range *range = &job->ranges[(part->own_range + i) % job->range_count];

		for (int index; range->next < range->end && (index = range->next++) < range->end;)
		{
			check_cancel();
			job->task(job->argument, index, task_scratch);
			arena_release(task_scratch, mark);
		}
	}
}

static void
take_part(Job *job, int own_range, Arena *scratch)
{
	Fault fault;

	task_scratch = scratch;
	if (!attempt(claim_tasks, &(Part){job, own_range}, &fault))
	{
		for (int i = 0; i < job->range_count; i++)
			job->ranges[i].next = job->ranges[i].end;
		if (!atomic_flag_test_and_set(&job->failed))
			job->fault = fault;
		arena_release(scratch, (ArenaMark){0});
	}
	task_scratch = NULL;
}

static void *
serve(void *argument)
{
	Worker *worker = argument;

	for (;;)
	{
		await_state(worker, WORKER_INVITED);
		if (take_invitation(worker, WORKER_BUSY))
		{
			take_part(worker->job, 1 + (int) (worker - workers), worker->scratch);
			set_state(worker, WORKER_IDLE);
		}
	}
	return NULL;
}

static bool
start_worker(Worker *worker)
{
	sigset_t all, before;
	pthread_t thread;

	if (!worker->scratch)
	{
		worker->scratch = arena_create(NO_LIMIT);
		pthread_mutex_init(&worker->lock, NULL);
		pthread_cond_init(&worker->changed, NULL);
	}

	/* The thread inherits the mask, so the server's handlers can never run on it. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	bool started = pthread_create(&thread, NULL, serve, worker) == 0;
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (started)
		pthread_detach(thread);
	return started;
}

void
pool_run(int threads, int count, PoolTask task, void *argument)
{
	Job job;

	job.task = task;
	job.argument = argument;
	if (task_scratch)
	{
		Range all = {0, count};

		job.ranges = &all;
		job.range_count = 1;
		claim_tasks(&(Part){&job, 0});
		return;
	}

	static Range ranges[MAX_THREADS];
	int helpers = GREATER(LESSER(LESSER(threads, count), MAX_THREADS) - 1, 0);

	if (!main_scratch)
		main_scratch = arena_create(NO_LIMIT);
	while (worker_count < helpers && start_worker(&workers[worker_count]))
		worker_count++;
	helpers = LESSER(helpers, worker_count);

	job.ranges = ranges;
	job.range_count = helpers + 1;
	for (int64_t i = 0; i <= helpers; i++)
	{
		atomic_init(&ranges[i].next, (int) (count * i / job.range_count));
		ranges[i].end = (int) (count * (i + 1) / job.range_count);
	}
	atomic_flag_clear(&job.failed);
	for (int i = 0; i < helpers; i++)
	{
		workers[i].job = &job;
		set_state(&workers[i], WORKER_INVITED);
	}
	take_part(&job, 0, main_scratch);
	for (int i = 0; i < helpers; i++)
		if (!take_invitation(&workers[i], WORKER_IDLE))
			await_state(&workers[i], WORKER_IDLE);
	if (atomic_flag_test_and_set(&job.failed))
		fail_again(&job.fault);
	check_cancel();
}

void
pool_trim(void)
{
	if (main_scratch)
		arena_trim(main_scratch);
	for (int i = 0; i < worker_count; i++)
		arena_trim(workers[i].scratch);
}

int
usable_cores(void)
{
	cpu_set_t allowed;
	long cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
	FILE *limit = fopen("/sys/fs/cgroup/cpu.max", "re");
	char line[64];

	if (!limit)
		return (int) cores;
	if (fgets(line, sizeof line, limit))
	{
		char *rest;
		long quota = strtol(line, &rest, 10);
		long period = strtol(rest, NULL, 10);

		if (quota > 0 && period > 0)
			cores = LESSER(cores, CEIL_DIV(quota, period));
	}
	fclose(limit);
	return (int) cores;
}
