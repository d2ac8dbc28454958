#include "quantizer/writing/encodings.h"

#include <math.h>

#include "base/map.h"
#include "ops/layers/matmul.h"
#include "quantizer/scheme.h"
#include "quantizer/writing/aimet.h"
#include "quantizer/writing/pairs.h"

typedef struct applier {
    tap_graph *graph;
    tap_map entries;                 // by name
    const tap_aimet_entry **applied; // by value id
    tap_value **stored;              // likewise: what its pair gives
} applier;

// A weight's axes, as the op that reads it has them.
typedef struct axes {
    int channel;
    int depth;
} axes;

static axes axes_of(const tap_node *reader, const tap_shape *shape, size_t input) {
    const bool is_transposed =
        input == 1 &&
        (reader->op == &tap_op_conv_transpose || reader->op == &tap_op_matmul ||
         (reader->op == &tap_op_gemm && !((const tap_gemm_params *)reader->params)->transB));
    const int first = reader->op == &tap_op_matmul && shape->rank > 2 ? shape->rank - 2 : 0;
    return is_transposed && shape->rank > 1 ? (axes){first + 1, first} : (axes){0, 1};
}

static tap_status set_element(const tap_aimet_entry *entry, size_t from, size_t channel,
                              const tap_linear_encoding *made, size_t to) {
    const double scale =
        entry->scales[from] * (entry->channel_count ? entry->channel_scales[channel] : 1);
    const double zero_point =
        entry->zero_point_count ? rint(entry->zero_points[from % entry->zero_point_count]) : 0;
    TAP_REQUIRE(scale > 0 && isnormal((float)scale), "its scale is %g; export it again", scale);
    TAP_REQUIRE(zero_point >= tap_dtype_lowest(entry->dtype) &&
                    zero_point <= tap_dtype_highest(entry->dtype),
                "its zero point, %g, is no %s; export ranges that hold zero", zero_point,
                tap_dtype_name(entry->dtype));
    tap_set_real(&made->scales, to, scale);
    tap_set_real(&made->zero_points, to, zero_point);
    return NULL;
}

// ONNX repeats a block's scale for each position of a filter, where AIMET may have it once.
static tap_status encode_blocks(tap_graph *graph, const tap_aimet_entry *entry, tap_shape shape,
                                axes own, tap_linear_encoding *made) {
    const size_t channels = (size_t)shape.dims[own.channel];
    const size_t depth = (size_t)shape.dims[own.depth];
    const size_t size = entry->block_size > 0 ? (size_t)entry->block_size
                                              : tap_max_size(depth * channels / entry->count, 1);
    const size_t blocks = tap_divide_up(depth, size);
    shape.dims[own.depth] = (int64_t)blocks;
    const bool is_whole = entry->has_axis && entry->count == tap_shape_count(&shape);
    TAP_REQUIRE((is_whole || entry->count == channels * blocks) &&
                    (!entry->channel_count || entry->channel_count == channels),
                "its %zu scales fit neither its %zu channels nor their blocks; give the model that "
                "AIMET exported",
                entry->count, channels);
    *made = (tap_linear_encoding){.axis = own.depth, .block_size = (int64_t)size};
    TAP_TRY(tap_allocate_encoding(graph, entry->dtype, shape, made));
    int64_t index[TAP_MAX_RANK] = {0};
    for (size_t i = 0; i < tap_shape_count(&shape); i++, tap_index_next(&shape, index)) {
        const size_t channel = (size_t)index[own.channel];
        const size_t block = (size_t)index[own.depth];
        const size_t from = is_whole ? i
                            : entry->has_axis && own.depth < own.channel
                                ? block * channels + channel
                                : channel * blocks + block;
        TAP_TRY(set_element(entry, from, channel, made, i));
    }
    return NULL;
}

// `shape` is NULL for an activation.
static tap_status encode(tap_graph *graph, const tap_aimet_entry *entry, const tap_shape *shape,
                         axes own, tap_linear_encoding *made) {
    TAP_REQUIRE(entry->zero_point_count <= 1 || entry->zero_point_count == entry->count,
                "it has %zu scales and %zu offsets; export it again", entry->count,
                entry->zero_point_count);
    const bool is_single = entry->count == 1 && !entry->channel_count;
    TAP_REQUIRE(shape || (is_single && entry->dtype != TAP_INT32),
                "it is an activation, for which HTP takes one scale and at most 16 bits");
    if (!is_single && entry->has_axis) {
        int axis = 0;
        TAP_TRY(tap_axis_resolve(entry->axis, shape->rank, &axis));
        own = !entry->block_size  ? (axes){axis, !axis}
              : axis == own.depth ? own
                                  : (axes){own.depth, axis};
    }
    if (!is_single && (entry->block_size || entry->channel_count || !shape->rank ||
                       entry->count != (size_t)shape->dims[own.channel])) {
        TAP_REQUIRE(shape->rank > 1 && own.channel != own.depth,
                    "it has shape %s, and %zu scales; give the model that AIMET exported",
                    tap_shape_text(shape).chars, entry->count);
        return encode_blocks(graph, entry, *shape, own, made);
    }
    *made = (tap_linear_encoding){.axis = own.channel};
    TAP_TRY(tap_allocate_encoding(graph, entry->dtype,
                                  (tap_shape){!is_single, {(int64_t)entry->count}}, made));
    for (size_t i = 0; i < entry->count; i++) {
        TAP_TRY(set_element(entry, i, i, made, i));
    }
    return NULL;
}

