// Ops that work along time: TensorScatter, ReverseSequence and CausalConvWithState.

#include "backends/qnn/builder/along.h"
#include "backends/qnn/builder/indices.h"
#include "backends/qnn/builder/sigmoids.h"
#include "backends/qnn/lower/lowering.h"
#include "ops/layers/window.h"
#include "ops/shaping/movement.h"
#include "ops/shaping/places.h"

// From 0 to `period` - 1, whichever way HTP rounds the quotient.
static tap_expr *wrapped_round(tap_expr *x, double period) {
    tap_expr *rest = tap_minus(x, tap_scaled(tap_over(x, tap_number(x, period)), period));
    rest = tap_chosen(tap_below(rest, 0), tap_shifted(rest, period), rest);
    return tap_chosen(tap_below(rest, period), rest, tap_shifted(rest, -period));
}

static tap_expr *tensor_scatter(tap_expr *cache) {
    enum { UPDATE = 1, STARTS };
    tap_qnn_builder *b = cache->builder;
    const tap_tensor_scatter_params *params = b->node->params;
    const int axis = tap_axis_from_start(params->axis, cache->shape.rank);
    const tap_shape lanes = tap_shape_around(&cache->shape, axis);
    const int64_t batch = cache->shape.dims[0];
    const int64_t room = lanes.dims[1];
    const int64_t steps = tap_input(b->node, UPDATE)->shape.dims[axis];
    tap_expr *places = tap_counting(b, steps);
    tap_expr *starts = tap_operand(b, STARTS);
    if (starts) {
        starts = tap_viewed(starts, (tap_shape){3, {batch, 1, 1}});
        places = params->mode ? wrapped_round(tap_plus(starts, places), (double)room)
                              : tap_plus(tap_in_range(starts, room - steps + 1), places);
    }
    tap_expr *lines = tap_viewed(tap_counting(b, lanes.dims[0]),
                                 (tap_shape){3, {batch, lanes.dims[0] / batch, 1}});
    return tap_scattered(tap_viewed(cache, (tap_shape){2, {lanes.dims[0] * room, lanes.dims[2]}}),
                         tap_plus(tap_scaled(lines, (double)room), places), tap_operand(b, UPDATE),
                         TAP_SCATTER_REPLACE);
}

static tap_expr *reverse_sequence(tap_expr *x) {
    tap_qnn_builder *b = x->builder;
    const tap_reverse_sequence_params *params = b->node->params;
    const int time_axis = (int)params->time_axis;
    const int64_t *dims = x->shape.dims;
    tap_expr *times = tap_counting_along(b, dims[time_axis], time_axis, 2);
    tap_expr *samples = tap_counting_along(b, dims[!time_axis], !time_axis, 2);
    tap_expr *lengths =
        tap_in_range(tap_viewed(tap_operand(b, 1), samples->shape), dims[time_axis] + 1);
    times = tap_chosen(tap_less(times, lengths), tap_minus(tap_shifted(lengths, -1), times), times);
    tap_expr *rows = time_axis ? tap_plus(tap_scaled(samples, (double)dims[1]), times)
                               : tap_plus(tap_scaled(times, (double)dims[1]), samples);
    const int64_t length = (int64_t)tap_shape_span(&x->shape, 2, x->shape.rank);
    return tap_gathered(tap_viewed(x, (tap_shape){2, {dims[0] * dims[1], length}}), rows, 0);
}

// The filters are a few taps long, so each tap is one product of whole tensors.
static tap_status lower_causal_conv(tap_qnn_builder *b, const tap_lowering *self) {
    enum { X, WEIGHTS, BIAS, PAST, TIME = 2 };
    (void)self;
    const tap_causal_conv_params *params = b->node->params;
    tap_expr *samples = tap_operand(b, X);
    const tap_shape each_channel = {2, {samples->shape.dims[1], 1}};
    const int64_t length = samples->shape.dims[TIME];
    const int64_t taps = tap_input(b->node, WEIGHTS)->shape.dims[TIME];
    const int64_t history = (taps - 1) * params->dilation;
    if (history && tap_input_value(b->node, PAST)) {
        samples = tap_joined(tap_operand(b, PAST), samples, TIME);
    } else if (history) {
        samples = tap_extended(samples, TIME, TAP_PAD_WITH_EDGE, history, history + length);
        samples =
            tap_filled_outside(samples, TIME, history, history + length, tap_number(samples, 0));
    }
    tap_expr *y =
        tap_input_value(b->node, BIAS) ? tap_viewed(tap_operand(b, BIAS), each_channel) : NULL;
    for (int64_t k = 0; k < taps; k++) {
        tap_expr *weights =
            tap_viewed(tap_sliced(tap_operand(b, WEIGHTS), TIME, k, 1), each_channel);
        tap_expr *term =
            tap_times(tap_sliced(samples, TIME, k * params->dilation, length), weights);
        y = y ? tap_plus(term, y) : term;
    }
    if (y) {
        TAP_TRY(tap_emit_output(params->activation ? tap_times(y, tap_sigmoid(y)) : y, 0));
    }
    return history ? tap_emit_output(tap_sliced(samples, TIME, length, history), 1) : NULL;
}

static const char *refuses_causal_conv(const tap_node *node) {
    enum { MOST_TAPS = 64 };
    if (!tap_tensor_count(tap_input(node, 0))) {
        return "it has an empty tensor";
    }
    return tap_input(node, 1)->shape.dims[2] > MOST_TAPS ? "it has too many taps to unroll" : NULL;
}

TAP_LOWER_AS(tensor_scatter)
TAP_LOWER_AS(reverse_sequence)

const tap_lowering tap_sequence_lowerings[] = {
    {&tap_op_tensor_scatter, NULL, lower_tensor_scatter, TAP_MOVES_ANYTHING},
    {&tap_op_reverse_sequence, NULL, lower_reverse_sequence, TAP_MOVES_ANYTHING},
    {&tap_op_causal_conv, NULL, lower_causal_conv, refuses_causal_conv, .gives_several = true,
     .drops_empty_inputs = true},
    {0},
};
