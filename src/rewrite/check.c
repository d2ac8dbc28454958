#include "rewrite/check.h"

#include <math.h>

#include "base/map.h"

// Rounding may flip a quantisation step here and there, so an element counts as wrong only if it
// differs in every one of this many trials.
enum { TRIALS = 3 };
// For a graph without shapes: how many are drawn, and on how many the patch must hold.
enum { MOST_SHAPES = 400, ENOUGH_SHAPES = 3, MOST_ELEMENTS = 1 << 16 };

typedef struct checker {
    tap_patch_region region;
    bool has_shapes;
    uint64_t draws;
    tap_arena data; // of one shape's trials
    tap_arena scratch;
} checker;

static uint64_t draw(checker *c, uint64_t limit) {
    c->draws++;
    return (tap_hash(&c->draws, sizeof c->draws) >> 12) % limit;
}

// Floats span the thresholds of the usual activations. A single one may be a scale, so is positive.
static double draw_element(checker *c, const tap_tensor *tensor) {
    enum { STEPS = 1 << 20 };
    if (!tap_dtype_is_float(tensor->dtype)) {
        const double low = fmax(tap_dtype_lowest(tensor->dtype), INT8_MIN);
        const double high = fmin(tap_dtype_highest(tensor->dtype), UINT8_MAX);
        return low + (double)draw(c, (uint64_t)(high - low) + 1);
    }
    const double unit = ((double)draw(c, STEPS) + 1) / STEPS;
    return tap_tensor_count(tensor) == 1 ? unit : (2 * unit - 1) * (draw(c, 4) ? 2 : 8);
}

// A constant of the region, or NULL.
static const tap_tensor *draw_constant(checker *c) {
    const tap_tensor *chosen = NULL;
    uint64_t seen = 0;
    TAP_EACH_NODE (node, c->region.graph) {
        for (size_t i = 0; i < node->input_count; i++) {
            if (tap_is_constant(node->inputs[i]) && draw(c, ++seen) == 0) {
                chosen = tap_input(node, i);
            }
        }
    }
    return chosen;
}

// An input must often match a constant, as channels match weights, so sizes are drawn from those.
static void draw_shape(checker *c, tap_tensor *input) {
    const tap_tensor *constant = draw_constant(c);
    const bool is_real = constant && tap_dtype_is_float(constant->dtype);
    tap_shape shape = {.rank = 1 + (int)draw(c, 5)};
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.dims[axis] = 1 + (int64_t)draw(c, 7);
        if (is_real && constant->shape.rank && draw(c, 2)) {
            shape.dims[axis] = constant->shape.dims[draw(c, (uint64_t)constant->shape.rank)];
        }
    }
    while (tap_shape_count(&shape) > MOST_ELEMENTS && shape.rank > 1) {
        shape.rank--;
    }
    *input = tap_tensor_plain(is_real ? constant->dtype : TAP_FLOAT32, &shape);
}

// Keeps `plain` in the value's own storage, whose layout and rounding are part of what is checked.
static tap_status store(checker *c, const tap_tensor *plain, tap_value *value) {
    tap_tensor *stored = &value->tensor;
    if (!c->has_shapes || !tap_dtype_is_float(plain->dtype)) {
        const tap_layout layout = stored->storage.layout;
        *stored = tap_tensor_plain(plain->dtype, &plain->shape);
        stored->storage.layout = layout;
    }
    TAP_TRY(tap_tensor_allocate(stored, &c->data));
    return tap_tensor_copy(plain, stored);
}

static tap_status fill(checker *c, tap_value *input) {
    tap_tensor plain = tap_tensor_plain(input->tensor.dtype, &input->tensor.shape);
    TAP_TRY(tap_tensor_allocate(&plain, &c->data));
    for (size_t i = 0, count = tap_tensor_count(&plain); i < count; i++) {
        tap_set_real(&plain, i, draw_element(c, &plain));
    }
    return store(c, &plain, input);
}

