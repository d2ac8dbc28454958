#include "backends/cpu/attention/pattern.h"

#include <math.h>

#include "backends/cpu/attention/views.h"
#include "backends/cpu/routine.h"
#include "graph/edit.h"
#include "passes/match.h"

// The most nodes between the first product and the Softmax.
enum { LONGEST_CHAIN = 12 };

// A score this low has no weight beside any real one.
static const float negligible = -1e30F;

static const tap_value *before_reshapes(const tap_value *value) {
    while (value->uses == 1 && value->producer && tap_only_reshapes(value->producer)) {
        value = value->producer->inputs[0];
    }
    return value;
}

static const tap_value *before_casts(const tap_value *flags) {
    const tap_value *source = tap_operand_of(flags, &tap_op_cast, 0);
    while (source && source->tensor.dtype == TAP_BOOL) {
        flags = source;
        source = tap_operand_of(flags, &tap_op_cast, 0);
    }
    return flags;
}

static bool is_product(const tap_node *node) {
    return node->op == &tap_op_matmul && tap_is_tunable(node) &&
           tap_input(node, 0)->shape.rank >= 2 && tap_input(node, 1)->shape.rank >= 2 &&
           !tap_is_constant(node->inputs[1]);
}

static bool keeps_count(const tap_node *node, const tap_value *input) {
    return tap_tensor_count(&input->tensor) == tap_tensor_count(tap_output(node, 0));
}

// If the node is a Where that has a scalar on one side, returns its other side.
static const tap_value *match_filling(const tap_node *node, tap_spelling *spelling) {
    if (!node || node->op != &tap_op_where) {
        return NULL;
    }
    const bool fills_true = tap_is_scalar(node->inputs[1], TAP_MAX_RANK);
    const tap_value *filler = node->inputs[fills_true ? 1 : 2];
    const tap_value *kept = node->inputs[fills_true ? 2 : 1];
    if (!tap_is_scalar(filler, TAP_MAX_RANK) || !keeps_count(node, kept)) {
        return NULL;
    }
    spelling->hiding_flag = fills_true;
    spelling->filler = (float)tap_real_at(&filler->tensor, 0);
    return kept;
}

static bool add_mask(tap_attention_pattern *p, const tap_node *node, size_t input) {
    // A scale that comes after a mask would apply to the mask too.
    if (p->mask_count == TAP_FUSED_MASKS || p->scale != 1) {
        return false;
    }
    const bool is_boolean = tap_input(node, input)->dtype == TAP_BOOL;
    if (is_boolean && p->mask_count && p->masks[0].value->tensor.dtype == TAP_BOOL) {
        return false;
    }
    p->masks[p->mask_count++] =
        (tap_pattern_mask){node->inputs[input], &tap_output(node, 0)->shape};
    return true;
}

static bool match_scores(const tap_value *value, size_t depth, tap_attention_pattern *p) {
    value = before_reshapes(value);
    const tap_node *node = value->uses == 1 && depth < LONGEST_CHAIN ? value->producer : NULL;
    if (!node) {
        return false;
    }
    if (is_product(node)) {
        p->scoring = node;
        return true;
    }
    for (size_t side = 0; node->op == &tap_op_add && side < 2; side++) {
        tap_attention_pattern tried = *p;
        if (keeps_count(node, node->inputs[side]) && add_mask(&tried, node, 1 - side) &&
            match_scores(node->inputs[side], depth + 1, &tried)) {
            *p = tried;
            return true;
        }
    }
    const tap_value *kept = match_filling(node, &p->spelling);
    if (kept) {
        return add_mask(p, node, 0) && match_scores(kept, depth + 1, p);
    }
    const tap_value *scaled = tap_match_scaling(node, &p->scale);
    return scaled && match_scores(scaled, depth + 1, p);
}

static bool match_softmax(const tap_value *weights, tap_attention_pattern *p) {
    p->softmax = tap_produced_by(weights, &tap_op_softmax);
    if (!p->softmax || !match_scores(p->softmax->inputs[0], 0, p)) {
        return false;
    }
    const tap_lanes lanes = tap_norm_lanes(p->softmax);
    const tap_shape *made = &tap_output(p->scoring, 0)->shape;
    const tap_shape *read = &tap_input(p->mixing, 0)->shape;
    const int64_t keys = made->dims[made->rank - 1];
    return lanes.inner == 1 && (int64_t)lanes.extent == keys &&
           read->dims[read->rank - 1] == keys &&
           read->dims[read->rank - 2] == made->dims[made->rank - 2];
}

// Matches Where(flags, 0, weights), for flags that either mark NaNs or made the scores negligible.
static bool match_zeroing(const tap_node *where, tap_attention_pattern *p) {
    tap_spelling zeroing = {0};
    const tap_value *weights = match_filling(where, &zeroing);
    if (!weights || zeroing.filler != 0) {
        return false;
    }
    const tap_node *test = tap_private_producer(where->inputs[0], &tap_op_is_nan);
    if (test) {
        p->spelling.zeroes_empty_rows = p->spelling.zeroes_nans = true;
        return zeroing.hiding_flag && test->inputs[0] == weights && weights->uses == 2 &&
               match_softmax(weights, p);
    }
    weights = before_reshapes(weights);
    if (weights->uses != 1 || !match_softmax(weights, p) || p->mask_count != 1) {
        return false;
    }
    const bool hides = before_casts(p->masks[0].value) == before_casts(where->inputs[0]) &&
                       tap_shape_equal(p->masks[0].shape, &tap_output(where, 0)->shape) &&
                       p->spelling.hiding_flag == zeroing.hiding_flag &&
                       p->spelling.filler <= negligible;
    p->spelling.filler = -INFINITY;
    p->spelling.zeroes_empty_rows = true;
    return hides;
}

bool tap_match_attention(const tap_node *node, tap_attention_pattern *pattern) {
    if (!is_product(node)) {
        return false;
    }
    *pattern = (tap_attention_pattern){.mixing = node, .scale = 1, .spelling.is_literal = true};
    const tap_value *weights = before_reshapes(node->inputs[0]);
    const tap_node *where = tap_private_producer(weights, &tap_op_where);
    return where ? match_zeroing(where, pattern)
                 : weights->uses == 1 && match_softmax(weights, pattern);
}
