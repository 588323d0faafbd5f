/* One row of one step. `gates` comes in as the hidden state's share of the pre-activations. */

VECTORISED static void TYPED(lstm_step)(const Kernels *kernels, const Row *row) {
    const int64_t size = row->size;
    const real *restrict projected = row->projected, *restrict before = row->cell_before;
    real *gates = row->gates, *restrict cell = row->cell, *restrict hidden = row->hidden;
    real *input = gates, *forget = gates + size, *candidate = gates + 2 * size, *output = gates + 3 * size;
    for (int64_t i = 0; i < 4 * size; i++)
        gates[i] += projected[i];
    kernels->gate(input, input, 2 * size);
    kernels->tanh(candidate, candidate, size);
    kernels->gate(output, output, size);
    for (int64_t i = 0; i < size; i++)
        cell[i] = forget[i] * before[i] + input[i] * candidate[i];
    kernels->tanh(hidden, cell, size);
    for (int64_t i = 0; i < size; i++)
        hidden[i] *= output[i];
}

/* The candidate goes in a fourth block, since the backward pass needs the third as it came. */
VECTORISED static void TYPED(gru_step)(const Kernels *kernels, const Row *row) {
    const int64_t size = row->size;
    const real *restrict projected = row->projected, *restrict before = row->hidden_before;
    real *gates = row->gates, *restrict hidden = row->hidden;
    real *reset = gates, *update = gates + size, *recalled = gates + 2 * size, *candidate = gates + 3 * size;
    for (int64_t i = 0; i < 2 * size; i++)
        gates[i] += projected[i];
    kernels->gate(gates, gates, 2 * size);
    for (int64_t i = 0; i < size; i++)
        candidate[i] = projected[2 * size + i] + reset[i] * recalled[i];
    kernels->tanh(candidate, candidate, size);
    for (int64_t i = 0; i < size; i++)
        hidden[i] = candidate[i] + update[i] * (before[i] - candidate[i]);
}

/* Going back, `hidden` and `cell` hold the gradients from the step after. They leave with the parts that reach the
 * step before other than through the weight. */

VECTORISED static void TYPED(lstm_step_back)(const Kernels *kernels, const Row *row) {
    const int64_t size = row->size;
    const real *gates = row->gates, *before = row->cell_before, *arriving = row->arriving;
    const real *input = gates, *forget = gates + size, *candidate = gates + 2 * size, *output = gates + 3 * size;
    real *restrict of_hidden = row->hidden, *restrict of_cell = row->cell, *restrict of_gates = row->of_recalled;
    real *squashed = of_gates + 3 * size;
    for (int64_t i = 0; i < size; i++)
        squashed[i] = forget[i] * before[i] + input[i] * candidate[i];
    kernels->tanh(squashed, squashed, size);
    for (int64_t i = 0; i < size; i++) {
        real total = of_hidden[i] + arriving[i];
        of_cell[i] += total * output[i] * (1 - squashed[i] * squashed[i]);
        squashed[i] *= total * output[i] * (1 - output[i]);
        of_hidden[i] = 0;
    }
    for (int64_t i = 0; i < size; i++)
        of_gates[i] = of_cell[i] * candidate[i] * input[i] * (1 - input[i]);
    for (int64_t i = 0; i < size; i++)
        of_gates[size + i] = of_cell[i] * before[i] * forget[i] * (1 - forget[i]);
    for (int64_t i = 0; i < size; i++) {
        of_gates[2 * size + i] = of_cell[i] * input[i] * (1 - candidate[i] * candidate[i]);
        of_cell[i] *= forget[i];
    }
}

VECTORISED static void TYPED(gru_step_back)(const Kernels *kernels, const Row *row) {
    (void)kernels;
    const int64_t size = row->size;
    const real *gates = row->gates, *before = row->hidden_before, *arriving = row->arriving;
    const real *reset = gates, *update = gates + size, *recalled = gates + 2 * size, *candidate = gates + 3 * size;
    real *restrict of_hidden = row->hidden, *restrict of_recalled = row->of_recalled;
    real *restrict of_projected = row->of_projected, *of_candidate = of_projected + 2 * size;
    for (int64_t i = 0; i < size; i++) {
        of_hidden[i] += arriving[i];
        of_candidate[i] = of_hidden[i] * (1 - update[i]) * (1 - candidate[i] * candidate[i]);
    }
    for (int64_t i = 0; i < size; i++) {
        of_recalled[size + i] = of_hidden[i] * (before[i] - candidate[i]) * update[i] * (1 - update[i]);
        of_hidden[i] *= update[i];
    }
    for (int64_t i = 0; i < size; i++) {
        of_recalled[i] = of_candidate[i] * recalled[i] * reset[i] * (1 - reset[i]);
        of_recalled[2 * size + i] = of_candidate[i] * reset[i];
    }
    memcpy(of_projected, of_recalled, 2 * (size_t)size * sizeof(real));
}
