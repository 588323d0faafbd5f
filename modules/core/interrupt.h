/* The request to stop. The host's signal handler makes it, and long C loops look for it. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

/* Notes a signal. Returns whether to stop now, or to wait for the grace period. Safe inside a handler. */
bool interrupt_signal(int signal);

/* Ends the grace period. Returns whether a signal was waiting for that. Safe inside a handler. */
bool interrupt_expire(void);

/* Lets the running code go on for `seconds` after a signal, so that it can stop at a better place. */
void interrupt_set_grace(unsigned seconds);

/* From now on this thread stops when `flag` is set, and not on a signal. The thread that started it passes those on. */
void interrupt_listen_to(atomic_bool *flag);

/* Whether loops should stop now. */
bool interrupt_pending(void);

/* The status of a loop that checks: false, with the reason recorded, when it should stop. */
bool interrupt_check(void);

/* Says that the error is on its way up, so that the code that cleans up is not stopped too. */
void interrupt_delivered(void);

/* The signal received since the last `interrupt_clear`, or 0. It outlasts a `pcall` that swallowed the error. */
int interrupt_received(void);
void interrupt_clear(void);
