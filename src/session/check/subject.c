#include "session/check/subject.h"

#include <string.h>

#include "base/numbers.h"
#include "ops/elementwise/cast.h"
#include "ops/op.h"
#include "ops/quantized/linear.h"

static bool is_among(const tap_op *op, const tap_op *const *list, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (list[i] == op) {
            return true;
        }
    }
    return false;
}

static bool keeps_codes(const tap_node *node) {
    static const tap_op *const moves[] = {&tap_op_transpose, &tap_op_slice,  &tap_op_split,
                                          &tap_op_gather,    &tap_op_expand, &tap_op_max_pool};
    return (node->op->flags & TAP_OP_VIEW) || is_among(node->op, moves, TAP_COUNT_OF(moves));
}

// A quantiser leaves a Relu or Clip between a product and its QuantizeLinear.
static bool computes(const tap_node *node) {
    return !keeps_codes(node) && !tap_is_qdq(node) && node->op != &tap_op_relu &&
           node->op != &tap_op_clip && !(node->op->flags & TAP_OP_READS_SHAPE);
}

tap_status tap_is_fixed_point(const tap_graph *graph, bool *is_fixed) {
    tap_arena scratch = {0};
    bool *is_encoded = TAP_NEW(&scratch, bool, graph->value_count);
    TAP_CHECK_ALLOC(is_encoded);
    bool has_codes = false;
    bool has_floats = false;
    TAP_EACH_NODE (node, graph) {
        for (size_t i = 0; computes(node) && i < node->input_count; i++) {
            const tap_value *input = node->inputs[i];
            // Types are not known yet, but a quantiser leaves only shape arithmetic unquantised.
            has_floats |= input && !tap_is_constant(input) && !is_encoded[input->id];
        }
        const tap_value *first = tap_input_value(node, 0);
        const bool keeps = keeps_codes(node) && (tap_is_constant(first) || is_encoded[first->id]);
        for (size_t i = 0; i < node->output_count; i++) {
            is_encoded[node->outputs[i]->id] =
                keeps || tap_is_qdq(node) || node->constraint == TAP_ON_HOST;
        }
        has_codes |= tap_is_dequantize(node) && !tap_is_constant(first);
        has_floats |= node->body_count != 0;
    }
    tap_arena_release(&scratch);
    *is_fixed = has_codes && !has_floats;
    return NULL;
}

typedef struct reader {
    const tap_placement *placements;
    tap_arena *arena;
    tap_subject *subject;
    tap_map rounded; // the names of the tensors that follow from a product on the NPU
} reader;

static bool compares(const tap_op *op) {
    static const tap_op *const list[] = {&tap_op_equal, &tap_op_less, &tap_op_less_or_equal,
                                         &tap_op_greater, &tap_op_greater_or_equal};
    return is_among(op, list, TAP_COUNT_OF(list));
}

static bool decides(const tap_node *node) {
    static const tap_op *const list[] = {
        &tap_op_arg_max, &tap_op_arg_min, &tap_op_ceil, &tap_op_floor,  &tap_op_hardmax,
        &tap_op_mod,     &tap_op_round,   &tap_op_sign, &tap_op_shrink, &tap_op_thresholded_relu,
        &tap_op_top_k};
    if (node->op == &tap_op_cast) {
        const int64_t to = ((const tap_cast_params *)node->params)->to;
        return tap_dtype_is_known(to) && !tap_dtype_is_float((tap_dtype)to);
    }
    return tap_is_selection(node) || compares(node->op) ||
           is_among(node->op, list, TAP_COUNT_OF(list));
}

static bool is_rounded(const reader *r, const tap_value *value) {
    return value && tap_map_get_name(&r->rounded, value->name);
}

static tap_status follow(reader *r, const tap_value *value, bool is_judged) {
    tap_subject *subject = r->subject;
    if (tap_map_get_name(&subject->followed, value->name)) {
        return NULL;
    }
    const tap_followed entry = {subject->judged_count, is_judged};
    void *kept = tap_arena_copy(r->arena, &entry, sizeof entry);
    TAP_CHECK_ALLOC(kept);
    if (is_judged) {
        TAP_APPEND(r->arena, subject->judged, subject->judged_count, value->name);
    }
    return tap_map_put_name(&subject->followed, r->arena, value->name, kept);
}

// FP16 also rounds the constant that a comparison has, so its result is followed too.
static tap_status follow_decision(reader *r, const tap_node *node) {
    for (size_t i = 0; i < node->input_count; i++) {
        TAP_TRY(is_rounded(r, node->inputs[i]) ? follow(r, node->inputs[i], true) : NULL);
    }
    return compares(node->op) ? follow(r, node->outputs[0], false) : NULL;
}

static tap_status mark(reader *r, tap_map *names, tap_value *const *values, size_t count) {
    for (size_t i = 0; i < count; i++) {
        TAP_TRY(values[i] ? tap_map_put_name(names, r->arena, values[i]->name, r) : NULL);
    }
    return NULL;
}

static bool is_on_npu(const reader *r, const tap_node *node) {
    const char *backend =
        node->origin.count ? r->placements[node->origin.sources[0]->index].backend : NULL;
    // After a run that failed, the later nodes have no place yet.
    return !node->body_count && node->origin.count && (!backend || strcmp(backend, "qnn") == 0);
}

static tap_status read_graph(reader *r, const tap_graph *graph) {
    tap_subject *subject = r->subject;
    TAP_EACH_NODE (node, graph) {
        bool reads_rounded = false;
        for (size_t i = 0; i < node->input_count; i++) {
            reads_rounded |= is_rounded(r, node->inputs[i]);
        }
        for (size_t b = 0; b < node->body_count; b++) {
            const tap_graph *body = node->bodies[b];
            TAP_TRY(mark(r, &r->rounded, body->inputs, body->input_count - body->capture_count));
            TAP_TRY(read_graph(r, body));
        }
        if (is_on_npu(r, node)) {
            TAP_APPEND(r->arena, subject->nodes, subject->node_count, node);
            TAP_TRY(mark(r, &subject->on_npu, node->inputs, node->input_count));
            TAP_TRY(mark(r, &subject->on_npu, node->outputs, node->output_count));
        }
        if (tap_is_quantize(node)) {
            TAP_TRY(mark(r, &subject->codes, node->outputs, 1));
        }
        subject->quantizes |= tap_is_quantize(node) ||
                              node->op == &tap_op_dynamic_quantize_linear ||
                              node->op == &tap_op_dynamic_quantize_matmul;
        const bool rounds = node->body_count || (is_on_npu(r, node) && node->op->flops);
        if (reads_rounded && decides(node)) {
            TAP_TRY(follow_decision(r, node));
        } else if (rounds || (reads_rounded && !(node->op->flags & TAP_OP_READS_SHAPE))) {
            TAP_TRY(mark(r, &r->rounded, node->outputs, node->output_count));
        }
        // The values that these pick are as rounded as their operand.
        const bool picks = node->op == &tap_op_top_k || node->op == &tap_op_compress;
        TAP_TRY(reads_rounded && picks ? mark(r, &r->rounded, node->outputs, 1) : NULL);
    }
    return NULL;
}

tap_status tap_read_subject(const tap_graph *graph, const tap_placement *placements,
                            tap_arena *arena, tap_subject *subject) {
    for (size_t i = 0; i < graph->output_count; i++) {
        TAP_APPEND(arena, subject->judged, subject->judged_count, graph->outputs[i]->name);
    }
    return read_graph(&(reader){placements, arena, subject}, graph);
}