// Copies of the values, made plain unless the op works on stored elements.
static tap_status copy_values(checker *c, const tap_node *node, bool are_inputs,
                              tap_value ***values) {
    const size_t count = are_inputs ? node->input_count : node->output_count;
    tap_value **copies = tap_arena_copy(&c->data, *values, count * sizeof *copies);
    TAP_CHECK_ALLOC(copies);
    for (size_t i = 0; i < count; i++) {
        const tap_value *own = copies[i];
        copies[i] = own ? tap_arena_copy(&c->data, own, sizeof *own) : NULL;
        TAP_CHECK_ALLOC(copies[i] || !own);
        if (own && are_inputs && !(node->op->flags & TAP_OP_AS_STORED)) {
            TAP_TRY(tap_tensor_as_plain(&own->tensor, &c->data, &copies[i]->tensor));
        }
    }
    *values = copies;
    return NULL;
}

// Drawn shapes may broadcast a long column with a long row.
static bool is_far_larger_than_its_inputs(const tap_node *node) {
    size_t most = MOST_ELEMENTS;
    for (size_t i = 0; i < node->input_count; i++) {
        most = tap_max_size(most, node->inputs[i] ? tap_tensor_count(tap_input(node, i)) : 0);
    }
    return tap_tensor_count(tap_output(node, 0)) / 64 > most;
}

static tap_status evaluate(checker *c, const tap_node *node) {
    tap_node copy = *node;
    TAP_TRY(copy_values(c, node, true, &copy.inputs));
    TAP_TRY(copy_values(c, node, false, &copy.outputs));
    TAP_TRY(c->has_shapes ? NULL : tap_node_infer(&copy));
    TAP_REQUIRE(c->has_shapes || !copy.outputs[0] || !is_far_larger_than_its_inputs(&copy),
                "its result is too large to check");
    for (size_t i = 0; i < copy.output_count; i++) {
        tap_tensor *y = tap_output(&copy, i);
        *y = node->op->flags & TAP_OP_AS_STORED ? *y : tap_tensor_plain(y->dtype, &y->shape);
        TAP_TRY(tap_tensor_allocate(y, &c->data));
    }
    TAP_TRY(tap_node_evaluate(&copy, &c->scratch));
    for (size_t i = 0; i < copy.output_count; i++) {
        TAP_TRY(store(c, tap_output(&copy, i), node->outputs[i]));
    }
    return NULL;
}

// `*is_valid` is false if the old side refuses the data, as it may an index that is out of range.
static tap_status run_trial(checker *c, bool *is_valid) {
    const tap_graph *graph = c->region.graph;
    for (size_t i = 0; i < graph->input_count; i++) {
        TAP_TRY(fill(c, graph->inputs[i]));
    }
    *is_valid = false;
    const tap_node *node = graph->first;
    for (; node != c->region.first_new; node = node->next) {
        tap_status status = evaluate(c, node);
        if (tap_dismiss(&status, TAP_INVALID) || tap_dismiss(&status, TAP_UNSUPPORTED)) {
            return NULL;
        }
        TAP_TRY(status);
    }
    *is_valid = true;
    for (; node; node = node->next) {
        TAP_TRY(evaluate(c, node));
    }
    return NULL;
}

static double tolerance_of(const tap_patch_region *region, const tap_tensor *result) {
    bool has_16_bits = false;
    TAP_EACH_NODE (node, region->graph) {
        const tap_dtype dtype = tap_output(node, 0)->dtype;
        has_16_bits |= dtype == TAP_FLOAT16 || dtype == TAP_BFLOAT16;
    }
    return !tap_dtype_is_float(result->dtype) ? 0 : has_16_bits ? 2e-2 : 2e-5;
}

static tap_status load(checker *c, const tap_value *value, const double **real_values) {
    tap_tensor plain;
    TAP_TRY(tap_tensor_as_plain(&value->tensor, &c->data, &plain));
    *real_values = tap_tensor_doubles(&plain, &c->data);
    TAP_CHECK_ALLOC(*real_values);
    return NULL;
}

