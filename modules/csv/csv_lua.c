/* sojourn.csv.native: libcsv's parser, with the line of each row. */
#include <csv.h>
#include <ctype.h>
#include <string.h>

#include "core/interrupt.h"
#include "core/modules_lua.h"
#include "core/scope.h"
#include "csv/reader_lua.h"

enum { ROWS = 5, LINES, ROW }; /* places on the stack */
enum { MOST_COLUMNS = 100000 };
enum { STRICT = CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL }; /* the last reports empty lines too */

typedef struct {
    struct csv_parser parser;
    lua_State *L;
    lua_Integer rows, cells;
    lua_Integer line, row_line; /* being read, and where the present row began */
    bool between_rows, row_is_filled, has_bare_quotes;
    const char *problem; /* the first one, after which nothing is kept */
} Reader;

static const char *const LONG_CELL = "a cell can hold at most 1 MiB";

static void close_reader(void *reader) { csv_free(&((Reader *)reader)->parser); }

bool csv_is_blank(const char *text, size_t length) {
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        length--;
    return length == 0;
}

static void on_cell(void *text, size_t length, void *context) {
    Reader *reader = context;
    if (reader->problem || (length == 0 && reader->parser.delim_char == ' ')) /* a run of spaces is one delimiter */
        return;
    if (length > MOST_CELL_BYTES || reader->cells == MOST_COLUMNS) {
        reader->problem = length > MOST_CELL_BYTES ? LONG_CELL : "a row can have at most 100000 cells";
        return;
    }
    reader->row_is_filled = reader->row_is_filled || !csv_is_blank(text, length);
    lua_pushlstring(reader->L, text ? text : "", length);
    lua_rawseti(reader->L, ROW, ++reader->cells);
}

static void on_row(int terminator, void *context) {
    (void)terminator;
    Reader *reader = context;
    reader->between_rows = true;
    if (reader->problem || reader->cells == 0)
        return;
    if (reader->row_is_filled) {
        lua_rawseti(reader->L, ROWS, ++reader->rows);
        lua_pushinteger(reader->L, reader->row_line);
        lua_rawseti(reader->L, LINES, reader->rows);
    }
    lua_settop(reader->L, LINES);
    lua_createtable(reader->L, (int)reader->cells, 0);
    reader->cells = 0;
    reader->row_is_filled = false;
}

/* A quote inside a cell that did not start with one, as in 5" disk, is text. libcsv allows that only along with text
 * after a closing quote, by which one slip would swallow the rows below it. */
static void feed(Reader *reader, const char *text, size_t length) {
    struct csv_parser *parser = &reader->parser;
    for (size_t done = 0; done < length && !reader->problem;) {
        done += csv_parse(parser, text + done, length - done, on_cell, on_row, reader);
        if (done == length)
            break;
        if (csv_error(parser) != CSV_EPARSE) {
            reader->problem = "out of memory";
        } else if (parser->quoted) {
            reader->problem = "a stray quote; inside quotes, a quote must be doubled";
        } else {
            reader->has_bare_quotes = true;
            csv_set_opts(parser, 0);
            done += csv_parse(parser, text + done, 1, on_cell, on_row, reader);
            csv_set_opts(parser, STRICT);
        }
    }
    if (!reader->problem && parser->entry_pos > MOST_CELL_BYTES + 1) /* the closing quote is held too */
        reader->problem =
            parser->quoted ? "a quote is opened and not closed within 1 MiB, the most for a cell" : LONG_CELL;
}

size_t csv_end_of_line(const char *text, size_t start, size_t length) {
    size_t end = start;
    while (end < length && text[end] != '\n' && text[end] != '\r')
        end++;
    return end + (end + 1 < length && text[end] == '\r' && text[end + 1] == '\n' ? 2 : end < length);
}

/* (text, delimiter, first_line = 1, continues = false) gives the rows that are not empty, as lists of strings, and
 * their lines; then the text of a row that has yet to end, and its line; then whether an unquoted cell had a quote.
 * Or nil and the problem. */
static int parse(lua_State *L) {
    size_t length = 0, row_start = 0;
    const char *text = check_bytes(L, 1, "the text", &length), *delimiter = check_string(L, 2, "the delimiter");
    lua_Integer first_line = lua_isnoneornil(L, 3) ? 1 : check_integer(L, 3, "the first line", 1, INT64_MAX / 2);
    bool continues = optional_boolean(L, 4, "continues", false);
    Reader *reader = check_result(L, scope_allocate_zeros(1, sizeof *reader));
    *reader = (Reader){.L = L, .line = first_line, .between_rows = true};
    csv_init(&reader->parser, STRICT);
    check_status(L, scope_adopt(reader, close_reader) != NULL);
    csv_set_delim(&reader->parser, (unsigned char)delimiter[0]);
    csv_set_blk_size(&reader->parser, 1 << 16); /* its buffer grows by this much, not by doubling */
    lua_settop(L, ROWS - 1);
    for (int i = ROWS; i <= ROW; i++)
        lua_newtable(L);

    for (size_t start = 0, end = 0; start < length && !reader->problem; start = end, reader->line++) {
        end = csv_end_of_line(text, start, length);
        if (reader->between_rows) {
            row_start = start;
            reader->row_line = reader->line;
            reader->between_rows = false;
        }
        feed(reader, text + start, end - start);
        check_status(L, interrupt_check());
    }
    if (!reader->problem && !continues && csv_fini(&reader->parser, on_cell, on_row, reader) != 0)
        reader->problem = "a quote is opened and never closed";
    if (reader->problem) {
        lua_pushnil(L);
        lua_pushfstring(L, "line %I, column %I: %s", reader->row_line, reader->cells + 1, reader->problem);
        return 2;
    }
    lua_settop(L, LINES);
    lua_pushlstring(L, text + row_start, reader->between_rows ? 0 : length - row_start);
    lua_pushinteger(L, reader->between_rows ? reader->line : reader->row_line);
    lua_pushboolean(L, reader->has_bare_quotes);
    return 5;
}

/* (cell, takes_points) gives a decimal number as Lua writes one, which is most cells of most files; or else nil. */
static int plain_number(lua_State *L) {
    const char *cell = check_string(L, 1, "the cell");
    if (strpbrk(cell, lua_toboolean(L, 2) ? "xX," : "xX,.") || lua_stringtonumber(L, cell) == 0)
        lua_pushnil(L);
    return 1;
}

static int quote(lua_State *L) {
    size_t length = 0;
    const char *text = check_bytes(L, 1, "the text", &length);
    luaL_Buffer buffer;
    size_t size = csv_write(NULL, 0, text, length);
    luaL_pushresultsize(&buffer, csv_write(luaL_buffinitsize(L, &buffer, size), size, text, length));
    return 1;
}

NATIVE_MODULE("sojourn.csv.native", .prefix = "csv.",
              .functions = BINDINGS(BIND(parse), BIND(plain_number), BIND(quote), {"split", csv_split},
                                    {"rows", csv_rows}))
