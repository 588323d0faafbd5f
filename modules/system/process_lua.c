/* sojourn.system.process: child processes, for the runs of a sweep. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "core/interrupt.h"
#include "core/modules_lua.h"

enum { CANNOT_RUN = 127, MOST_WORDS = 64 };

typedef struct {
    pid_t id; /* 0 once it has been waited for, as the number may then be another's */
    int outcome;
} Process;

static void release(void *object) {
    Process *process = object;
    if (process->id > 0) {
        kill(process->id, SIGTERM);
        while (waitpid(process->id, NULL, 0) < 0 && errno == EINTR)
            continue;
    }
    free(process);
}

static const ObjectType PROCESS = {"sojourn.Process", "a process", release, .can_close = true};

/* The parent may have threads, so this calls only what is safe in a signal handler. */
static _Noreturn void become(const char *const words[], int log, pid_t parent, const sigset_t *mask) {
    signal(SIGINT, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
    sigprocmask(SIG_SETMASK, mask, NULL);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (getppid() == parent && dup2(nothing, 0) == 0 && dup2(log, 1) == 1 && dup2(log, 2) == 2)
        execv(words[0], (char *const *)words);
    _exit(CANNOT_RUN);
}

static int start(lua_State *L) {
    const char *words[MOST_WORDS + 1] = {0}, *path = check_string(L, 2, "the log");
    int64_t count = check_list(L, 1, "the words");
    if (count < 1 || count > MOST_WORDS || !lua_checkstack(L, MOST_WORDS + LUA_MINSTACK))
        raise_error(L, "expected from 1 to %d words", MOST_WORDS);
    for (int i = 0; i < count; i++) {
        lua_rawgeti(L, 1, i + 1);
        words[i] = check_string(L, lua_gettop(L), "a word");
    }
    if (access(words[0], X_OK) != 0)
        raise_error(L, "cannot run %s: %s", words[0], strerror(errno));
    void **slot = push_owner(L, &PROCESS);
    Process *process = *slot = calloc(1, sizeof *process);
    int log = process ? open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666) : -1;
    if (log < 0)
        raise_error(L, "cannot write %s: %s", path, strerror(errno));

    /* A signal just after the fork would otherwise go to our handler in the child, and be lost. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t parent = getpid(), child = fork();
    if (child == 0)
        become(words, log, parent, &before);
    int reason = errno;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    close(log);
    if (child < 0)
        raise_error(L, "cannot start a process: %s", strerror(reason));
    process->id = child;
    return 1;
}

static int status(lua_State *L) {
    Process *process = check_object(L, 1, "the process", &PROCESS);
    if (process->id > 0 && waitpid(process->id, &process->outcome, WNOHANG) == 0) {
        lua_pushnil(L);
        return 1;
    }
    process->id = 0;
    bool killed = WIFSIGNALED(process->outcome);
    lua_pushinteger(L, killed ? 128 + WTERMSIG(process->outcome) : WEXITSTATUS(process->outcome));
    lua_pushstring(L, killed ? strsignal(WTERMSIG(process->outcome)) : NULL);
    return 2;
}

static int stop(lua_State *L) {
    const Process *process = check_object(L, 1, "the process", &PROCESS);
    if (process->id > 0)
        kill(process->id, SIGTERM);
    return 0;
}

static int sleep_for(lua_State *L) {
    double seconds = check_number(L, 1, "the seconds");
    if (!(seconds >= 0 && seconds < 1e9))
        raise_argument(L, 1, "the seconds", "a number of at least 0");
    time_t whole = (time_t)seconds;
    struct timespec left = {whole, (long)((seconds - (double)whole) * 1e9)};
    do
        check_status(L, interrupt_check());
    while (nanosleep(&left, &left) != 0);
    return 0;
}

NATIVE_MODULE("sojourn.system.process", .prefix = "process.", .functions = BINDINGS(BIND(start), {"sleep", sleep_for}),
              .types = {{&PROCESS, "Process:", BINDINGS(BIND(status), BIND(stop))}})
