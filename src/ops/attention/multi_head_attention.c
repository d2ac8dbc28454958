// ONNX Runtime's MultiHeadAttention, and its Attention, which first projects one input to queries,
// keys and values.

#include <math.h>

#include "ops/attention/attend.h"
#include "ops/layers/matmul.h"
#include "ops/rules.h"

// The inputs of MultiHeadAttention, and those of Attention.
enum { QUERY, KEY, VALUE, QKV_BIAS, KEY_MASK, SCORE_BIAS, PAST_KEY };
enum { SOURCE, WEIGHTS, PROJECTION_BIAS, MASK_INDEX, PAST };
enum { SCORES = 3 };

typedef struct head_params {
    int64_t num_heads;
    int64_t unidirectional;
    float scale;
    float mask_filter_value;
    tap_ints qkv_hidden_sizes;
    int64_t do_rotary;
    int64_t past_present_share_buffer;
} head_params;

static tap_attention start_attention(const head_params *params) {
    return (tap_attention){.scale = params->scale != 0 ? params->scale : NAN,
                           .behind = -1,
                           .stage = TAP_SCORES_MASKED};
}

// A padding mask gives each sequence's end, or its ends and then its starts, or a flag for each
// key, or a flag for each query and key.
static tap_status read_masks(const tap_node *node, size_t input, tap_attention *a) {
    const head_params *params = node->params;
    const tap_tensor *mask = tap_optional_input(node, input);
    const int64_t batch = a->query.batch;
    const int64_t total = a->total;
    // A lone query is the newest token, however many keys come with it.
    a->ahead = params->unidirectional && a->query.tokens > 1 ? 0 : -1;
    if (mask) {
        const tap_shape forms[] = {
            {1, {mask->shape.dims[0] == batch ? batch : 2 * batch}},
            {2, {batch, total}},
            {3, {batch, a->query.tokens, total}},
        };
        TAP_TRY(tap_require_rank(node, input, 1, 3));
        TAP_TRY(tap_require_dims(node, input, forms[mask->shape.rank - 1]));
    }
    TAP_TRY(tap_attention_mask(node, SCORE_BIAS, &a->query, &a->masks[0]));
    TAP_REQUIRE(!tap_optional_input(node, SCORE_BIAS) || a->masks[0].width == total,
                "'%s' must cover exactly %lld keys", node->inputs[SCORE_BIAS]->name,
                (long long)total);
    return NULL;
}

static bool is_padding(const tap_tensor *mask, const tap_heads *heads, int64_t index) {
    if (mask->shape.rank > 1) {
        return tap_int_at(mask, (size_t)index) <= 0;
    }
    const int64_t b = index / heads->width;
    const int64_t key = index % heads->width;
    const bool has_starts = mask->shape.dims[0] > heads->batch;
    return key >= tap_int_at(mask, (size_t)b) ||
           (has_starts && key < tap_int_at(mask, (size_t)(heads->batch + b)));
}

double tap_padding_score(const tap_node *node) {
    return ((const head_params *)node->params)->mask_filter_value;
}

// Padding lowers a score by a finite amount, so a sequence that is all padding still has a result.
static tap_status arrange(const tap_node *node, tap_attention *a, tap_arena *scratch) {
    const head_params *params = node->params;
    const size_t input = node->op == &tap_op_multi_head_attention ? KEY_MASK : MASK_INDEX;
    const tap_tensor *mask = tap_optional_input(node, input);
    if (!mask) {
        return NULL;
    }
    const int64_t rows = mask->shape.rank == 3 ? a->query.tokens : 1;
    const int64_t count = a->query.batch * rows * a->total;
    float *values = TAP_NEW(scratch, float, (size_t)count);
    TAP_CHECK_ALLOC(values);
    const tap_view view = {
        TAP_FLOAT32, values, 0, {rows * a->total, 0, rows > 1 ? a->total : 0, 1}};
    a->masks[1] = (tap_heads){a->query.batch, a->query.count, a->query.tokens, a->total, view};
    for (int64_t i = 0; i < count; i++) {
        values[i] = is_padding(mask, &a->masks[1], i) ? params->mask_filter_value : 0;
    }
    return NULL;
}

