/* What passes between threads: messages, counters, and the tensors that they write without a lock. */
#pragma once

#include "tensor/tensor.h"

/* Bytes, and the tensors that they refer to. A tensor's header belongs to one thread, so these are headers of the
 * message's own, and each reader makes its own with `tensor_detach`. */
typedef struct {
    char *bytes;
    size_t length;
    Tensor **tensors;
    int count;
} Message;

/* Replaces the contents. The bytes are copied and the tensors' elements are shared. */
bool message_set(Message *message, const char *bytes, size_t length, Tensor *const tensors[], int count);
void message_clear(Message *message);

/* Adds to an int64 tensor of one element in one indivisible step, and gives the sum. */
bool counter_add(Tensor *counter, int64_t amount, int64_t *sum);

/* The one place where data races are allowed: on the elements of this tensor. See docs/parallel.md. */
void allow_races(const Tensor *tensor);
