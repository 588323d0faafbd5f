/* sojourn.csv.source.native: bytes into text by iconv, and text into its normal form by utf8proc. */
#include <errno.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include <utf8proc.h>

#include "core/modules_lua.h"
#include "core/scope.h"

static void close_converter(void *converter) { iconv_close(converter); }

/* (bytes, encoding, bytes of a code unit) gives UTF-8, with U+FFFD for each unit that means nothing; and the bytes of
 * a character that has yet to end. */
static int decode(lua_State *L) {
    static const char replacement[3] = {'\xEF', '\xBF', '\xBD'};
    size_t left = 0;
    char *bytes = (char *)check_bytes(L, 1, "the bytes", &left);
    const char *encoding = check_string(L, 2, "the encoding");
    size_t unit = (size_t)check_integer(L, 3, "the bytes of a unit", 1, 4), room = sizeof replacement * left;
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        raise_error(L, "this system cannot read %s; save the file as UTF-8", encoding);
    check_status(L, scope_adopt(converter, close_converter) != NULL);

    luaL_Buffer buffer;
    char *start = luaL_buffinitsize(L, &buffer, room), *end = start;
    while (iconv(converter, &bytes, &left, &end, &room) == (size_t)-1 && errno == EILSEQ && left >= unit) {
        end = mempcpy(end, replacement, sizeof replacement);
        room -= sizeof replacement;
        bytes += unit;
        left -= unit;
    }
    luaL_pushresultsize(&buffer, (size_t)(end - start));
    lua_pushlstring(L, bytes, left);
    return 2;
}

/* (text, fold_case) gives Unicode's form NFC, in which an accent has one spelling. Bytes that are no text stay. */
static int normalize(lua_State *L) {
    size_t length = 0;
    const char *text = check_bytes(L, 1, "the text", &length);
    int options = UTF8PROC_STABLE | UTF8PROC_COMPOSE | (lua_toboolean(L, 2) ? UTF8PROC_CASEFOLD : 0);
    utf8proc_uint8_t *normal = NULL;
    utf8proc_ssize_t size = utf8proc_map((const utf8proc_uint8_t *)text, (utf8proc_ssize_t)length, &normal, options);
    if (size == UTF8PROC_ERROR_NOMEM)
        raise_error(L, "out of memory");
    if (size < 0) {
        lua_pushvalue(L, 1);
        return 1;
    }
    check_status(L, scope_adopt(normal, free) != NULL);
    lua_pushlstring(L, (const char *)normal, (size_t)size);
    return 1;
}

/* Whether a path is a pipe or a device, found without opening it, which may wait for ever. */
static int is_stream(lua_State *L) {
    struct stat status;
    bool exists = stat(check_string(L, 1, "the path"), &status) == 0;
    return push_boolean(L, exists && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode));
}

NATIVE_MODULE("sojourn.csv.source.native", .functions = BINDINGS(BIND(decode), BIND(normalize), BIND(is_stream)))