// One of the `parts` of an input of shape [batch, tokens, heads, parts, width].
static tap_status unpack(const tap_node *node, size_t input, int64_t parts, int64_t part,
                         tap_heads *heads) {
    const head_params *params = node->params;
    const tap_tensor *packed = tap_input(node, input);
    const int64_t *dims = packed->shape.dims;
    TAP_TRY(tap_require_rank(node, input, 5, 5));
    TAP_TRY(tap_require_dims(
        node, input, (tap_shape){5, {dims[0], dims[1], params->num_heads, parts, dims[4]}}));
    const tap_view all = tap_tensor_view(packed);
    const tap_view view = {
        all.dtype, all.data, part * dims[4], {all.strides[0], all.strides[2], all.strides[1], 1}};
    *heads = (tap_heads){dims[0], dims[2], dims[1], dims[4], view};
    return NULL;
}

static tap_status read_operands(const tap_node *node, tap_attention *a) {
    const head_params *params = node->params;
    if (!tap_optional_input(node, KEY)) {
        TAP_TRY(unpack(node, QUERY, 3, 0, &a->query));
        TAP_TRY(unpack(node, QUERY, 3, 1, &a->key));
        return unpack(node, QUERY, 3, 2, &a->value);
    }
    TAP_TRY(tap_input_heads(node, QUERY, params->num_heads, &a->query));
    if (!tap_optional_input(node, VALUE)) {
        TAP_TRY(unpack(node, KEY, 2, 0, &a->key));
        return unpack(node, KEY, 2, 1, &a->value);
    }
    TAP_TRY(tap_input_heads(node, KEY, params->num_heads, &a->key));
    return tap_input_heads(node, VALUE, params->num_heads, &a->value);
}

static int64_t hidden_size(const tap_heads *heads) {
    return heads->count * heads->width;
}

static tap_status read_biases(const tap_node *node, tap_attention *a) {
    const int64_t size = hidden_size(&a->query) + hidden_size(&a->key) + hidden_size(&a->value);
    TAP_TRY(tap_require_count(node, QKV_BIAS, (size_t)size));
    const tap_tensor *bias = tap_optional_input(node, QKV_BIAS);
    const tap_tensor *key = tap_optional_input(node, KEY);
    // Keys and values of rank 4 come from a cache, and have had their bias.
    const size_t count = key && key->shape.rank == 4 ? 1 : TAP_COUNT_OF(a->biases);
    const tap_heads *parts[] = {&a->query, &a->key, &a->value};
    int64_t first = 0;
    for (size_t i = 0; bias && i < count; i++) {
        a->biases[i] = *parts[i];
        a->biases[i].view = (tap_view){bias->dtype, bias->data, first, {0, parts[i]->width, 0, 1}};
        first += hidden_size(parts[i]);
    }
    return NULL;
}

static tap_status describe_multi_head(const tap_node *node, tap_attention *a) {
    *a = start_attention(node->params);
    TAP_TRY(read_operands(node, a));
    TAP_TRY(tap_attention_fit(node, a));
    TAP_TRY(tap_attention_past(node, PAST_KEY, a));
    TAP_TRY(read_biases(node, a));
    return read_masks(node, KEY_MASK, a);
}

static tap_status infer_multi_head(const tap_node *node) {
    const head_params *params = node->params;
    tap_attention a = {0};
    TAP_TRY(describe_multi_head(node, &a));
    if (params->unidirectional && a.query.tokens > 1 && a.key.tokens > a.query.tokens) {
        return tap_fail(TAP_UNSUPPORTED,
                        "'unidirectional' has no defined meaning when '%s' has more tokens than "
                        "the queries; give the earlier ones as past keys",
                        node->inputs[KEY]->name);
    }
    const tap_dtype dtype = tap_input(node, QUERY)->dtype;
    const tap_shape shape = tap_heads_merged_shape(&a.output);
    tap_declare(node, 0, dtype, &shape);
    tap_declare_present(node, &a);
    tap_declare(node, SCORES, dtype,
                &(tap_shape){4, {a.query.batch, a.query.count, a.query.tokens, a.total}});
    return NULL;
}

