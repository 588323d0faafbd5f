/* sojourn.host.editor: line editing by libedit. The library is loaded at the first prompt, which keeps the start of
 * every other command short. There is one terminal, and so one editor. */
#include <dlfcn.h>
#include <errno.h>
#include <langinfo.h>
#include <locale.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>
#include <wchar.h>

#include <histedit.h>

#include "core/interrupt.h"
#include "core/modules_lua.h"

enum { HISTORY_LINES = 10000, MILLISECONDS_BETWEEN_LOOKS = 100 };
enum { PROMPT = 1, COMPLETE }; /* the arguments of `read` */

#define EACH_FUNCTION(apply) \
    apply(el_init) apply(el_set) apply(el_source) apply(el_gets) apply(el_line) apply(el_insertstr) apply(el_resize) \
        apply(history_init) apply(history)
#define DECLARE(name) __typeof__(name) *(name);
#define FIND(name) found = (library.name = dlsym(handle, #name)) && found;

static struct { EACH_FUNCTION(DECLARE) } library;

static struct {
    EditLine *line;
    History *history;
    locale_t locale; /* only while editing: Lua's patterns and sorting stay as in a script */
    lua_State *L;
    unsigned short columns;
    struct termios modes; /* those of editing */
    char input[1 << 16];  /* read from the terminal, and from `start` to `end` not yet used */
    size_t start, end;
} editor;

static bool has_input(int milliseconds) {
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    return poll(&input, 1, milliseconds) > 0;
}

/* Takes all that has arrived, so that a paste is seen as a whole. False at the end of the input. */
static bool take_input(void) {
    memmove(editor.input, editor.input + editor.start, editor.end - editor.start);
    editor.end -= editor.start;
    editor.start = 0;
    while (editor.end < sizeof editor.input && has_input(0)) {
        ssize_t count = read(STDIN_FILENO, editor.input + editor.end, sizeof editor.input - editor.end);
        if (count <= 0)
            return count < 0 && errno == EINTR;
        editor.end += (size_t)count;
    }
    return true;
}

