#include "tensor/autograd.h"

#include <stdlib.h>

#include "core/interrupt.h"
#include "core/memory.h"
#include "core/scope.h"
#include "tensor/operations.h"

static _Thread_local bool disabled;
static _Thread_local uint64_t last_sequence;

bool autograd_enabled(void) { return !disabled; }
void autograd_enable(bool enabled) { disabled = !enabled; }

bool autograd_tracks(Tensor *const inputs[], int count) {
    for (int i = 0; i < count && !disabled; i++)
        if (inputs[i] && inputs[i]->requires_grad)
            return true;
    return false;
}

static unsigned sum_versions(const Node *node) {
    unsigned sum = node->output ? node->output->storage->version : 0;
    for (int i = 0; node->operation.reads_inputs && i < node->operation.input_count; i++)
        sum += node->inputs[i] ? node->inputs[i]->storage->version : 0;
    return sum;
}

Tensor *autograd_record(Tensor *output, const Operation *operation) {
    if (!output || !dtype_is_real(output->dtype) || !autograd_tracks(operation->inputs, operation->input_count))
        return output;
    Tensor *alias = operation->reads_output ? tensor_detach(output) : NULL; /* holding `output` would be a cycle */
    if (operation->reads_output && !alias)
        return NULL;
    Node *node = memory_allocate(1, sizeof *node + (size_t)operation->input_count * sizeof(Tensor *));
    if (!node)
        return NULL;
    *node = (Node){.operation = *operation, .output = tensor_keep(alias), .sequence = ++last_sequence};
    node->operation.inputs = node->inputs;
    for (int i = 0; i < operation->input_count; i++)
        node->inputs[i] = tensor_keep(operation->inputs[i]);
    tensor_keep(operation->saved);
    node->versions = sum_versions(node);
    output->node = node;
    output->requires_grad = true;
    return output;
}

static void spend(Node *node) {
    for (int i = 0; i < node->operation.input_count; i++)
        tensor_assign(&node->inputs[i], NULL);
    tensor_assign(&node->output, NULL);
    tensor_assign(&node->operation.saved, NULL);
    node->spent = true;
}

void node_free(Node *node) {
    if (!node)
        return;
    spend(node);
    tensor_release(node->pending);
    memory_free(node);
}

/* The tensors under a root that have a node, each kept. */
typedef struct {
    Tensor **tensors;
    int64_t count, capacity;
} Tape;

static bool visit(Tape *tape, Tensor *tensor) {
    if (!tensor || !tensor->node || tensor->node->visited)
        return true;
    if (tape->count == tape->capacity) {
        Tensor **grown = memory_grow(tape->tensors, 2 * tape->capacity + 64, sizeof(Tensor *));
        if (!grown)
            return false;
        tape->tensors = grown;
        tape->capacity = 2 * tape->capacity + 64;
    }
    tensor->node->visited = true;
    tape->tensors[tape->count++] = tensor_keep(tensor);
    return true;
}

static int newest_first(const void *a, const void *b) {
    return (*(Tensor *const *)a)->node->sequence < (*(Tensor *const *)b)->node->sequence ? 1 : -1;
}

/* Checks every node before any gradient moves, so that a refusal changes nothing. */
static bool collect(Tape *tape, Tensor *root) {
    if (!visit(tape, root))
        return false;
    for (int64_t i = 0; i < tape->count; i++) {
        const Node *node = tape->tensors[i]->node;
        if (node->spent)
            return fail("an earlier backward() has freed this graph; detach() what is carried over, "
                        "or pass retain_graph to the first call");
        if (node->versions != sum_versions(node))
            return fail("a tensor that `%s` needs for its gradient was changed in place after it was used",
                        node->operation.name);
        for (int input = 0; input < node->operation.input_count; input++)
            if (!visit(tape, node->inputs[input]))
                return false;
    }
    if (tape->count > 1)
        qsort(tape->tensors, (size_t)tape->count, sizeof(Tensor *), newest_first);
    return true;
}

static bool deliver(Tensor *to, Tensor *gradient) {
    gradient = tensor_to(tensor_sum_to(gradient, to->shape), to->dtype);
    Tensor **slot = to->node ? &to->node->pending : &to->grad;
    if (*slot)
        gradient = tensor_add(*slot, gradient);
    else if (!to->node)
        gradient = tensor_clone(gradient); /* a leaf's gradient is written in place, so it shares with nothing */
    if (gradient)
        tensor_assign(slot, gradient);
    return gradient != NULL;
}

static bool propagate(Node *node) {
    Tensor **gradients = scope_allocate_zeros(node->operation.input_count, sizeof(Tensor *));
    if (!gradients || !node->operation.backward(node, node->pending, gradients))
        return false;
    for (int i = 0; i < node->operation.input_count; i++)
        if (node_needs(node, i) && !deliver(node->inputs[i], gradients[i]))
            return false;
    return true;
}

bool autograd_backward(Tensor *root, Tensor *gradient, bool retain) {
    if (!root->requires_grad)
        return fail("this tensor depends on nothing that requires a gradient");
    if (!tensor_check_shape(gradient, "the gradient", root->shape))
        return false;
    bool was_disabled = disabled;
    disabled = true;
    Tape tape = {0};
    bool succeeded = collect(&tape, root) && deliver(root, tensor_detach(gradient));
    for (int64_t i = 0; i < tape.count; i++) {
        Node *node = tape.tensors[i]->node;
        size_t mark = scope_mark();
        succeeded = succeeded && interrupt_check() && (!node->pending || propagate(node));
        scope_release(mark);
        tensor_assign(&node->pending, NULL);
        node->visited = false;
        if (succeeded && !retain)
            spend(node);
        tensor_release(tape.tensors[i]);
    }
    memory_free(tape.tensors);
    disabled = was_disabled;
    return succeeded;
}
