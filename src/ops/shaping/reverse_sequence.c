#include "ops/rules.h"
#include "ops/shaping/movement.h"

enum { LENGTHS = 1 };

static tap_status infer(const tap_node *node) {
    const tap_reverse_sequence_params *params = node->params;
    TAP_REQUIRE((params->batch_axis == 0 && params->time_axis == 1) ||
                    (params->batch_axis == 1 && params->time_axis == 0),
                "one of 'batch_axis' and 'time_axis' must be 0 and the other 1");
    TAP_TRY(tap_require_rank(node, 0, 2, TAP_MAX_RANK));
    const int64_t batches = tap_input(node, 0)->shape.dims[params->batch_axis];
    TAP_TRY(tap_require_count(node, LENGTHS, (size_t)batches));
    return tap_infer_same(node);
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    const tap_reverse_sequence_params *params = node->params;
    const int batch_axis = (int)params->batch_axis;
    const int time_axis = (int)params->time_axis;
    const tap_tensor *x = tap_input(node, 0);
    const int64_t steps = x->shape.dims[time_axis];
    TAP_TRY(tap_evaluate_copy(node, scratch));
    for (int64_t batch = 0; batch < x->shape.dims[batch_axis]; batch++) {
        const int64_t length = tap_int_at(tap_input(node, LENGTHS), (size_t)batch);
        TAP_REQUIRE(length >= 0 && length <= steps,
                    "'%s' holds %lld, but a length must be from 0 to %lld",
                    node->inputs[LENGTHS]->name, (long long)length, (long long)steps);
        tap_shape sequence = x->shape;
        sequence.dims[batch_axis] = 1;
        sequence.dims[time_axis] = length;
        tap_view backwards = tap_view_advance(tap_tensor_view(x), batch_axis, batch);
        backwards = tap_view_advance(backwards, time_axis, length - 1);
        backwards.strides[time_axis] *= -1;
        tap_copy_view(&sequence, backwards,
                      tap_view_advance(tap_tensor_view(tap_output(node, 0)), batch_axis, batch));
    }
    return NULL;
}

static const tap_field fields[] = {
    TAP_FIELD(tap_reverse_sequence_params, batch_axis),
    TAP_FIELD(tap_reverse_sequence_params, time_axis),
    {0},
};

const tap_op tap_op_reverse_sequence = {
    .name = "ReverseSequence",
    .inputs = {2, 2},
    .fields = fields,
    TAP_PARAMS(tap_reverse_sequence_params, .batch_axis = 1),
    .infer = infer,
    .evaluate = evaluate,
};
