// ONNX's Attention.

#include <math.h>

#include "ops/attention/attend.h"
#include "ops/rules.h"

enum { QUERY, KEY, VALUE, MASK, PAST_KEY, PAST_VALUE, KEY_COUNTS };
enum { SCORES = 3 };

typedef struct attention_params {
    int64_t q_num_heads;
    int64_t kv_num_heads;
    int64_t is_causal;
    int64_t left_window_size;
    int64_t right_window_size;
    int64_t qk_matmul_output_mode;
    float scale;
    float softcap;
} attention_params;

tap_status tap_attention_describe(const tap_node *node, tap_attention *a) {
    const attention_params *params = node->params;
    TAP_REQUIRE(params->qk_matmul_output_mode >= TAP_SCORES_SCALED &&
                    params->qk_matmul_output_mode <= TAP_SCORES_WEIGHTS,
                "attribute 'qk_matmul_output_mode' must be from 0 to 3");
    TAP_REQUIRE(params->left_window_size >= -1 && params->right_window_size >= -1,
                "a window size must be -1, for no limit, or more");
    *a = (tap_attention){
        .scale = params->scale,
        .softcap = params->softcap,
        .behind = params->left_window_size,
        .ahead = params->is_causal ? 0 : params->right_window_size,
        .stage = (tap_score_stage)params->qk_matmul_output_mode,
    };
    TAP_TRY(tap_input_heads(node, QUERY, params->q_num_heads, &a->query));
    TAP_TRY(tap_input_heads(node, KEY, params->kv_num_heads, &a->key));
    TAP_TRY(tap_input_heads(node, VALUE, params->kv_num_heads, &a->value));
    TAP_TRY(tap_attention_fit(node, a));
    TAP_TRY(tap_attention_past(node, PAST_KEY, a));
    return tap_attention_mask(node, MASK, &a->query, &a->masks[0]);
}

static tap_status infer(const tap_node *node) {
    const tap_tensor *q = tap_input(node, QUERY);
    tap_attention a = {0};
    TAP_TRY(tap_attention_describe(node, &a));
    // Unlike ONNX, this lets a float32 query read a cache of float16 that is kept outside the node.
    const bool reads_f16_cache = q->dtype == TAP_FLOAT32 && node->output_count == 1 &&
                                 tap_input(node, KEY)->dtype == TAP_FLOAT16 &&
                                 !tap_optional_input(node, PAST_KEY);
    TAP_TRY(reads_f16_cache ? NULL : tap_require_same_type(node, KEY, QUERY));
    TAP_TRY(tap_require_count(node, KEY_COUNTS, (size_t)a.query.batch));
    TAP_REQUIRE(!tap_optional_input(node, KEY_COUNTS) || !tap_optional_input(node, PAST_KEY),
                "'%s' is for a cache kept outside the node; give it or past keys, not both",
                node->inputs[KEY_COUNTS]->name);
    TAP_REQUIRE(a.masks[0].width <= a.total, "'%s' covers %lld keys, but there are only %lld",
                node->inputs[MASK]->name, (long long)a.masks[0].width, (long long)a.total);
    const tap_shape shape =
        q->shape.rank == 3 ? tap_heads_merged_shape(&a.output) : tap_heads_shape(&a.output);
    tap_declare(node, 0, q->dtype, &shape);
    tap_declare_present(node, &a);
    tap_declare(node, SCORES, q->dtype,
                &(tap_shape){4, {a.query.batch, a.query.count, a.query.tokens, a.total}});
    return NULL;
}

// The queries are the last of each sequence's real keys.
static tap_status arrange(const tap_node *node, tap_attention *a, tap_arena *scratch) {
    if (!tap_optional_input(node, KEY_COUNTS)) {
        return NULL;
    }
    tap_sequence *sequences = TAP_NEW(scratch, tap_sequence, (size_t)a->query.batch);
    TAP_CHECK_ALLOC(sequences);
    for (size_t b = 0; b < (size_t)a->query.batch; b++) {
        const int64_t length = tap_int_at(tap_input(node, KEY_COUNTS), b);
        TAP_TRY(tap_require_below(node, KEY_COUNTS, length, a->key.tokens + 1));
        sequences[b] = (tap_sequence){length - a->query.tokens, length};
    }
    a->sequences = sequences;
    return NULL;
}

static const tap_field fields[] = {
    TAP_FIELD(attention_params, q_num_heads),
    TAP_FIELD(attention_params, kv_num_heads),
    TAP_FIELD(attention_params, is_causal),
    TAP_FIELD(attention_params, left_window_size),
    TAP_FIELD(attention_params, right_window_size),
    TAP_FIELD(attention_params, qk_matmul_output_mode),
    TAP_FIELD(attention_params, scale),
    TAP_FIELD(attention_params, softcap),
    TAP_IGNORED_FIELD("softmax_precision"),
    {0},
};

const tap_op tap_op_attention = {
    .name = "Attention",
    .flags = TAP_OP_KEEPS_CACHE,
    .inputs = {3, 7},
    .outputs = {1, 4},
    .fields = fields,
    TAP_PARAMS(attention_params, .scale = NAN, .left_window_size = -1, .right_window_size = -1),
    .infer = infer,
    .evaluate = tap_evaluate_attention,
    .flops = tap_attention_flops,
    .detail = &(const tap_attention_form){tap_attention_describe, arrange},
};
