/*
 * Errors and cancellation for code that knows nothing of the server.
 *
 * fail() does not return, so whatever needs releasing must belong to an arena. Any thread may
 * fail: the pool carries the fault back to the thread that started the work.
 */
#ifndef BASE_FAULT_H
#define BASE_FAULT_H

#include <stdbool.h>

#define PRINTF_LIKE(at) __attribute__((format(__printf__, at, (at) + 1)))

typedef enum FaultKind
{
	FAULT_ARGUMENT,	   /* 22023: a value the caller chose */
	FAULT_DATA,		   /* 22000: a damaged checkpoint, row or series */
	FAULT_LIMIT,	   /* 54000: past a stated limit */
	FAULT_UNSUPPORTED, /* 0A000 */
	FAULT_MEMORY,	   /* 53200: the system has none left */
	FAULT_IO,		   /* 58030 */
	FAULT_CANCELLED,   /* 57014 */
} FaultKind;

/* The texts are UTF-8, but may quote damaged input: the host makes them valid. */
typedef struct Fault
{
	FaultKind kind;
	char message[512];
	char hint[1024]; /* may be empty */
} Fault;

/* What the program around the core provides. Without one, a fault is printed and ends it. */
typedef struct Host
{
	void (*report)(const Fault *fault); /* never returns; main thread only */
	void (*serve_interrupts)(void);		/* may not return; main thread only */
	bool (*cancel_pending)(void);		/* any thread */
} Host;

void set_host(const Host *host);

_Noreturn void fail(FaultKind kind, const char *format, ...) PRINTF_LIKE(2);
_Noreturn void fail_with_hint(FaultKind kind, const char *hint, const char *format, ...)
	PRINTF_LIKE(3);
_Noreturn void fail_again(const Fault *fault);

/* Call this at least every few milliseconds in a long loop. */
void check_cancel(void);

/* Runs `work` and returns false, with `fault` filled, if it failed. It must not call the server. */
bool attempt(void (*work)(void *argument), void *argument, Fault *fault);

#endif
