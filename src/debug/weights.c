#include "debug/weights.h"

#include <string.h>

#include "debug/anatomy.h"
#include "ops/layers/matmul.h"
#include "ops/layers/window.h"
#include "ops/quantized/rounding.h"
#include "plan/duties.h"
#include "session/model.h"

// Weights as the sums see them: for each output channel, `taps` runs of `depth` elements.
typedef struct matrix {
    size_t channels;
    size_t taps;
    size_t depth;
    size_t channel_stride;
    size_t depth_stride;
} matrix;

// Has no channels if the backend leaves these weights in floats.
static matrix matrix_of(const tap_node *node, bool is_npu) {
    const tap_shape *shape = &tap_input(node, 1)->shape;
    const size_t rows = (size_t)shape->dims[0];
    const size_t columns = (size_t)shape->dims[1];
    if (node->op == &tap_op_conv && shape->rank > 2) {
        const size_t taps = tap_shape_span(shape, 2, shape->rank);
        const bool is_kept = is_npu ? !tap_npu_rounds_conv(node) : tap_conv_is_depthwise(node);
        return (matrix){is_kept ? 0 : rows, taps, columns, columns * taps, taps};
    }
    if (node->op == &tap_op_conv_transpose || shape->rank != 2) {
        return (matrix){0};
    }
    const bool is_transposed = ((const tap_gemm_params *)node->params)->transB;
    return is_transposed ? (matrix){rows, 1, columns, columns, 1}
                         : (matrix){columns, 1, rows, 1, columns};
}

static tap_status quantize(float *weights, const matrix *m, tap_dtype dtype, bool is_npu,
                           tap_arena *arena) {
    const size_t length = m->taps * m->depth;
    const size_t block = is_npu ? tap_npu_block(dtype, length) : TAP_WEIGHT_BLOCK;
    float **places = TAP_NEW(arena, float *, block);
    float *values = TAP_NEW(arena, float, block);
    TAP_CHECK_ALLOC(places && values);
    for (size_t channel = 0; channel < m->channels; channel++) {
        for (size_t first = 0; first < length; first += block) {
            const size_t count = tap_min_size(block, length - first);
            for (size_t i = 0; i < count; i++) {
                const size_t at = first + i;
                places[i] = weights + channel * m->channel_stride +
                            at % m->depth * m->depth_stride + at / m->depth;
                values[i] = *places[i];
            }
            const float scale = tap_weight_scale(values, count, 1, dtype, !is_npu);
            for (size_t i = 0; i < count; i++) {
                *places[i] = (float)tap_weight_step(values[i], scale, dtype) * scale;
            }
        }
    }
    return NULL;
}

static tap_status round_node(tap_graph *graph, tap_node *node, const tap_session_info *info) {
    const bool is_npu = strcmp(info->backend, "qnn") == 0;
    matrix m = info->weights ? matrix_of(node, is_npu) : (matrix){0};
    if (m.channels && is_npu && !tap_npu_takes_depth(tap_dtype_bits(info->weights), m.depth)) {
        m.channels = 0;
    }
    if (!m.channels && info->precision != TAP_FLOAT16) {
        return NULL;
    }
    tap_value *rounded = tap_graph_add_like(graph, node->inputs[1]);
    TAP_CHECK_ALLOC(rounded);
    tap_tensor *tensor = &rounded->tensor;
    TAP_TRY(tap_tensor_clone(tap_input(node, 1), graph->arena, tensor));
    tap_node_set_input(node, 1, rounded);
    if (m.channels) {
        return quantize(tensor->data, &m, info->weights, is_npu, graph->arena);
    }
    for (size_t done = 0, count = tap_tensor_count(tensor); done < count; done += TAP_CHUNK) {
        uint16_t halves[TAP_CHUNK];
        const tap_run run = {TAP_FLOAT16, halves, 0, 1};
        tap_copy_run(tap_tensor_run(tensor, done), run, tap_min_size(TAP_CHUNK, count - done));
        tap_copy_run(run, tap_tensor_run(tensor, done), tap_min_size(TAP_CHUNK, count - done));
    }
    return NULL;
}

static bool has_rounded_weights(const tap_node *node, const tap_outcome *outcome) {
    if (!tap_is_product(node) || !tap_is_constant(node->inputs[1]) ||
        tap_input(node, 1)->dtype != TAP_FLOAT32 || node->duty == TAP_DUTY_EXACT) {
        return false;
    }
    const size_t index = node->origin.sources[0]->index;
    return !outcome->placements || !outcome->placements[index].reason[0];
}

static tap_status round_graph(tap_graph *graph, const tap_outcome *outcome) {
    TAP_EACH_NODE (node, graph) {
        for (size_t b = 0; b < node->body_count; b++) {
            TAP_TRY(round_graph(node->bodies[b], outcome));
        }
        if (has_rounded_weights(node, outcome)) {
            TAP_TRY(round_node(graph, node, &outcome->info));
        }
    }
    return NULL;
}

tap_status tap_round_weights(const tap_model *model, const tap_outcome *outcome, tap_arena *arena,
                             const tap_graph **graph) {
    *graph = NULL;
    if (outcome->info.precision != TAP_FLOAT16 && !outcome->info.weights) {
        return NULL;
    }
    tap_graph *copy = NULL;
    TAP_TRY(tap_graph_clone(model->folded[0], arena, &copy));
    TAP_TRY(tap_assign_duties(copy));
    *graph = copy;
    return round_graph(copy, outcome);
}
