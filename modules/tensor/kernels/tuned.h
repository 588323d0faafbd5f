/* The tuned float32 kernels, written once for any vector width. See vector.h. */
#include "core/arithmetic.h"
#include "tensor/kernels/vector_math.h"

enum { BLOCK_ROWS = 6, BLOCK_COLUMNS = BLOCK_VECTORS * LANES };

/* Independent sums that hide the latency of a multiply-add. A product of one or two rows gets them from its columns. */
enum { CHAINS = 8 };

/* out[i] = expression, of x = in[i] and y = other[i]. */
#define MAP(out, in, other, count, expression) \
    do { \
        int64_t at = 0; \
        for (; at + LANES <= (count); at += LANES) { \
            Vector x = load((in) + at), y = load((other) + at); \
            (void)y; \
            store((out) + at, (expression)); \
        } \
        if (at < (count)) { \
            int rest = (int)((count)-at); \
            Vector x = load_some((in) + at, rest), y = load_some((other) + at, rest); \
            (void)y; \
            store_some((out) + at, (expression), rest); \
        } \
    } while (0)

#define ELEMENTWISE(name, function) \
    static void name(void *out, const void *in, int64_t count) { \
        MAP((float *)out, (const float *)in, (const float *)in, count, function(x)); \
    }

ELEMENTWISE(each_tanh, vector_tanh)
ELEMENTWISE(each_sigmoid, vector_sigmoid)
ELEMENTWISE(each_gate, vector_gate)
ELEMENTWISE(each_exp, vector_exp)
ELEMENTWISE(each_log, vector_log)

static void activate(float *out, int64_t count, Activation activation) {
    switch (activation.kind) {
    case ACTIVATION_TANH:
        each_tanh(out, out, count);
        break;
    case ACTIVATION_RELU:
        MAP(out, out, out, count, at_least(x, 0));
        break;
    case ACTIVATION_LEAKY_RELU:
        MAP(out, out, out, count, choose(x < 0, activation.negative_slope * x, x));
        break;
    case ACTIVATION_SQUARED_RELU:
        MAP(out, out, out, count, at_least(x, 0) * at_least(x, 0));
        break;
    case ACTIVATION_SIGMOID:
        each_sigmoid(out, out, count);
        break;
    case ACTIVATION_NONE:
        break;
    }
}

static void multiply_by_slope(float *out, const float *outputs, int64_t count, Activation activation) {
    switch (activation.kind) {
    case ACTIVATION_TANH:
        MAP(out, out, outputs, count, (1 - y * y) * x);
        break;
    case ACTIVATION_RELU:
        MAP(out, out, outputs, count, choose(y > 0, x, splat(0)));
        break;
    case ACTIVATION_LEAKY_RELU:
        MAP(out, out, outputs, count, choose(y > 0, x, activation.negative_slope * x));
        break;
    case ACTIVATION_SQUARED_RELU:
        MAP(out, out, outputs, count, 2 * square_root(y) * x);
        break;
    case ACTIVATION_SIGMOID:
        MAP(out, out, outputs, count, (1 - y) * y * x);
        break;
    case ACTIVATION_NONE:
        break;
    }
}

static void finish_part(const Product *p, int64_t row, int64_t rows, int64_t column, int64_t columns) {
    if (p->activation.kind == ACTIVATION_NONE)
        return;
    bool adjacent = columns == p->out_step;
    int64_t count = adjacent ? rows * columns : columns;
    for (int64_t i = row; i < row + (adjacent ? 1 : rows); i++) {
        int64_t at = i * p->out_step + column;
        if (p->outputs)
            multiply_by_slope((float *)p->out + at, (const float *)p->outputs + at, count, p->activation);
        else
            activate((float *)p->out + at, count, p->activation);
    }
}

static void finish(const Product *p) { finish_part(p, 0, p->rows, 0, p->columns); }

/* A part of the output that is summed in registers. `rows`, `vectors` and `ragged` are constants wherever it is
 * used, so that its loops unroll. When ragged, the last vector has `last` lanes. */
typedef struct {
    int64_t row, column;
    int rows, vectors, last;
    bool ragged;
} Block;

INLINE Vector load_part(const float *from, Block block, int64_t v) {
    return block.ragged && v == block.vectors - 1 ? load_some(from + v * LANES, block.last) : load(from + v * LANES);
}

/* The commonest slope is applied to the sums in their registers. */
INLINE bool slope_is_fused(const Product *p) {
    return p->outputs && p->activation.kind == ACTIVATION_TANH && !p->accumulate;
}

