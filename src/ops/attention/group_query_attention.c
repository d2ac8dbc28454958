// ONNX Runtime's GroupQueryAttention. Each sequence has its own length, and its new keys and values
// go right after its old ones, in a cache that may be longer than any sequence.

#include <math.h>

#include "ops/attention/attend.h"
#include "ops/rules.h"

enum {
    QUERY,
    KEY,
    VALUE,
    PAST_KEY,
    PAST_VALUE,
    LAST_POSITIONS,
    TOTAL_LENGTH,
    COSINES,
    SINES,
    POSITIONS,
    BIAS,
    SINKS
};

typedef struct group_params {
    int64_t num_heads;
    int64_t kv_num_heads;
    int64_t causal;
    int64_t local_window_size;
    int64_t do_rotary;
    int64_t rotary_interleaved;
    int64_t smooth_softmax;
    float scale;
    float softcap;
    int k_quant_type;
    int v_quant_type;
} group_params;

static tap_status read_operands(const tap_node *node, tap_attention *a) {
    const group_params *params = node->params;
    const int64_t queries = params->num_heads;
    const int64_t keys = params->kv_num_heads;
    TAP_REQUIRE(keys > 0 && keys <= queries && queries <= TAP_MAX_ELEMENTS,
                "'kv_num_heads' must be from 1 to 'num_heads'");
    TAP_REQUIRE(!node->inputs[KEY] == !node->inputs[VALUE],
                "keys and values must be given together");
    TAP_TRY(tap_require_rank(node, QUERY, 3, 3));
    if (node->inputs[KEY]) {
        TAP_TRY(tap_input_heads(node, QUERY, queries, &a->query));
        TAP_TRY(tap_input_heads(node, KEY, keys, &a->key));
        TAP_TRY(tap_input_heads(node, VALUE, keys, &a->value));
        TAP_REQUIRE(a->key.tokens == a->query.tokens, "'%s' must have as many tokens as '%s'",
                    node->inputs[KEY]->name, node->inputs[QUERY]->name);
        return NULL;
    }
    tap_heads packed;
    TAP_TRY(tap_input_heads(node, QUERY, queries + 2 * keys, &packed));
    a->query = tap_heads_some(packed, 0, queries);
    a->key = tap_heads_some(packed, queries, keys);
    a->value = tap_heads_some(packed, queries + keys, keys);
    return NULL;
}

static tap_status read_rotation(const tap_node *node, tap_attention *a) {
    const group_params *params = node->params;
    TAP_REQUIRE(tap_optional_input(node, COSINES) && tap_optional_input(node, SINES),
                "'do_rotary' needs tables of cosines and sines");
    TAP_TRY(tap_require_rank(node, COSINES, 2, 2));
    TAP_TRY(tap_require_dims(node, POSITIONS, (tap_shape){2, {a->query.batch, a->query.tokens}}));
    a->rotation = (tap_rotation){COSINES, tap_input(node, COSINES)->shape.dims[1],
                                 params->rotary_interleaved != 0};
    return tap_rotation_check(node, &a->rotation, &a->query);
}

static tap_status read_lengths(const tap_node *node, tap_attention *a) {
    TAP_TRY(tap_attention_past(node, PAST_KEY, a));
    TAP_TRY(tap_require_count(node, TOTAL_LENGTH, 1));
    const int64_t total = tap_int_at(tap_input(node, TOTAL_LENGTH), 0);
    TAP_REQUIRE(total >= a->query.tokens, "'%s' is %lld, but must count the %lld new tokens too",
                node->inputs[TOTAL_LENGTH]->name, (long long)total, (long long)a->query.tokens);
    TAP_REQUIRE(!tap_optional_input(node, BIAS) || a->masks[0].width >= total,
                "'%s' must cover all %lld keys", node->inputs[BIAS]->name, (long long)total);
    a->start = total - a->query.tokens; // of the longest sequence that there may be
    a->total = tap_max(total, a->caches[0].past.tokens);
    return NULL;
}

static tap_status describe(const tap_node *node, tap_attention *a) {
    const group_params *params = node->params;
    TAP_REQUIRE(tap_optional_input(node, LAST_POSITIONS) && tap_optional_input(node, TOTAL_LENGTH),
                "it needs the inputs seqlens_k and total_sequence_length");
    TAP_REQUIRE(params->local_window_size > 0 || params->local_window_size == -1,
                "attribute 'local_window_size' must be positive, or -1 for no limit");
    *a = (tap_attention){
        .scale = params->scale != 0 ? params->scale : NAN,
        .softcap = params->softcap,
        .behind = params->local_window_size - 1, // the window includes the query's own position
        .ahead = params->causal ? 0 : -1,
    };
    TAP_TRY(read_operands(node, a));
    TAP_TRY(tap_attention_fit(node, a));
    TAP_TRY(tap_attention_mask(node, BIAS, &a->query, &a->masks[0]));
    if (params->do_rotary) {
        TAP_TRY(read_rotation(node, a));
    }
    return read_lengths(node, a);
}

