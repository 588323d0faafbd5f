VECTORISED static double TYPED(sum_squares)(const void *data, int64_t count) {
    enum { WAYS = 16 }; /* separate sums, which can share a vector */
    const real *x = data;
    double sums[WAYS] = {0}, total = 0;
    int64_t i = 0;
    for (; i + WAYS <= count; i += WAYS)
        for (int way = 0; way < WAYS; way++)
            sums[way] += (double)x[i + way] * x[i + way];
    for (; i < count; i++)
        total += (double)x[i] * x[i];
    for (int way = 0; way < WAYS; way++)
        total += sums[way];
    return total;
}

VECTORISED static void TYPED(scale)(void *data, int64_t count, double factor) {
    for (int64_t i = 0; i < count; i++)
        ((real *)data)[i] *= (real)factor;
}

/* The moments of a unit that gets no gradient decay into the subnormal range, where arithmetic is very slow. */
static inline real TYPED(flushed)(real x) { return fabs(x) < (real)1e-32 ? 0 : x; }

VECTORISED static void TYPED(update)(Tensor *parameter, void *firsts, void *seconds, const Settings *settings,
                                     int64_t step) {
    real *restrict value = parameter->data, *restrict first = firsts, *restrict second = seconds;
    const real *restrict gradient = parameter->grad->data;
    const int64_t count = tensor_count(parameter);
    const real lr = (real)settings->lr, eps = (real)settings->eps, penalty = (real)settings->penalty;
    const real keep_first = (real)settings->first_decay, take_first = (real)(1 - settings->first_decay);
    const real keep_second = (real)settings->second_decay, take_second = (real)(1 - settings->second_decay);
    if (settings->rule == RULE_SGD) {
        for (int64_t i = 0; i < count; i++) {
            first[i] = TYPED(flushed)(keep_first * first[i] + gradient[i] + penalty * value[i]);
            value[i] -= lr * first[i];
        }
    } else if (settings->rule == RULE_RMSPROP) {
        const real root_eps = (real)settings->root_eps;
        for (int64_t i = 0; i < count; i++) {
            real slope = gradient[i] + penalty * value[i];
            second[i] = TYPED(flushed)(keep_second * second[i] + take_second * slope * slope);
            first[i] = TYPED(flushed)(keep_first * first[i] + slope / (sqrt(second[i] + root_eps) + eps));
            value[i] -= lr * first[i];
        }
    } else {
        const real kept = (real)(1 - settings->lr * settings->shrinkage);
        const real rate = (real)(settings->lr / (1 - pow(settings->first_decay, (double)step)));
        const real unbias = (real)(1 / (1 - pow(settings->second_decay, (double)step)));
        for (int64_t i = 0; i < count; i++) {
            real slope = gradient[i] + penalty * value[i];
            first[i] = TYPED(flushed)(keep_first * first[i] + take_first * slope);
            second[i] = TYPED(flushed)(keep_second * second[i] + take_second * slope * slope);
            value[i] = kept * value[i] - rate * first[i] / (sqrt(unbias * second[i]) + eps);
        }
    }
}
