/* In three passes, so that exp and log each run once over everything. `sums` has a place for each row and group. */
VECTORISED static void TYPED(log_softmax)(const Layout *layout, const Kernels *kernels, const void *logits,
                                          const bool *mask, void *result, void *probabilities, void *sums) {
    real *restrict out = result, *restrict probability = probabilities, *restrict sum = sums;
    memcpy(out, logits, (size_t)(layout->rows * layout->width) * sizeof *out);
    for (int64_t i = 0, count = mask ? layout->rows * layout->width : 0; i < count; i++)
        out[i] = mask[i] ? out[i] : -INFINITY;
    EACH_GROUP(layout, {
        real largest = -INFINITY;
        for (int64_t i = first; i < end; i++)
            largest = out[i] > largest ? out[i] : largest;
        for (int64_t i = first; i < end; i++)
            out[i] -= largest == -INFINITY ? 0 : largest;
    });
    kernels->exp(probability, out, layout->rows * layout->width);
    EACH_GROUP(layout, {
        real total = 0;
        for (int64_t i = first; i < end; i++)
            total += probability[i];
        sum[choice] = total == 0 ? 1 : total;
        real share = 1 / sum[choice];
        for (int64_t i = first; i < end; i++)
            probability[i] *= share;
    });
    kernels->log(sum, sum, layout->rows * layout->groups);
    EACH_GROUP(layout, {
        for (int64_t i = first; i < end; i++)
            out[i] -= sum[choice];
    });
}

/* What arrives at an illegal action is dropped: it is often the NaN of 0 × inf. */
VECTORISED static void TYPED(log_softmax_back)(const Layout *layout, const void *outputs, const void *probabilities,
                                               const void *gradient, void *result) {
    const real *output = outputs, *probability = probabilities, *arriving = gradient;
    real *restrict out = result;
    EACH_GROUP(layout, {
        real total = 0;
        for (int64_t i = first; i < end; i++) {
            real given = arriving[i];
            out[i] = output[i] == -INFINITY ? 0 : given;
            total += out[i];
        }
        for (int64_t i = first; i < end; i++)
            out[i] -= probability[i] * total;
    });
}

static void TYPED(log_prob)(const Layout *layout, const void *log_probabilities, const int64_t *actions, void *result) {
    EACH_GROUP(layout, {
        if (actions[choice] > 0)
            ((real *)result)[row] += ((const real *)log_probabilities)[first + actions[choice] - 1];
    });
}

static void TYPED(log_prob_back)(const Layout *layout, const void *gradient, const int64_t *actions, void *result) {
    EACH_GROUP(layout, {
        if (actions[choice] > 0)
            ((real *)result)[first + actions[choice] - 1] = ((const real *)gradient)[row];
    });
}

/* Turns each probability p into the entropy's slope, -p (1 + ln p), on the way. */
VECTORISED static void TYPED(entropy)(const Layout *layout, const void *log_probabilities, void *probabilities,
                                      void *result) {
    const real *logarithm = log_probabilities;
    real *restrict probability = probabilities, *restrict entropy = result;
    EACH_GROUP(layout, {
        real total = 0;
        for (int64_t i = first; i < end; i++) {
            real term = probability[i] * logarithm[i];
            term = probability[i] == 0 ? 0 : term;
            total -= term;
            probability[i] = -probability[i] - term;
        }
        entropy[row] = total;
    });
}

static bool TYPED(choose)(const Layout *layout, const void *probabilities, Stream *stream, int64_t *actions) {
    const real *probability = probabilities;
    EACH_GROUP(layout, {
        double total = 0, best = 0;
        for (int64_t i = first; i < end; i++)
            total += probability[i] >= 0 ? probability[i] : NAN;
        if (!isfinite(total))
            return fail("the probabilities of row %" PRId64 " are negative or not finite", row + 1);
        double rest = stream ? total * stream_uniform(stream) : 0;
        int64_t action = 0;
        for (int64_t i = first; i < end; i++) {
            /* Rounding may leave something over, which then goes to the last legal action. */
            bool taken = stream ? (rest >= 0) & (probability[i] > 0) : probability[i] > best;
            action += taken * (i - first + 1 - action); /* a branch on this would be mispredicted */
            best = probability[i] > best ? probability[i] : best;
            rest -= probability[i];
        }
        actions[choice] = action;
        if (action == 0 && !layout->grouped)
            return fail("row %" PRId64 " has no legal action", row + 1);
    });
    return true;
}
