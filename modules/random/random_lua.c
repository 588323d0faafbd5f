/* sojourn.random */
#include "random/random_lua.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "core/interrupt.h"
#include "core/memory.h"
#include "core/modules_lua.h"
#include "core/scope.h"
#include "tensor/operations.h"
#include "tensor/tensor_lua.h"

static const ObjectType stream_type = {"sojourn.Stream", "a random stream", memory_free};

Stream *test_stream(lua_State *L, int index) { return test_object(L, index, &stream_type); }

Stream *check_stream(lua_State *L, int index, const char *name) { return check_object(L, index, name, &stream_type); }

Stream *copy_streams(lua_State *L, int list, int64_t count) {
    if (check_list(L, list, "the streams") != count)
        raise_error(L, "expected %" PRId64 " streams, one for each copy or run", count);
    Stream *streams = check_result(L, scope_allocate(count, sizeof *streams));
    for (int64_t i = 0; i < count; i++, lua_pop(L, 1)) {
        lua_rawgeti(L, list, i + 1);
        streams[i] = *check_stream(L, -1, "each of the streams");
    }
    return streams;
}

Stream *push_stream(lua_State *L, Stream stream) {
    void **slot = push_owner(L, &stream_type);
    return *slot = check_result(L, memory_copy(&stream, 1, sizeof stream));
}

static Stream *check_self(lua_State *L) { return check_stream(L, 1, "self"); }

static int push_child(lua_State *L, uint64_t key, int first_label) {
    for (int i = first_label; i <= lua_gettop(L); i++) {
        if (lua_type(L, i) == LUA_TSTRING)
            key = key_with_text(key, check_string(L, i, "a label"));
        else
            key = key_with_integer(key, check_integer(L, i, "a label that is not a string", INT64_MIN, INT64_MAX));
    }
    push_stream(L, stream_from_key(key));
    return 1;
}

static int new_stream(lua_State *L) {
    return push_child(L, key_with_integer(0, check_integer(L, 1, "the seed", INT64_MIN, INT64_MAX)), 2);
}

static int is_stream(lua_State *L) { return push_boolean(L, test_stream(L, 1) != NULL); }

static int split(lua_State *L) {
    uint64_t key = check_self(L)->key;
    if (lua_gettop(L) < 2)
        raise_error(L, "expected a label: a name or a number that tells this child from the others");
    return push_child(L, key, 2);
}

static int clone(lua_State *L) {
    push_stream(L, *check_self(L));
    return 1;
}

/* By its key, which the seed and the labels decide. */
static int describe(lua_State *L) {
    char text[48];
    snprintf(text, sizeof text, "random stream %016" PRIx64, check_self(L)->key);
    return push_string(L, text);
}

static int get_state(lua_State *L) { return push_tensor(L, tensor_from(INT64, SHAPE(STREAM_WORDS), check_self(L))); }

static int set_state(lua_State *L) {
    Stream *stream = check_self(L), given;
    Tensor *words = check_result(L, tensor_packed(to_tensor(L, 2, "the state", INT64), INT64));
    check_status(L, tensor_check_shape(words, "the state", SHAPE(STREAM_WORDS)));
    memcpy(&given, words->data, sizeof given);
    check_status(L, stream_check(&given));
    *stream = given;
    return 0;
}

/* A distribution's arguments are its parameters, then a shape and a dtype if a tensor of draws is wanted. */
typedef struct {
    Stream *stream;
    Tensor *draws;
    double first, second, third;
    const double *values;
    int64_t low, trials;
    uint64_t span;
} Request;

static Request check_request_from(lua_State *L, int first, DType dtype) {
    Request request = {.stream = check_self(L)};
    for (int i = first; i <= lua_gettop(L); i++) {
        if (lua_istable(L, i)) {
            request.draws = check_result(L, tensor_empty(optional_dtype(L, i + 1, dtype), check_shape(L, i)));
            lua_settop(L, i - 1);
        }
    }
    return request;
}

static Request check_request(lua_State *L, DType dtype) { return check_request_from(L, 2, dtype); }

/* A `fallback` of NaN makes the parameter required. */
static double check_parameter(lua_State *L, int index, const char *name, double fallback, double low, double high) {
    double value = isnan(fallback) ? check_number(L, index, name) : optional_number(L, index, name, fallback);
    if (value >= low && value <= high)
        return value;
    const char *expected = high < DBL_MAX
                               ? lua_pushfstring(L, "%s and at most %f", low > 0 ? "above 0" : "at least 0", high)
                           : low > 0  ? "positive and finite"
                           : low == 0 ? "finite and not negative"
                                      : "finite";
    raise_argument(L, index, name, expected);
}

static int push_draws(lua_State *L, const Request *request, double (*draw)(const Request *), DType single) {
    if (!request->draws) {
        double element = 0;
        element_set(&element, single, draw(request));
        push_element(L, &element, single);
        return 1;
    }
    DType dtype = request->draws->dtype;
    for (int64_t i = 0, count = tensor_count(request->draws); i < count; i++) {
        element_set(offset_by(request->draws->data, dtype, i), dtype, draw(request));
        check_status(L, i % 4096 || interrupt_check());
    }
    return push_tensor(L, request->draws);
}

