/* Sends a fault to the innermost attempt() of its thread, or else to the host. */
#include "base/fault.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct Trap
{
	jmp_buf jump;
	Fault *fault;
} Trap;

static const Host *host;
static _Thread_local Trap *trap;

void
set_host(const Host *new_host)
{
	host = new_host;
}

void
fail_again(const Fault *fault)
{
	if (trap)
	{
		*trap->fault = *fault;
		longjmp(trap->jump, 1);
	}
	if (host)
		host->report(fault);
	fprintf(stderr, "error: %s\n%s%s", fault->message, fault->hint, *fault->hint ? "\n" : "");
	exit(EXIT_FAILURE);
}

void
fail(FaultKind kind, const char *format, ...)
{
	Fault fault = {.kind = kind};
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(fault.message, sizeof fault.message, format, arguments);
	va_end(arguments);
	fail_again(&fault);
}

void
fail_with_hint(FaultKind kind, const char *hint, const char *format, ...)
{
	Fault fault = {.kind = kind};
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(fault.message, sizeof fault.message, format, arguments);
	va_end(arguments);
	snprintf(fault.hint, sizeof fault.hint, "%s", hint);
	fail_again(&fault);
}

void
check_cancel(void)
{
	if (!host)
		return;
	if (!trap)
		host->serve_interrupts();
	else if (host->cancel_pending())
		fail(FAULT_CANCELLED, "canceling statement");
}

bool
attempt(void (*work)(void *argument), void *argument, Fault *fault)
{
	Trap *outer = trap;
	Trap inner = {.fault = fault};

	if (setjmp(inner.jump))
	{
		trap = outer;
		return false;
	}
	trap = &inner;
	work(argument);
	trap = outer;
	return true;
}
