// ONNX Runtime's layer normalisations of a sum: of a skip connection, or of embeddings.

#include "ops/layers/matmul.h"
#include "ops/layers/normalization.h"
#include "ops/rules.h"

// Normalises rows as long as input `gamma`, in place, and stores them as output 0. `beta` has a
// value for each column. `moments`, if not NULL, receives those of each row.
static tap_status normalise_rows(const tap_node *node, double *values, size_t gamma,
                                 const double *beta, tap_moments *moments, tap_arena *scratch) {
    const tap_norm_params *params = node->params;
    const tap_tensor *y = tap_output(node, 0);
    const size_t width = tap_tensor_count(tap_input(node, gamma));
    const double *scale = tap_tensor_doubles(tap_input(node, gamma), scratch);
    TAP_CHECK_ALLOC(scale);
    const bool centres = node->op != &tap_op_skip_rms_norm;
    for (size_t r = 0; r < tap_shape_span(&y->shape, 0, y->shape.rank - 1); r++) {
        double *row = values + r * width;
        const tap_moments found = tap_standardise(row, width, 1, centres, params->epsilon);
        for (size_t i = 0; i < width; i++) {
            row[i] = row[i] * scale[i] + beta[i];
        }
        if (moments) {
            moments[r] = found;
        }
    }
    tap_set_doubles(y, values);
    return NULL;
}

enum { SKIP = 1, SKIP_GAMMA, SKIP_BETA };
enum { MEAN = 1, INVERSE_DEVIATION, SKIP_SUM };

static tap_status infer_skip(const tap_node *node) {
    const tap_tensor *x = tap_input(node, 0);
    TAP_TRY(tap_require_rank(node, 0, 1, TAP_MAX_RANK));
    TAP_TRY(tap_require_same_type(node, SKIP, 0));
    TAP_TRY(tap_require_broadcast(node, SKIP, &x->shape));
    const int last = x->shape.rank - 1;
    for (size_t i = SKIP_GAMMA; i < node->input_count; i++) {
        TAP_TRY(tap_require_count(node, i, (size_t)x->shape.dims[last]));
    }
    tap_shape per_row = x->shape;
    per_row.dims[last] = 1;
    tap_declare(node, MEAN, TAP_FLOAT32, &per_row);
    tap_declare(node, INVERSE_DEVIATION, TAP_FLOAT32, &per_row);
    tap_declare(node, SKIP_SUM, x->dtype, &x->shape);
    return tap_infer_same(node);
}

static tap_status evaluate_skip(const tap_node *node, tap_arena *scratch) {
    const tap_tensor *x = tap_input(node, 0);
    const size_t rows = tap_shape_span(&x->shape, 0, x->shape.rank - 1);
    const size_t width = tap_tensor_count(tap_input(node, SKIP_GAMMA));
    // The RMS form has no beta, and its bias moves up into that place.
    const bool has_beta = node->op == &tap_op_skip_layer_norm;
    double *sums = tap_tensor_doubles(x, scratch);
    const double *skip = tap_broadcast_doubles(tap_input(node, SKIP), &x->shape, scratch);
    const double *bias = tap_doubles_or_zeros(node, SKIP_BETA + (size_t)has_beta, width, scratch);
    const double *beta = has_beta ? tap_doubles_or_zeros(node, SKIP_BETA, width, scratch)
                                  : TAP_NEW(scratch, double, width);
    tap_moments *moments = TAP_NEW(scratch, tap_moments, rows);
    TAP_CHECK_ALLOC(sums && skip && bias && beta && moments);
    tap_add_scaled(sums, 1, skip, rows * width);
    for (size_t r = 0; r < rows; r++) {
        tap_add_scaled(sums + r * width, 1, bias, width);
    }
    if (node->output_count > SKIP_SUM) {
        tap_set_doubles(tap_output(node, SKIP_SUM), sums);
    }
    TAP_TRY(normalise_rows(node, sums, SKIP_GAMMA, beta, moments, scratch));
    for (size_t r = 0; r < rows && node->output_count > MEAN; r++) {
        tap_set_real(tap_output(node, MEAN), r, moments[r].mean);
        if (node->output_count > INVERSE_DEVIATION) {
            tap_set_real(tap_output(node, INVERSE_DEVIATION), r, moments[r].inverse_deviation);
        }
    }
    return NULL;
}

static const tap_field skip_fields[] = {TAP_FIELD(tap_norm_params, epsilon), {0}};

#define SKIP_NORM                                                                                  \
    .domain = "com.microsoft", .outputs = {1, 4}, .fields = skip_fields,                           \
    TAP_PARAMS(tap_norm_params, .epsilon = 1e-12F), .infer = infer_skip, .evaluate = evaluate_skip

const tap_op tap_op_skip_layer_norm = {
    .name = "SkipLayerNormalization",
    .inputs = {3, 5},
    SKIP_NORM,
};
const tap_op tap_op_skip_rms_norm = {
    .name = "SkipSimplifiedLayerNormalization",
    .inputs = {3, 4},
    SKIP_NORM,
};

enum { WORD_IDS, SEGMENT_IDS, WORDS, POSITIONS, SEGMENTS, GAMMA, BETA, MASK, POSITION_IDS };
enum { MASK_INDEX = 1, EMBEDDING_SUM };