static double draw_uniform(const Request *r) { return r->first + (r->second - r->first) * stream_uniform(r->stream); }
static double draw_normal(const Request *r) { return r->first + r->second * stream_normal(r->stream); }
static double draw_exponential(const Request *r) { return stream_exponential(r->stream) / r->first; }
static double draw_lognormal(const Request *r) { return stream_lognormal(r->stream, r->first, r->second); }
static double draw_gamma(const Request *r) { return r->second * stream_gamma(r->stream, r->first); }
static double draw_weibull(const Request *r) { return r->second * pow(stream_exponential(r->stream), 1 / r->first); }
static double draw_empirical(const Request *r) { return r->values[stream_below(r->stream, r->span)]; }
static double draw_gumbel(const Request *r) { return -log(stream_exponential(r->stream)); }
static double draw_pareto(const Request *r) { return r->second * pow(stream_uniform(r->stream), -1 / r->first); }
static double draw_bernoulli(const Request *r) { return stream_uniform(r->stream) < r->first; }
static double draw_poisson(const Request *r) { return (double)stream_poisson(r->stream, r->first); }
static double draw_binomial(const Request *r) { return (double)stream_binomial(r->stream, r->trials, r->first); }
static double draw_geometric(const Request *r) { return 1 + floor(log(stream_uniform(r->stream)) / log1p(-r->first)); }
static double draw_integer(const Request *r) { return (double)(r->low + (int64_t)stream_below(r->stream, r->span)); }

static double draw_triangular(const Request *r) {
    const double width = r->third - r->first, reach = stream_uniform(r->stream) * width, rise = r->second - r->first;
    return reach < rise ? r->first + sqrt(reach * rise) : r->third - sqrt((width - reach) * (width - rise));
}

static int triangular(lua_State *L) {
    Request request = check_request(L, FLOAT32);
    request.first = check_parameter(L, 2, "the lower bound", NAN, -DBL_MAX, DBL_MAX);
    request.second = check_parameter(L, 3, "the mode", NAN, -DBL_MAX, DBL_MAX);
    request.third = check_parameter(L, 4, "the upper bound", NAN, -DBL_MAX, DBL_MAX);
    if (request.first > request.second || request.second > request.third)
        raise_error(L, "the mode must lie between the bounds, got %g, %g and %g", request.first, request.second,
                    request.third);
    return push_draws(L, &request, draw_triangular, FLOAT64);
}

/* One draw does not convert the values, which may be a whole log. */
static int empirical(lua_State *L) {
    Request request = check_request_from(L, 3, FLOAT32);
    const Tensor *given = test_tensor(L, 2);
    if (given && given->shape.rank != 1)
        raise_error(L, "the values must be a list, got shape %s", SHAPE_TEXT(given->shape));
    request.span = (uint64_t)(given ? given->shape.size[0] : check_list(L, 2, "the values"));
    if (request.span == 0)
        raise_error(L, "there are no values to draw from");
    if (request.draws) {
        const Tensor *values = check_result(L, tensor_packed(to_tensor(L, 2, "the values", FLOAT64), FLOAT64));
        check_status(L, tensor_check_shape(values, "the values", SHAPE((int64_t)request.span)));
        request.values = values->data;
        return push_draws(L, &request, draw_empirical, FLOAT64);
    }
    const int64_t position = (int64_t)stream_below(request.stream, request.span);
    if (given)
        push_element(L, offset_by(given->data, given->dtype, position * given->stride[0]), given->dtype);
    else
        lua_rawgeti(L, 2, position + 1);
    return 1;
}

static int uniform(lua_State *L) {
    Request request = check_request(L, FLOAT32);
    bool bounded = !lua_isnoneornil(L, 2);
    request.first = check_parameter(L, 2, "the lower bound", 0, -DBL_MAX, DBL_MAX);
    request.second = check_parameter(L, 3, "the upper bound", bounded ? NAN : 1, -DBL_MAX, DBL_MAX);
    if (request.first > request.second)
        raise_error(L, "the lower bound must not exceed the upper, got %g and %g", request.first, request.second);
    return push_draws(L, &request, draw_uniform, FLOAT64);
}

/* A distribution whose parameters are each checked alone. */
typedef struct {
    double (*draw)(const Request *);
    DType dtype; /* of a tensor of draws, unless another is asked for */
    struct {
        const char *name;
        double fallback, low, high;
    } first, second;
} Distribution;

static int sample(lua_State *L, const Distribution *d) {
    Request request = check_request(L, d->dtype);
    if (d->first.name)
        request.first = check_parameter(L, 2, d->first.name, d->first.fallback, d->first.low, d->first.high);
    if (d->second.name)
        request.second = check_parameter(L, 3, d->second.name, d->second.fallback, d->second.low, d->second.high);
    return push_draws(L, &request, d->draw, d->dtype == FLOAT32 ? FLOAT64 : d->dtype);
}