// AIMET gives the result of a move no entry, since it keeps its input's.
static tap_status store(applier *a, tap_value *x, const tap_aimet_entry *inherited,
                        tap_node *before) {
    const tap_aimet_entry *entry = x->is_copy ? NULL : tap_map_get_name(&a->entries, x->name);
    entry = entry || x->is_copy ? entry : inherited;
    if (!entry || !entry->dtype) {
        return NULL;
    }
    tap_linear_encoding encoding;
    a->applied[x->id] = entry;
    TAP_TRY_IN(encode(a->graph, entry, NULL, (axes){0}, &encoding), "tensor '%s'", x->name);
    return tap_add_pair(a->graph, x, &encoding, before, &a->stored[x->id]);
}

static tap_status read_operand(applier *a, tap_node *node, size_t input) {
    const tap_value *x = node->inputs[input];
    if (x && a->stored[x->id] && !node->outputs[0]->is_copy) {
        tap_node_set_input(node, input, a->stored[x->id]);
    }
    const tap_aimet_entry *entry =
        tap_is_constant(x) ? tap_map_get_name(&a->entries, x->name) : NULL;
    // These are settings, which must stay constants.
    const bool is_setting = tap_has_input(node->op->shape_inputs, input) ||
                            (input && (node->op == &tap_op_clip || node->op == &tap_op_pad));
    if (!entry || !entry->dtype || is_setting || x->tensor.dtype != TAP_FLOAT32) {
        return NULL;
    }
    tap_linear_encoding encoding;
    const tap_shape *shape = &x->tensor.shape;
    a->applied[x->id] = entry->count == 1 ? entry : NULL;
    TAP_TRY_IN(encode(a->graph, entry, shape, axes_of(node, shape, input), &encoding),
               "tensor '%s'", x->name);
    return tap_read_codes(a->graph, node, input, &encoding, NULL);
}

static tap_status list_names(const tap_graph *graph, tap_map *names) {
    TAP_EACH_NODE (node, graph) {
        for (size_t i = 0; i < node->input_count + node->output_count; i++) {
            tap_value *x =
                i < node->input_count ? node->inputs[i] : node->outputs[i - node->input_count];
            TAP_TRY(x ? tap_map_put_name(names, graph->arena, x->name, x) : NULL);
        }
    }
    return NULL;
}

static tap_status apply(applier *a, tap_aimet_entry *entries, size_t count) {
    tap_graph *graph = a->graph;
    tap_map names = {0};
    TAP_TRY(list_names(graph, &names));
    for (tap_aimet_entry *entry = entries; entry < entries + count; entry++) {
        TAP_REQUIRE(tap_map_get_name(&names, entry->name),
                    "the model has no tensor '%s'; give the model that AIMET exported with it",
                    entry->name);
        TAP_TRY(tap_map_put_name(&a->entries, graph->arena, entry->name, entry));
    }
    tap_node *next = graph->first;
    for (size_t i = 0; i < graph->input_count; i++) {
        TAP_TRY(store(a, graph->inputs[i], NULL, next));
    }
    while (next) {
        tap_node *node = next;
        const tap_value *moved = tap_only_moves(node) ? node->inputs[0] : NULL;
        next = node->next;
        for (size_t i = 0; i < node->input_count; i++) {
            TAP_TRY(read_operand(a, node, i));
        }
        for (size_t i = 0; i < node->output_count; i++) {
            const bool inherits = moved && (i == 0 || node->op == &tap_op_split);
            TAP_TRY(store(a, node->outputs[i], inherits ? a->applied[moved->id] : NULL, next));
        }
    }
    return NULL;
}

tap_status tap_apply_encodings(tap_graph *graph, const char *path) {
    tap_aimet_entry *entries = NULL;
    size_t count = 0;
    applier a = {graph,
                 {0},
                 TAP_NEW(graph->arena, const tap_aimet_entry *, graph->value_count),
                 TAP_NEW(graph->arena, tap_value *, graph->value_count)};
    TAP_CHECK_ALLOC(a.applied && a.stored);
    TAP_TRY(tap_read_aimet(path, graph->arena, &entries, &count));
    TAP_TRY_IN(apply(&a, entries, count), "'%s'", path);
    return NULL;
}
