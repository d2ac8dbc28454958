// Trilu and EyeLike. Diagonal k of a matrix holds the elements whose column is their row plus k.

#include "ops/rules.h"
#include "ops/shaping/movement.h"

enum { K = 1 };

// A diagonal further out than this misses every matrix, and sums with it could overflow.
static int64_t limit_diagonal(int64_t k) {
    return tap_clamp(k, -TAP_MAX_ELEMENTS, TAP_MAX_ELEMENTS);
}

static tap_status infer_trilu(const tap_node *node) {
    TAP_TRY(tap_require_rank(node, 0, 2, TAP_MAX_RANK));
    TAP_TRY(tap_require_count(node, K, 1));
    return tap_infer_same(node);
}

static tap_status evaluate_trilu(const tap_node *node, tap_arena *scratch) {
    (void)scratch;
    const tap_trilu_params *params = node->params;
    const tap_tensor *y = tap_output(node, 0);
    const tap_tensor *given = tap_optional_input(node, K);
    const int64_t k = given ? limit_diagonal(tap_int_at(given, 0)) : 0;
    const int64_t rows = y->shape.dims[y->shape.rank - 2];
    const int64_t columns = y->shape.dims[y->shape.rank - 1];
    const int64_t all_rows = (int64_t)tap_tensor_count(y) / columns;
    tap_fill(y, NULL);
    for (int64_t row = 0; row < all_rows; row++) {
        const int64_t diagonal = row % rows + k;
        const int64_t begin = params->upper ? tap_clamp(diagonal, 0, columns) : 0;
        const int64_t end = params->upper ? columns : tap_clamp(diagonal + 1, 0, columns);
        const size_t offset = (size_t)(row * columns + begin);
        tap_copy_run(tap_tensor_run(tap_input(node, 0), offset), tap_tensor_run(y, offset),
                     (size_t)(end - begin));
    }
    return NULL;
}

const tap_op tap_op_trilu = {
    .name = "Trilu",
    .inputs = {1, 2},
    .flags = TAP_OP_CHEAP,
    .fields = (const tap_field[]){TAP_FIELD(tap_trilu_params, upper), {0}},
    TAP_PARAMS(tap_trilu_params, .upper = 1),
    .infer = infer_trilu,
    .evaluate = evaluate_trilu,
};

typedef struct eye_params {
    int64_t dtype; // 0 for that of the input
    int64_t k;
} eye_params;

static tap_status infer_eye(const tap_node *node) {
    const eye_params *params = node->params;
    TAP_TRY(tap_require_rank(node, 0, 2, 2));
    tap_dtype dtype = tap_input(node, 0)->dtype;
    if (params->dtype) {
        TAP_TRY(tap_dtype_from_onnx(params->dtype, &dtype));
    }
    tap_declare(node, 0, dtype, &tap_input(node, 0)->shape);
    return NULL;
}

static tap_status evaluate_eye(const tap_node *node, tap_arena *scratch) {
    (void)scratch;
    const eye_params *params = node->params;
    const tap_tensor *y = tap_output(node, 0);
    const int64_t k = limit_diagonal(params->k);
    const int64_t columns = y->shape.dims[1];
    tap_fill(y, NULL);
    for (int64_t row = tap_max(-k, 0); row < tap_min(y->shape.dims[0], columns - k); row++) {
        tap_set_int(y, (size_t)(row * columns + row + k), 1);
    }
    return NULL;
}

// Not TAP_OP_READS_SHAPE, which is for ops whose output is always small.
const tap_op tap_op_eye_like = {
    .name = "EyeLike",
    .inputs = {1, 1},
    .flags = TAP_OP_READS_SHAPE,
    .fields = (const tap_field[]){TAP_FIELD(eye_params, dtype), TAP_FIELD(eye_params, k), {0}},
    TAP_PARAMS(eye_params, 0),
    .infer = infer_eye,
    .evaluate = evaluate_eye,
};
