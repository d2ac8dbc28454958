#include "backends/qnn/builder/builder.h"

tap_status tap_qnn_temporary(tap_qnn_builder *builder, const char *role, tap_dtype dtype,
                             const tap_shape *shape, tap_value **value) {
    *value = tap_graph_add_helper(builder->graph, builder->node, role);
    TAP_CHECK_ALLOC(*value);
    (*value)->tensor = tap_tensor_plain(dtype, shape);
    return NULL;
}

tap_status tap_qnn_like(tap_qnn_builder *builder, const char *role, tap_dtype dtype,
                        const tap_value *model, tap_value **value) {
    TAP_TRY(tap_qnn_temporary(builder, role, dtype, &model->tensor.shape, value));
    (*value)->tensor.storage.layout = model->tensor.storage.layout;
    return NULL;
}

tap_status tap_qnn_constant(tap_qnn_builder *builder, const char *role, const tap_shape *shape,
                            tap_view view, tap_value **value) {
    TAP_TRY(tap_qnn_temporary(builder, role, view.dtype, shape, value));
    (*value)->kind = TAP_VALUE_FOLDED;
    TAP_TRY(tap_tensor_allocate(&(*value)->tensor, &builder->scratch));
    tap_copy_view(shape, view, tap_tensor_view(&(*value)->tensor));
    return NULL;
}

tap_status tap_qnn_filled(tap_qnn_builder *builder, const char *role, tap_dtype dtype,
                          const tap_shape *shape, double number, tap_value **value) {
    double element = 0;
    tap_store_doubles((tap_run){dtype, &element, 0, 1}, 1, &number);
    return tap_qnn_constant(builder, role, shape, (tap_view){dtype, &element}, value);
}