static void follow_size(void) {
    struct winsize size = {0};
    if (ioctl(STDIN_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col != editor.columns)
        library.el_resize(editor.line);
    editor.columns = size.ws_col;
}

/* After Ctrl-Z and `fg`, the terminal has the modes that the shell left it in. */
static void follow_modes(void) {
    struct termios present;
    if (tcgetattr(STDIN_FILENO, &present) != 0 || (present.c_lflag & ICANON) == (editor.modes.c_lflag & ICANON))
        return;
    tcsetattr(STDIN_FILENO, TCSANOW, &editor.modes);
    library.el_set(editor.line, EL_REFRESH);
}

/* A signal may go to another thread and so not end the wait, which is why it looks again and again. */
static int read_character(EditLine *line, wchar_t *character) {
    (void)line;
    while (!interrupt_received()) {
        bool open = take_input();
        mbstate_t state = {0};
        size_t used = mbrtowc(character, editor.input + editor.start, editor.end - editor.start, &state);
        if (used == (size_t)-1) {
            editor.start++; /* a byte that starts no character */
        } else if (used != (size_t)-2) {
            editor.start += used > 0 ? used : 1;
            return 1;
        } else if (!open) {
            return 0;
        } else {
            has_input(MILLISECONDS_BETWEEN_LOOKS);
            follow_size();
            follow_modes();
        }
    }
    return -1;
}

static const char *give_prompt(EditLine *line) {
    (void)line;
    return lua_tostring(editor.L, PROMPT);
}

static int call_complete(lua_State *L) {
    const LineInfo *info = library.el_line(editor.line);
    lua_pushlstring(L, info->buffer, (size_t)(info->cursor - info->buffer));
    lua_call(L, 1, 2);
    return 2;
}

/* No error may jump through libedit, hence the protected call. */
static unsigned char on_tab(EditLine *line, int key) {
    (void)key;
    lua_State *L = editor.L;
    size_t waiting = editor.end - editor.start;
    if (memchr(editor.input + editor.start, '\n', waiting) || memchr(editor.input + editor.start, '\r', waiting))
        return library.el_insertstr(line, "\t") == 0 ? CC_REFRESH : CC_ERROR; /* it was pasted */

    int top = lua_gettop(L);
    unsigned char outcome = CC_REFRESH_BEEP;
    lua_pushcfunction(L, call_complete);
    lua_pushvalue(L, COMPLETE);
    if (lua_pcall(L, 1, 2, 0) == LUA_OK) {
        if (lua_type(L, -2) == LUA_TSTRING && library.el_insertstr(line, lua_tostring(L, -2)) == 0)
            outcome = CC_REFRESH;
        if (lua_type(L, -1) == LUA_TSTRING && printf("\n%s\n", lua_tostring(L, -1)) > 0)
            outcome = CC_REDISPLAY;
    }
    lua_settop(L, top);
    return outcome;
}

static bool load_library(void) {
    void *handle = dlopen("libedit.so.2", RTLD_NOW); /* Debian's name for it */
    handle = handle ? handle : dlopen("libedit.so.0", RTLD_NOW);
    bool found = handle != NULL;
    if (found) {
        EACH_FUNCTION(FIND)
    }
    return found;
}

/* Containers often have no locale set, and their terminals speak UTF-8 all the same. */
static locale_t editing_locale(void) {
    locale_t chosen = newlocale(LC_CTYPE_MASK, "", (locale_t)0);
    if (chosen && strcmp(nl_langinfo_l(CODESET, chosen), "ANSI_X3.4-1968") != 0)
        return chosen;
    locale_t wide = newlocale(LC_CTYPE_MASK, "C.UTF-8", chosen);
    return wide ? wide : LC_GLOBAL_LOCALE;
}

static void set_up(EditLine *line) {
    static const char *const keys[][2] = {
        {"^I", "sojourn-complete"},    {"^R", "em-inc-search-prev"},  {"^W", "ed-delete-prev-word"},
        {"\033[1;5C", "em-next-word"}, {"\033[1;5D", "ed-prev-word"}, {"\033[3~", "ed-delete-next-char"},
    };
    HistEvent event;
    library.history(editor.history, &event, H_SETSIZE, HISTORY_LINES);
    library.history(editor.history, &event, H_SETUNIQUE, 1);
    library.el_set(line, EL_HIST, library.history, editor.history);
    library.el_set(line, EL_EDITOR, "emacs");
    library.el_set(line, EL_PROMPT, give_prompt);
    library.el_set(line, EL_GETCFN, read_character);
    library.el_set(line, EL_ADDFN, "sojourn-complete", "complete the word", on_tab);
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
        library.el_set(line, EL_BIND, keys[i][0], keys[i][1], NULL);
    library.el_source(line, NULL); /* the user's ~/.editrc */
}

static int open_terminal(lua_State *L) {
    const char *problem = editor.line || load_library() ? NULL : dlerror();
    if (!editor.line && !problem) {
        editor.locale = editing_locale();
        locale_t before = uselocale(editor.locale);
        editor.history = library.history_init();
        editor.line = editor.history ? library.el_init("sojourn", stdin, stdout, stderr) : NULL;
        if (editor.line)
            set_up(editor.line);
        uselocale(before);
    }
    lua_pushboolean(L, editor.line != NULL);
    lua_pushstring(L, problem ? problem : "out of memory");
    return 2;
}

static void check_open(lua_State *L) {
    if (!editor.line)
        raise_error(L, "the editor is not open");
}

static int read_line(lua_State *L) {
    check_open(L);
    check_string(L, PROMPT, "the prompt");
    lua_settop(L, COMPLETE);
    editor.L = L;
    int length = 0;
    locale_t before = uselocale(editor.locale);
    follow_size();
    library.el_set(editor.line, EL_PREP_TERM, 1); /* before the prompt shows, or a quick key would be echoed twice */
    tcgetattr(STDIN_FILENO, &editor.modes);
    const char *line = library.el_gets(editor.line, &length);
    uselocale(before);
    return push_string(L, length > 0 ? line : NULL);
}

static int waiting(lua_State *L) {
    lua_pushlstring(L, editor.input + editor.start, editor.end - editor.start);
    return 1;
}

static int discard(lua_State *L) {
    (void)L;
    editor.start = editor.end;
    return 0;
}

static int remember(lua_State *L) {
    check_open(L);
    size_t length = 0;
    HistEvent event;
    library.history(editor.history, &event, H_ENTER, check_bytes(L, 1, "the line", &length));
    return 0;
}

NATIVE_MODULE("sojourn.host.editor", .prefix = "editor.",
              .functions = BINDINGS({"open", open_terminal}, {"read", read_line}, BIND(waiting), BIND(discard),
                                    BIND(remember)))
