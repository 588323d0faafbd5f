/* out[size, lanes] = scale × the transpose of a head's part of some rows, with zeros in the lanes beyond them. */
static void TYPED(turn_in)(void *to, Matrix from, int64_t rows, int64_t size, int64_t lanes, double scale) {
    real *restrict out = to;
    const real *in = from.data;
    memset(out, 0, (size_t)(size * lanes) * sizeof *out);
    for (int64_t row = 0; row < rows; row++)
        for (int64_t i = 0; i < size; i++)
            out[i * lanes + row] = (real)scale * in[row * from.row_step + i];
}

/* The way back, into rows that are `step` apart. */
static void TYPED(turn_out)(void *to, int64_t step, const void *from, int64_t rows, int64_t size, int64_t lanes) {
    real *restrict out = to;
    const real *in = from;
    for (int64_t row = 0; row < rows; row++)
        for (int64_t i = 0; i < size; i++)
            out[row * step + i] = in[i * lanes + row];
}

/* scores[sources, lanes] += bias[targets, sources] */
VECTORISED static void TYPED(add_bias)(void *to, Matrix bias, int64_t targets, int64_t sources, int64_t lanes) {
    real *restrict scores = to;
    const real *in = bias.data;
    for (int64_t source = 0; source < sources; source++, scores += lanes, in += bias.column_step) {
        const real shared = *in;
        for (int64_t target = 0; bias.row_step == 0 && shared != 0 && target < lanes; target++)
            scores[target] += shared;
        for (int64_t target = 0; bias.row_step != 0 && target < targets; target++)
            scores[target] += in[target * bias.row_step];
    }
}
