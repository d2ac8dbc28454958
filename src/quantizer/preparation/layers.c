// HTP adds a bias to its integer sums only in a Conv or a Gemm, and a bias is also what corrects
// the mean of a layer's error. So every product with weights gets one, and a MatMul becomes a Gemm.

#include "ops/layers/matmul.h"
#include "quantizer/preparation/preparation.h"
#include "quantizer/roles.h"

static const tap_gemm_params by_rows = {.alpha = 1, .beta = 1, .transB = 1};

typedef struct layer {
    tap_graph *graph;
    const tap_node *product;
    tap_node *last;  // of the nodes that it takes in
    tap_shape shape; // of its result
    int axis;        // of the result's channels
    tap_value *inputs[3];
} layer;

static bool is_matrix_product(const tap_node *node) {
    return node->op == &tap_op_matmul || node->op == &tap_op_gemm;
}

// Whether a constant has one element, or one for each channel, and leaves the result's shape.
static bool is_by_channel(const layer *l, const tap_value *value) {
    if (!tap_is_constant(value) || value->tensor.shape.rank > l->shape.rank) {
        return false;
    }
    const tap_shape shape = tap_shape_pad(&value->tensor.shape, l->shape.rank);
    const int64_t count = (int64_t)tap_shape_count(&shape);
    return count == 1 || (count == shape.dims[l->axis] && count == l->shape.dims[l->axis]);
}

static bool can_be_layer(const layer *l, const tap_sighting *sightings) {
    const tap_node *node = l->product;
    if (!tap_inputs_are_constant(node, 1) || !tap_tensor_count(tap_input(node, 1))) {
        return false;
    }
    if (node->op == &tap_op_gemm) {
        return !((const tap_gemm_params *)node->params)->transA &&
               (!tap_input_value(node, 2) || is_by_channel(l, node->inputs[2]));
    }
    return node->op != &tap_op_matmul ||
           (tap_input(node, 1)->shape.rank == 2 && sightings[node->outputs[0]->id].shape.rank);
}

static tap_status copy_constants(layer *l) {
    const tap_node *node = l->product;
    const tap_gemm_params *gemm = is_matrix_product(node) ? node->params : NULL;
    const tap_tensor *bias = tap_optional_input(node, 2);
    tap_tensor weights = *tap_input(node, 1);
    const int64_t transposed[] = {1, weights.shape.dims[1]};
    if (gemm && !gemm->transB) {
        weights.shape = (tap_shape){2, {weights.shape.dims[1], weights.shape.dims[0]}};
        weights.storage.strides = transposed;
    }
    const int64_t channels = l->shape.dims[l->axis];
    l->inputs[0] = node->inputs[0];
    l->inputs[1] = tap_add_floats(l->graph, node, "weights", weights.shape);
    l->inputs[2] = tap_add_floats(l->graph, node, "bias", (tap_shape){1, {channels}});
    TAP_CHECK_ALLOC(l->inputs[1] && l->inputs[2]);
    l->inputs[1]->name = node->inputs[1]->name;
    TAP_TRY(tap_tensor_copy(&weights, &l->inputs[1]->tensor));
    float *copied = l->inputs[1]->tensor.data;
    for (size_t i = 0; gemm && gemm->alpha != 1 && i < tap_tensor_count(&weights); i++) {
        copied[i] *= gemm->alpha;
    }
    for (size_t i = 0; i < (size_t)channels; i++) {
        const double shift = bias ? tap_real_at(bias, i % tap_tensor_count(bias)) : 0;
        tap_set_real(&l->inputs[2]->tensor, i, gemm ? gemm->beta * shift : shift);
    }
    return NULL;
}

// Takes in a reader that adds or multiplies by a constant for each channel.
static bool absorb(layer *l, const tap_node *reader) {
    const bool adds = reader && reader->op == &tap_op_add;
    if (!adds &&
        (!reader || reader->op != &tap_op_mul || l->product->op == &tap_op_conv_transpose)) {
        return false;
    }
    const tap_value *other = reader->inputs[reader->inputs[0] == l->last->outputs[0]];
    if (!is_by_channel(l, other)) {
        return false;
    }
    float *weights = l->inputs[1]->tensor.data;
    float *bias = l->inputs[2]->tensor.data;
    const size_t channels = (size_t)l->shape.dims[l->axis];
    const size_t depth = tap_tensor_count(&l->inputs[1]->tensor) / channels;
    for (size_t i = 0; i < channels; i++) {
        const float x = (float)tap_real_at(&other->tensor, i % tap_tensor_count(&other->tensor));
        bias[i] = adds ? bias[i] + x : bias[i] * x;
        for (size_t k = 0; !adds && k < depth; k++) {
            weights[i * depth + k] *= x;
        }
    }
    l->last = (tap_node *)reader;
    return true;
}

