--- The C routines that an exported file may hold, each with the others that it calls. `$f` is the suffix of the
--- <math.h> functions for the file's type of real.
---@type table<string, { code: string, needs?: string[] }>
local routines = {}

routines.linear = {
  code = [[
/* out = in x transposed weight + bias, for each row. The bias may be NULL. */
static void linear(real *out, const real *in, const real *weight, const real *bias, int rows, int inputs, int outputs) {
    for (int row = 0; row < rows; row++)
        for (int i = 0; i < outputs; i++) {
            real sum = 0;
            for (int j = 0; j < inputs; j++)
                sum += weight[i * inputs + j] * in[row * inputs + j];
            out[row * outputs + i] = bias ? sum + bias[i] : sum;
        }
}]],
}

routines.normalize = {
  code = [[
static void normalize(real *out, const real *in, const real *shift, const real *scale, int count, int width,
                      real clip) {
    for (int i = 0; i < count; i++) {
        real x = (in[i] - shift[i % width]) * scale[i % width];
        out[i] = x < -clip ? -clip : x > clip ? clip : x;
    }
}]],
}

routines.layer_norm = {
  code = [[
static void layer_norm(real *out, const real *in, const real *weight, const real *bias, int rows, int width, real eps) {
    for (int row = 0; row < rows; row++, in += width, out += width) {
        real mean = 0, variance = 0;
        for (int i = 0; i < width; i++)
            mean += in[i];
        mean /= (real)width;
        for (int i = 0; i < width; i++)
            variance += (in[i] - mean) * (in[i] - mean) / (real)width;
        for (int i = 0; i < width; i++)
            out[i] = (in[i] - mean) / sqrt$f(variance + eps) * weight[i] + bias[i];
    }
}]],
}

routines.embed = {
  code = [[
/* The vector of each index, counted from 1. What is no index gives NaN. */
static void embed(real *out, const real *in, const real *weight, int indices, int count, int width) {
    for (int i = 0; i < indices; i++) {
        bool known = in[i] >= 1 && in[i] <= (real)count && in[i] == floor$f(in[i]);
        for (int j = 0; j < width; j++)
            out[i * width + j] = known ? weight[((int)in[i] - 1) * width + j] : (real)NAN;
    }
}]],
}

routines.pick = {
  code = [=[
/* Some columns of each row, counted from 0. */
static void pick(real *out, const real *in, const int *columns, int rows, int inputs, int outputs) {
    for (int row = 0; row < rows; row++)
        for (int i = 0; i < outputs; i++)
            out[row * outputs + i] = in[row * inputs + columns[i]];
}]=],
}

routines.place = {
  code = [[
/* Copies rows of `inputs` numbers into rows of `outputs`. */
static void place(real *out, const real *in, int rows, int inputs, int outputs) {
    for (int row = 0; row < rows; row++)
        for (int i = 0; i < inputs; i++)
            out[row * outputs + i] = in[row * inputs + i];
}]],
}

routines.add = {
  code = [[
/* Each number of `in` is added to `repeats` neighbours in `out`. */
static void add(real *out, const real *in, int count, int repeats) {
    for (int i = 0; i < count; i++)
        out[i] += in[i / repeats];
}]],
}

routines.dueling = {
  code = [[
/* From the state's value and then each action's advantage, to the actions' values. */
static void dueling(real *out, const real *in, int rows, int actions) {
    for (int row = 0; row < rows; row++, in += actions + 1, out += actions) {
        real sum = 0;
        for (int i = 1; i <= actions; i++)
            sum += in[i];
        for (int i = 1; i <= actions; i++)
            out[i - 1] = in[i] + (in[0] - sum / (real)actions);
    }
}]],
}

routines.convolve = {
  code = [[
/* `sizes` has a height and a width for each of: the input, the output, the kernel, the stride and the padding. */
static void convolve(real *out, const real *in, const real *weight, const real *bias, int inputs, int outputs,
                     const int *sizes) {
    const int area = sizes[2] * sizes[3], taps = sizes[4] * sizes[5];
    for (int i = 0; i < outputs * area; i++) {
        real sum = 0;
        for (int j = 0; j < inputs * taps; j++) {
            int y = i % area / sizes[3] * sizes[6] + j % taps / sizes[5] - sizes[8];
            int x = i % sizes[3] * sizes[7] + j % sizes[5] - sizes[9];
            if (y >= 0 && y < sizes[0] && x >= 0 && x < sizes[1])
                sum += weight[i / area * inputs * taps + j] * in[(j / taps * sizes[0] + y) * sizes[1] + x];
        }
        out[i] = bias ? sum + bias[i / area] : sum;
    }
}]],
}

