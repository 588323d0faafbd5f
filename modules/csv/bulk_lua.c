/* The part of sojourn.csv.native that reads a usual file by columns. bulk.lua says what is usual. */
#include <csv.h>
#include <float.h>
#include <string.h>

#include "core/interrupt.h"
#include "core/scope.h"
#include "csv/reader_lua.h"

enum { RESULT = 7, HAS_WORDS, LINES, COLUMNS }; /* places on the stack */
enum { LONGEST_NUMBER = 40, MOST_WHOLE_DIGITS = 18, MOST_DIGITS = 19 };

typedef struct {
    struct csv_parser parser;
    lua_State *L;
    const char *kinds;
    lua_Integer width, cells, rows, rows_to_skip, line, row_line;
    char mark;
    bool between_rows, row_is_filled, is_unusual, has_marks, shows_mark;
} Splitter;

static void close_splitter(void *splitter) { csv_free(&((Splitter *)splitter)->parser); }

/* Adds the digits to `number`, which wraps around if they are too many. */
static const char *after_digits(const char *text, uint64_t *number) {
    for (; *text >= '0' && *text <= '9'; text++)
        *number = 10 * *number + (uint64_t)(*text - '0');
    return text;
}

/* Most of a file's time would go to strtod. Where both sides of the quotient are exact in a long double, it is off by
 * less than its last bit, and so rounds to the right double unless it is that near a tie. */
static bool divide_exactly(uint64_t digits, ptrdiff_t decimals, double *number) {
    long double power = 1;
    for (ptrdiff_t i = 0; i < decimals; i++)
        power *= 10;
    const long double quotient = (long double)digits / power;
    *number = (double)(quotient * (1 + 0x1p-62L));
    return LDBL_MANT_DIG >= 64 && *number == (double)(quotient * (1 - 0x1p-62L));
}

/* Pushes a number such as -12, 0.5 or 1.5e-3. A code such as 007 is none, nor are more digits than an integer holds. */
static bool push_plain(Splitter *splitter, const char *cell, size_t length) {
    char copy[LONGEST_NUMBER + 1];
    if (length > LONGEST_NUMBER)
        return false;
    *(char *)mempcpy(copy, cell, length) = '\0';
    uint64_t digits = 0;
    const bool is_negative = copy[0] == '-';
    const char *first = copy + is_negative, *end = after_digits(first, &digits);
    const ptrdiff_t whole = end - first;
    if (whole == 0 || whole > MOST_WHOLE_DIGITS || (whole > 1 && *first == '0'))
        return false;
    if (!*end)
        return push_integer(splitter->L, is_negative ? -(int64_t)digits : (int64_t)digits);
    if (*end == splitter->mark) {
        const char *fraction = end + 1;
        copy[end - copy] = '.';
        end = after_digits(fraction, &digits);
        splitter->has_marks = true;
        splitter->shows_mark |= end - fraction != 3 || whole > 3 || *first == '0' || *end;
        double number = 0;
        const bool fits = (*first == '0' ? 0 : whole) + (end - fraction) <= MOST_DIGITS;
        if (!*end && fits && divide_exactly(digits, end - fraction, &number))
            return push_number(splitter->L, is_negative ? -number : number);
    }
    return (!*end || *end == 'e' || *end == 'E') && lua_stringtonumber(splitter->L, copy) == length + 1;
}

static bool is_word(const char *cell, size_t length, const char *word) {
    return length == strlen(word) && memcmp(cell, word, length) == 0;
}

/* A missing one is false. */
static void push_number_cell(Splitter *splitter, const char *cell, size_t length) {
    if (length > 0 && push_plain(splitter, cell, length))
        return;
    lua_pushboolean(splitter->L, false);
    if (is_word(cell, length, "NA") || is_word(cell, length, "null") || is_word(cell, length, "NULL")) {
        lua_pushboolean(splitter->L, true);
        lua_rawseti(splitter->L, HAS_WORDS, splitter->cells);
    } else if (length > 0) {
        splitter->is_unusual = true;
    }
}

static void on_cell(void *text, size_t length, void *context) {
    Splitter *splitter = context;
    const char *cell = text ? text : "";
    const bool is_filled = !csv_is_blank(cell, length);
    splitter->row_is_filled |= is_filled;
    splitter->cells++;
    splitter->is_unusual |= length > MOST_CELL_BYTES;
    if (splitter->rows_to_skip > 0 || splitter->is_unusual)
        return;
    if (splitter->cells > splitter->width) {
        splitter->is_unusual = is_filled;
        return;
    }
    const char kind = splitter->kinds[splitter->cells - 1];
    if (kind == '-')
        return;
    if (kind == 't')
        lua_pushlstring(splitter->L, cell, length);
    else
        push_number_cell(splitter, cell, length);
    lua_rawseti(splitter->L, COLUMNS + (int)splitter->cells - 1, splitter->rows + 1);
}