#define HEAD_FIELDS                                                                                \
    TAP_REQUIRED_FIELD(head_params, num_heads), TAP_FIELD(head_params, unidirectional),            \
        TAP_FIELD(head_params, scale), TAP_FIELD(head_params, mask_filter_value)

const tap_op tap_op_multi_head_attention = {
    .name = "MultiHeadAttention",
    .flags = TAP_OP_KEEPS_CACHE,
    .domain = "com.microsoft",
    .inputs = {1, 8},
    .outputs = {1, 4},
    .fields = (const tap_field[]){HEAD_FIELDS, {0}},
    TAP_PARAMS(head_params, .mask_filter_value = -10000),
    .infer = infer_multi_head,
    .evaluate = tap_evaluate_attention,
    .flops = tap_attention_flops,
    .detail = &(const tap_attention_form){describe_multi_head, arrange},
};

// Sees queries, keys and values side by side in the rows of the projection. A backend that makes
// that itself gives it as the source, and leaves the weights and bias out.
static tap_status split_projection(const tap_node *node, tap_attention *a) {
    const head_params *params = node->params;
    const tap_ints sizes = params->qkv_hidden_sizes;
    const tap_tensor *source = tap_input(node, SOURCE);
    const tap_tensor *weights = tap_optional_input(node, WEIGHTS);
    const int64_t *dims = source->shape.dims;
    const int64_t columns = weights ? weights->shape.dims[1] : dims[2];
    const int64_t count = params->num_heads;
    TAP_TRY(tap_shape_check(&(tap_shape){3, {dims[0], dims[1], columns}}));
    TAP_REQUIRE(!sizes.count || sizes.count == 3, "attribute 'qkv_hidden_sizes' needs 3 values");
    tap_heads *parts[] = {&a->query, &a->key, &a->value};
    int64_t first = 0;
    for (size_t i = 0; i < TAP_COUNT_OF(parts); i++) {
        const int64_t size = sizes.count ? sizes.at[i] : columns / 3;
        TAP_REQUIRE(
            count > 0 && size > 0 && size <= columns - first && size % count == 0 &&
                (i < 2 || first + size == columns),
            "the %lld columns of '%s' do not divide into queries, keys and values of %lld heads",
            (long long)columns, node->inputs[weights ? WEIGHTS : SOURCE]->name, (long long)count);
        const tap_view view = {
            source->dtype, source->data, first, {dims[1] * columns, size / count, columns, 1}};
        *parts[i] = (tap_heads){dims[0], count, dims[1], size / count, view};
        first += size;
    }
    return NULL;
}

// Keys and values share one cache, as its two halves.
static tap_shape cache_shape(const tap_heads *key, int64_t tokens) {
    return (tap_shape){5, {2, key->batch, key->count, tokens, key->width}};
}

static tap_status describe_projected(const tap_node *node, tap_attention *a) {
    *a = start_attention(node->params);
    TAP_TRY(split_projection(node, a));
    TAP_TRY(tap_attention_fit(node, a));
    const tap_tensor *past = tap_optional_input(node, PAST);
    if (past) {
        TAP_TRY(tap_require_rank(node, PAST, 5, 5));
        a->start = past->shape.dims[3];
        a->total += a->start;
        TAP_TRY(tap_require_dims(node, PAST, cache_shape(&a->key, a->start)));
        a->caches[0].past = tap_heads_half(past, 0);
        a->caches[1].past = tap_heads_half(past, 1);
    }
    return read_masks(node, MASK_INDEX, a);
}