INLINE void multiply_block(const Product *p, Block block) {
    const int64_t row_step = p->left.row_step, depth_step = p->left.column_step, right_step = p->right.row_step;
    const int64_t out_step = p->out_step;
    const float *left = (const float *)p->left.data + block.row * row_step;
    const float *right = (const float *)p->right.data + block.column;
    float *out = (float *)p->out + block.row * out_step + block.column;

    Vector sums[BLOCK_ROWS][CHAINS];
    UNROLLED for (int64_t v = 0; v < block.vectors; v++) {
        Vector start = p->bias ? load_part((const float *)p->bias + block.column, block, v) : splat(0);
        UNROLLED for (int i = 0; i < block.rows; i++) { sums[i][v] = start; }
    }
    for (int64_t k = p->depth; k > 0; k--, left += depth_step, right += right_step) {
        Vector across[CHAINS];
        UNROLLED for (int64_t v = 0; v < block.vectors; v++) { across[v] = load_part(right, block, v); }
        UNROLLED for (int i = 0; i < block.rows; i++) {
            Vector down = splat(left[i * row_step]);
            UNROLLED for (int64_t v = 0; v < block.vectors; v++) { sums[i][v] += down * across[v]; }
        }
    }
    if (slope_is_fused(p)) {
        const float *outputs = (const float *)p->outputs + block.row * out_step + block.column;
        UNROLLED for (int i = 0; i < block.rows; i++, outputs += out_step) {
            UNROLLED for (int64_t v = 0; v < block.vectors; v++) {
                Vector y = load_part(outputs, block, v);
                sums[i][v] *= 1 - y * y;
            }
        }
    }
    const bool accumulate = p->accumulate;
    UNROLLED for (int i = 0; i < block.rows; i++, out += out_step) {
        UNROLLED for (int64_t v = 0; v < block.vectors; v++) {
            Vector sum = accumulate ? sums[i][v] + load_part(out, block, v) : sums[i][v];
            if (block.ragged && v == block.vectors - 1)
                store_some(out + v * LANES, sum, block.last);
            else
                store(out + v * LANES, sum);
        }
    }
}

/* Rows from `row` to `end` of one strip of columns. */
INLINE void multiply_strip(const Product *p, int64_t row, int64_t end, int64_t column, int vectors, bool ragged,
                           int last) {
    for (; row + BLOCK_ROWS <= end; row += BLOCK_ROWS) {
        if (p->ahead && !ragged) { /* a block's share of it */
            const float *share = (const float *)p->ahead + row * p->columns + column * BLOCK_ROWS;
            UNROLLED for (int i = 0; i < BLOCK_ROWS * BLOCK_COLUMNS; i += 16) { __builtin_prefetch(share + i, 0, 2); }
        }
        multiply_block(p, (Block){row, column, BLOCK_ROWS, vectors, last, ragged});
    }
    if ((end - row) & 4) {
        multiply_block(p, (Block){row, column, 4, vectors, last, ragged});
        row += 4;
    }
    if ((end - row) & 2) {
        multiply_block(p, (Block){row, column, 2, vectors, last, ragged});
        row += 2;
    }
    if (row < end)
        multiply_block(p, (Block){row, column, 1, vectors, last, ragged});
}

static void multiply_rows(const Product *p, int64_t row, int64_t end) {
    int64_t column = 0;
    for (; end - row == 1 && column + CHAINS * LANES <= p->columns; column += CHAINS * LANES)
        multiply_block(p, (Block){row, column, 1, CHAINS, LANES, false});
    for (; end - row == 2 && column + CHAINS / 2 * LANES <= p->columns; column += CHAINS / 2 * LANES)
        multiply_block(p, (Block){row, column, 2, CHAINS / 2, LANES, false});
    for (; column + BLOCK_COLUMNS <= p->columns; column += BLOCK_COLUMNS)
        multiply_strip(p, row, end, column, BLOCK_VECTORS, false, LANES);
    int vectors = (int)divide_up(p->columns - column, LANES), last = (int)((p->columns - 1) % LANES) + 1;
    if (vectors == 1)
        multiply_strip(p, row, end, column, 1, true, last);
    else if (vectors == 2)
        multiply_strip(p, row, end, column, 2, true, last);
#if BLOCK_VECTORS == 4
    else if (vectors == 3)
        multiply_strip(p, row, end, column, 3, true, last);
    else if (vectors == 4)
        multiply_strip(p, row, end, column, 4, true, last);
#endif
}

/* `count` dot products of `shared` with rows of `each`, into results. */
INLINE void dots(float *results, const float *shared, const float *each, int64_t step, int64_t depth, int count) {
    Vector sums[4] = {{0}};
    int64_t k = 0;
    for (; k + LANES <= depth; k += LANES) {
        UNROLLED for (int i = 0; i < count; i++) { sums[i] += load(shared + k) * load(each + i * step + k); }
    }
    if (k < depth) {
        int rest = (int)(depth - k);
        UNROLLED for (int i = 0; i < count; i++) {
            sums[i] += load_some(shared + k, rest) * load_some(each + i * step + k, rest);
        }
    }
    UNROLLED for (int i = 0; i < count; i++) { results[i] = sum_lanes(sums[i]); }
}

