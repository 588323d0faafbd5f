/* The tape: each tensor that needs a gradient remembers the operation that made it. It belongs to one thread. */
#pragma once

#include "tensor/tensor.h"

/* Sets gradients[i] for each input that `node_needs`. A gradient may have any shape that the input broadcasts to,
 * and any dtype. Leaving one NULL, or returning false, is a failure. */
typedef bool Backward(const Node *node, Tensor *gradient, Tensor *gradients[]);

typedef struct {
    const char *name;
    Backward *backward;
    Tensor *const *inputs; /* any may be NULL */
    int input_count;
    bool reads_inputs, reads_output; /* their values, that is: then writing to them first is an error */
    Tensor *saved;                   /* anything else that `backward` needs */
    int64_t integers[3];
    double numbers[2];
} Operation;

#define INPUTS(...) \
    .inputs = (Tensor *[]){__VA_ARGS__}, .input_count = (int)(sizeof((Tensor *[]){__VA_ARGS__}) / sizeof(Tensor *))

struct Node {
    Operation operation;
    Tensor *output;  /* detached, when the operation reads it */
    Tensor *pending; /* the sum of the gradients that have arrived */
    uint64_t sequence;
    unsigned versions; /* the sum of the versions of all that it reads */
    bool visited, spent;
    Tensor *inputs[];
};

static inline bool node_needs(const Node *node, int input) {
    return node->inputs[input] && node->inputs[input]->requires_grad;
}

bool autograd_enabled(void);
void autograd_enable(bool enabled);

/* Whether an operation on these inputs would be recorded. */
bool autograd_tracks(Tensor *const inputs[], int count);

/* Records that `operation` made the new tensor `output`, if any input needs a gradient. Returns `output`. */
Tensor *autograd_record(Tensor *output, const Operation *operation);

/* Adds to the `grad` of every leaf under `root`. Frees the tape as it goes, unless told to retain it. */
bool autograd_backward(Tensor *root, Tensor *gradient, bool retain);

void node_free(Node *node);
