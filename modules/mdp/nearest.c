#include "mdp/nearest.h"

#include <math.h>

#include "core/scope.h"

enum { LEAF_SIZE = 12, MAX_DEPTH = 200 };

/* Holds the members from `first` to before `last`. Those whose coordinate is at most `limit` are in `lower`. */
typedef struct {
    int32_t first, last, lower, upper;
    int64_t coordinate;
    float limit;
} Node;

typedef struct {
    const float *points;
    int64_t width;
    int32_t *members, node_count;
    Node *nodes;
    const float *sought;
    double gap, effort;
    int32_t found;
} Tree;

static const float *point_of(const Tree *tree, int32_t member) {
    return tree->points + tree->members[member] * tree->width;
}

/* Halves the widest coordinate's range. */
static int32_t build(Tree *tree, int32_t first, int32_t last, int depth) {
    const int32_t number = tree->node_count++;
    Node node = {first, last, NOWHERE, NOWHERE};
    float widest = 0;
    for (int64_t at = 0; last - first > LEAF_SIZE && depth < MAX_DEPTH && at < tree->width; at++) {
        float least = INFINITY, most = -INFINITY;
        for (int32_t member = first; member < last; member++) {
            least = fminf(least, point_of(tree, member)[at]);
            most = fmaxf(most, point_of(tree, member)[at]);
        }
        if (most - least > widest && least + (most - least) / 2 < most) {
            widest = most - least;
            node.coordinate = at;
            node.limit = least + widest / 2;
        }
    }
    if (widest > 0) {
        int32_t middle = first;
        for (int32_t member = first; member < last; member++) {
            if (point_of(tree, member)[node.coordinate] <= node.limit) {
                const int32_t moved = tree->members[member];
                tree->members[member] = tree->members[middle];
                tree->members[middle++] = moved;
            }
        }
        node.lower = build(tree, first, middle, depth + 1);
        node.upper = build(tree, middle, last, depth + 1);
    }
    tree->nodes[number] = node;
    return number;
}

static void search(Tree *tree, const Node *node) {
    if (node->lower != NOWHERE) {
        const double beyond = tree->sought[node->coordinate] - node->limit;
        search(tree, &tree->nodes[beyond <= 0 ? node->lower : node->upper]);
        if (beyond * beyond < tree->gap)
            search(tree, &tree->nodes[beyond <= 0 ? node->upper : node->lower]);
        return;
    }
    for (int32_t member = node->first; member < node->last; member++) {
        double gap = 0;
        for (int64_t at = 0; at < tree->width; at++) {
            const double difference = point_of(tree, member)[at] - tree->sought[at];
            gap += difference * difference;
        }
        if (gap < tree->gap) {
            tree->gap = gap;
            tree->found = tree->members[member];
        }
    }
    tree->effort += (double)((node->last - node->first) * tree->width);
}

bool model_find_nearest(const Model *model, const float *points, int64_t width, Neighbor *nearest, Work *work) {
    Tree tree = {points, width, scope_allocate(model->state_count, sizeof(int32_t)),
                 .nodes = scope_allocate(2 * (int64_t)model->state_count, sizeof(Node))};
    if (!tree.members || !tree.nodes)
        return false;
    int32_t listed = 0;
    for (int32_t state = 0; state < model->state_count; state++)
        if (model->states[state].choice_count > 0)
            tree.members[listed++] = state;
    build(&tree, 0, listed, 0);
    for (int32_t state = 0; state < model->state_count; state++) {
        if (model->states[state].choice_count > 0)
            continue;
        tree.sought = points + state * width;
        tree.gap = INFINITY;
        tree.effort = 0;
        search(&tree, tree.nodes);
        nearest[state] = (Neighbor){tree.found, sqrt(tree.gap)};
        if (!work_spend(work, tree.effort))
            return false;
    }
    return true;
}
