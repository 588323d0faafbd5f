/* The mean of a[i] × b[i], or of a[i] if `b` is NULL. Eight sums share a vector, in an order that is always the same.
 */
INLINED real TYPED(mean_of)(const real *a, const real *b, int64_t count) {
    real sums[8] = {0};
    int64_t i = 0;
    for (; i + 8 <= count; i += 8)
        for (int lane = 0; lane < 8; lane++)
            sums[lane] += b ? a[i + lane] * b[i + lane] : a[i + lane];
    real rest = 0;
    for (; i < count; i++)
        rest += b ? a[i] * b[i] : a[i];
    return (((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7])) + rest) /
           (real)count;
}

/* Sets `out` to a row less its mean, and returns one over its deviation. */
INLINED real TYPED(centre)(real *restrict out, const real *restrict in, int64_t width, double eps) {
    const real mean = TYPED(mean_of)(in, NULL, width);
    for (int64_t i = 0; i < width; i++)
        out[i] = in[i] - mean;
    return 1 / sqrt(TYPED(mean_of)(out, out, width) + (real)eps);
}

VECTORISED static void TYPED(forward)(const Pass *pass) {
    const int64_t width = pass->width;
    const real *in = pass->input, *restrict weight = pass->weight, *restrict bias = pass->bias;
    real *restrict out = pass->output;
    for (int64_t row = 0; row < pass->rows; row++, in += width, out += width) {
        const real scale = TYPED(centre)(out, in, width, pass->eps);
        for (int64_t i = 0; i < width; i++)
            out[i] = out[i] * scale * weight[i] + bias[i];
    }
}

/* `sums` are the weight's gradient, the bias's, and room for one row. */
VECTORISED static void TYPED(backward)(const Pass *pass, const void *gradient, void *sums) {
    const int64_t width = pass->width;
    const real *in = pass->input, *restrict weight = pass->weight, *restrict arriving = gradient;
    real *restrict out = pass->output, *restrict of_weight = sums, *restrict of_bias = of_weight + width;
    real *restrict standard = of_bias + width;
    for (int64_t row = 0; row < pass->rows; row++, in += width, out += width, arriving += width) {
        const real scale = TYPED(centre)(standard, in, width, pass->eps);
        for (int64_t i = 0; i < width; i++) {
            standard[i] *= scale;
            of_weight[i] += arriving[i] * standard[i];
            of_bias[i] += arriving[i];
            out[i] = arriving[i] * weight[i];
        }
        const real shift = TYPED(mean_of)(out, NULL, width), stretch = TYPED(mean_of)(out, standard, width);
        for (int64_t i = 0; i < width; i++)
            out[i] = (out[i] - shift - standard[i] * stretch) * scale;
    }
}
