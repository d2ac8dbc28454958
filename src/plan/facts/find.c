#include "plan/facts/find.h"

#include "base/half.h"
#include "base/numbers.h"
#include "ops/prebuilt.h"
#include "ops/shaping/places.h"
#include "plan/facts/steps.h"

// Longer constants are weights, of which only the range is worth the time.
enum { LONGEST_TABLE = 1 << 16 };

static bool is_whole(const tap_tensor *constant) {
    const size_t count = tap_tensor_count(constant);
    size_t i = 0;
    while (count <= LONGEST_TABLE && i < count &&
           tap_real_at(constant, i) == trunc(tap_real_at(constant, i))) {
        i++;
    }
    return i == count;
}

static void read_constant(const tap_tensor *constant, tap_facts *facts) {
    const tap_contents contents = tap_contents_of(constant);
    facts->range.low = contents.has_minus_infinity ? -INFINITY : contents.finite.low;
    facts->range.high = contents.has_plus_infinity ? INFINITY : contents.finite.high;
    facts->range.low = fmin(facts->range.low, facts->range.high);
    facts->range.high = fmax(facts->range.low, facts->range.high);
    facts->is_whole |= is_whole(constant);
    facts->is_position = true;
}

// Until a reader says otherwise, nothing is demanded of a value.
static tap_status start(tap_value *value, tap_arena *arena) {
    if (!value || value->facts) {
        return NULL;
    }
    const tap_dtype dtype = value->tensor.dtype;
    const bool is_float = tap_dtype_is_float(dtype);
    const bool is_narrow = !is_float && tap_dtype_bits(dtype) < 32;
    tap_facts *facts = TAP_NEW(arena, tap_facts, 1);
    TAP_CHECK_ALLOC(facts);
    *facts = (tap_facts){
        .range = is_narrow ? (tap_interval){tap_dtype_lowest(dtype), tap_dtype_highest(dtype)}
                           : TAP_EVERY_NUMBER,
        .is_whole = !is_float,
        .safe = is_float && value->is_output ? tap_interval_around_zero(TAP_LARGEST_HALF)
                                             : TAP_EVERY_NUMBER,
        .saturation = value->is_output ? TAP_SATURATION_MATTERS : TAP_SATURATES_AS_MASK,
        .is_only_moved = true,
        .is_only_summed = !value->is_output,
    };
    if (tap_is_constant(value) &&
        (!is_narrow || tap_tensor_count(&value->tensor) <= LONGEST_TABLE)) {
        read_constant(&value->tensor, facts);
    }
    value->facts = facts;
    return NULL;
}

// A compiled graph's inputs keep what its nodes demanded. A file that does not say takes masks.
static tap_status read_compiled(const tap_node *node, tap_arena *arena) {
    const tap_prebuilt_tensors *inputs = &((const tap_prebuilt *)node->params)->inputs;
    for (const tap_prebuilt_tensor *t = inputs->at; t != inputs->at + inputs->count; t++) {
        tap_value *value = tap_input_value(node, t->slot);
        TAP_TRY(start(value, arena));
        if (value) {
            tap_facts *facts = tap_editable_facts(value);
            const bool is_float = tap_dtype_is_float(value->tensor.dtype);
            const tap_interval usual = {-INFINITY, is_float ? TAP_LARGEST_HALF : INFINITY};
            facts->safe = tap_interval_common(facts->safe, t->safe.high > 0 ? t->safe : usual);
            facts->is_only_moved &= t->is_only_moved;
        }
    }
    return NULL;
}

tap_status tap_find_facts(tap_graph *graph, tap_arena *arena) {
    bool is_compiled = false;
    TAP_EACH_NODE (node, graph) {
        is_compiled |= node->op == &tap_op_ep_context;
        TAP_TRY(node->op == &tap_op_ep_context ? read_compiled(node, arena) : NULL);
    }
    if (is_compiled) {
        return NULL;
    }
    TAP_EACH_NODE (node, graph) {
        for (size_t i = 0; i < node->input_count; i++) {
            TAP_TRY(start(node->inputs[i], arena));
        }
        for (size_t i = 0; i < node->output_count; i++) {
            TAP_TRY(start(node->outputs[i], arena));
        }
        tap_infer_ranges(node);
    }
    for (const tap_node *node = graph->last; node; node = node->previous) {
        tap_infer_demands(node);
    }
    TAP_EACH_NODE (node, graph) {
        tap_infer_hazards(node);
    }
    return NULL;
}
