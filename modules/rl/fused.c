#include "rl/fused.h"

#include "core/arithmetic.h"
#include "tensor/autograd.h"
#include "tensor/operations.h"

VECTORISED static void normalize(float *restrict out, const float *in, const float *shift, const float *scale,
                                 int64_t count, int64_t width, float limit) {
    /* Narrow rows are taken several at a time, against repeats of the statistics, so that vectors are full. */
    enum { SPAN = 128 };
    float shifts[SPAN] = {0}, scales[SPAN] = {0};
    if (2 * width <= SPAN) {
        int64_t span = SPAN / width * width;
        for (int64_t i = 0, column = 0; i < span; i++, column = column + 1 < width ? column + 1 : 0) {
            shifts[i] = shift[column];
            scales[i] = scale[column];
        }
        shift = shifts;
        scale = scales;
        width = span;
    }
    for (int64_t start = 0; start < count; start += width) {
        for (int64_t i = 0, length = smaller(width, count - start); i < length; i++) {
            float x = (in[start + i] - shift[i]) * scale[i];
            x = x < -limit ? -limit : x;
            out[start + i] = x > limit ? limit : x;
        }
    }
}

Tensor *fused_normalize(Tensor *input, Tensor *shift, Tensor *scale, double limit) {
    Shape ending = input->shape;
    while (ending.rank > shift->shape.rank)
        ending = shape_without(ending, 0);
    if (!shape_equal(&ending, &shift->shape) || tensor_count(shift) == 0)
        return fail_null("the input's shape must end in %s, got %s", SHAPE_TEXT(shift->shape),
                         SHAPE_TEXT(input->shape));
    Tensor *result = tensor_empty(FLOAT32, input->shape);
    if (!result || !tensor_check_shape(scale, "the scale", shift->shape) || !(input = tensor_packed(input, FLOAT32)) ||
        !(shift = tensor_packed(shift, FLOAT32)) || !(scale = tensor_packed(scale, FLOAT32)))
        return NULL;
    normalize(result->data, input->data, shift->data, scale->data, tensor_count(input), tensor_count(shift),
              (float)limit);
    return result;
}

#define CLIPPED_TERMS(name, Type) \
    VECTORISED static void name(void *results, void *derivatives, const Tensor *ratios, const Tensor *advantages, \
                                double clip) { \
        typedef Type Real; \
        Real *restrict term = results, *restrict slope = derivatives; \
        const Real *ratio = ratios->data, *advantage = advantages->data, low = (Real)(1 - clip), \
                   high = (Real)(1 + clip); \
        for (int64_t i = 0, count = tensor_count(ratios); i < count; i++) { \
            Real held = ratio[i] < low ? low : ratio[i], loss = -advantage[i]; \
            held = held > high ? high : held; \
            slope[i] = held * loss > ratio[i] * loss ? 0 : loss; \
            term[i] = held * loss > ratio[i] * loss ? held * loss : ratio[i] * loss; \
        } \
    }

CLIPPED_TERMS(clipped_terms_float32, float)
CLIPPED_TERMS(clipped_terms_float64, double)

static bool clipped_terms_backward(const Node *node, Tensor *gradient, Tensor *gradients[]) {
    gradients[0] = tensor_multiply(node->operation.saved, gradient);
    return true;
}

Tensor *fused_clipped_terms(Tensor *ratios, Tensor *advantages, double clip) {
    if (!tensor_check_real(ratios, "the ratios") || !tensor_check_shape(advantages, "the advantages", ratios->shape))
        return NULL;
    const DType dtype = ratios->dtype;
    Tensor *packed = tensor_packed(ratios, dtype), *terms = tensor_empty(dtype, ratios->shape);
    Tensor *slopes = tensor_empty(dtype, ratios->shape);
    if (!packed || !terms || !slopes || !(advantages = tensor_packed(advantages, dtype)))
        return NULL;
    (dtype == FLOAT32 ? clipped_terms_float32 : clipped_terms_float64)(terms->data, slopes->data, packed, advantages,
                                                                       clip);
    return autograd_record(terms,
                           &(Operation){"clipped_loss", clipped_terms_backward, INPUTS(ratios), .saved = slopes});
}
