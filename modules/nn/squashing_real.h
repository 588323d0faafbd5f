/* `slopes` are four arrays: of an action in the mean and in log_std, and then those of its log-density. */
VECTORISED static void TYPED(draw)(const Draw *draw) {
    const Kernels *kernels = draw->kernels;
    const int64_t count = draw->count;
    const real *mean = draw->mean, *log_std = draw->log_std, *noise = draw->noise;
    real *action = draw->actions, *of_action = draw->slopes[0], *of_density = draw->slopes[1];
    real *spread = of_action + count, *size = of_density, *term = of_density + count; /* until the slopes are due */
    kernels->exp(spread, log_std, count);
    for (int64_t i = 0; i < count; i++) {
        spread[i] *= noise[i];
        action[i] = mean[i] + spread[i];
        size[i] = action[i] < 0 ? -action[i] : action[i];
        term[i] = -2 * size[i];
    }
    kernels->tanh(action, action, count);
    /* ln(1 - tanh² x) = 2 (ln 2 - |x| - ln(1 + exp(-2|x|))), which stays exact where the tanh rounds to 1. */
    kernels->exp(term, term, count);
    for (int64_t i = 0; i < count; i++)
        term[i] += 1;
    kernels->log(term, term, count);
    const real constant = (real)(log(2 * M_PI) / 2 + 2 * M_LN2);
    for (int64_t row = 0, i = 0; i < count; row++)
        for (int64_t end = i + draw->width; i < end; i++)
            ((real *)draw->densities)[row] += 2 * (size[i] + term[i]) - noise[i] * noise[i] / 2 - log_std[i] - constant;
    for (int64_t i = 0; i < count; i++) {
        of_density[i] = 2 * action[i];
        of_density[count + i] = 2 * action[i] * spread[i] - 1;
        of_action[i] = 1 - action[i] * action[i];
        spread[i] *= of_action[i];
    }
}
