// SPDX-License-Identifier: BSD-2-Clause
/*
 * An x86-64 program that embeds Python, and mostly runs none.
 *
 *	host idle	works on the main thread, with no script under way
 *	host pool	a script waits for a thread of the program's own
 *	host turns	works alone, under a script, and on a fiber that a script starts
 */
#include <pthread.h>
#include <string.h>

#include "tests/programs/spin.h"

void Py_Initialize(void);
int PyRun_SimpleString(const char *source);

/* Calls a function on another stack, whose CFI ends there. */
void call_on_stack(void (*function)(void), void *top);
asm(".text\n"
    ".type call_on_stack, @function\n"
    "call_on_stack:\n"
    ".cfi_startproc\n"
    ".cfi_undefined rip\n"
    "push %rbx\n"
    "mov %rsp, %rbx\n"
    "mov %rsi, %rsp\n"
    "call *%rdi\n"
    "mov %rbx, %rsp\n"
    "pop %rbx\n"
    "ret\n"
    ".cfi_endproc\n"
    ".size call_on_stack, . - call_on_stack");

static FRAME void *alone(void *unused)
{
	spin(1);
	return unused;
}

FRAME void pool(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, alone, NULL);
	pthread_join(thread, NULL);
}

FRAME void scripted(void)
{
	spin(0.005);
}

static FRAME void on_fiber(void)
{
	spin(0.005);
}

FRAME void fiber(void)
{
	static _Alignas(16) char stack[256 << 10];

	call_on_stack(on_fiber, stack + sizeof(stack));
}

static FRAME int turns(void)
{
	for (int round = 0; round < 20; round++) {
		spin(0.01);
		if (PyRun_SimpleString("script(host.scripted); script(host.fiber)\n"
				       "thread = Thread(target=script, args=[host.fiber])\n"
				       "thread.start(); thread.join()"))
			return 1;
	}
	return 0;
}

int main(int argc, char **argv)
{
	Py_Initialize();
	if (argc != 2 || PyRun_SimpleString("import ctypes; from threading import Thread\n"
					    "host = ctypes.CDLL(None)\n"
					    "def script(function): function()"))
		return 2;
	if (!strcmp(argv[1], "idle"))
		return !!alone(NULL);
	return strcmp(argv[1], "pool") ? turns() : !!PyRun_SimpleString("script(host.pool)");
}
