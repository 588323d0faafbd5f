/* sojourn.nn.native: the fused operations under the layers and distributions. */
#include "core/modules_lua.h"
#include "nn/attention.h"
#include "nn/categorical.h"
#include "nn/convolution.h"
#include "nn/dense.h"
#include "nn/layer_norm.h"
#include "nn/recurrent.h"
#include "nn/squashing.h"
#include "random/random_lua.h"
#include "tensor/operations.h"
#include "tensor/tensor_lua.h"

static Activation check_activation(lua_State *L, int index, double negative_slope) {
    static const char *const names[] = {"none", "tanh", "relu", "leaky_relu", "squared_relu", "sigmoid", NULL};
    int kind = lua_isnoneornil(L, index) ? ACTIVATION_NONE : check_choice(L, index, "the activation", names);
    return (Activation){(ActivationKind)kind, (float)negative_slope};
}

/* (input, layers, activation?, output_activation?, negative_slope?); a layer is a table with `weight` and `bias`. */
static int dense(lua_State *L) {
    lua_settop(L, 5);
    double slope = optional_number(L, 5, "negative_slope", 0);
    if (!(slope >= 0))
        raise_argument(L, 5, "negative_slope", "at least 0");
    int64_t count = check_list(L, 2, "the layers");
    if (count < 1 || count > MAX_LAYERS)
        raise_error(L, "expected 1 to %d layers, got %d", MAX_LAYERS, (int)count);
    Layers layers = {(int)count, .hidden = check_activation(L, 3, slope), .last = check_activation(L, 4, slope)};
    for (int i = 0; i < layers.count; i++) {
        lua_rawgeti(L, 2, i + 1);
        layers.weights[i] = check_tensor(L, push_field(L, 6, "weight"), "a layer's weight");
        int bias = push_field(L, 6, "bias");
        layers.biases[i] = lua_toboolean(L, bias) ? check_tensor(L, bias, "a layer's bias") : NULL;
        lua_settop(L, 5);
    }
    return push_tensor(L, dense_forward(to_tensor(L, 1, "the input", layers.weights[0]->dtype), &layers));
}

static int recurrent(lua_State *L) {
    return push_tensor(
        L, recurrent_forward((Tensor *[RECURRENT_OPERANDS]){
               check_tensor(L, 1, "the input"), check_tensor(L, 2, "the weight"), check_tensor(L, 3, "the bias"),
               check_tensor(L, 4, "the hidden state"), optional_tensor(L, 5, "the cell state", FLOAT32),
               optional_tensor(L, 6, "episode_start", BOOL)}));
}

/* (queries, keys?, values?, heads, bias?) */
static int attention(lua_State *L) {
    Tensor *queries = check_tensor(L, 1, "the queries"), *keys = optional_tensor(L, 2, "the keys", queries->dtype);
    Tensor *values = optional_tensor(L, 3, "the values", queries->dtype);
    const int64_t heads = check_integer(L, 4, "the heads", 1, MAX_ELEMENTS);
    return push_tensor(L, attention_forward(queries, keys, values, heads, optional_tensor(L, 5, "the bias", FLOAT32)));
}

/* (input, weight, bias?, two strides, two paddings) */
static int convolution(lua_State *L) {
    Tensor *input = check_tensor(L, 1, "the input"), *weight = check_tensor(L, 2, "the weight");
    Sliding sliding;
    for (int side = 0; side < 2; side++) {
        sliding.stride[side] = check_integer(L, 4 + side, "a stride", 1, MAX_SLIDE);
        sliding.padding[side] = check_integer(L, 6 + side, "a padding", 0, MAX_SLIDE);
    }
    return push_tensor(L, convolution_forward(input, weight, optional_tensor(L, 3, "the bias", FLOAT32), sliding));
}

/* (input, weight, bias, eps) */
static int layer_norm(lua_State *L) {
    Tensor *weight = check_tensor(L, 2, "the weight"), *bias = check_tensor(L, 3, "the bias");
    const double eps = check_number(L, 4, "eps");
    return push_tensor(L, layer_norm_forward(to_tensor(L, 1, "the input", weight->dtype), weight, bias, eps));
}

/* (mean, log_std, noise) */
static int squashed_draw(lua_State *L) {
    Tensor *results[2];
    check_status(L, squashing_draw(check_tensor(L, 1, "the mean"), check_tensor(L, 2, "log_std"),
                                   check_tensor(L, 3, "the noise"), results));
    return push_tensors(L, results, 2);
}

static Tensor *optional_groups(lua_State *L, int index) { return optional_tensor(L, index, "the groups", INT64); }

static int log_softmax(lua_State *L) {
    Tensor *logits = to_tensor(L, 1, "the logits", FLOAT32), *mask = optional_tensor(L, 2, "the mask", BOOL);
    return push_tensor(L, categorical_log_softmax(logits, mask, optional_groups(L, 3)));
}

static int log_prob(lua_State *L) {
    Tensor *logarithms = check_tensor(L, 1, "the log-probabilities"),
           *actions = to_tensor(L, 2, "the actions", FLOAT64);
    return push_tensor(L, categorical_log_prob(logarithms, actions, optional_groups(L, 3)));
}

static int entropy(lua_State *L) {
    return push_tensor(L, categorical_entropy(check_tensor(L, 1, "the log-probabilities")));
}

static int sample(lua_State *L) {
    Tensor *probabilities = to_tensor(L, 1, "the probabilities", FLOAT32), *groups = optional_groups(L, 2);
    return push_tensor(L, categorical_choose(probabilities, groups, check_stream(L, 3, "the stream")));
}

static int mode(lua_State *L) {
    Tensor *probabilities = to_tensor(L, 1, "the probabilities", FLOAT32);
    return push_tensor(L, categorical_choose(probabilities, optional_groups(L, 2), NULL));
}

/* (logits, mask?, groups?, stream?): the likeliest actions if there is no stream. */
static int choose(lua_State *L) {
    Tensor *logits = tensor_detach(to_tensor(L, 1, "the logits", FLOAT32)), *groups = optional_groups(L, 3);
    Tensor *logarithms = categorical_log_softmax(logits, optional_tensor(L, 2, "the mask", BOOL), groups);
    Stream *stream = lua_isnoneornil(L, 4) ? NULL : check_stream(L, 4, "the stream");
    return push_tensor(L, categorical_choose(tensor_unary(UNARY_exp, logarithms), groups, stream));
}

static int open_nn(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"log_softmax", log_softmax}, {"log_prob", log_prob}, {"entropy", entropy}, {"sample", sample}, {"mode", mode},
        {"choose", choose},           {NULL, NULL},
    };
    static const luaL_Reg layers[] = {{"dense", dense},
                                      {"recurrent", recurrent},
                                      {"attention", attention},
                                      {"convolution", convolution},
                                      {"layer_norm", layer_norm},
                                      {"squashed_draw", squashed_draw},
                                      {NULL, NULL}};
    require_tensor(L);
    bind_module(L, "", functions);
    bind_functions(L, NULL, layers);
    lua_pushinteger(L, MAX_LAYERS);
    lua_setfield(L, -2, "MAX_LAYERS");
    return 1;
}

NATIVE_MODULE("sojourn.nn.native", open_nn)
