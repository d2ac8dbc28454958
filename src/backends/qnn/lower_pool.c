#include "backends/qnn/lowering.h"
#include "backends/qnn/window.h"

static const char *refuses_pool(const tap_node *node) {
    const tap_window window = tap_window_of(node);
    const bool is_dilated = window.axes[1].dilation != 1 || window.axes[2].dilation != 1;
    return is_dilated ? "HTP has no dilated pools" : NULL;
}

static tap_status lower_pool(tap_qnn_builder *b, const tap_lowering *self) {
    const tap_node *node = b->node;
    const tap_window_params *params = node->params;
    const tap_window window = tap_window_of(node);
    tap_qnn_op op = {self->type, {node->inputs[0]}, node->outputs[0]};
    op.params[2] = tap_qnn_pair("filter_size", window.axes[1].kernel, window.axes[2].kernel);
    if (node->op == &tap_op_average_pool || node->op == &tap_op_global_average_pool) {
        op.params[3] = (tap_qnn_param)TAP_QNN_SCALAR("count_pad_for_edges", TAP_BOOL,
                                                     params->count_include_pad);
    }
    return tap_qnn_add_windowed(b, &window, &op);
}

#define CHANNELS_LAST .layout = {.inputs = TAP_INPUT(0), .is_required = true}

const tap_lowering tap_pool_lowerings[] = {
    {&tap_op_max_pool, "PoolMax2d", lower_pool, refuses_pool, CHANNELS_LAST},
    {&tap_op_global_max_pool, "PoolMax2d", lower_pool, refuses_pool, CHANNELS_LAST},
    {&tap_op_average_pool, "PoolAvg2d", lower_pool, refuses_pool, CHANNELS_LAST},
    {&tap_op_global_average_pool, "PoolAvg2d", lower_pool, refuses_pool, CHANNELS_LAST},
    {0},
};
