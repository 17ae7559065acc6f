/* Assertions for unit tests, printed as TAP. End main() with `return checks_done();`. */
#ifndef TEST_CHECK_H
#define TEST_CHECK_H

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/fault.h"

static int checks_run;
static int checks_failed;

static inline PRINTF_LIKE(2) bool check(bool holds, const char *format, ...)
{
	va_list arguments;

	checks_failed += !holds;
	printf("%sok %d - ", holds ? "" : "not ", ++checks_run);
	va_start(arguments, format);
	vprintf(format, arguments);
	va_end(arguments);
	printf("\n");
	return holds;
}

/* Checks that `work` fails with this kind of fault and a message that contains `part`. */
static inline void
check_fails(void (*work)(void *), void *argument, FaultKind kind, const char *part)
{
	Fault fault = {0};
	bool failed = !attempt(work, argument, &fault);

	check(failed && fault.kind == kind && strstr(fault.message, part), "fails with \"%s\": %s",
		  part, fault.message);
}

static inline int
checks_done(void)
{
	printf("1..%d\n", checks_run);
	return checks_failed > 0;
}

#endif
