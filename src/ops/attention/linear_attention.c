// LinearAttention: each head keeps a matrix that keys and values write to and queries read from.

#include "ops/attention/linear_attention.h"

#include <math.h>
#include <string.h>

#include "ops/layers/matmul.h"
#include "ops/rules.h"

enum { QUERY, KEY, VALUE, PAST, DECAY, BETA };
enum { PRESENT = 1, TRAJECTORY };
enum { GATED = 1, DELTA = 2 }; // the bits of an update rule

typedef struct linear_params {
    int64_t q_num_heads;
    int64_t kv_num_heads;
    int64_t v_num_heads;
    int update_rule;
    float scale;
} linear_params;

// Reads the decay or beta, whose last axis has one of two lengths.
static tap_status read_rates(const tap_node *node, size_t input, const tap_heads *value,
                             int64_t other_length, tap_heads *rates) {
    const tap_tensor *tensor = tap_optional_input(node, input);
    if (tensor) {
        TAP_TRY(tap_require_rank(node, input, 3, 3));
        const int64_t length = tensor->shape.dims[2] == other_length ? other_length : value->count;
        TAP_TRY(
            tap_require_dims(node, input, (tap_shape){3, {value->batch, value->tokens, length}}));
        *rates = tap_heads_of(tensor, tap_min(length, value->count));
    }
    return NULL;
}

tap_status tap_linear_attention_describe(const tap_node *node, tap_linear_attention *o) {
    const linear_params *params = node->params;
    const int64_t states = params->v_num_heads ? params->v_num_heads : params->kv_num_heads;
    *o = (tap_linear_attention){0};
    for (size_t i = QUERY; i <= VALUE; i++) {
        TAP_TRY(tap_require_rank(node, i, 3, 3));
    }
    TAP_TRY(tap_input_heads(node, QUERY, params->q_num_heads, &o->query));
    TAP_TRY(tap_input_heads(node, KEY, params->kv_num_heads, &o->key));
    TAP_TRY(tap_input_heads(node, VALUE, states, &o->value));
    const tap_heads *q = &o->query;
    TAP_REQUIRE(q->count % o->key.count == 0 && states % o->key.count == 0 &&
                    (!params->v_num_heads || q->count == o->key.count),
                "either 'q_num_heads' or 'v_num_heads' may be a multiple of 'kv_num_heads', and "
                "the other must equal it");
    TAP_TRY(tap_require_dims(node, KEY,
                             (tap_shape){3, {q->batch, q->tokens, o->key.count * q->width}}));
    TAP_TRY(tap_require_dims(node, VALUE,
                             (tap_shape){3, {q->batch, q->tokens, states * o->value.width}}));
    TAP_TRY(tap_shape_check(
        &(tap_shape){4, {q->batch, tap_max(q->count, states), q->width, o->value.width}}));
    o->output = (tap_heads){q->batch, tap_max(q->count, states), q->tokens, o->value.width};
    o->scale = params->scale != 0 ? params->scale : 1 / sqrt((double)q->width);
    TAP_TRY(read_rates(node, DECAY, &o->value, states * q->width, &o->decay));
    return read_rates(node, BETA, &o->value, 1, &o->beta);
}

static tap_status infer(const tap_node *node) {
    const linear_params *params = node->params;
    TAP_REQUIRE(
        !(params->update_rule & GATED) == !tap_optional_input(node, DECAY) &&
            !(params->update_rule & DELTA) == !tap_optional_input(node, BETA),
        "a gated 'update_rule' takes a decay and a delta one takes a beta; the others do not");
    tap_linear_attention o;
    TAP_TRY(tap_linear_attention_describe(node, &o));
    const tap_heads *v = &o.value;
    const tap_shape state = {4, {v->batch, v->count, o.key.width, v->width}};
    const tap_shape shape = tap_heads_merged_shape(&o.output);
    TAP_TRY(tap_require_dims(node, PAST, state));
    const tap_dtype state_type =
        tap_input(node, tap_optional_input(node, PAST) ? PAST : QUERY)->dtype;
    tap_declare(node, 0, tap_input(node, QUERY)->dtype, &shape);
    tap_declare(node, PRESENT, state_type, &state);
    tap_declare(node, TRAJECTORY, state_type,
                &(tap_shape){5, {v->batch, v->tokens, v->count, o.key.width, v->width}});
    return NULL;
}

// One state at one token.
typedef struct step {
    int64_t batch;
    int64_t head;
    int64_t token;
    size_t rows; // of the state: the widths of a key and of a value
    size_t columns;
    double *state;
    double *key; // room for `rows` values
    double *value;
} step;

static void load_shared(const tap_linear_attention *o, const step *s, const tap_heads *heads,
                        double *values) {
    const int64_t head = s->head / (o->value.count / heads->count);
    tap_load_doubles(tap_heads_row(heads, s->batch, head, s->token), (size_t)heads->width, values);
}

