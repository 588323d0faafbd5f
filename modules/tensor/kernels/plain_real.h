static real TYPED(activate)(Activation activation, real x) {
    switch (activation.kind) {
    case ACTIVATION_TANH:
        return tanh(x);
    case ACTIVATION_RELU:
        return x < 0 ? 0 : x;
    case ACTIVATION_LEAKY_RELU:
        return x < 0 ? activation.negative_slope * x : x;
    case ACTIVATION_SQUARED_RELU:
        return x < 0 ? 0 : x * x;
    case ACTIVATION_SIGMOID:
        return 1 / (1 + exp(-x));
    default:
        return x;
    }
}

/* From the output y, so that a forward pass need not keep its pre-activations. */
static real TYPED(slope)(Activation activation, real y) {
    switch (activation.kind) {
    case ACTIVATION_TANH:
        return 1 - y * y;
    case ACTIVATION_RELU:
        return y > 0 ? 1 : 0;
    case ACTIVATION_LEAKY_RELU:
        return y > 0 ? 1 : activation.negative_slope;
    case ACTIVATION_SQUARED_RELU:
        return 2 * sqrt(y);
    case ACTIVATION_SIGMOID:
        return y * (1 - y);
    default:
        return 1;
    }
}

static void TYPED(finish)(const Product *p) {
    real *out = p->out;
    const real *outputs = p->outputs;
    for (int64_t i = 0; i < p->rows; i++)
        for (int64_t at = i * p->out_step; at < i * p->out_step + p->columns; at++)
            out[at] =
                outputs ? out[at] * TYPED(slope)(p->activation, outputs[at]) : TYPED(activate)(p->activation, out[at]);
}

static void TYPED(product)(const Product *p) {
    const real *left = p->left.data, *right = p->right.data, *bias = p->bias;
    for (int64_t i = 0; i < p->rows; i++) {
        real *out = (real *)p->out + i * p->out_step;
        for (int64_t j = 0; j < p->columns; j++) {
            real sum = p->accumulate ? out[j] : bias ? bias[j] : 0;
            for (int64_t k = 0; k < p->depth; k++)
                sum += left[i * p->left.row_step + k * p->left.column_step] *
                       right[k * p->right.row_step + j * p->right.column_step];
            out[j] = sum;
        }
    }
    TYPED(finish)(p);
}

static void TYPED(transpose)(void *out, const void *in, int64_t rows, int64_t columns) {
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = 0; j < columns; j++)
            ((real *)out)[j * rows + i] = ((const real *)in)[i * columns + j];
}

static void TYPED(add_rows)(void *sums, const void *in, int64_t rows, int64_t columns) {
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = 0; j < columns; j++)
            ((real *)sums)[j] += ((const real *)in)[i * columns + j];
}

static void TYPED(softmax)(void *logits, void *log_sums, int64_t rows, int64_t columns) {
    for (int64_t j = 0; j < columns; j++) {
        real *column = (real *)logits + j, largest = -INFINITY, sum = 0;
        for (int64_t i = 0; i < rows; i++)
            largest = column[i * columns] > largest ? column[i * columns] : largest;
        largest = largest == -INFINITY ? 0 : largest;
        for (int64_t i = 0; i < rows; i++)
            sum += column[i * columns] = exp(column[i * columns] - largest);
        sum = sum == 0 ? 1 : sum;
        for (int64_t i = 0; i < rows; i++)
            column[i * columns] /= sum;
        if (log_sums)
            ((real *)log_sums)[j] = largest + log(sum);
    }
}

static void TYPED(softmax_back)(void *gradient, const void *chances, int64_t rows, int64_t columns) {
    real *slopes = gradient;
    const real *weights = chances;
    for (int64_t j = 0; j < columns; j++) {
        real mean = 0;
        for (int64_t at = j; at < rows * columns; at += columns)
            mean += slopes[at] * weights[at];
        for (int64_t at = j; at < rows * columns; at += columns)
            slopes[at] = (slopes[at] - mean) * weights[at];
    }
}

#define PLAIN_ELEMENTWISE(name, expression) \
    static void TYPED(name)(void *out, const void *in, int64_t count) { \
        for (int64_t i = 0; i < count; i++) { \
            real x = ((const real *)in)[i]; \
            ((real *)out)[i] = (expression); \
        } \
    }

PLAIN_ELEMENTWISE(each_tanh, tanh(x))
PLAIN_ELEMENTWISE(each_sigmoid, 1 / (1 + exp(-x)))
PLAIN_ELEMENTWISE(each_exp, exp(x))
PLAIN_ELEMENTWISE(each_log, log(x))
PLAIN_ELEMENTWISE(each_ndtr, erfc(-x / sqrt((real)2)) / 2)

const Kernels TYPED(kernels_plain) = {
    .name = "plain",
    .lanes = 1,
    .product = TYPED(product),
    .finish = TYPED(finish),
    .transpose = TYPED(transpose),
    .add_rows = TYPED(add_rows),
    .softmax = TYPED(softmax),
    .softmax_back = TYPED(softmax_back),
    .ndtr = TYPED(each_ndtr),
    .tanh = TYPED(each_tanh),
    .sigmoid = TYPED(each_sigmoid),
    .gate = TYPED(each_sigmoid),
    .exp = TYPED(each_exp),
    .log = TYPED(each_log),
};