/* The cells of an empty row are overwritten by those of the next. */
static void on_row(int terminator, void *context) {
    (void)terminator;
    Splitter *splitter = context;
    if (splitter->row_is_filled && splitter->rows_to_skip > 0) {
        splitter->rows_to_skip--;
    } else if (splitter->row_is_filled) {
        splitter->is_unusual |= splitter->cells < splitter->width;
        lua_pushinteger(splitter->L, splitter->row_line);
        lua_rawseti(splitter->L, LINES, ++splitter->rows);
    }
    splitter->cells = 0;
    splitter->row_is_filled = false;
    splitter->between_rows = true;
}

/* Returns whether all has been usual. */
static bool feed(Splitter *splitter, const char *text, size_t length) {
    for (size_t start = 0, end = 0; start < length; start = end, splitter->line++) {
        end = csv_end_of_line(text, start, length);
        splitter->row_line = splitter->between_rows ? splitter->line : splitter->row_line;
        splitter->between_rows = false;
        const size_t parsed = csv_parse(&splitter->parser, text + start, end - start, on_cell, on_row, splitter);
        if (parsed < end - start || splitter->is_unusual || splitter->parser.entry_pos > MOST_CELL_BYTES)
            return false;
    }
    return true;
}

static void set_flag(lua_State *L, const char *key, bool flag) {
    lua_pushboolean(L, flag);
    lua_setfield(L, RESULT, key);
}

/* (pieces of whole lines, delimiter, first line, rows to skip, kinds, decimal mark), where `kinds` has for each column
 * n for numbers, t for text or - for neither. Gives a list for each column, with `lines`, `has_words` by column,
 * `has_marks` and `shows_mark`; or nothing if the file is unusual. */
int csv_split(lua_State *L) {
    const int64_t pieces = check_list(L, 1, "the pieces");
    const char *delimiter = check_string(L, 2, "the delimiter");
    Splitter *splitter = check_result(L, scope_allocate_zeros(1, sizeof *splitter));
    *splitter = (Splitter){.L = L,
                           .line = check_integer(L, 3, "the first line", 1, INT64_MAX / 2),
                           .rows_to_skip = check_integer(L, 4, "the rows to skip", 0, INT64_MAX),
                           .kinds = check_string(L, 5, "the kinds"),
                           .mark = *check_string(L, 6, "the mark") == ',' ? ',' : '.',
                           .between_rows = true};
    splitter->width = (lua_Integer)strlen(splitter->kinds);
    if (splitter->width > INT16_MAX || !lua_checkstack(L, (int)splitter->width + COLUMNS + LUA_MINSTACK))
        return 0;
    csv_init(&splitter->parser, CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL);
    check_status(L, scope_adopt(splitter, close_splitter) != NULL);
    csv_set_delim(&splitter->parser, (unsigned char)delimiter[0]);
    csv_set_blk_size(&splitter->parser, 1 << 16);
    lua_settop(L, RESULT - 1);
    for (int i = RESULT; i < COLUMNS + splitter->width; i++)
        lua_newtable(L);

    for (int64_t piece = 1; piece <= pieces; piece++) {
        size_t length = 0;
        lua_rawgeti(L, 1, piece);
        const char *text = check_bytes(L, lua_gettop(L), "a piece", &length); /* which the list keeps alive */
        if (!feed(splitter, text, length))
            return 0;
        lua_pop(L, 1);
        check_status(L, interrupt_check());
    }
    if (csv_fini(&splitter->parser, on_cell, on_row, splitter) != 0 || splitter->is_unusual)
        return 0;
    for (lua_Integer column = splitter->width; column > 0; column--) {
        lua_pushnil(L);
        lua_rawseti(L, -2, splitter->rows + 1);
        lua_rawseti(L, RESULT, column);
    }
    lua_setfield(L, RESULT, "lines");
    lua_setfield(L, RESULT, "has_words");
    set_flag(L, "has_marks", splitter->has_marks);
    set_flag(L, "shows_mark", splitter->shows_mark);
    return 1;
}

/* (columns, their names, count) to a list of rows by name. A value that is false is left out. */
int csv_rows(lua_State *L) {
    const int64_t width = check_list(L, 1, "the columns"), count = check_integer(L, 3, "the count", 0, INT32_MAX);
    if (check_list(L, 2, "the names") != width || width > INT16_MAX ||
        !lua_checkstack(L, 2 * (int)width + LUA_MINSTACK))
        raise_error(L, "expected a name for each column");
    lua_settop(L, 2);
    for (int i = 1; i <= width; i++) {
        lua_rawgeti(L, 1, i);
        check_list(L, lua_gettop(L), "a column");
        if (lua_rawgeti(L, 2, i) != LUA_TSTRING && !lua_isinteger(L, -1))
            raise_argument(L, lua_gettop(L), "a name", "a string or a position");
    }
    lua_createtable(L, (int)count, 0);
    for (int64_t row = 1; row <= count; row++) {
        lua_createtable(L, 0, (int)width);
        for (int i = 1; i <= width; i++) {
            lua_pushvalue(L, 2 * i + 2);
            if (lua_rawgeti(L, 2 * i + 1, row) == LUA_TBOOLEAN)
                lua_pop(L, 2);
            else
                lua_rawset(L, -3);
        }
        lua_rawseti(L, -2, row);
        check_status(L, interrupt_check());
    }
    return 1;
}
