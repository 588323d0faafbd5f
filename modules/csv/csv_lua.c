/* sojourn.csv.native: libcsv's parser, with the line of each row. */
#include <csv.h>

#include "core/binding_lua.h"
#include "core/interrupt.h"
#include "core/modules_lua.h"
#include "core/scope.h"

enum { ROWS = 3, LINES, ROW }; /* places on the stack */

typedef struct {
    struct csv_parser parser;
    lua_State *L;
    lua_Integer rows, fields;
    lua_Integer line, row_line; /* being read, and where the present row began */
    bool between_rows;
} Reader;

static void close_reader(void *reader) { csv_free(&((Reader *)reader)->parser); }

static void on_field(void *text, size_t length, void *context) {
    Reader *reader = context;
    lua_pushlstring(reader->L, text ? text : "", length);
    lua_rawseti(reader->L, ROW, ++reader->fields);
}

static void on_row(int terminator, void *context) {
    (void)terminator;
    Reader *reader = context;
    lua_rawseti(reader->L, ROWS, ++reader->rows);
    lua_pushinteger(reader->L, reader->row_line);
    lua_rawseti(reader->L, LINES, reader->rows);
    lua_createtable(reader->L, (int)(reader->fields & 0xFFF), 0);
    reader->fields = 0;
    reader->between_rows = true;
}

static int push_problem(lua_State *L, lua_Integer line, lua_Integer column, const char *problem) {
    lua_pushnil(L);
    lua_pushfstring(L, "line %I, column %I: %s", line, column, problem);
    return 2;
}

/* (text, delimiter) gives the rows, as lists of strings, and their lines; or nil and the problem. */
static int parse(lua_State *L) {
    size_t length = 0;
    const char *text = check_bytes(L, 1, "the text", &length), *delimiter = check_string(L, 2, "the delimiter");
    Reader *reader = scope_allocate_zeros(1, sizeof *reader);
    if (!reader)
        raise_failure(L);
    *reader = (Reader){.L = L, .between_rows = true};
    csv_init(&reader->parser, CSV_STRICT | CSV_STRICT_FINI);
    check_status(L, scope_adopt(reader, close_reader) != NULL);
    csv_set_delim(&reader->parser, (unsigned char)delimiter[0]);
    csv_set_blk_size(&reader->parser, 1 << 16); /* its buffer grows by this much, not by doubling */
    lua_settop(L, 2);
    for (int i = ROWS; i <= ROW; i++)
        lua_newtable(L);

    for (size_t start = 0, end = 0; start < length; start = end) {
        while (end < length && text[end] != '\n' && text[end] != '\r')
            end++;
        end += end + 1 < length && text[end] == '\r' && text[end + 1] == '\n' ? 2 : end < length;
        reader->line++;
        bool blank = true;
        for (size_t i = start; i < end && blank; i++)
            blank =
                text[i] != delimiter[0] && (text[i] == ' ' || text[i] == '\t' || text[i] == '\r' || text[i] == '\n');
        if (reader->between_rows && !blank) {
            reader->row_line = reader->line;
            reader->between_rows = false;
        }
        if (csv_parse(&reader->parser, text + start, end - start, on_field, on_row, reader) != end - start)
            return push_problem(L, reader->line, reader->fields + 1,
                                csv_error(&reader->parser) == CSV_EPARSE
                                    ? "a stray quote; a cell with a quote must be in quotes, with the inner one doubled"
                                    : csv_strerror(csv_error(&reader->parser)));
        check_status(L, interrupt_check());
    }
    if (csv_fini(&reader->parser, on_field, on_row, reader) != 0)
        return push_problem(L, reader->row_line, reader->fields + 1, "a quote is opened and never closed");
    lua_settop(L, LINES);
    return 2;
}

static int quote(lua_State *L) {
    size_t length = 0;
    const char *text = check_bytes(L, 1, "the text", &length);
    luaL_Buffer buffer;
    size_t size = csv_write(NULL, 0, text, length);
    luaL_pushresultsize(&buffer, csv_write(luaL_buffinitsize(L, &buffer, size), size, text, length));
    return 1;
}

static int open_csv(lua_State *L) {
    static const luaL_Reg functions[] = {{"parse", parse}, {"quote", quote}, {NULL, NULL}};
    return bind_module(L, "csv.", functions);
}

NATIVE_MODULE("sojourn.csv.native", open_csv)
