#include "debug/quantized/inventory.h"

#include <math.h>

#include "debug/replay/metrics.h"
#include "ops/quantized/linear.h"
#include "session/edits.h"
#include "session/model.h"

// A quantiser may clip a few outliers, and folds BatchNormalization with roundings of its own.
#define LOOSEST_MATCH 0.05

typedef struct clerk {
    tap_arena *arena;
    tap_inventory *inventory;
    const tap_tensor **constants; // of the float model
    size_t constant_count;
    double *bounds; // of its Clip nodes
    size_t bound_count;
} clerk;

static tap_status read_float_graph(clerk *c, const tap_graph *graph) {
    TAP_EACH_NODE (node, graph) {
        for (size_t b = 0; b < node->body_count; b++) {
            TAP_TRY(read_float_graph(c, node->bodies[b]));
        }
        for (size_t i = 0; i < node->input_count; i++) {
            const tap_tensor *input = tap_is_constant(node->inputs[i]) ? tap_input(node, i) : NULL;
            if (!input || !tap_dtype_is_float(input->dtype) || !tap_tensor_count(input)) {
                continue;
            }
            TAP_APPEND(c->arena, c->constants, c->constant_count, input);
            if (node->op == &tap_op_clip && i > 0) {
                TAP_APPEND(c->arena, c->bounds, c->bound_count, tap_real_at(input, 0));
            }
        }
    }
    return NULL;
}

static tap_metrics compare_first(tap_tensor a, tap_tensor b, size_t count) {
    tap_metrics metrics = {0};
    a.shape = b.shape = (tap_shape){1, {(int64_t)count}};
    tap_metrics_add(&metrics, &a, &b, false);
    return metrics;
}

static tap_status find_original(const clerk *c, tap_item *item) {
    enum { ENOUGH_TO_TELL_APART = 4096 };
    const size_t count = tap_tensor_count(item->rounded);
    const tap_tensor *nearest = NULL;
    double least = INFINITY;
    for (size_t i = 0; i < c->constant_count; i++) {
        if (tap_tensor_count(c->constants[i]) != count) {
            continue;
        }
        const tap_metrics start = compare_first(*item->rounded, *c->constants[i],
                                                tap_min_size(count, ENOUGH_TO_TELL_APART));
        if (!start.mismatched && start.error_energy < least) {
            least = start.error_energy;
            nearest = c->constants[i];
        }
    }
    if (!nearest) {
        return NULL;
    }
    const tap_metrics whole = compare_first(*item->rounded, *nearest, count);
    if (tap_metrics_rms(&whole) <= item->step || tap_metrics_relative(&whole) <= LOOSEST_MATCH) {
        tap_tensor *original = tap_arena_copy(c->arena, nearest, sizeof *nearest);
        TAP_CHECK_ALLOC(original);
        original->shape = item->rounded->shape;
        item->original = original;
    }
    return NULL;
}

static const tap_source *first_reader(const tap_node *writer) {
    for (const tap_node *node = writer->next; node; node = node->next) {
        for (size_t i = 0; i < node->input_count; i++) {
            if (node->inputs[i] == writer->outputs[0]) {
                return node->origin.sources[0];
            }
        }
    }
    return writer->origin.sources[0];
}

static tap_status add_weight(clerk *c, const tap_node *node) {
    tap_tensor *rounded = tap_output(node, 0);
    TAP_TRY(tap_node_infer(node));
    TAP_TRY(tap_tensor_allocate(rounded, c->arena));
    const tap_quantization how = tap_linear_quantization(node);
    tap_dequantize(tap_input(node, 0), &how, rounded);
    tap_item item = {node->inputs[0]->name, node->outputs[0]->name, first_reader(node),
                     .rounded = rounded, .scale_count = tap_tensor_count(&how.scale)};
    for (size_t i = 0; i < item.scale_count; i++) {
        item.step = fmax(item.step, tap_real_at(&how.scale, i));
    }
    TAP_TRY(find_original(c, &item));
    c->inventory->unmatched_count += !item.original;
    TAP_APPEND(c->arena, c->inventory->items, c->inventory->count, item);
    return NULL;
}

static tap_status add_activation(clerk *c, const tap_node *node, const tap_pair *pair) {
    const tap_node *writer = pair->real_values->producer;
    tap_item item = {pair->real_values->name, node->outputs[0]->name,
                     writer ? writer->origin.sources[0] : first_reader(node), pair->step, *pair};
    for (size_t i = 0; i < c->bound_count; i++) {
        const double gap = fmin(fabs(c->bounds[i] - pair->low), fabs(c->bounds[i] - pair->high));
        item.ends_at_clip |= c->bounds[i] != 0 && gap <= pair->step;
    }
    TAP_APPEND(c->arena, c->inventory->items, c->inventory->count, item);
    return NULL;
}

static tap_status read_quantized_graph(clerk *c, const tap_graph *graph) {
    TAP_EACH_NODE (node, graph) {
        for (size_t b = 0; b < node->body_count; b++) {
            TAP_TRY(read_quantized_graph(c, node->bodies[b]));
        }
        tap_pair pair;
        if (tap_read_pair(node, &pair)) {
            TAP_TRY(add_activation(c, node, &pair));
        } else if (tap_is_dequantize(node) && tap_inputs_are_constant(node, 0) &&
                   !node->outputs[0]->is_output) {
            TAP_TRY(add_weight(c, node));
        }
    }
    return NULL;
}

tap_status tap_take_inventory(const tap_debug_context *context, tap_arena *arena,
                              tap_inventory *inventory) {
    clerk c = {arena, inventory};
    tap_edits edits;
    TAP_TRY(tap_edit_graph(context->model->folded[0], context->options.overrides,
                           context->options.override_count, arena, &edits));
    *inventory = (tap_inventory){edits.graph};
    const tap_model *original = context->settings.float_model;
    if (original) {
        TAP_TRY(read_float_graph(&c, original->fused[0]));
        TAP_TRY(read_float_graph(&c, original->folded[0]));
    }
    // Dequantising the weights marks the graph, so that is done to a copy.
    tap_graph *copy = NULL;
    TAP_TRY(tap_graph_clone(edits.graph, arena, &copy));
    return read_quantized_graph(&c, copy);
}

double tap_range_needed(const tap_item *item) {
    const tap_pair *pair = &item->pair;
    // An end at 0 may be a folded ReLU, and no factor moves it.
    const double above = pair->high > 0 ? (item->most - pair->step) / pair->high : 1;
    const double below = pair->low < 0 ? (item->least + pair->step) / pair->low : 1;
    return item->ends_at_clip ? 1 : exp2(ceil(log2(fmax(1, fmax(above, below)))));
}