static tap_value *add_sizes(const layer *l, const char *role, tap_ints sizes) {
    tap_value *made = tap_graph_add_constant(l->graph, l->last, role, TAP_VALUE_WEIGHT, TAP_INT64,
                                             &(tap_shape){1, {(int64_t)sizes.count}});
    if (made) {
        tap_set_ints(&made->tensor, sizes.at);
    }
    return made;
}

static tap_status add_part_with(const layer *l, tap_node_spec part, tap_attribute attribute,
                                const char *role, tap_value **result) {
    void *params = tap_arena_copy(l->graph->arena, part.op->defaults, part.op->params_size);
    TAP_CHECK_ALLOC(params);
    TAP_TRY(tap_read_attributes(part.op->fields, &attribute, 1, params));
    part.params = params;
    return tap_add_part(l->graph, l->last, part, role, result);
}

// The other axes of the operand become its rows, and come back after the product.
static tap_status restate_as_gemm(layer *l) {
    const tap_shape *matrix = &l->inputs[1]->tensor.shape;
    tap_value *rows[] = {l->inputs[0],
                         add_sizes(l, "row", (tap_ints){(int64_t[]){-1, matrix->dims[1]}, 2})};
    tap_value *sizes[] = {NULL, add_sizes(l, "width", (tap_ints){matrix->dims, 1})};
    tap_value *result[2];
    TAP_CHECK_ALLOC(rows[1] && sizes[1]);
    TAP_TRY(add_part_with(l, (tap_node_spec){&tap_op_shape, NULL, NULL, rows, 1},
                          (tap_attribute){"end", TAP_ATTRIBUTE_INT, {.integer = -1}}, "batch",
                          sizes));
    TAP_TRY(add_part_with(l, (tap_node_spec){&tap_op_concat, NULL, NULL, sizes, 2},
                          (tap_attribute){"axis", TAP_ATTRIBUTE_INT}, "shape", &result[1]));
    TAP_TRY(tap_add_part(l->graph, l->last, (tap_node_spec){&tap_op_reshape, NULL, NULL, rows, 2},
                         "rows", l->inputs));
    TAP_TRY(tap_add_part(l->graph, l->last,
                         (tap_node_spec){&tap_op_gemm, &by_rows, NULL, l->inputs, 3}, "product",
                         result));
    result[0]->producer->name = l->product->name;
    return tap_restate(l->graph, l->last, &tap_op_reshape, NULL, result, 2);
}

static tap_status form_layer(layer *l, const tap_node *const *readers) {
    TAP_TRY(copy_constants(l));
    while (absorb(l, readers[l->last->outputs[0]->id])) {
    }
    const tap_node *product = l->product;
    if (is_matrix_product(product) && l->shape.rank != 2) {
        return restate_as_gemm(l);
    }
    l->last->name = product->name;
    return is_matrix_product(product)
               ? tap_restate(l->graph, l->last, &tap_op_gemm, &by_rows, l->inputs, 3)
               : tap_restate(l->graph, l->last, product->op, product->params, l->inputs, 3);
}

tap_status tap_form_layers(tap_graph *graph, const tap_sighting *sightings) {
    const tap_node **readers = tap_find_sole_readers(graph);
    tap_node **products = NULL;
    size_t count = 0;
    TAP_CHECK_ALLOC(readers);
    TAP_EACH_NODE (node, graph) {
        if (is_matrix_product(node) || node->op == &tap_op_conv ||
            node->op == &tap_op_conv_transpose) {
            TAP_APPEND(graph->arena, products, count, node);
        }
    }
    for (size_t i = 0; i < count; i++) {
        const tap_sighting *seen = &sightings[products[i]->outputs[0]->id];
        layer l = {graph, products[i], products[i], seen->shape,
                   is_matrix_product(products[i]) ? seen->shape.rank - 1 : 1};
        TAP_TRY(seen->dtype == TAP_FLOAT32 && can_be_layer(&l, sightings) ? form_layer(&l, readers)
                                                                          : NULL);
    }
    return NULL;
}
