/* The pool runs every task once, and brings faults and cancels back to the caller. */
#include "check.h"

#include <stdatomic.h>

#include "kernel/pool.h"

#define TASKS 50

static atomic_bool cancelled;

static void
count_visit(void *visits, int index, Arena *scratch)
{
	NEW_ZEROED(scratch, int, 1000)[999] = index;
	((int *) visits)[index]++;
}

static void
run_inner_job(void *visits, int index, Arena *scratch)
{
	(void) scratch;
	pool_run(4, TASKS, count_visit, (int *) visits + (size_t) index * TASKS);
}

static void
fail_at_seven(void *argument, int index, Arena *scratch)
{
	(void) argument;
	if (index == 7)
		fail(FAULT_DATA, "%s", arena_printf(scratch, "task %d failed", index));
}

static void
wait_for_cancel(void *argument, int index, Arena *scratch)
{
	(void) argument, (void) scratch;
	if (index == 0)
		cancelled = true;
	for (;;)
		check_cancel();
}

static void
run_tasks(void *task)
{
	pool_run(4, TASKS, *(PoolTask *) task, NULL);
}

static bool
is_cancelled(void)
{
	return cancelled;
}

static void
serve_nothing(void)
{
}

static bool
all_equal(const int *values, int count, int wanted)
{
	for (int i = 0; i < count; i++)
		if (values[i] != wanted)
			return false;
	return true;
}

int
main(void)
{
	static const Host host = {NULL, serve_nothing, is_cancelled};
	static int visits[TASKS], nested[TASKS * TASKS];

	set_host(&host);
	for (int job = 0; job < 2000; job++)
		pool_run(job % 4 + 1, TASKS, count_visit, visits);
	check(all_equal(visits, TASKS, 2000), "each task runs once in each job");

	check_fails(run_tasks, &(PoolTask){fail_at_seven}, FAULT_DATA, "task 7 failed");
	check_fails(run_tasks, &(PoolTask){wait_for_cancel}, FAULT_CANCELLED, "cancel");
	cancelled = false;
	pool_trim();

	pool_run(4, TASKS, run_inner_job, nested);
	check(all_equal(nested, TASKS * TASKS, 1), "jobs nest, and run after faults");
	return checks_done();
}
