// RotaryEmbedding, ONNX's and ONNX Runtime's.

#include "ops/attention/rotary.h"

#include "ops/rules.h"

static int64_t last_dim(const tap_tensor *tensor) {
    return tensor->shape.rank ? tensor->shape.dims[tensor->shape.rank - 1] : 1;
}

tap_status tap_rotation_check(const tap_node *node, const tap_rotation *rotation,
                              const tap_heads *heads) {
    const tap_value *table = node->inputs[rotation->cosines];
    TAP_TRY(tap_require_rank(node, rotation->cosines, 2, 3));
    TAP_TRY(tap_require_dims(node, rotation->cosines + 1, table->tensor.shape));
    TAP_REQUIRE(rotation->pairs > 0 && rotation->pairs <= heads->width / 2 &&
                    rotation->pairs <= last_dim(&table->tensor),
                "'%s' of shape %s cannot turn %lld pairs in heads of width %lld", table->name,
                tap_shape_text(&table->tensor.shape).chars, (long long)rotation->pairs,
                (long long)heads->width);
    return NULL;
}

tap_status tap_rotation_place(const tap_node *node, tap_rotation *rotation,
                              const int64_t *positions, size_t count) {
    const tap_value *table = node->inputs[rotation->cosines];
    const int64_t rows = (int64_t)tap_tensor_count(&table->tensor) / last_dim(&table->tensor);
    for (size_t i = 0; i < count; i++) {
        TAP_REQUIRE(positions[i] >= 0 && positions[i] < rows,
                    "'%s' covers %lld positions, and %lld is not one of them", table->name,
                    (long long)rows, (long long)positions[i]);
    }
    rotation->positions = positions;
    return NULL;
}

size_t tap_rotation_offset(const tap_node *node, const tap_rotation *rotation, int64_t token) {
    return (size_t)(rotation->positions[token] * last_dim(tap_input(node, rotation->cosines)));
}

static void turn(const tap_rotation *rotation, const double *cosines, const double *sines,
                 double *row) {
    for (int64_t i = 0; i < rotation->pairs; i++) {
        double *first = rotation->is_interleaved ? row + 2 * i : row + i;
        double *second = rotation->is_interleaved ? first + 1 : first + rotation->pairs;
        const double x = *first;
        *first = cosines[i] * x - sines[i] * *second;
        *second = sines[i] * x + cosines[i] * *second;
    }
}

tap_status tap_rotate(const tap_node *node, const tap_rotation *rotation, tap_heads *heads,
                      tap_arena *scratch) {
    const size_t pairs = (size_t)rotation->pairs;
    double *cosines = TAP_NEW(scratch, double, pairs);
    double *sines = TAP_NEW(scratch, double, pairs);
    TAP_CHECK_ALLOC(cosines && sines);
    TAP_TRY(tap_heads_widen(heads, scratch));
    for (int64_t i = 0; i < heads->batch * heads->tokens; i++) {
        const size_t offset = tap_rotation_offset(node, rotation, i);
        tap_load_doubles(tap_tensor_run(tap_input(node, rotation->cosines), offset), pairs,
                         cosines);
        tap_load_doubles(tap_tensor_run(tap_input(node, rotation->cosines + 1), offset), pairs,
                         sines);
        for (int64_t head = 0; head < heads->count; head++) {
            const tap_run row = tap_heads_row(heads, i / heads->tokens, head, i % heads->tokens);
            turn(rotation, cosines, sines, (double *)row.data + row.offset);
        }
    }
    return NULL;
}

typedef struct rotary_params {
    int64_t interleaved;
    int64_t num_heads;
    int64_t rotary_embedding_dim;
    int64_t is_packed_batching;
    float scale;
} rotary_params;

// The `detail` of the two ops, which order their inputs differently.
typedef struct input_order {
    size_t cosines;
    size_t positions;
} input_order;

tap_status tap_rotation_describe(const tap_node *node, tap_heads *x, tap_rotation *rotation) {
    const rotary_params *params = node->params;
    const input_order *order = node->op->detail;
    int64_t count = params->num_heads;
    if (!count && node->op->domain) {
        // ONNX Runtime takes the width of a head from the tables.
        count = last_dim(tap_input(node, 0)) /
                tap_max(2 * last_dim(tap_input(node, order->cosines)), 1);
    }
    TAP_TRY(tap_input_heads(node, 0, count, x));
    const int64_t turned = params->rotary_embedding_dim ? params->rotary_embedding_dim : x->width;
    *rotation = (tap_rotation){order->cosines, turned / 2, params->interleaved != 0};
    return tap_rotation_check(node, rotation, x);
}

