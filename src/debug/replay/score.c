#include "debug/replay/score.h"

#include <math.h>
#include <stdio.h>

#include "debug/replay/metrics.h"
#include "ops/reduction/reduce.h"
#include "tensor/parts.h"

static int axis_of(const tap_node *chooser, int rank) {
    const int64_t axis = chooser->op == &tap_op_top_k
                             ? ((const tap_top_k_params *)chooser->params)->axis
                             : ((const tap_arg_params *)chooser->params)->axis;
    return tap_axis_from_start(axis, rank);
}

tap_status tap_excuse_ties(const tap_node *chooser, const tap_tensor *scores,
                           const tap_tensor *expected, double margin, tap_arena *arena,
                           tap_tensor *actual) {
    const tap_shape *shape = &scores->shape;
    const int axis = axis_of(chooser, shape->rank);
    const size_t count = tap_tensor_count(actual);
    const size_t outer = tap_shape_span(shape, 0, axis);
    const size_t inner = tap_shape_span(shape, axis + 1, shape->rank);
    if (!tap_shape_equal(&actual->shape, &expected->shape) || !count || !outer || !inner ||
        count % (outer * inner)) {
        return NULL;
    }
    const tap_tensor given = *actual;
    TAP_TRY(tap_tensor_clone(&given, arena, actual));
    const double near = margin * tap_largest_magnitude(scores, true);
    const size_t extent = (size_t)shape->dims[axis];
    for (size_t i = 0; i < count; i++) {
        const size_t chosen = (size_t)tap_int_at(actual, i);
        const size_t best = (size_t)tap_int_at(expected, i);
        const size_t lane = i / (count / outer) * extent * inner + i % inner;
        if (chosen < extent && best < extent &&
            fabs(tap_real_at(scores, lane + chosen * inner) -
                 tap_real_at(scores, lane + best * inner)) <= near) {
            tap_set_int(actual, i, (int64_t)best);
        }
    }
    return NULL;
}

static tap_status compare_whole(const tap_tensor *actual, const tap_tensor *right, double bound,
                                tap_comparison *comparison) {
    tap_tolerance tolerance = {.uses_max_error = true, .max_error = INFINITY};
    TAP_TRY(tap_compare(actual, right, &tolerance, comparison));
    comparison->max_error = comparison->passed ? comparison->max_error : INFINITY;
    comparison->passed &= comparison->max_error <= bound;
    return NULL;
}

static tap_status compare_parts(const tap_tensor *actual, const tap_tensor *right, double bound,
                                tap_comparison *comparison) {
    tap_part_error worst;
    TAP_TRY(tap_error_by_parts(actual, right, true, &worst));
    if (!isfinite(worst.error)) {
        return compare_whole(actual, right, bound, comparison);
    }
    *comparison = (tap_comparison){.passed = worst.error <= bound, .max_error = worst.error};
    if (!comparison->passed) {
        snprintf(comparison->reason.chars, sizeof comparison->reason,
                 "its value at [%.40s] is %.4g and should be %.4g, in a part that reaches %.3g",
                 tap_position_text(&right->shape, worst.element).chars,
                 tap_real_at(actual, worst.element), tap_real_at(right, worst.element),
                 worst.scale);
    }
    return NULL;
}

typedef tap_status comparer(const tap_tensor *actual, const tap_tensor *right, double bound,
                            tap_comparison *comparison);

typedef struct scoring {
    const tap_graph_index *graph_index;
    const tap_expected_outputs *right;
    double bound;
    comparer *compare;
} scoring;

static tap_status compare_output(const scoring *s, const tap_record *given, const tap_record *right,
                                 tap_arena *arena, tap_comparison *comparison) {
    const tap_node *chooser = tap_find_chooser(s->graph_index, right->name);
    const tap_record *scores =
        chooser ? tap_trace_find(&s->right->scores, chooser->inputs[0]->name) : NULL;
    tap_tensor actual;
    TAP_TRY(tap_tensor_as_plain(&given->tensor, arena, &actual));
    if (scores) {
        tap_tensor plain;
        TAP_TRY(tap_tensor_as_plain(&scores->tensor, arena, &plain));
        // Either of two scores may be off by the bound.
        TAP_TRY(tap_excuse_ties(chooser, &plain, &right->tensor, 2 * s->bound, arena, &actual));
    }
    return s->compare(&actual, &right->tensor, s->bound, comparison);
}

static tap_status score(const scoring *s, const tap_trace *actual, tap_comparison *each,
                        double *error) {
    const tap_expected_outputs *right = s->right;
    tap_arena scratch = {0};
    tap_status status = NULL;
    *error = 0;
    for (size_t i = 0; i < right->outputs.count && !status; i++) {
        const tap_record *expected = right->outputs.records[i];
        const tap_record *given = tap_trace_find(actual, expected->name);
        tap_comparison comparison = {.passed = true};
        if (given) {
            status = compare_output(s, given, expected, &scratch, &comparison);
        }
        if (each) {
            each[i] = comparison;
        }
        *error = fmax(*error, comparison.max_error);
        tap_arena_reset(&scratch);
    }
    tap_arena_release(&scratch);
    return status;
}

tap_status tap_score_outputs(const tap_graph_index *graph_index, const tap_trace *actual,
                             const tap_expected_outputs *right, double bound, tap_comparison *each,
                             double *error) {
    return score(&(scoring){graph_index, right, bound, compare_parts}, actual, each, error);
}

tap_status tap_score_as_test(const tap_graph_index *graph_index, const tap_trace *actual,
                             const tap_expected_outputs *right, double bound, double *error) {
    return score(&(scoring){graph_index, right, bound, compare_whole}, actual, NULL, error);
}
