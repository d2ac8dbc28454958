#include "backends/qnn/compose/indices.h"

#include "backends/qnn/compose/moves.h"
#include "backends/qnn/workarounds/workarounds.h"
#include "ops/shaping/movement.h"
#include "ops/shaping/places.h"

enum { DATA, INDICES };

static tap_status resolve_constant(tap_qnn_builder *b, int64_t size, tap_value **positions) {
    const tap_tensor *given = tap_input(b->node, INDICES);
    int64_t *indices = tap_tensor_ints(given, &b->scratch);
    TAP_CHECK_ALLOC(indices);
    for (size_t i = 0; i < tap_tensor_count(given); i++) {
        TAP_TRY(tap_index_resolve(&indices[i], size));
    }
    return tap_qnn_integers(b, "positions", given->shape, indices, positions);
}

// Adds `size` to each index that is negative.
static tap_status wrap(tap_chain *indices, int64_t size) {
    tap_qnn_builder *b = indices->builder;
    tap_value *given = NULL;
    tap_value *zero = NULL;
    tap_value *is_negative = NULL;
    TAP_TRY(tap_chain_result(indices, &given));
    TAP_TRY(tap_qnn_filled(b, "zero", TAP_INT32, &(tap_shape){0}, 0, &zero));
    TAP_TRY(tap_qnn_like(b, "is_negative", TAP_BOOL, given, &is_negative));
    TAP_TRY(tap_qnn_add(b, &(tap_qnn_op){"ElementWiseLess", {given, zero}, is_negative}));
    TAP_TRY(tap_chain_apply_number(indices, "ElementWiseAdd", (double)size));
    const tap_qnn_op select = {"ElementWiseSelect", {is_negative, NULL, given}};
    return tap_chain_add(indices, &select, indices->shape);
}

// Makes the run fail if a position is out of range. Only a Gather of floats does that reliably, and
// only past the end, so each position's distance from the range picks from a table of one row. The
// zeros that this gives are added in, or the compiler would drop it.
static tap_status guard(tap_chain *positions, int64_t size) {
    tap_qnn_builder *b = positions->builder;
    tap_value *given = NULL;
    tap_value *clamped = NULL;
    TAP_TRY(tap_chain_result(positions, &given));
    TAP_TRY(tap_chain_apply_number(positions, "ElementWiseMaximum", 0));
    TAP_TRY(tap_chain_apply_number(positions, "ElementWiseMinimum", (double)(size - 1)));
    TAP_TRY(tap_chain_result(positions, &clamped));

    tap_value *distances = NULL;
    tap_chain excess = tap_chain_from(b, given);
    TAP_TRY(tap_chain_apply(&excess, "ElementWiseSubtract", clamped));
    TAP_TRY(tap_chain_apply(&excess, "ElementWiseAbs", NULL));
    TAP_TRY(tap_chain_result(&excess, &distances));
    tap_value *table = NULL;
    TAP_TRY(tap_qnn_filled(b, "guard", TAP_FLOAT32, &(tap_shape){2, {1, 2}}, 0, &table));
    tap_chain picked = tap_chain_from(b, table);
    TAP_TRY(tap_chain_gather(&picked, 0, distances));
    TAP_TRY(tap_chain_cast(&picked, TAP_INT32));
    TAP_TRY(tap_chain_slice(&picked, 1, 0, 1, 1));

    tap_value *zeros = NULL;
    picked.shape = positions->shape;
    TAP_TRY(tap_chain_result(&picked, &zeros));
    return tap_chain_apply(positions, "ElementWiseAdd", zeros);
}

// Turns a list of indices that are not constant into positions.
static tap_status resolve(tap_chain *indices, int64_t size) {
    const tap_qnn_builder *b = indices->builder;
    TAP_TRY(wrap(indices, size));
    const bool guards = tap_qnn_avoids(b, TAP_GUARD_INDICES);
    return guards ? guard(indices, size) : NULL;
}