INLINE void put(const Product *p, int64_t row, int64_t column, float sum) {
    float *out = (float *)p->out + row * p->out_step + column;
    *out = sum + (p->accumulate ? *out : p->bias ? ((const float *)p->bias)[column] : 0);
}

/* With both operands contiguous along the depth. Wastes no lanes on a narrow output, and needs no transposed copy
 * for a few rows. */
static void multiply_by_dots(const Product *product) {
    const Product p = *product; /* a copy, which stores cannot alias */
    const float *left = p.left.data, *right = p.right.data;
    float results[4];
    int64_t i = 0;
    for (; i + 4 <= p.rows; i += 4) {
        for (int64_t j = 0; j < p.columns; j++) {
            dots(results, right + j * p.right.column_step, left + i * p.left.row_step, p.left.row_step, p.depth, 4);
            UNROLLED for (int n = 0; n < 4; n++) { put(&p, i + n, j, results[n]); }
        }
    }
    for (; i < p.rows; i++) {
        int64_t j = 0;
        for (; j + 4 <= p.columns; j += 4) {
            dots(results, left + i * p.left.row_step, right + j * p.right.column_step, p.right.column_step, p.depth, 4);
            UNROLLED for (int n = 0; n < 4; n++) { put(&p, i, j + n, results[n]); }
        }
        for (; j < p.columns; j++) {
            dots(results, left + i * p.left.row_step, right + j * p.right.column_step, 0, p.depth, 1);
            put(&p, i, j, results[0]);
        }
    }
}

static void product(const Product *p) {
    if (p->right.column_step != 1) {
        multiply_by_dots(p);
        finish(p);
        return;
    }
    /* A band of rows is finished while it is still in the first-level cache. */
    enum { BAND = 4 * BLOCK_ROWS };
    for (int64_t row = 0; row < p->rows; row += BAND) {
        int64_t rows = smaller(BAND, p->rows - row);
        multiply_rows(p, row, row + rows);
        if (!slope_is_fused(p))
            finish_part(p, row, rows, 0, p->columns);
    }
}

static void transpose(void *to, const void *from, int64_t rows, int64_t columns) {
    typedef float Four __attribute__((vector_size(16), aligned(4), may_alias));
    float *out = to;
    const float *in = from;
    int64_t whole_rows = rows / 4 * 4, whole_columns = columns / 4 * 4;
    for (int64_t i = 0; i < whole_rows; i += 4) {
        for (int64_t j = 0; j < whole_columns; j += 4) {
            const float *corner = in + i * columns + j;
            Four a = *(const Four *)corner, b = *(const Four *)(corner + columns);
            Four c = *(const Four *)(corner + 2 * columns), d = *(const Four *)(corner + 3 * columns);
            Four low = __builtin_shufflevector(a, b, 0, 4, 1, 5), high = __builtin_shufflevector(a, b, 2, 6, 3, 7);
            Four low2 = __builtin_shufflevector(c, d, 0, 4, 1, 5), high2 = __builtin_shufflevector(c, d, 2, 6, 3, 7);
            *(Four *)(out + j * rows + i) = __builtin_shufflevector(low, low2, 0, 1, 4, 5);
            *(Four *)(out + (j + 1) * rows + i) = __builtin_shufflevector(low, low2, 2, 3, 6, 7);
            *(Four *)(out + (j + 2) * rows + i) = __builtin_shufflevector(high, high2, 0, 1, 4, 5);
            *(Four *)(out + (j + 3) * rows + i) = __builtin_shufflevector(high, high2, 2, 3, 6, 7);
        }
    }
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = i < whole_rows ? whole_columns : 0; j < columns; j++)
            out[j * rows + i] = in[i * columns + j];
}

static void add_rows(void *sums, const void *in, int64_t rows, int64_t columns) {
    const float one = 1;
    Product ones_times_rows = {.out = sums,
                               .rows = 1,
                               .columns = columns,
                               .depth = rows,
                               .left = {&one, 0, 0},
                               .right = {in, columns, 1},
                               .accumulate = true};
    multiply_rows(&ones_times_rows, 0, 1);
}

const Kernels KERNELS = {
    .name = KERNELS_NAME,
    .lanes = LANES,
    .product = product,
    .finish = finish,
    .transpose = transpose,
    .add_rows = add_rows,
    .tanh = each_tanh,
    .sigmoid = each_sigmoid,
    .gate = each_gate,
    .exp = each_exp,
    .log = each_log,
};
