#include "ops/quantized/matmul_nbits.h"

#include "ops/layers/matmul.h"
#include "ops/quantized/quantization.h"

enum { A, B, SCALES, ZERO_POINTS, BLOCK_INDICES = TAP_NBITS_BLOCK_INDICES, BIAS = TAP_NBITS_BIAS };

// The sizes of one column.
typedef struct column_form {
    size_t depth;
    size_t blocks;
    size_t code_bytes;
    size_t zero_point_bytes; // if they are packed
} column_form;

static column_form form_of(const tap_nbits_params *params) {
    const size_t bits = (size_t)params->bits;
    const size_t blocks = tap_divide_up((size_t)params->K, (size_t)params->block_size);
    return (column_form){
        .depth = (size_t)params->K,
        .blocks = blocks,
        .code_bytes = blocks * (size_t)params->block_size * bits / 8,
        .zero_point_bytes = tap_divide_up(blocks * bits, 8),
    };
}

static tap_status check_params(const tap_nbits_params *params) {
    if (params->weight_prepacked) {
        return tap_fail(TAP_UNSUPPORTED, "weights that are prepacked for a GPU are not supported; "
                                         "export with weight_prepacked=0");
    }
    TAP_REQUIRE(params->bits == 2 || params->bits == 4 || params->bits == 8,
                "attribute 'bits' must be 2, 4 or 8");
    TAP_REQUIRE(params->block_size > 0 && params->block_size % 8 == 0,
                "attribute 'block_size' must be a positive multiple of 8");
    TAP_TRY(tap_shape_check(&(tap_shape){2, {params->N, params->K}}));
    return tap_shape_check(&(tap_shape){2, {params->N, params->block_size}});
}

// Counts are checked rather than shapes, since older exporters flatten these tensors.
static tap_status check_weights(const tap_node *node) {
    const tap_nbits_params *params = node->params;
    const column_form form = form_of(params);
    const size_t columns = (size_t)params->N;
    const tap_tensor *zero_points = tap_optional_input(node, ZERO_POINTS);
    TAP_TRY(tap_require_count(node, B, columns * form.code_bytes));
    TAP_TRY(tap_require_count(node, SCALES, columns * form.blocks));
    TAP_TRY(tap_require_count(node, BLOCK_INDICES, form.depth));
    if (zero_points && zero_points->dtype == TAP_UINT8) {
        return tap_require_count(node, ZERO_POINTS, columns * form.zero_point_bytes);
    }
    TAP_TRY(tap_require_floats(node, ZERO_POINTS));
    return tap_require_count(node, ZERO_POINTS, columns * form.blocks);
}

static tap_status infer(const tap_node *node) {
    const tap_nbits_params *params = node->params;
    const tap_tensor *a = tap_input(node, A);
    const tap_tensor *b = tap_input(node, B);
    TAP_TRY(check_params(params));
    TAP_TRY(tap_require_floats(node, A));
    TAP_TRY(tap_require_rank(node, A, 1, TAP_MAX_RANK));
    TAP_TRY(tap_require_same_type(node, SCALES, A));
    TAP_TRY(tap_require_same_type(node, BIAS, A));
    TAP_TRY(tap_require_count(node, BIAS, (size_t)params->N));
    TAP_TRY(tap_require_uint8(node, B));
    tap_shape shape = a->shape;
    TAP_REQUIRE(shape.dims[shape.rank - 1] == params->K,
                "'%s' has shape %s but its last size must be K, which is %lld",
                node->inputs[A]->name, tap_shape_text(&shape).chars, (long long)params->K);
    if (tap_tensor_count(b)) { // empty weights stand for zeros
        TAP_TRY(check_weights(node));
    }
    shape.dims[shape.rank - 1] = params->N;
    tap_declare(node, 0, a->dtype, &shape);
    return NULL;
}