routines.attend = {
  needs = { "softmax" },
  code = [[
/* Each row of `in` has its query, key and value side by side. `padding` may be NULL, and `weights` is room for a row of
 * them. */
static void attend(real *out, const real *in, const real *padding, real *weights, int rows, int width, int heads) {
    const int size = width / heads;
    for (int row = 0; row < rows; row++)
        for (int first = 0; first < width; first += size) {
            for (int key = 0; key < rows; key++) {
                real score = 0;
                for (int i = first; i < first + size; i++)
                    score += in[3 * row * width + i] * in[(3 * key + 1) * width + i];
                weights[key] = padding && padding[key] != 0 ? -(real)INFINITY : score / sqrt$f((real)size);
            }
            softmax(weights, NULL, rows);
            for (int key = 0; key < rows; key++)
                for (int i = first; i < first + size; i++)
                    out[row * width + i] += weights[key] * in[(3 * key + 2) * width + i];
        }
}]],
}

routines.pool = {
  code = [[
/* The sum, the largest or the mean of the rows that are no padding, which may be NULL. */
static void pool(real *out, const real *in, const real *padding, int rows, int width, bool largest, bool mean) {
    int count = 0;
    for (int row = 0; row < rows; row++, in += width) {
        if (padding && padding[row] != 0)
            continue;
        for (int i = 0; i < width; i++)
            out[i] = !largest ? out[i] + in[i] : count == 0 || in[i] > out[i] ? in[i] : out[i];
        count++;
    }
    for (int i = 0; mean && count > 0 && i < width; i++)
        out[i] /= (real)count;
}]],
}

routines.find_padding = {
  code = [[
/* A 1 for each row of zeros and a 0 for each other, and then the number of the others. */
static void find_padding(real *out, const real *in, int rows, int width) {
    for (int row = 0; row < rows; row++) {
        out[row] = 1;
        for (int i = 0; i < width; i++)
            out[row] = in[row * width + i] != 0 ? 0 : out[row];
        out[rows] += 1 - out[row];
    }
}]],
}

routines.gelu = { code = "static real gelu(real x) { return x * erfc$f(-x / sqrt$f(2)) / 2; }" }
routines.silu = { code = "static real silu(real x) { return x / (1 + exp$f(-x)); }" }
routines.sigmoid = { code = "static real sigmoid(real x) { return 1 / (1 + exp$f(-x)); }" }
routines.relu = { code = "static real relu(real x) { return x < 0 ? 0 : x; }" }
routines.squared_relu = { code = "static real squared_relu(real x) { return x < 0 ? 0 : x * x; }" }
routines.leaky_relu = { code = "static real leaky_relu(real x, real slope) { return x > 0 ? x : slope * x; }" }
routines.softplus = { code = "static real softplus(real x) { return (x > 0 ? x : 0) + log1p$f(exp$f(-fabs$f(x))); }" }

routines.lstm = {
  needs = { "sigmoid" },
  code = [[
/* `a` comes from the input and `b` from the hidden state. Their parts: input, forget, cell and output gates. */
static void lstm(real *hidden, real *cell, const real *a, const real *b, int size) {
    for (int i = 0; i < size; i++) {
        real admitted = sigmoid(a[i] + b[i]), kept = sigmoid(a[size + i] + b[size + i]);
        cell[i] = kept * cell[i] + admitted * tanh$f(a[2 * size + i] + b[2 * size + i]);
        hidden[i] = sigmoid(a[3 * size + i] + b[3 * size + i]) * tanh$f(cell[i]);
    }
}]],
}

routines.gru = {
  needs = { "sigmoid" },
  code = [[
/* `a` comes from the input and `b` from the hidden state. Their parts: reset, update and new gates. */
static void gru(real *hidden, const real *a, const real *b, int size) {
    for (int i = 0; i < size; i++) {
        real reset = sigmoid(a[i] + b[i]), kept = sigmoid(a[size + i] + b[size + i]);
        hidden[i] = (1 - kept) * tanh$f(a[2 * size + i] + reset * b[2 * size + i]) + kept * hidden[i];
    }
}]],
}

routines.softmax = {
  code = [[
/* Turns logits into chances, all 0 if nothing is legal. Returns false if they are not numbers. */
static bool softmax(real *values, const bool *mask, int count) {
    real largest = -(real)INFINITY, total = 0;
    for (int i = 0; i < count; i++) {
        if (mask && !mask[i])
            values[i] = -(real)INFINITY;
        if (values[i] > largest)
            largest = values[i];
    }
    for (int i = 0; i < count; i++) {
        values[i] = values[i] == -(real)INFINITY ? 0 : exp$f(values[i] - largest);
        total += values[i];
    }
    for (int i = 0; i < count && total > 0; i++)
        values[i] /= total;
    return !isnan(total);
}]],
}

routines.choose = {
  code = [[
/* The choice, from 1, on which a uniform draw falls, or with NULL the first of the likeliest. 0 if there is none. */
static int choose(const real *chances, int count, const double *draw) {
    int choice = 0;
    double below = 0, best = 0;
    for (int i = 0; i < count; i++) {
        double chance = (double)chances[i];
        if (draw ? chance > 0 && (choice == 0 || *draw >= below) : chance > best) {
            choice = i + 1;
            best = chance;
        }
        below += chance;
    }
    return choice;
}]],
}

return routines
