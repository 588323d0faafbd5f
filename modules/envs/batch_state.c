/* A batch's state as tensors, for looking at it, setting it and saving it. */
#include <string.h>

#include "core/arithmetic.h"
#include "core/memory.h"
#include "core/scope.h"
#include "envs/batch.h"
#include "envs/library.h"
#include "tensor/operations.h"

static const SojournField own_fields[] = {
    SOJOURN_FIELD(SojournCopy, input),
    SOJOURN_FIELD(SojournCopy, steps),
    SOJOURN_FIELD(SojournCopy, time),
    SOJOURN_FIELD(SojournCopy, total_reward),
    SOJOURN_FIELD(SojournCopy, scored_time),
    SOJOURN_FIELD(SojournCopy, scored_reward),
    {"key", SOJOURN_INTEGERS, offsetof(SojournCopy, key), sizeof(uint64_t)},
};

/* With its offset from the start of the copy. */
static SojournField field_at(const Batch *batch, int index) {
    if (index < COUNT_OF(own_fields))
        return own_fields[index];
    SojournField field = batch->simulator->setup.fields[index - COUNT_OF(own_fields)];
    field.offset += sizeof(SojournCopy);
    return field;
}

int batch_field_count(const Batch *batch) { return COUNT_OF(own_fields) + batch->simulator->setup.field_count; }
const char *batch_field_name(const Batch *batch, int field) { return field_at(batch, field).name; }
DType batch_field_dtype(const Batch *batch, int field) {
    return field_at(batch, field).kind == SOJOURN_REALS ? FLOAT64 : INT64;
}

Tensor *batch_get_field(const Batch *batch, int index) {
    SojournField field = field_at(batch, index);
    int64_t copies = batch->settings.copies, length = (int64_t)(field.size / sizeof(uint64_t));
    bool is_array = length > 1 || index >= COUNT_OF(own_fields) + COUNT_NAMED(batch->simulator->env.fields);
    Tensor *values = tensor_empty(batch_field_dtype(batch, index), is_array ? SHAPE(copies, length) : SHAPE(copies));
    for (int64_t i = 0; values && i < copies; i++)
        memcpy((char *)values->data + i * field.size, (char *)batch_copy(batch, i) + field.offset, field.size);
    return values;
}

static bool set_field(Batch *batch, int index, Tensor *given) {
    SojournField field = field_at(batch, index);
    Tensor *values = batch_get_field(batch, index);
    if (!values)
        return false;
    if (!tensor_copy(values, given))
        return fail("%s must have shape %s, got %s", field.name, SHAPE_TEXT(values->shape), SHAPE_TEXT(given->shape));
    for (int64_t i = 0; i < batch->settings.copies; i++)
        memcpy((char *)batch_copy(batch, i) + field.offset, (char *)values->data + i * field.size, field.size);
    return true;
}

static bool check_copy(const Batch *batch, const SojournCopy *copy) {
    const SojournSetup *setup = &batch->simulator->setup;
    if (copy->input < 1 || copy->steps < 0)
        return fail("input must be at least 1, and steps at least 0");
    for (const SojournField *field = setup->fields; field < setup->fields + setup->field_count; field++)
        if (field->kind == SOJOURN_STREAM && !stream_check(sojourn_array_at(copy, field->offset)))
            return false;
    const char *problem = batch->simulator->env.check ? batch->simulator->env.check(copy) : NULL;
    return !problem || fail("%s: %s", batch->name, problem);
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

static bool pass_mark(Batch *batch, bool is_saving) {
    void *const parts[] = {batch->copies, batch->mask, batch->active};
    const size_t sizes[] = {(size_t)batch->settings.copies * batch->copy_size, (size_t)(batch->rows * batch->actions),
                            (size_t)batch->rows};
    if (!batch->marked && !(batch->marked = memory_allocate(1, sizes[0] + sizes[1] + sizes[2])))
        return false;
    char *mark = batch->marked;
    for (int i = 0; i < COUNT_OF(parts); mark += sizes[i++])
        memcpy(is_saving ? mark : parts[i], is_saving ? parts[i] : mark, sizes[i]);
    return true;
}

bool batch_mark(Batch *batch) { return batch->started ? pass_mark(batch, true) : fail("it has not been reset"); }

bool batch_rewind(Batch *batch) { return batch->marked ? pass_mark(batch, false) : fail("it has no mark"); }
