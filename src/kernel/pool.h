/* A fork-join pool. Its threads start on first use, block every signal and sleep when idle. */
#ifndef KERNEL_POOL_H
#define KERNEL_POOL_H

#include "base/arena.h"

#define MAX_THREADS 64

/*
 * A task may allocate from `scratch`, which is released when it returns, and may fail() or
 * check_cancel(). It must not call the server.
 */
typedef void (*PoolTask)(void *argument, int index, Arena *scratch);

/*
 * Runs task(argument, 0 .. count - 1) on the caller and up to threads - 1 others. A fault stops
 * further tasks and is raised here once all threads are idle. Inside a task it is a plain loop.
 */
void pool_run(int threads, int count, PoolTask task, void *argument);

/* Returns the threads' scratch memory to the system. Main thread only, outside pool_run. */
void pool_trim(void);

/* The cores this process may use, by its affinity and its control group's quota. */
int usable_cores(void);

#endif
