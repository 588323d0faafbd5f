#include "core/interrupt.h"

#include <unistd.h>

#include "core/failure.h"

static atomic_int received;
static atomic_bool pending, waiting;
static atomic_uint grace;
static _Thread_local atomic_bool *request = &pending;

void interrupt_listen_to(atomic_bool *flag) { request = flag; }

bool interrupt_signal(int signal) {
    bool first = atomic_exchange(&received, signal) == 0;
    waiting = first && grace > 0;
    if (waiting)
        alarm(grace);
    else
        pending = true;
    return pending;
}

bool interrupt_expire(void) {
    if (!atomic_exchange(&waiting, false))
        return false;
    pending = true;
    return true;
}

void interrupt_set_grace(unsigned seconds) { grace = seconds; }

bool interrupt_pending(void) { return atomic_load_explicit(request, memory_order_relaxed); }

bool interrupt_check(void) { return !interrupt_pending() || fail("interrupted"); }

void interrupt_delivered(void) {
    *request = false;
    if (request == &pending)
        waiting = false;
}

int interrupt_received(void) { return received; }

void interrupt_clear(void) {
    interrupt_delivered();
    received = 0;
}