static double mean_magnitude(const double *x, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        sum += isfinite(x[i]) ? fabs(x[i]) : 0;
    }
    return sum / (double)tap_max_size(count, 1);
}

// Notes in `has_matched` the elements of one result that are equal. Fails if `is_final` and one
// never was. `*is_settled` is cleared if another trial is needed.
static tap_status compare(checker *c, size_t result, bool **has_matched, bool is_final,
                          bool *is_settled) {
    const tap_value *before = c->region.before[result];
    const tap_value *after = c->region.after[result];
    const size_t count = tap_tensor_count(&before->tensor);
    // A layout conversion may add leading axes.
    const tap_shape shape = tap_shape_pad(&before->tensor.shape, after->tensor.shape.rank);
    if (!tap_shape_equal(&shape, &after->tensor.shape)) {
        return tap_fail(TAP_INTERNAL, "it changes the shape of '%s' from %s to %s", before->name,
                        tap_shape_text(&shape).chars, tap_shape_text(&after->tensor.shape).chars);
    }
    const double *x = NULL;
    const double *y = NULL;
    TAP_TRY(load(c, before, &x));
    TAP_TRY(load(c, after, &y));
    *has_matched = *has_matched ? *has_matched : TAP_NEW(&c->data, bool, count);
    TAP_CHECK_ALLOC(*has_matched);
    const double tolerance = tolerance_of(&c->region, &before->tensor);
    const double typical = mean_magnitude(x, count);
    for (size_t i = 0; i < count; i++) {
        (*has_matched)[i] |= x[i] == y[i] || (isnan(x[i]) && isnan(y[i])) ||
                             fabs(x[i] - y[i]) < tolerance * (fabs(x[i]) + typical);
        *is_settled &= (*has_matched)[i];
        if (is_final && !(*has_matched)[i]) {
            return tap_fail(TAP_INTERNAL,
                            "it changes element %zu of '%s' (%s) from %.7g to %.7g; please report "
                            "this bug, and use --no-fusion meanwhile",
                            i, before->name, tap_shape_text(&shape).chars, x[i], y[i]);
        }
    }
    return NULL;
}

static tap_status check_shape(checker *c, bool *is_valid) {
    bool **has_matched = TAP_NEW(&c->data, bool *, c->region.count);
    TAP_CHECK_ALLOC(has_matched);
    bool is_settled = false;
    for (int trial = 1; trial <= TRIALS && !is_settled; trial++) {
        TAP_TRY(run_trial(c, is_valid));
        is_settled = true;
        for (size_t i = 0; *is_valid && i < c->region.count; i++) {
            TAP_TRY(compare(c, i, &has_matched[i], trial == TRIALS, &is_settled));
        }
    }
    return NULL;
}

static tap_status check_shapes(checker *c, bool *is_checked) {
    const tap_graph *graph = c->region.graph;
    int valid = 0;
    for (int tried = 0; tried < (c->has_shapes ? 1 : MOST_SHAPES) && valid < ENOUGH_SHAPES;
         tried++) {
        for (size_t i = 0; !c->has_shapes && i < graph->input_count; i++) {
            draw_shape(c, &graph->inputs[i]->tensor);
        }
        bool is_valid = false;
        TAP_TRY(check_shape(c, &is_valid));
        tap_arena_reset(&c->data);
        valid += is_valid;
    }
    *is_checked = valid > 0;
    return NULL;
}

tap_status tap_check_patch(const tap_rewriter *rewriter, const tap_node *root,
                           const tap_patch_sides *sides, bool *is_checked) {
    tap_arena arena = {0};
    checker c = {.has_shapes = rewriter->has_shapes};
    tap_status status = tap_extract_region(rewriter->graph, root, sides, &arena, &c.region);
    status = status ? status : check_shapes(&c, is_checked);
    tap_arena_release(&c.scratch);
    tap_arena_release(&c.data);
    tap_arena_release(&arena);
    return status;
}