static tap_status infer_embed(const tap_node *node) {
    TAP_REQUIRE(node->input_count > BETA && node->inputs[WORDS] && node->inputs[POSITIONS] &&
                    node->inputs[GAMMA] && node->inputs[BETA],
                "it needs word and position embeddings, gamma and beta");
    TAP_REQUIRE(!node->inputs[SEGMENT_IDS] == !node->inputs[SEGMENTS],
                "segment ids and segment embeddings must be given together");
    TAP_TRY(tap_require_rank(node, WORD_IDS, 2, 2));
    const tap_shape *ids = &tap_input(node, WORD_IDS)->shape;
    const int64_t width = (int64_t)tap_tensor_count(tap_input(node, GAMMA));
    TAP_TRY(tap_require_count(node, BETA, (size_t)width));
    TAP_TRY(tap_require_dims(node, SEGMENT_IDS, *ids));
    TAP_TRY(tap_require_dims(node, MASK, *ids));
    TAP_TRY(tap_require_broadcast(node, POSITION_IDS, ids));
    for (size_t i = WORDS; i <= SEGMENTS && node->inputs[i]; i++) {
        TAP_TRY(tap_require_rank(node, i, 2, 2));
        TAP_TRY(
            tap_require_dims(node, i, (tap_shape){2, {tap_input(node, i)->shape.dims[0], width}}));
    }
    const tap_shape shape = {3, {ids->dims[0], ids->dims[1], width}};
    tap_declare(node, 0, tap_input(node, WORDS)->dtype, &shape);
    tap_declare(node, MASK_INDEX, TAP_INT32, &(tap_shape){1, {ids->dims[0]}});
    tap_declare(node, EMBEDDING_SUM, tap_input(node, WORDS)->dtype, &shape);
    return NULL;
}

// Adds to each token the row of `table` that its id names. Without ids, its position names it.
static tap_status add_embedding(const tap_node *node, size_t ids, size_t table, double *sums,
                                tap_arena *scratch) {
    const tap_shape *shape = &tap_input(node, WORD_IDS)->shape;
    const tap_tensor *rows = tap_input(node, table);
    const size_t width = (size_t)rows->shape.dims[1];
    const bool has_ids = tap_optional_input(node, ids) != NULL;
    tap_tensor wide = tap_tensor_plain(TAP_INT64, shape);
    TAP_TRY(tap_tensor_allocate(&wide, scratch));
    double *row = TAP_NEW(scratch, double, width);
    TAP_CHECK_ALLOC(row);
    if (has_ids) {
        tap_copy_view(shape, tap_tensor_broadcast(tap_input(node, ids), shape),
                      tap_tensor_view(&wide));
    }
    for (size_t token = 0; token < tap_shape_count(shape); token++) {
        const int64_t id = has_ids ? tap_int_at(&wide, token) : (int64_t)token % shape->dims[1];
        TAP_REQUIRE(id >= 0 && id < rows->shape.dims[0],
                    "'%s' has no row %lld; check the ids and their number",
                    node->inputs[table]->name, (long long)id);
        tap_load_doubles(tap_tensor_run(rows, (size_t)id * width), width, row);
        tap_add_scaled(sums + token * width, 1, row, width);
    }
    return NULL;
}

static void count_unmasked(const tap_node *node) {
    const tap_tensor *mask = tap_optional_input(node, MASK);
    const tap_shape *shape = &tap_input(node, WORD_IDS)->shape;
    const size_t length = (size_t)shape->dims[1];
    for (size_t b = 0; b < (size_t)shape->dims[0]; b++) {
        int64_t count = 0;
        for (size_t i = 0; mask && i < length; i++) {
            count += tap_int_at(mask, b * length + i) == 1;
        }
        tap_set_int(tap_output(node, MASK_INDEX), b, count);
    }
}

static tap_status evaluate_embed(const tap_node *node, tap_arena *scratch) {
    double *sums = TAP_NEW(scratch, double, tap_tensor_count(tap_output(node, 0)));
    const double *beta = tap_tensor_doubles(tap_input(node, BETA), scratch);
    TAP_CHECK_ALLOC(sums && beta);
    TAP_TRY(add_embedding(node, WORD_IDS, WORDS, sums, scratch));
    TAP_TRY(add_embedding(node, POSITION_IDS, POSITIONS, sums, scratch));
    if (node->inputs[SEGMENTS]) {
        TAP_TRY(add_embedding(node, SEGMENT_IDS, SEGMENTS, sums, scratch));
    }
    if (node->output_count > MASK_INDEX) {
        count_unmasked(node);
    }
    if (node->output_count > EMBEDDING_SUM) {
        tap_set_doubles(tap_output(node, EMBEDDING_SUM), sums);
    }
    return normalise_rows(node, sums, GAMMA, beta, NULL, scratch);
}

const tap_op tap_op_embed_layer_norm = {
    .name = "EmbedLayerNormalization",
    .domain = "com.microsoft",
    .inputs = {1, 9},
    .outputs = {1, 3},
    .fields = (const tap_field[]){TAP_FIELD(tap_norm_params, epsilon),
                                  TAP_IGNORED_FIELD("mask_index_type"),
                                  {0}},
    TAP_PARAMS(tap_norm_params, .epsilon = 1e-12F),
    .infer = infer_embed,
    .evaluate = evaluate_embed,
};
