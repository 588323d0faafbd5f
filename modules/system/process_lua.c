/* sojourn.system.process: child processes. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "core/interrupt.h"
#include "core/modules_lua.h"
#include "core/pool.h"

enum { CANNOT_RUN = 127, MOST_WORDS = 64 };

typedef struct {
    pid_t id; /* 0 once it has been waited for, as the number may then be another's */
    int outcome;
    int socket; /* to it, or 0 */
} Process;

static bool has_ended(Process *process) {
    if (process->id > 0 && waitpid(process->id, &process->outcome, WNOHANG) != 0)
        process->id = 0;
    return process->id == 0;
}

/* One that is connected gets a little time to end by itself, once its socket is closed. */
static void finish(Process *process) {
    enum { LOOKS = 1000, MICROSECONDS_BETWEEN_LOOKS = 2000 };
    const bool was_connected = process->socket > 0;
    if (was_connected)
        close(process->socket);
    process->socket = 0;
    for (int look = 0; was_connected && look < LOOKS && !has_ended(process); look++)
        usleep(MICROSECONDS_BETWEEN_LOOKS);
    if (process->id > 0) {
        kill(process->id, was_connected ? SIGKILL : SIGTERM);
        while (waitpid(process->id, &process->outcome, 0) < 0 && errno == EINTR)
            continue;
    }
    process->id = 0;
}

static void release(void *process) {
    finish(process);
    free(process);
}

static const ObjectType PROCESS = {"sojourn.Process", "a process", release, .can_close = true};

/* Forks a child that the usual signals end, and that is asked to stop if this process dies. The parent may have
 * threads, so the child calls only what is safe in a signal handler. */
