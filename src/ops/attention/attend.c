#include "ops/attention/attend.h"

#include <math.h>
#include <string.h>

#include "ops/layers/matmul.h"
#include "ops/rules.h"

tap_status tap_attention_fit(const tap_node *node, tap_attention *attention) {
    const tap_heads *q = &attention->query;
    const tap_heads *k = &attention->key;
    const tap_heads *v = &attention->value;
    const tap_shape shapes[] = {tap_heads_shape(q), tap_heads_shape(k), tap_heads_shape(v)};
    TAP_REQUIRE(k->batch == q->batch && k->width == q->width && k->count > 0 && q->count > 0 &&
                    q->count % k->count == 0 && v->batch == k->batch && v->count == k->count &&
                    v->tokens == k->tokens,
                "as batch x heads x tokens x width, the queries in '%s' are %s, which does not fit "
                "keys of %s and values of %s",
                node->inputs[0]->name, tap_shape_text(&shapes[0]).chars,
                tap_shape_text(&shapes[1]).chars, tap_shape_text(&shapes[2]).chars);
    attention->output = (tap_heads){q->batch, q->count, q->tokens, v->width};
    const tap_shape output = tap_heads_shape(&attention->output);
    return tap_shape_check(&output);
}

static tap_shape shape_with_tokens(tap_heads heads, int64_t tokens) {
    heads.tokens = tokens;
    return tap_heads_shape(&heads);
}

tap_status tap_attention_past(const tap_node *node, size_t input, const tap_attention *attention,
                              int64_t *tokens) {
    const tap_tensor *past = tap_optional_input(node, input);
    TAP_REQUIRE(!past == !tap_optional_input(node, input + 1),
                "past keys and past values must be given together");
    *tokens = 0;
    if (past) {
        TAP_TRY(tap_require_rank(node, input, 4, 4));
        *tokens = past->shape.dims[2];
    }
    TAP_TRY(tap_require_dims(node, input, shape_with_tokens(attention->key, *tokens)));
    return tap_require_dims(node, input + 1, shape_with_tokens(attention->value, *tokens));
}

void tap_declare_present(const tap_node *node, const tap_attention *attention, int64_t tokens) {
    const tap_shape keys = shape_with_tokens(attention->key, tokens);
    const tap_shape values = shape_with_tokens(attention->value, tokens);
    tap_declare(node, 1, attention->key.view.dtype, &keys);
    tap_declare(node, 2, attention->value.view.dtype, &values);
}

tap_status tap_attention_mask(const tap_node *node, size_t input, const tap_heads *query,
                              tap_heads *mask) {
    const tap_tensor *tensor = tap_optional_input(node, input);
    if (tensor) {
        TAP_TRY(tap_require_rank(node, input, 1, 4));
        *mask = *query;
        mask->width = tensor->shape.dims[tensor->shape.rank - 1];
        const tap_shape shape = tap_heads_shape(mask);
        TAP_TRY(tap_require_broadcast(node, input, &shape));
        mask->view = tap_tensor_broadcast(tensor, &shape);
    }
    return NULL;
}

tap_status tap_append_heads(tap_heads past, tap_heads present, tap_heads *heads,
                            tap_arena *scratch) {
    if (!tap_heads_exist(&present)) {
        if (!past.tokens) {
            return NULL;
        }
        present = *heads;
        present.tokens += past.tokens;
        TAP_TRY(tap_heads_allocate(&present, scratch));
    }
    tap_heads_copy(past, present);
    tap_heads_copy(*heads, tap_heads_tokens(present, past.tokens, heads->tokens));
    *heads = present;
    return NULL;
}

tap_status tap_attention_append(const tap_node *node, size_t input, tap_attention *attention,
                                tap_arena *scratch) {
    tap_heads *parts[] = {&attention->key, &attention->value};
    for (size_t i = 0; i < TAP_COUNT_OF(parts); i++) {
        const tap_heads past = tap_heads_of(tap_optional_input(node, input + i), 0);
        const tap_heads present = tap_heads_of(tap_optional_output(node, 1 + i), 0);
        TAP_TRY(tap_append_heads(past, present, parts[i], scratch));
    }
    return NULL;
}

// One query at a time, against one head's keys and values.
typedef struct row {
    int64_t batch;
    int64_t head;
    int64_t token;
    size_t key_count;
    double *keys;
    double *values;
    double *query;
    double *mask;
    double *bias; // minus infinity for a hidden key
    double *scores;
    double *output;
} row;

static void find_bias(const tap_attention *a, const row *r) {
    int64_t position = a->start + r->token;
    int64_t length = a->key.tokens;
    if (a->sequences) {
        length = a->sequences[r->batch].length;
        position = tap_min(a->sequences[r->batch].start + r->token, length - 1);
    }
    for (int64_t k = 0; k < a->key.tokens; k++) {
        const int64_t age = position - k;
        const bool is_seen =
            k < length && (a->behind < 0 || age <= a->behind) && (a->ahead < 0 || -age <= a->ahead);
        r->bias[k] = is_seen ? 0 : -INFINITY;
    }
    for (const tap_heads *mask = a->masks; mask < a->masks + TAP_COUNT_OF(a->masks); mask++) {
        if (!tap_heads_exist(mask)) {
            continue;
        }
        const size_t width = tap_min_size((size_t)mask->width, r->key_count);
        tap_load_reals(tap_heads_row(mask, r->batch, r->head, r->token), width, r->mask);
        for (size_t k = 0; k < r->key_count; k++) {
            if (k >= width || (mask->view.dtype == TAP_BOOL && r->mask[k] == 0)) {
                r->bias[k] = -INFINITY;
            } else if (mask->view.dtype != TAP_BOOL) {
                r->bias[k] += r->mask[k];
            }
        }
    }
}