static void write_state(const tap_linear_attention *o, const step *s) {
    if (tap_heads_exist(&o->decay)) {
        load_shared(o, s, &o->decay, s->key);
        for (size_t r = 0; r < s->rows; r++) {
            const double kept = exp(s->key[o->decay.width > 1 ? r : 0]);
            for (size_t c = 0; c < s->columns; c++) {
                s->state[r * s->columns + c] *= kept;
            }
        }
    }
    load_shared(o, s, &o->key, s->key);
    load_shared(o, s, &o->value, s->value);
    double rate = 1;
    if (tap_heads_exist(&o->beta)) {
        load_shared(o, s, &o->beta, &rate);
        for (size_t r = 0; r < s->rows; r++) {
            tap_add_scaled(s->value, -s->key[r], s->state + r * s->columns, s->columns);
        }
    }
    for (size_t r = 0; r < s->rows; r++) {
        tap_add_scaled(s->state + r * s->columns, rate * s->key[r], s->value, s->columns);
    }
}

static void read_state(const tap_linear_attention *o, const step *s) {
    const int64_t readers = o->output.count / o->value.count;
    for (int64_t head = s->head * readers; head < (s->head + 1) * readers; head++) {
        const int64_t query = head / (o->output.count / o->query.count);
        tap_load_doubles(tap_heads_row(&o->query, s->batch, query, s->token), s->rows, s->key);
        memset(s->value, 0, s->columns * sizeof *s->value);
        for (size_t r = 0; r < s->rows; r++) {
            tap_add_scaled(s->value, o->scale * s->key[r], s->state + r * s->columns, s->columns);
        }
        tap_store_doubles(tap_heads_row(&o->output, s->batch, head, s->token), s->columns,
                          s->value);
    }
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    tap_linear_attention o;
    TAP_TRY(tap_linear_attention_describe(node, &o));
    o.output = tap_heads_of(tap_output(node, 0), o.output.count);
    step s = {.rows = (size_t)o.key.width, .columns = (size_t)o.value.width};
    const size_t size = s.rows * s.columns;
    double *states =
        tap_doubles_or_zeros(node, PAST, (size_t)(o.value.batch * o.value.count) * size, scratch);
    s.key = TAP_NEW(scratch, double, s.rows);
    s.value = TAP_NEW(scratch, double, s.columns);
    TAP_CHECK_ALLOC(states && s.key && s.value);
    s.state = states;
    for (s.batch = 0; s.batch < o.value.batch; s.batch++) {
        for (s.head = 0; s.head < o.value.count; s.head++, s.state += size) {
            for (s.token = 0; s.token < o.value.tokens; s.token++) {
                write_state(&o, &s);
                read_state(&o, &s);
                if (node->output_count > TRAJECTORY) {
                    const int64_t at =
                        (s.batch * o.value.tokens + s.token) * o.value.count + s.head;
                    tap_store_doubles(
                        tap_tensor_run(tap_output(node, TRAJECTORY), (size_t)at * size), size,
                        s.state);
                }
            }
        }
    }
    if (node->output_count > PRESENT) {
        tap_set_doubles(tap_output(node, PRESENT), states);
    }
    return NULL;
}

// A token writes to each state, reads it first under a delta rule, and reads it for each output.
static double flops(const tap_node *node) {
    const linear_params *params = node->params;
    tap_linear_attention o;
    tap_status status = tap_linear_attention_describe(node, &o);
    if (status) {
        tap_status_free(status);
        return 0;
    }
    const int64_t passes = o.value.count * (params->update_rule & DELTA ? 2 : 1) + o.output.count;
    const double tokens = (double)o.value.batch * (double)o.value.tokens;
    return 2 * tokens * (double)passes * (double)o.key.width * (double)o.value.width;
}

static const char *const rule_names[] = {"linear", "gated", "delta", "gated_delta", NULL};

static const tap_field fields[] = {
    TAP_REQUIRED_FIELD(linear_params, q_num_heads),
    TAP_REQUIRED_FIELD(linear_params, kv_num_heads),
    TAP_FIELD(linear_params, v_num_heads),
    TAP_CHOICE_FIELD(linear_params, update_rule, rule_names),
    TAP_FIELD(linear_params, scale),
    TAP_IGNORED_FIELD("chunk_size"),
    {0},
};

const tap_op tap_op_linear_attention = {
    .name = "LinearAttention",
    .inputs = {3, 6},
    .outputs = {1, 3},
    .fields = fields,
    TAP_PARAMS(linear_params, .update_rule = GATED | DELTA),
    .infer = infer,
    .evaluate = evaluate,
    .flops = flops,
};
