#include "parallel/sharing.h"

#include "core/memory.h"

bool message_set(Message *message, const char *bytes, size_t length, Tensor *const tensors[], int count) {
    message_clear(message);
    message->bytes = memory_copy(bytes, (int64_t)length, 1);
    message->tensors = memory_allocate(count, sizeof(Tensor *));
    if (!message->bytes || !message->tensors)
        return false;
    message->length = length;
    for (; message->count < count; message->count++) {
        message->tensors[message->count] = tensor_keep(tensor_detach(tensors[message->count]));
        if (!message->tensors[message->count])
            return false;
    }
    return true;
}

void message_clear(Message *message) {
    for (int i = 0; i < message->count; i++)
        tensor_release(message->tensors[i]);
    memory_free((void *)message->tensors);
    memory_free(message->bytes);
    *message = (Message){0};
}

bool counter_add(Tensor *counter, int64_t amount, int64_t *sum) {
    if (counter->dtype != INT64 || tensor_count(counter) != 1)
        return fail("the counter must be an int64 tensor of one element, got %s %s", dtype_names[counter->dtype],
                    SHAPE_TEXT(counter->shape));
    *sum = __atomic_add_fetch((int64_t *)counter->data, amount, __ATOMIC_SEQ_CST);
    tensor_mark_written(counter);
    return true;
}

/* ThreadSanitizer's, and null without it. */
extern void AnnotateBenignRaceSized(const char *file, int line, const volatile void *start, size_t size,
                                    const char *reason) __attribute__((weak));

void allow_races(const Tensor *tensor) {
    if (!AnnotateBenignRaceSized || tensor_count(tensor) == 0)
        return;
    int64_t span = 1;
    for (int i = 0; i < tensor->shape.rank; i++)
        span += (tensor->shape.size[i] - 1) * tensor->stride[i];
    AnnotateBenignRaceSized(__FILE__, __LINE__, tensor->data, (size_t)(span * dtype_size(tensor->dtype)), "lock-free");
}