size_t tap_rotation_positions_input(const tap_node *node) {
    return ((const input_order *)node->op->detail)->positions;
}

bool tap_is_position_offset(const tap_node *node, const tap_tensor *ids) {
    return node->op->domain && ids->shape.rank < 2 && tap_tensor_count(ids) == 1;
}

static tap_status infer(const tap_node *node) {
    const rotary_params *params = node->params;
    const input_order *order = node->op->detail;
    if (params->is_packed_batching || params->scale != 1) {
        return tap_fail(TAP_UNSUPPORTED, "'is_packed_batching' and 'scale' are supported only at "
                                         "their defaults; export without them");
    }
    tap_heads x;
    tap_rotation rotation;
    TAP_TRY(tap_rotation_describe(node, &x, &rotation));
    if (tap_optional_input(node, order->positions)) {
        TAP_TRY(tap_require_whole(node, order->positions));
        TAP_TRY(
            tap_require_broadcast(node, order->positions, &(tap_shape){2, {x.batch, x.tokens}}));
    } else {
        const bool is_shared = tap_input(node, order->cosines)->shape.dims[0] == 1;
        TAP_TRY(
            tap_require_dims(node, order->cosines,
                             (tap_shape){3, {is_shared ? 1 : x.batch, x.tokens, rotation.pairs}}));
    }
    return tap_infer_same(node);
}

static void read_positions(const tap_node *node, const tap_tensor *positions) {
    const input_order *order = node->op->detail;
    const tap_tensor *ids = tap_optional_input(node, order->positions);
    const tap_shape *shape = &positions->shape;
    if (ids && !tap_is_position_offset(node, ids)) {
        tap_copy_view(shape, tap_tensor_broadcast(ids, shape), tap_tensor_view(positions));
        return;
    }
    // Without ids, the tables have a row for each token.
    const int64_t first = ids ? tap_min(tap_int_at(ids, 0), TAP_MAX_ELEMENTS) : 0;
    const size_t period = ids ? (size_t)shape->dims[1]
                              : tap_shape_span(&tap_input(node, order->cosines)->shape, 0, 2);
    for (size_t i = 0; i < tap_shape_count(shape); i++) {
        tap_set_int(positions, i, first + (int64_t)(i % period));
    }
}

tap_status tap_rotation_arrange(const tap_node *node, tap_heads *x, tap_rotation *rotation,
                                tap_arena *scratch) {
    TAP_TRY(tap_rotation_describe(node, x, rotation));
    tap_tensor positions = tap_tensor_plain(TAP_INT64, &(tap_shape){2, {x->batch, x->tokens}});
    TAP_TRY(tap_tensor_allocate(&positions, scratch));
    read_positions(node, &positions);
    return tap_rotation_place(node, rotation, positions.data, tap_tensor_count(&positions));
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    tap_heads x;
    tap_rotation rotation;
    TAP_TRY(tap_rotation_arrange(node, &x, &rotation, scratch));
    TAP_TRY(tap_rotate(node, &rotation, &x, scratch));
    tap_heads_copy(x, tap_heads_of(tap_output(node, 0), x.count));
    return NULL;
}

static const tap_field fields[] = {
    TAP_FIELD(rotary_params, interleaved),
    TAP_FIELD(rotary_params, num_heads),
    TAP_FIELD(rotary_params, rotary_embedding_dim),
    TAP_FIELD(rotary_params, is_packed_batching),
    TAP_FIELD(rotary_params, scale),
    {0},
};

#define ROTARY                                                                                     \
    .name = "RotaryEmbedding", .fields = fields, TAP_PARAMS(rotary_params, .scale = 1),            \
    .infer = infer, .evaluate = evaluate

const tap_op tap_op_rotary_embedding = {
    .inputs = {3, 4},
    .detail = &(const input_order){.cosines = 1, .positions = 3},
    ROTARY,
};
const tap_op tap_op_microsoft_rotary_embedding = {
    .domain = "com.microsoft",
    .inputs = {4, 4},
    .detail = &(const input_order){.cosines = 2, .positions = 1},
    ROTARY,
};