static pid_t fork_dependant(void) {
    /* A signal just after the fork would otherwise go to our handler in the child, and be lost. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const pid_t parent = getpid(), child = fork();
    const int reason = errno;
    if (child == 0) {
        signal(SIGINT, SIG_DFL);
        signal(SIGTERM, SIG_DFL);
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        if (getppid() != parent)
            _exit(CANNOT_RUN);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = reason;
    return child;
}

static _Noreturn void become(const char *const words[], int log) {
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (dup2(nothing, 0) == 0 && dup2(log, 1) == 1 && dup2(log, 2) == 2)
        execv(words[0], (char *const *)words);
    _exit(CANNOT_RUN);
}

static void read_words(lua_State *L, const char *words[MOST_WORDS + 1]) {
    int64_t count = check_list(L, 1, "the words");
    if (count < 1 || count > MOST_WORDS || !lua_checkstack(L, MOST_WORDS + LUA_MINSTACK))
        raise_error(L, "expected from 1 to %d words", MOST_WORDS);
    for (int i = 0; i < count; i++) {
        lua_rawgeti(L, 1, i + 1);
        words[i] = check_string(L, lua_gettop(L), "a word");
    }
    words[count] = NULL;
}

static int start(lua_State *L) {
    const char *words[MOST_WORDS + 1], *path = check_string(L, 2, "the log");
    read_words(L, words);
    if (access(words[0], X_OK) != 0)
        raise_error(L, "cannot run %s: %s", words[0], strerror(errno));
    void **slot = push_owner(L, &PROCESS);
    Process *process = *slot = calloc(1, sizeof *process);
    int log = process ? open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666) : -1;
    if (log < 0)
        raise_error(L, "cannot write %s: %s", path, strerror(errno));

    const pid_t child = fork_dependant();
    if (child == 0)
        become(words, log);
    const int reason = errno;
    close(log);
    if (child < 0)
        raise_error(L, "cannot start a process: %s", strerror(reason));
    process->id = child;
    return 1;
}

static _Noreturn void become_connected(const char *const words[], int socket) {
    enum { ITS_SOCKET = 3 };
    const int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (dup2(nothing, 0) == 0 && dup2(2, 1) == 1 && dup2(socket, ITS_SOCKET) >= 0 && fcntl(ITS_SOCKET, F_SETFD, 0) == 0)
        execvp(words[0], (char *const *)words);
    _exit(CANNOT_RUN);
}

static int start_connected(lua_State *L) {
    const char *words[MOST_WORDS + 1];
    read_words(L, words);
    void **slot = push_owner(L, &PROCESS);
    Process *process = *slot = calloc(1, sizeof *process);
    int ends[2];
    if (!process || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        raise_error(L, "cannot start a process: %s", strerror(errno));
    process->socket = ends[1];
    const pid_t child = fork_dependant();
    if (child == 0)
        become_connected(words, ends[0]);
    const int reason = errno;
    close(ends[0]);
    if (child < 0)
        raise_error(L, "cannot start a process: %s", strerror(reason));
    process->id = child;
    return 1;
}

/* Moves bytes over the socket, and returns whether all went. A child of the process may hold the socket open, so its
 * end is looked for as well. */
static bool transfer(lua_State *L, Process *process, char *bytes, size_t count, bool is_sending) {
    enum { MILLISECONDS_BETWEEN_LOOKS = 100 };
    while (count > 0 && process->socket > 0) {
        check_status(L, interrupt_check());
        struct pollfd wanted = {.fd = process->socket, .events = is_sending ? POLLOUT : POLLIN};
        if (poll(&wanted, 1, MILLISECONDS_BETWEEN_LOOKS) <= 0) {
            if (has_ended(process))
                break;
            continue;
        }
        const ssize_t moved = is_sending ? send(process->socket, bytes, count, MSG_DONTWAIT | MSG_NOSIGNAL)
                                         : recv(process->socket, bytes, count, MSG_DONTWAIT);
        if (moved == 0 || (moved < 0 && errno != EAGAIN && errno != EINTR))
            break;
        bytes += moved > 0 ? moved : 0;
        count -= moved > 0 ? (size_t)moved : 0;
    }
    return count == 0;
}

static int send_bytes(lua_State *L) {
    size_t count = 0;
    char *bytes = (char *)check_bytes(L, 2, "the bytes", &count);
    return push_boolean(L, transfer(L, check_object(L, 1, "the process", &PROCESS), bytes, count, true));
}

static int receive_bytes(lua_State *L) {
    Process *process = check_object(L, 1, "the process", &PROCESS);
    const size_t count = (size_t)check_integer(L, 2, "the bytes", 0, INT64_C(1) << 35);
    luaL_Buffer buffer;
    if (!transfer(L, process, luaL_buffinitsize(L, &buffer, count), count, false))
        return 0;
    luaL_pushresultsize(&buffer, count);
    return 1;
}

static int run_copy(lua_State *L) {
    if (!lua_isfunction(L, 1))
        raise_argument(L, 1, "the work", "a function");
    void **slot = push_owner(L, &PROCESS);
    Process *process = *slot = calloc(1, sizeof *process);
    fflush(NULL); /* or both would write what is buffered */
    const pid_t child = process ? fork_dependant() : -1;
    if (child < 0)
        raise_error(L, "cannot start a process: %s", strerror(errno));
    if (child == 0) {
        pool_forget_helpers();
        lua_settop(L, 1);
        _exit(lua_pcall(L, 0, 0, 0) != LUA_OK);
    }
    process->id = child;
    return 1;
}

static void release_counter(void *counter) { munmap(counter, sizeof(_Atomic int64_t)); }

static const ObjectType COUNTER = {"sojourn.Counter", "a counter", release_counter, .can_close = true};

static int new_counter(lua_State *L) {
    void **slot = push_owner(L, &COUNTER);
    void *counter = mmap(NULL, sizeof(_Atomic int64_t), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (counter == MAP_FAILED)
        raise_error(L, "out of memory");
    *slot = counter;
    return 1;
}

static int add(lua_State *L) {
    _Atomic int64_t *counter = check_object(L, 1, "the counter", &COUNTER);
    int64_t amount = check_integer(L, 2, "the amount", 0, INT32_MAX);
    return push_integer(L, atomic_fetch_add(counter, amount) + amount);
}

static int status(lua_State *L) {
    Process *process = check_object(L, 1, "the process", &PROCESS);
    if (!has_ended(process))
        return push_string(L, NULL);
    bool killed = WIFSIGNALED(process->outcome);
    lua_pushinteger(L, killed ? 128 + WTERMSIG(process->outcome) : WEXITSTATUS(process->outcome));
    lua_pushstring(L, killed ? strsignal(WTERMSIG(process->outcome)) : NULL);
    return 2;
}

static int hang_up(lua_State *L) {
    finish(check_object(L, 1, "the process", &PROCESS));
    return status(L);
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

NATIVE_MODULE("sojourn.system.process", .prefix = "process.",
              .functions = BINDINGS(BIND(start), {"connect", start_connected}, {"fork", run_copy},
                                    {"counter", new_counter}, {"sleep", sleep_for}),
              .types = {{&COUNTER, "Counter:", BINDINGS(BIND(add))},
                        {&PROCESS, "Process:",
                         BINDINGS(BIND(status), BIND(stop), BIND(hang_up), {"send", send_bytes},
                                  {"receive", receive_bytes})}})
