#include "ops/delegate.h"

tap_value tap_float_stand_in(const tap_value *value) {
    return (tap_value){.tensor = tap_tensor_plain(TAP_FLOAT32, &value->tensor.shape),
                       .name = value->name};
}

static tap_node node_of(const tap_delegate *delegate, tap_value **output) {
    return (tap_node){
        .op = delegate->op,
        .params = delegate->params,
        .name = delegate->op->name,
        .inputs = delegate->inputs,
        .input_count = delegate->input_count,
        .outputs = output,
        .output_count = 1,
    };
}

tap_status tap_delegate_infer(const tap_delegate *delegate, tap_shape *shape) {
    tap_value output = {.name = delegate->op->name};
    const tap_node node = node_of(delegate, (tap_value *[]){&output});
    TAP_TRY(node.op->infer(&node));
    *shape = output.tensor.shape;
    return tap_shape_check(shape);
}

tap_status tap_delegate_evaluate(const tap_delegate *delegate, tap_dtype dtype, tap_arena *scratch,
                                 tap_tensor *result) {
    tap_shape shape;
    TAP_TRY(tap_delegate_infer(delegate, &shape));
    *result = tap_tensor_plain(dtype, &shape);
    TAP_TRY(tap_tensor_allocate(result, scratch));
    tap_value output = {.tensor = *result, .name = delegate->op->name};
    const tap_node node = node_of(delegate, (tap_value *[]){&output});
    return node.op->evaluate(&node, scratch);
}
