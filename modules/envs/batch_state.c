/* A batch's state as tensors, for looking at it, setting it and saving it. */
#include <string.h>

#include "core/arithmetic.h"
#include "core/scope.h"
#include "envs/batch.h"
#include "tensor/operations.h"

#define OWN_FIELD(name, kind) \
    { #name, kind, 0, offsetof(Copy, name) }

static const Field own_fields[] = {
    OWN_FIELD(input, FIELD_INTEGERS),     OWN_FIELD(steps, FIELD_INTEGERS),    OWN_FIELD(time, FIELD_REALS),
    OWN_FIELD(total_reward, FIELD_REALS), OWN_FIELD(scored_time, FIELD_REALS), OWN_FIELD(scored_reward, FIELD_REALS),
    OWN_FIELD(key, FIELD_INTEGERS),
};

/* With its offset from the start of the copy. */
static Field field_at(const Batch *batch, int index) {
    if (index < COUNT_OF(own_fields))
        return own_fields[index];
    Field field = batch->simulator->fields[index - COUNT_OF(own_fields)];
    field.offset += offsetof(Copy, state);
    return field;
}

int batch_field_count(const Batch *batch) { return COUNT_OF(own_fields) + batch->simulator->field_count; }
const char *batch_field_name(const Batch *batch, int field) { return field_at(batch, field).name; }
DType batch_field_dtype(const Batch *batch, int field) {
    return field_at(batch, field).kind == FIELD_REALS ? FLOAT64 : INT64;
}

static size_t field_bytes(Field field) { return sizeof(uint64_t) * (size_t)larger(1, field.count); }

Tensor *batch_get_field(const Batch *batch, int index) {
    Field field = field_at(batch, index);
    int64_t copies = batch->settings.copies;
    Tensor *values =
        tensor_empty(batch_field_dtype(batch, index), field.count ? SHAPE(copies, field.count) : SHAPE(copies));
    for (int64_t i = 0; values && i < copies; i++)
        memcpy((char *)values->data + i * field_bytes(field), (char *)batch_copy(batch, i) + field.offset,
               field_bytes(field));
    return values;
}

static bool set_field(Batch *batch, int index, Tensor *given) {
    Field field = field_at(batch, index);
    Tensor *values = batch_get_field(batch, index);
    if (!values)
        return false;
    if (!tensor_copy(values, given))
        return fail("%s must have shape %s, got %s", field.name, SHAPE_TEXT(values->shape), SHAPE_TEXT(given->shape));
    for (int64_t i = 0; i < batch->settings.copies; i++)
        memcpy((char *)batch_copy(batch, i) + field.offset, (char *)values->data + i * field_bytes(field),
               field_bytes(field));
    return true;
}

static bool check_copy(const Batch *batch, const Copy *copy) {
    Simulator *simulator = batch->simulator;
    if (copy->input < 1 || copy->steps < 0)
        return fail("input must be at least 1, and steps at least 0");
    for (const Field *field = simulator->fields; field < simulator->fields + simulator->field_count; field++)
        if (field->kind == FIELD_STREAM && !stream_check(copy_field(copy, field->offset)))
            return false;
    return !simulator->check || simulator->check(simulator, copy);
}

bool batch_set_fields(Batch *batch, Tensor *const values[], Sight *sight) {
    char *before = scope_allocate(batch->settings.copies, batch->copy_size);
    if (!before)
        return false;
    size_t bytes = (size_t)batch->settings.copies * batch->copy_size;
    memcpy(before, batch->copies, bytes);
    bool succeeded = true;
    for (int i = 0; i < batch_field_count(batch); i++)
        succeeded = succeeded && (!values[i] || set_field(batch, i, values[i]));
    for (int64_t i = 0; i < batch->settings.copies; i++)
        succeeded = succeeded && check_copy(batch, batch_copy(batch, i));
    if (succeeded && batch_observe(batch, sight))
        return true;
    memcpy(batch->copies, before, bytes);
    if (succeeded)
        batch_observe(batch, sight); /* which puts the mask back too */
    return false;
}
