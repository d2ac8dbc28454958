#include "ops/quantized/matmul_nbits.h"

#include "ops/layers/matmul.h"
#include "ops/quantized/quantization.h"

enum { A, B, SCALES, ZERO_POINTS, BLOCK_INDICES = TAP_NBITS_BLOCK_INDICES, BIAS = TAP_NBITS_BIAS };

// The sizes of one column.
typedef struct column_form {
    size_t depth;
    size_t bits;
    size_t blocks;
    size_t code_bytes;
    size_t zero_point_bytes; // if they are packed
} column_form;

static column_form form_of(const tap_nbits_params *params) {
    const size_t bits = (size_t)params->bits;
    const size_t blocks = tap_divide_up((size_t)params->K, (size_t)params->block_size);
    return (column_form){
        .depth = (size_t)params->K,
        .bits = bits,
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
    TAP_TRY(tap_require_reals(node, ZERO_POINTS));
    return tap_require_count(node, ZERO_POINTS, columns * form.blocks);
}

static tap_status infer(const tap_node *node) {
    const tap_nbits_params *params = node->params;
    const tap_tensor *a = tap_input(node, A);
    const tap_tensor *b = tap_input(node, B);
    TAP_TRY(check_params(params));
    TAP_TRY(tap_require_reals(node, A));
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

typedef struct decoder {
    const tap_node *node;
    column_form form;
    int64_t *block_of;   // each place in a column
    double *scales;      // of each block of the current column
    double *zero_points; // the same
} decoder;

static tap_status start_decoder(const tap_node *node, tap_arena *scratch, decoder *d) {
    const tap_nbits_params *params = node->params;
    const tap_value *given = tap_input_value(node, BLOCK_INDICES);
    *d = (decoder){.node = node, .form = form_of(params)};
    d->block_of = TAP_NEW(scratch, int64_t, d->form.depth);
    d->scales = TAP_NEW(scratch, double, d->form.blocks);
    d->zero_points = TAP_NEW(scratch, double, d->form.blocks);
    TAP_CHECK_ALLOC(d->block_of && d->scales && d->zero_points);
    for (size_t k = 0; k < d->form.depth; k++) {
        const int64_t block =
            given ? tap_int_at(&given->tensor, k) : (int64_t)k / params->block_size;
        TAP_REQUIRE(!given || (block >= 0 && block < (int64_t)d->form.blocks),
                    "'%s' holds %lld, but there are %zu blocks", given->name, (long long)block,
                    d->form.blocks);
        d->block_of[k] = block;
    }
    return NULL;
}

static void load_zero_points(const decoder *d, size_t column) {
    const column_form *form = &d->form;
    const tap_tensor *given = tap_optional_input(d->node, ZERO_POINTS);
    if (given && given->dtype != TAP_UINT8) {
        tap_load_reals(tap_tensor_run(given, column * form->blocks), form->blocks, d->zero_points);
        return;
    }
    const uint8_t *packed = given ? (uint8_t *)given->data + column * form->zero_point_bytes : NULL;
    for (size_t i = 0; i < form->blocks; i++) {
        d->zero_points[i] = packed ? tap_packed_code(packed, i, form->bits) : 1 << (form->bits - 1);
    }
}

static void decode_column(const decoder *d, size_t column, double *weights) {
    const column_form *form = &d->form;
    const uint8_t *codes = (uint8_t *)tap_input(d->node, B)->data + column * form->code_bytes;
    tap_load_reals(tap_tensor_run(tap_input(d->node, SCALES), column * form->blocks), form->blocks,
                   d->scales);
    load_zero_points(d, column);
    for (size_t k = 0; k < form->depth; k++) {
        const int64_t block = d->block_of[k];
        weights[k] =
            (tap_packed_code(codes, k, form->bits) - d->zero_points[block]) * d->scales[block];
    }
}

tap_status tap_nbits_weights(const tap_node *node, const tap_tensor *weights, tap_arena *scratch) {
    decoder d;
    TAP_TRY(start_decoder(node, scratch, &d));
    double *column = TAP_NEW(scratch, double, d.form.depth);
    TAP_CHECK_ALLOC(column);
    for (size_t n = 0; n < (size_t)weights->shape.dims[0]; n++) {
        decode_column(&d, n, column);
        tap_store_reals(tap_tensor_run(weights, n * d.form.depth), d.form.depth, column);
    }
    return NULL;
}

static tap_status add_products(const tap_node *node, size_t rows, size_t columns, double *sums,
                               tap_arena *scratch) {
    // Columns are decoded a few at a time, which keeps them in the cache.
    enum { PANEL = 16 };
    decoder d;
    TAP_TRY(start_decoder(node, scratch, &d));
    const size_t depth = d.form.depth;
    const double *a = tap_tensor_reals(tap_input(node, A), scratch);
    double *panel = tap_arena_alloc(scratch, PANEL * depth, sizeof *panel);
    TAP_CHECK_ALLOC(a && panel);
    for (size_t first = 0; first < columns; first += PANEL) {
        const size_t count = tap_min_size(PANEL, columns - first);
        for (size_t n = 0; n < count; n++) {
            decode_column(&d, first + n, panel + n * depth);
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
        tap_load_reals(tap_tensor_run(bias, 0), columns, sums + m * columns);
    }
    if (tap_tensor_count(tap_input(node, B))) {
        TAP_TRY(add_products(node, rows, columns, sums, scratch));
    }
    tap_set_reals(y, sums);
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