#define DISTRIBUTION(name, ...) \
    static int sample_##name(lua_State *L) { return sample(L, &(Distribution){draw_##name, __VA_ARGS__}); }
#define SAMPLE(name) \
    { #name, sample_##name }

DISTRIBUTION(normal, FLOAT32, {"the mean", 0, -DBL_MAX, DBL_MAX}, {"the standard deviation", 1, 0, DBL_MAX})
DISTRIBUTION(exponential, FLOAT32, {"the rate", 1, DBL_MIN, DBL_MAX})
DISTRIBUTION(lognormal, FLOAT32, {"the logarithm's mean", 0, -DBL_MAX, DBL_MAX},
             {"the logarithm's standard deviation", 1, 0, DBL_MAX})
DISTRIBUTION(gamma, FLOAT32, {"the shape", NAN, DBL_MIN, DBL_MAX}, {"the scale", 1, DBL_MIN, DBL_MAX})
DISTRIBUTION(weibull, FLOAT32, {"the shape", NAN, DBL_MIN, DBL_MAX}, {"the scale", 1, DBL_MIN, DBL_MAX})
DISTRIBUTION(gumbel, FLOAT32)
DISTRIBUTION(pareto, FLOAT32, {"the tail index", NAN, DBL_MIN, DBL_MAX}, {"the scale", 1, DBL_MIN, DBL_MAX})
DISTRIBUTION(bernoulli, BOOL, {"the probability", NAN, 0, 1})
DISTRIBUTION(poisson, INT64, {"the mean", NAN, 0, 1e12})
DISTRIBUTION(geometric, INT64, {"the probability", NAN, DBL_MIN, 1})

static int binomial(lua_State *L) {
    Request request = check_request(L, INT64);
    request.trials = check_integer(L, 2, "the number of trials", 0, (int64_t)1e12);
    request.first = check_parameter(L, 3, "the probability", NAN, 0, 1);
    return push_draws(L, &request, draw_binomial, INT64);
}

static int integer(lua_State *L) {
    const int64_t exact = (int64_t)1 << 53;
    Request request = check_request(L, INT64);
    bool both = !lua_isnoneornil(L, 3);
    request.low = both ? check_integer(L, 2, "the lower bound", -exact, exact) : 1;
    request.span = (uint64_t)(check_integer(L, both ? 3 : 2, "the upper bound", request.low, exact) - request.low) + 1;
    return push_draws(L, &request, draw_integer, INT64);
}

static int choice(lua_State *L) {
    Stream *stream = check_self(L);
    Tensor *weights = check_result(L, tensor_packed(to_tensor(L, 2, "the weights", FLOAT64), FLOAT64));
    const double *weight = weights->data;
    int64_t count = tensor_count(weights), chosen = 0;
    double total = 0;
    for (int64_t i = 0; i < count; i++) {
        if (!(weight[i] >= 0))
            raise_error(L, "weights must not be negative, got %g at position %" PRId64, weight[i], i + 1);
        total += weight[i];
    }
    if (weights->shape.rank != 1 || !(total > 0 && isfinite(total)))
        raise_error(L, "expected a list of weights with a positive, finite sum, got shape %s and sum %g",
                    SHAPE_TEXT(weights->shape), total);
    double rest = total * stream_uniform(stream);
    for (int64_t i = 0; i < count && rest >= 0; i++) {
        chosen = weight[i] > 0 ? i : chosen;
        rest -= weight[i];
    }
    return push_integer(L, chosen + 1);
}

static int permutation(lua_State *L) {
    Stream *stream = check_self(L);
    int64_t count = check_integer(L, 2, "the count", 0, MAX_ELEMENTS);
    Tensor *order = check_result(L, tensor_empty(INT64, SHAPE(count)));
    for (int64_t i = 0; i < count; i++)
        ((int64_t *)order->data)[i] = i + 1;
    stream_shuffle(stream, order->data, count);
    return push_tensor(L, order);
}

NATIVE_MODULE("sojourn.random", .needs = "sojourn.tensor", .prefix = "random.",
              .functions = BINDINGS({"new", new_stream}, BIND(is_stream)),
              .types = {
                  {&stream_type, "",
                   BINDINGS(BIND(split), BIND(clone), BIND(get_state), BIND(set_state), BIND(uniform), SAMPLE(normal),
                            SAMPLE(exponential), SAMPLE(lognormal), SAMPLE(gamma), SAMPLE(weibull), BIND(triangular),
                            BIND(empirical), SAMPLE(gumbel), SAMPLE(pareto), SAMPLE(bernoulli), SAMPLE(poisson),
                            SAMPLE(geometric), BIND(binomial), BIND(integer), BIND(choice), BIND(permutation)),
                   BINDINGS({"__tostring", describe})}})