static void report(const tap_attention *a, const row *r, tap_score_stage stage) {
    if (tap_heads_exist(&a->scores) && stage == a->stage) {
        tap_store_reals(tap_heads_row(&a->scores, r->batch, r->head, r->token),
                        tap_min_size((size_t)a->scores.width, r->key_count), r->scores);
    }
}

static void find_scores(const tap_attention *a, const row *r) {
    const size_t width = (size_t)a->query.width;
    const double scale = isnan(a->scale) ? 1 / sqrt((double)width) : a->scale;
    const bool reports_hidden = tap_heads_exist(&a->scores) && a->stage < TAP_SCORES_MASKED;
    tap_load_reals(tap_heads_row(&a->query, r->batch, r->head, r->token), width, r->query);
    for (size_t k = 0; k < r->key_count; k++) {
        const bool is_needed = reports_hidden || r->bias[k] != -INFINITY;
        r->scores[k] = is_needed ? scale * tap_dot(r->query, r->keys + k * width, width) : 0;
    }
    report(a, r, TAP_SCORES_SCALED);
    for (size_t k = 0; k < r->key_count && a->softcap > 0; k++) {
        r->scores[k] = a->softcap * tanh(r->scores[k] / a->softcap);
    }
    report(a, r, TAP_SCORES_CAPPED);
    for (size_t k = 0; k < r->key_count; k++) {
        r->scores[k] = r->bias[k] == -INFINITY ? -INFINITY : r->scores[k] + r->bias[k];
    }
    report(a, r, TAP_SCORES_MASKED);
}

static void find_weights(const tap_attention *a, const row *r) {
    const double sink = a->sinks ? a->sinks[r->head] : -INFINITY;
    double largest = sink;
    for (size_t k = 0; k < r->key_count; k++) {
        largest = fmax(largest, r->scores[k]);
    }
    largest = largest == -INFINITY ? 0 : largest;
    double total = exp(sink - largest);
    for (size_t k = 0; k < r->key_count; k++) {
        r->scores[k] = exp(r->scores[k] - largest);
        total += r->scores[k];
    }
    for (size_t k = 0; k < r->key_count && total != 0; k++) {
        r->scores[k] /= total;
    }
    report(a, r, TAP_SCORES_WEIGHTS);
}

// Hidden values are never read: the unused part of a cache may hold anything.
static void mix_values(const tap_attention *a, const row *r) {
    const size_t width = (size_t)a->value.width;
    memset(r->output, 0, width * sizeof *r->output);
    for (size_t k = 0; k < r->key_count; k++) {
        if (r->bias[k] != -INFINITY) {
            tap_add_scaled(r->output, r->scores[k], r->values + k * width, width);
        }
    }
    tap_store_reals(tap_heads_row(&a->output, r->batch, r->head, r->token), width, r->output);
}

static void load_head(const tap_heads *heads, int64_t batch, int64_t head, double *values) {
    for (int64_t token = 0; token < heads->tokens; token++) {
        tap_load_reals(tap_heads_row(heads, batch, head, token), (size_t)heads->width,
                       values + token * heads->width);
    }
}

tap_status tap_attend(const tap_attention *attention, tap_arena *scratch) {
    const tap_attention *a = attention;
    const size_t count = (size_t)a->key.tokens;
    row r = {
        .key_count = count,
        .keys = TAP_NEW(scratch, double, (size_t)(a->key.tokens * a->key.width)),
        .values = TAP_NEW(scratch, double, (size_t)(a->key.tokens * a->value.width)),
        .query = TAP_NEW(scratch, double, (size_t)a->query.width),
        .mask = TAP_NEW(scratch, double, count),
        .bias = TAP_NEW(scratch, double, count),
        .scores = TAP_NEW(scratch, double, count),
        .output = TAP_NEW(scratch, double, (size_t)a->value.width),
    };
    TAP_CHECK_ALLOC(r.keys && r.values && r.query && r.mask && r.bias && r.scores && r.output);
    const int64_t sharing = a->query.count / a->key.count;
    for (r.batch = 0; r.batch < a->query.batch; r.batch++) {
        for (r.head = 0; r.head < a->query.count; r.head++) {
            if (r.head % sharing == 0) {
                load_head(&a->key, r.batch, r.head / sharing, r.keys);
                load_head(&a->value, r.batch, r.head / sharing, r.values);
            }
            for (r.token = 0; r.token < a->query.tokens; r.token++) {
                find_bias(a, &r);
                find_scores(a, &r);
                find_weights(a, &r);
                mix_values(a, &r);
            }
        }
    }
    return NULL;
}

double tap_attention_flops(const tap_node *node,
                           tap_status (*describe)(const tap_node *node, tap_attention *attention)) {
    tap_attention a = {0};
    tap_status status = describe(node, &a);
    if (status) {
        tap_status_free(status);
        return 0;
    }
    const double queries = (double)a.query.batch * (double)a.query.count * (double)a.query.tokens;
    return 2 * queries * (double)(a.start + a.key.tokens) * (double)(a.key.width + a.value.width);
}