tap_status tap_qnn_positions(tap_qnn_builder *builder, tap_value **positions) {
    const tap_node *node = builder->node;
    const int64_t size = tap_input(node, DATA)->shape.dims[tap_gather_axis(node)];
    *positions = node->inputs[INDICES];
    if (tap_is_constant(*positions)) {
        return resolve_constant(builder, size, positions);
    }
    if (!tap_qnn_avoids(builder, TAP_WRAP_INDICES)) {
        return NULL;
    }
    tap_chain list = tap_chain_from(builder, *positions);
    list.shape = (tap_shape){1, {(int64_t)tap_shape_count(&list.shape)}};
    TAP_TRY(resolve(&list, size));
    return tap_chain_result(&list, positions);
}

static bool picks_elements(const tap_node *node) {
    return node->op == &tap_op_scatter_elements || node->op == &tap_op_gather_elements;
}

// The rows as they would be if every index that is not constant were 0.
static tap_status known_rows(tap_qnn_builder *b, tap_qnn_rows *rows) {
    tap_node node = *b->node;
    tap_value *inputs[] = {node.inputs[DATA], node.inputs[INDICES]};
    node.inputs = inputs;
    if (!tap_is_constant(inputs[INDICES])) {
        const tap_shape *shape = &tap_input(b->node, INDICES)->shape;
        TAP_TRY(tap_qnn_filled(b, "zeros", TAP_INT64, shape, 0, &inputs[INDICES]));
    }
    const tap_index_params *params = node.params;
    tap_places places;
    TAP_TRY(picks_elements(&node)
                ? tap_element_places(&node, params->axis, &b->scratch, &places)
                : tap_tuple_places(&node, params->batch_dims, &b->scratch, &places));
    const int64_t length = (int64_t)places.length;
    rows->matrix =
        (tap_shape){2, {(int64_t)tap_tensor_count(tap_input(&node, DATA)) / length, length}};
    TAP_TRY(tap_qnn_filled(b, "rows", TAP_INT32, &(tap_shape){1, {(int64_t)places.count}}, 0,
                           &rows->numbers));
    for (size_t i = 0; i < places.count; i++) {
        tap_set_int(&rows->numbers->tensor, i, places.offsets[i] / length);
    }
    return NULL;
}

tap_status tap_qnn_rows_of(tap_qnn_builder *builder, tap_qnn_rows *rows) {
    const tap_node *node = builder->node;
    TAP_TRY(known_rows(builder, rows));
    if (tap_is_constant(node->inputs[INDICES])) {
        return NULL;
    }
    const tap_index_params *params = node->params;
    const tap_shape *data = &tap_input(node, DATA)->shape;
    const int first = picks_elements(node) ? tap_gather_axis(node) : (int)params->batch_dims;
    const int64_t count = rows->numbers->tensor.shape.dims[0];
    const int64_t coordinates = (int64_t)tap_tensor_count(tap_input(node, INDICES)) / count;
    tap_chain sum = tap_chain_from(builder, rows->numbers);
    for (int i = 0; i < coordinates; i++) {
        tap_chain column = tap_chain_from(builder, node->inputs[INDICES]);
        column.shape = (tap_shape){2, {count, coordinates}};
        TAP_TRY(tap_chain_slice(&column, 1, i, 1, 1));
        column.shape = sum.shape;
        const int64_t elements = (int64_t)tap_shape_span(data, first + i + 1, data->rank);
        const int64_t stride = elements / rows->matrix.dims[1];
        tap_value *offsets = NULL;
        TAP_TRY(resolve(&column, data->dims[first + i]));
        TAP_TRY(tap_chain_apply_number(&column, "ElementWiseMultiply", (double)stride));
        TAP_TRY(tap_chain_result(&column, &offsets));
        TAP_TRY(tap_chain_apply(&sum, "ElementWiseAdd", offsets));
    }
    return tap_chain_result(&sum, &rows->numbers);
}