static tap_status infer_projected(const tap_node *node) {
    const head_params *params = node->params;
    if (params->do_rotary || params->past_present_share_buffer) {
        return tap_fail(
            TAP_UNSUPPORTED,
            "'do_rotary' and 'past_present_share_buffer' are not supported; export without them");
    }
    TAP_TRY(tap_require_rank(node, SOURCE, 3, 3));
    const tap_tensor *x = tap_input(node, SOURCE);
    if (node->op == &tap_op_microsoft_attention) {
        TAP_TRY(tap_require_rank(node, WEIGHTS, 2, 2));
        const int64_t columns = tap_input(node, WEIGHTS)->shape.dims[1];
        TAP_TRY(tap_require_dims(node, WEIGHTS, (tap_shape){2, {x->shape.dims[2], columns}}));
        TAP_TRY(tap_require_count(node, PROJECTION_BIAS, (size_t)columns));
    }
    tap_attention a = {0};
    TAP_TRY(describe_projected(node, &a));
    TAP_REQUIRE(a.key.width == a.value.width ||
                    (node->output_count == 1 && !tap_optional_input(node, PAST)),
                "a cache needs keys and values of one width; check 'qkv_hidden_sizes'");
    const tap_shape shape = tap_heads_merged_shape(&a.output);
    const tap_shape present = cache_shape(&a.key, a.total);
    tap_declare(node, 0, x->dtype, &shape);
    tap_declare(node, 1, x->dtype, &present);
    return NULL;
}

// NULL if memory runs out.
static double *project(const tap_node *node, tap_arena *scratch) {
    const tap_tensor *weights = tap_input(node, WEIGHTS);
    const size_t rows = tap_shape_span(&tap_input(node, SOURCE)->shape, 0, 2);
    const tap_lanes columns = tap_lanes_of(&weights->shape, 0, 1);
    const size_t count = rows * columns.inner;
    const double *x = tap_tensor_doubles(tap_input(node, SOURCE), scratch);
    const double *bias = tap_doubles_or_zeros(node, PROJECTION_BIAS, columns.inner, scratch);
    double *column = TAP_NEW(scratch, double, columns.extent);
    double *y = TAP_NEW(scratch, double, count);
    if (!x || !bias || !column || !y) {
        return NULL;
    }
    for (size_t c = 0; c < columns.inner; c++) {
        tap_load_doubles(tap_lane(weights, columns, c), columns.extent, column);
        for (size_t r = 0; r < rows; r++) {
            y[r * columns.inner + c] =
                bias[c] + tap_dot(x + r * columns.extent, column, columns.extent);
        }
    }
    return y;
}

static tap_status evaluate_projected(const tap_node *node, tap_arena *scratch) {
    tap_attention a = {0};
    TAP_TRY(tap_attention_arrange(node, &a, scratch));
    double *projected = project(node, scratch);
    TAP_CHECK_ALLOC(projected);
    a.query.view.dtype = a.key.view.dtype = a.value.view.dtype = TAP_FLOAT64;
    a.query.view.data = a.key.view.data = a.value.view.data = projected;
    return tap_attend(node, &a, scratch);
}

static double projected_flops(const tap_node *node) {
    const double columns = (double)tap_input(node, WEIGHTS)->shape.dims[1];
    const double projection = 2 * (double)tap_tensor_count(tap_input(node, SOURCE)) * columns;
    return projection + tap_attention_flops(node);
}

static const tap_field projected_fields[] = {
    HEAD_FIELDS,
    TAP_FIELD(head_params, qkv_hidden_sizes),
    TAP_FIELD(head_params, do_rotary),
    TAP_FIELD(head_params, past_present_share_buffer),
    TAP_IGNORED_FIELD("rotary_embedding_dim"),
    {0},
};

const tap_op tap_op_microsoft_attention = {
    .name = "Attention",
    .domain = "com.microsoft",
    .inputs = {2, 6},
    .outputs = {1, 2},
    .fields = projected_fields,
    TAP_PARAMS(head_params, .mask_filter_value = -10000),
    .infer = infer_projected,
    .evaluate = evaluate_projected,
    .flops = projected_flops,
    .detail = &(const tap_attention_form){describe_projected, arrange},
};

const tap_op tap_op_packed_attention = {
    .name = "Attention",
    .inputs = {1, 6},
    .outputs = {1, 2},
    .infer = infer_projected,
    .evaluate = tap_evaluate_attention,
    .flops = tap_attention_flops,
    .detail = &(const tap_attention_form){describe_projected, arrange},
};