static tap_status infer(const tap_node *node) {
    tap_attention a = {0};
    TAP_TRY(describe(node, &a));
    TAP_TRY(tap_require_same_type(node, PAST_KEY, QUERY));
    TAP_TRY(tap_require_same_type(node, PAST_VALUE, QUERY));
    TAP_TRY(tap_require_count(node, LAST_POSITIONS, (size_t)a.query.batch));
    TAP_TRY(tap_require_count(node, SINKS, (size_t)a.query.count));
    const tap_shape shape = tap_heads_merged_shape(&a.output);
    tap_declare(node, 0, tap_input(node, QUERY)->dtype, &shape);
    tap_declare_present(node, &a);
    return NULL;
}

// A first prompt has no past, and may end in padding.
static bool is_first_prompt(const tap_node *node) {
    return tap_int_at(tap_input(node, TOTAL_LENGTH), 0) == tap_input(node, QUERY)->shape.dims[1];
}

static tap_status read_sequences(const tap_node *node, tap_attention *a, tap_arena *scratch) {
    const int64_t past = a->caches[0].past.tokens;
    const int64_t tokens = a->query.tokens;
    tap_sequence *sequences = TAP_NEW(scratch, tap_sequence, (size_t)a->query.batch);
    TAP_CHECK_ALLOC(sequences);
    for (size_t b = 0; b < (size_t)a->query.batch; b++) {
        const int64_t last = tap_int_at(tap_input(node, LAST_POSITIONS), b);
        TAP_TRY(tap_require_below(node, LAST_POSITIONS, last, tap_min(a->total, past + tokens)));
        const int64_t start = is_first_prompt(node) ? 0 : tap_max(last + 1 - tokens, 0);
        sequences[b] = (tap_sequence){start, last + 1};
    }
    a->sequences = sequences;
    return NULL;
}

// In a first prompt, the first of the given positions is where every sequence starts.
static int64_t position_of(const tap_node *node, const tap_attention *a, int64_t b, int64_t token) {
    const tap_tensor *given = tap_optional_input(node, POSITIONS);
    if (!given) {
        return a->sequences[b].start + token;
    }
    return is_first_prompt(node) ? tap_min(tap_int_at(given, 0), TAP_MAX_ELEMENTS) + token
                                 : tap_int_at(given, (size_t)(b * a->query.tokens + token));
}

static tap_status read_positions(const tap_node *node, tap_attention *a, tap_arena *scratch) {
    const int64_t tokens = a->query.tokens;
    int64_t *positions = TAP_NEW(scratch, int64_t, (size_t)(a->query.batch * tokens));
    TAP_CHECK_ALLOC(positions);
    for (int64_t i = 0; i < a->query.batch * tokens; i++) {
        positions[i] = position_of(node, a, i / tokens, i % tokens);
    }
    return tap_rotation_place(node, &a->rotation, positions, (size_t)(a->query.batch * tokens));
}

bool tap_has_sinks(const tap_node *node) {
    return ((const group_params *)node->params)->smooth_softmax == 1 ||
           tap_optional_input(node, SINKS);
}

static tap_status arrange(const tap_node *node, tap_attention *a, tap_arena *scratch) {
    const group_params *params = node->params;
    TAP_TRY(read_sequences(node, a, scratch));
    if (tap_has_sinks(node)) {
        a->sinks = tap_doubles_or_zeros(node, SINKS, (size_t)a->query.count, scratch);
        TAP_CHECK_ALLOC(a->sinks);
    }
    return params->do_rotary ? read_positions(node, a, scratch) : NULL;
}

static const char *const quantisations[] = {"NONE", NULL};

static const tap_field fields[] = {
    TAP_REQUIRED_FIELD(group_params, num_heads),
    TAP_REQUIRED_FIELD(group_params, kv_num_heads),
    TAP_FIELD(group_params, causal),
    TAP_FIELD(group_params, local_window_size),
    TAP_FIELD(group_params, do_rotary),
    TAP_FIELD(group_params, rotary_interleaved),
    TAP_FIELD(group_params, smooth_softmax),
    TAP_FIELD(group_params, scale),
    TAP_FIELD(group_params, softcap),
    TAP_CHOICE_FIELD(group_params, k_quant_type, quantisations),
    TAP_CHOICE_FIELD(group_params, v_quant_type, quantisations),
    // These matter only to inputs and outputs past the supported number.
    TAP_IGNORED_FIELD("qk_output"),
    TAP_IGNORED_FIELD("qk_norm_epsilon"),
    {0},
};

const tap_op tap_op_group_query_attention = {
    .name = "GroupQueryAttention",
    .domain = "com.microsoft",
    .inputs = {1, 12},
    .outputs = {1, 3},
    .flags = TAP_OP_KEEPS_CACHE,
    .shape_inputs = TAP_INPUT(TOTAL_LENGTH),
    .updates = {2, PAST_KEY, 1},
    .fields = fields,
    TAP_PARAMS(group_params, .causal = 1, .local_window_size = -1),
    .infer = infer,
    .evaluate = tap_evaluate_attention,
    .flops = tap_attention_flops,
    .detail = &(const tap_attention_form){describe, arrange},
};
