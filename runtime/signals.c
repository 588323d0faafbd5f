#include "signals.h"

#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "core/interrupt.h"
#include "core/interrupt_lua.h"

static void on_signal(int signal) {
    /* The way out of code that never looks, such as LAPACK, or of a script that swallows every error. */
    enum { LAST_REQUEST = 3 };
    static volatile sig_atomic_t requests;
    /* One stop may come as several SIGTERMs: from a scheduler, from mpirun and from a sweep. */
    enum { SAME_REQUEST_SECONDS = 3 };
    static _Atomic time_t last_request;
    if (signal == SIGTERM && interrupt_received() && time(NULL) - last_request < SAME_REQUEST_SECONDS)
        return;
    if (signal != SIGALRM) {
        last_request = time(NULL);
        requests = interrupt_received() ? requests + 1 : 1;
        if (requests >= LAST_REQUEST)
            _exit(128 + signal);
    }
    if (signal == SIGALRM ? interrupt_expire() : interrupt_signal(signal))
        interrupt_hook();
}

void signals_install(lua_State *L) {
    interrupt_watch(L);
    struct sigaction action = {.sa_handler = on_signal}; /* no SA_RESTART: a waiting read must end too */
    sigfillset(&action.sa_mask);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGALRM, &action, NULL);
    signal(SIGXFSZ, SIG_IGN); /* a write past the size limit then fails with a reason */
}
