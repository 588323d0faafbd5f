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
ELEMENTWISE(each_ndtr, vector_ndtr)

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

/* The commonest activations and slopes are applied to the sums in their registers. */
INLINE bool is_fused(const Product *p) {
    return !p->accumulate &&
           (p->activation.kind == ACTIVATION_RELU || (p->outputs && p->activation.kind == ACTIVATION_TANH));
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
    if (is_fused(p) && p->outputs) {
        const float *outputs = (const float *)p->outputs + block.row * out_step + block.column;
        const bool is_tanh = p->activation.kind == ACTIVATION_TANH;
        UNROLLED for (int i = 0; i < block.rows; i++, outputs += out_step) {
            UNROLLED for (int64_t v = 0; v < block.vectors; v++) {
                Vector y = load_part(outputs, block, v);
                sums[i][v] = is_tanh ? sums[i][v] * (1 - y * y) : choose(y > 0, sums[i][v], splat(0));
            }
        }
    } else if (is_fused(p)) {
        UNROLLED for (int i = 0; i < block.rows; i++) {
            UNROLLED for (int64_t v = 0; v < block.vectors; v++) { sums[i][v] = at_least(sums[i][v], 0); }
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
        if (p->ahead) { /* a block's share of it */
            const float *share = (const float *)p->ahead + row * p->columns + column * BLOCK_ROWS;
            UNROLLED for (int i = 0; i < BLOCK_ROWS * vectors * LANES; i += 16) { __builtin_prefetch(share + i, 0, 2); }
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
        if (!is_fused(p))
            finish_part(p, row, rows, 0, p->columns);
    }
}

/* Interleaving the upper half of a square's rows with the lower, once for each bit of an index, transposes it. */
INLINE void transpose_square(float *out, const float *in, int64_t out_step, int64_t in_step, int rows, int columns) {
    Vector square[LANES], zipped[LANES];
    UNROLLED for (int i = 0; i < LANES; i++) {
        square[i] = i >= rows          ? splat(0)
                    : columns == LANES ? load(in + i * in_step)
                                       : load_some(in + i * in_step, columns);
    }
    UNROLLED for (int bit = 1; bit < LANES; bit *= 2) {
        UNROLLED for (int64_t i = 0; i < LANES / 2; i++) {
            zipped[2 * i] = __builtin_shufflevector(square[i], square[i + LANES / 2], ZIP_LOW);
            zipped[2 * i + 1] = __builtin_shufflevector(square[i], square[i + LANES / 2], ZIP_HIGH);
        }
        UNROLLED for (int i = 0; i < LANES; i++) { square[i] = zipped[i]; }
    }
    UNROLLED for (int i = 0; i < LANES; i++) {
        if (i < columns && rows == LANES)
            store(out + i * out_step, square[i]);
        else if (i < columns)
            store_some(out + i * out_step, square[i], rows);
    }
}

static void transpose(void *to, const void *from, int64_t rows, int64_t columns) {
    for (int64_t j = 0; j < columns; j += LANES) {
        for (int64_t i = 0; i < rows; i += LANES) {
            float *out = (float *)to + j * rows + i;
            const float *in = (const float *)from + i * columns + j;
            if (i + LANES <= rows && j + LANES <= columns)
                transpose_square(out, in, rows, columns, LANES, LANES);
            else
                transpose_square(out, in, rows, columns, (int)smaller(LANES, rows - i),
                                 (int)smaller(LANES, columns - j));
        }
    }
}

/* Adds the sum of each column to `sums`, for as many columns as `vectors` hold. Two rows at a time hide the latency. */
INLINE void add_strip(float *sums, const float *in, int64_t pairs, int64_t step, int vectors) {
    Vector even[BLOCK_VECTORS] = {{0}}, odd[BLOCK_VECTORS] = {{0}};
    for (; pairs > 0; pairs--, in += 2 * step) {
        UNROLLED for (int64_t v = 0; v < vectors; v++) {
            even[v] += load(in + v * LANES);
            odd[v] += load(in + step + v * LANES);
        }
    }
    UNROLLED for (int64_t v = 0; v < vectors; v++) {
        store(sums + v * LANES, load(sums + v * LANES) + even[v] + odd[v]);
    }
}

static void add_rows(void *to, const void *from, int64_t rows, int64_t columns) {
    float *sums = to;
    const float *in = from;
    if (rows % 2 == 0 && columns % BLOCK_COLUMNS == 0) {
        for (int64_t column = 0; column < columns; column += BLOCK_COLUMNS)
            add_strip(sums + column, in + column, rows / 2, columns, BLOCK_VECTORS);
        return;
    }
    if (LANES % columns == 0 && rows * columns % (2 * (int64_t)LANES) == 0) { /* several rows fill a vector */
        float lanes[LANES] = {0};
        add_strip(lanes, in, rows * columns / LANES / 2, LANES, 1);
        for (int64_t first = 0; first < LANES; first += columns)
            for (int64_t column = 0; column < columns; column++)
                sums[column] += lanes[first + column];
        return;
    }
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

/* A vector of columns, or with `ragged` the last few. */
#define LOAD(from) (ragged ? load_some(from, count) : load(from))
#define STORE(to, x) (ragged ? store_some(to, x, count) : store(to, x))

INLINE void soften(float *logits, float *log_sums, int64_t rows, int64_t step, bool ragged, int count) {
    Vector largest = splat(-INFINITY), sum = splat(0);
    for (int64_t i = 0; i < rows; i++)
        largest = choose(LOAD(logits + i * step) > largest, LOAD(logits + i * step), largest);
    largest = choose(largest == -INFINITY, splat(0), largest);
    for (int64_t i = 0; i < rows; i++) {
        const Vector weight = vector_exp(LOAD(logits + i * step) - largest);
        STORE(logits + i * step, weight);
        sum += weight;
    }
    sum = choose(sum == 0, splat(1), sum);
    const Vector share = 1 / sum;
    for (int64_t i = 0; i < rows; i++) {
        const Vector weight = LOAD(logits + i * step);
        /* What is made from so small a chance would soon be subnormal, and so very slow. */
        STORE(logits + i * step, choose(weight < 1e-25F, splat(0), weight) * share);
    }
    if (log_sums)
        STORE(log_sums, largest + vector_log(sum));
}

INLINE void soften_back(float *gradient, const float *chances, int64_t rows, int64_t step, bool ragged, int count) {
    Vector mean = splat(0);
    for (int64_t i = 0; i < rows; i++)
        mean += LOAD(gradient + i * step) * LOAD(chances + i * step);
    for (int64_t i = 0; i < rows; i++)
        STORE(gradient + i * step, (LOAD(gradient + i * step) - mean) * LOAD(chances + i * step));
}

static void softmax(void *logits, void *log_sums, int64_t rows, int64_t columns) {
    for (int64_t at = 0; at < columns; at += LANES) {
        float *sums = log_sums ? (float *)log_sums + at : NULL;
        if (at + LANES <= columns)
            soften((float *)logits + at, sums, rows, columns, false, LANES);
        else
            soften((float *)logits + at, sums, rows, columns, true, (int)(columns - at));
    }
}

static void softmax_back(void *gradient, const void *chances, int64_t rows, int64_t columns) {
    for (int64_t at = 0; at < columns; at += LANES) {
        if (at + LANES <= columns)
            soften_back((float *)gradient + at, (const float *)chances + at, rows, columns, false, LANES);
        else
            soften_back((float *)gradient + at, (const float *)chances + at, rows, columns, true, (int)(columns - at));
    }
}

const Kernels KERNELS = {
    .name = KERNELS_NAME,
    .lanes = LANES,
    .product = product,
    .finish = finish,
    .transpose = transpose,
    .add_rows = add_rows,
    .softmax = softmax,
    .softmax_back = softmax_back,
    .ndtr = each_ndtr,
    .tanh = each_tanh,
    .sigmoid = each_sigmoid,
    .gate = each_gate,
    .exp = each_exp,
    .log = each_log,
};