tap_block_matrix tap_nbits_weights(const tap_node *node) {
    const tap_nbits_params *params = node->params;
    return tap_nbits_matrix((size_t)params->N, (size_t)params->K, (size_t)params->block_size,
                            (size_t)params->bits, tap_input(node, B), tap_input(node, SCALES),
                            tap_optional_input(node, ZERO_POINTS));
}

// With `g_idx`, each weight says which block's scale and zero point it takes.
static tap_status decode_column(const tap_node *node, const tap_block_matrix *m, size_t column,
                                double *weights) {
    const tap_value *given = tap_input_value(node, BLOCK_INDICES);
    if (!given) {
        tap_dequantize_row(m, column, weights);
        return NULL;
    }
    for (size_t k = 0; k < m->depth; k++) {
        const int64_t block = tap_int_at(&given->tensor, k);
        TAP_REQUIRE(block >= 0 && block < (int64_t)tap_blocks_in_row(m),
                    "'%s' holds %lld, but there are %zu blocks", given->name, (long long)block,
                    tap_blocks_in_row(m));
        const tap_block_params params = m->format->params(m, column, (size_t)block);
        uint8_t code = 0;
        m->format->unpack(m, column, k, 1, &params, &code);
        weights[k] = tap_block_weight(&params, code);
    }
    return NULL;
}

static tap_status add_products(const tap_node *node, size_t rows, size_t columns, double *sums,
                               tap_arena *scratch) {
    // Columns are decoded a few at a time, which keeps them in the cache.
    enum { PANEL = 16 };
    const tap_block_matrix weights = tap_nbits_weights(node);
    const size_t depth = weights.depth;
    const double *a = tap_tensor_doubles(tap_input(node, A), scratch);
    double *panel = tap_arena_alloc(scratch, PANEL * depth, sizeof *panel);
    TAP_CHECK_ALLOC(a && panel);
    for (size_t first = 0; first < columns; first += PANEL) {
        const size_t count = tap_min_size(PANEL, columns - first);
        for (size_t n = 0; n < count; n++) {
            TAP_TRY(decode_column(node, &weights, first + n, panel + n * depth));
        }
        for (size_t m = 0; m < rows; m++) {
            for (size_t n = 0; n < count; n++) {
                sums[m * columns + first + n] += tap_dot(a + m * depth, panel + n * depth, depth);
            }
        }
    }
    return NULL;
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    const tap_nbits_params *params = node->params;
    const tap_tensor *bias = tap_optional_input(node, BIAS);
    const tap_tensor *y = tap_output(node, 0);
    const size_t columns = (size_t)params->N;
    const size_t rows = tap_tensor_count(y) / columns;
    double *sums = TAP_NEW(scratch, double, tap_tensor_count(y));
    TAP_CHECK_ALLOC(sums);
    for (size_t m = 0; bias && m < rows; m++) {
        tap_load_doubles(tap_tensor_run(bias, 0), columns, sums + m * columns);
    }
    if (tap_tensor_count(tap_input(node, B))) {
        TAP_TRY(add_products(node, rows, columns, sums, scratch));
    }
    tap_set_doubles(y, sums);
    return NULL;
}

static double flops(const tap_node *node) {
    const tap_nbits_params *params = node->params;
    return 2 * (double)tap_tensor_count(tap_output(node, 0)) * (double)params->K;
}

static const tap_field fields[] = {
    TAP_REQUIRED_FIELD(tap_nbits_params, K),
    TAP_REQUIRED_FIELD(tap_nbits_params, N),
    TAP_REQUIRED_FIELD(tap_nbits_params, block_size),
    TAP_FIELD(tap_nbits_params, bits),
    TAP_FIELD(tap_nbits_params, weight_prepacked),
    TAP_FIELD(tap_nbits_params, accuracy_level),
    {0},
};

const tap_op tap_op_matmul_nbits = {
    .name = "MatMulNBits",
    .domain = "com.microsoft",
    .inputs = {3, 6},
    .fields = fields,
    TAP_PARAMS(tap_nbits_params, .bits = 4),
    .infer = infer,
    .evaluate = evaluate,
    .flops = flops,
};
