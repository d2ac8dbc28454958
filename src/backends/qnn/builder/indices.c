#include "backends/qnn/builder/indices.h"

#include "backends/qnn/builder/algebra.h"
#include "backends/qnn/builder/moves.h"
#include "ops/shaping/movement.h"
#include "ops/shaping/places.h"

enum { DATA, INDICES };

static tap_status resolve_constant(tap_qnn_builder *b, int64_t size, tap_expr **positions) {
    const tap_tensor *given = tap_input(b->node, INDICES);
    const int64_t count = (int64_t)tap_tensor_count(given);
    int64_t *indices = tap_tensor_ints(given, &b->node_scratch);
    TAP_CHECK_ALLOC(indices);
    for (int64_t i = 0; i < count; i++) {
        TAP_TRY(tap_index_resolve(&indices[i], size));
    }
    *positions =
        tap_table(b, "positions", (tap_shape){1, {count}}, (tap_view){TAP_INT64, indices, 0, {1}});
    return NULL;
}

// A Gather of floats fails reliably past the end of its table, so each distance picks from a table
// of one row. The zeros that this gives must be used, or the compiler would drop it.
static tap_expr *zeros_or_failure(tap_expr *distances) {
    tap_expr *table = tap_expr_keep(&(tap_expr){distances->builder, TAP_FLOAT32, {2, {1, 2}}});
    tap_expr *picked = tap_gathered(table, distances, 0);
    tap_expr *zeros =
        tap_pointwise((tap_expr){.type = "Cast", .dtype = TAP_INT32, .inputs = {picked}});
    return tap_viewed(tap_sliced(zeros, 1, 0, 1), distances->shape);
}

// Makes the run fail if a position is out of range. No op does that without FP16, so there the host
// is given each position's distance from the range.
static tap_expr *guarded(tap_expr *positions, int64_t size) {
    tap_expr *clamped = tap_larger(positions, tap_number(positions, 0));
    clamped = tap_smaller(clamped, tap_number(positions, (double)(size - 1)));
    tap_expr *distances = tap_magnitude(tap_minus(positions, clamped));
    distances->is_guard = !positions->builder->device->soc.has_fp16;
    if (distances->is_guard) {
        // This is `clamped`, but only what a result depends on is computed.
        return tap_smaller(tap_plus(clamped, distances), clamped);
    }
    return tap_plus(clamped, zeros_or_failure(distances));
}

tap_expr *tap_in_range(tap_expr *positions, int64_t size) {
    if (!tap_is_avoided(positions, TAP_GUARD_INDICES)) {
        return positions;
    }
    return tap_viewed(guarded(tap_as_list(positions), size), positions->shape);
}

// Turns a list of indices that are not constant into positions.
static tap_expr *resolved(tap_expr *indices, int64_t size) {
    tap_expr *positions =
        tap_chosen(tap_below(indices, 0), tap_shifted(indices, (double)size), indices);
    return tap_in_range(positions, size);
}

tap_expr *tap_scattered(tap_expr *matrix, tap_expr *numbers, tap_expr *updates, int reduction) {
    const int64_t count = (int64_t)tap_shape_count(&numbers->shape);
    // HTP numbers the reductions as we do.
    const tap_expr op = {
        .type = "ScatterNd",
        .inputs = {NULL, tap_viewed(numbers, (tap_shape){2, {count, 1}}),
                   tap_movable(updates, (tap_shape){2, {count, matrix->shape.dims[1]}})},
        .params = {TAP_QNN_SCALAR("reduction", TAP_UINT32, reduction)}};
    return tap_applied_along(op, matrix, 0, matrix->shape.dims[0]);
}

tap_status tap_qnn_positions(tap_qnn_builder *builder, tap_expr **positions) {
    const tap_node *node = builder->node;
    const int64_t size = tap_input(node, DATA)->shape.dims[tap_gather_axis(node)];
    if (tap_is_constant(node->inputs[INDICES])) {
        return resolve_constant(builder, size, positions);
    }
    tap_expr *list = tap_as_list(tap_operand(builder, INDICES));
    *positions = tap_qnn_avoids(builder, TAP_WRAP_INDICES) ? resolved(list, size) : list;
    return NULL;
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
    int32_t *numbers = TAP_NEW(&b->node_scratch, int32_t, places.count);
    for (size_t i = 0; numbers && i < places.count; i++) {
        numbers[i] = (int32_t)(places.offsets[i] / length);
    }
    rows->numbers = tap_table(b, "rows", (tap_shape){1, {(int64_t)places.count}},
                              (tap_view){TAP_INT32, numbers, 0, {1}});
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
    const int64_t count = rows->numbers->shape.dims[0];
    const int64_t coordinates = (int64_t)tap_tensor_count(tap_input(node, INDICES)) / count;
    tap_expr *tuples =
        tap_viewed(tap_operand(builder, INDICES), (tap_shape){2, {count, coordinates}});
    for (int i = 0; i < coordinates; i++) {
        tap_expr *column = tap_viewed(tap_sliced(tuples, 1, i, 1), rows->numbers->shape);
        const int64_t stride =
            (int64_t)tap_shape_span(data, first + i + 1, data->rank) / rows->matrix.dims[1];
        rows->numbers = tap_plus(
            rows->numbers, tap_scaled(resolved(column, data->dims[first + i]), (double)stride));
    }
    return NULL;
}
