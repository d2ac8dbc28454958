#include "ops/attention/attend.h"

#include <math.h>
#include <string.h>

#include "ops/layers/matmul.h"

static tap_status add_bias(const tap_heads *bias, tap_heads *heads, tap_arena *scratch) {
    if (!tap_heads_exist(bias)) {
        return NULL;
    }
    const size_t width = (size_t)heads->width;
    double *added = TAP_NEW(scratch, double, width);
    TAP_CHECK_ALLOC(added);
    TAP_TRY(tap_heads_widen(heads, scratch));
    double *values = heads->view.data;
    for (int64_t row = 0; row < heads->batch * heads->count * heads->tokens; row++) {
        tap_load_doubles(tap_heads_row(bias, 0, row / heads->tokens % heads->count, 0), width,
                         added);
        tap_add_scaled(values + row * heads->width, 1, added, width);
    }
    return NULL;
}

// Fills the present, and sets `whole` to all the tokens, old and new.
static tap_status append(const tap_attention *a, tap_kv_cache cache, const tap_heads *added,
                         tap_heads *whole, tap_arena *scratch) {
    if (!tap_heads_exist(&cache.present)) {
        if (!cache.past.tokens) {
            *whole = *added;
            return NULL;
        }
        cache.present = tap_heads_tokens(*added, 0, a->total);
        TAP_TRY(tap_heads_allocate(&cache.present, scratch));
    }
    for (int64_t batch = 0; batch < added->batch; batch++) {
        int64_t kept = 0;
        for (int64_t head = 0; head < added->count; head++) {
            kept = tap_carry_past(a, &cache, batch, head);
        }
        const tap_heads sequence = tap_heads_batch(cache.present, batch, 1);
        tap_heads_copy(tap_heads_batch(*added, batch, 1),
                       tap_heads_tokens(sequence, kept, added->tokens));
    }
    *whole = cache.present;
    return NULL;
}

static tap_status prepare_operands(const tap_node *node, tap_attention *a, tap_arena *scratch) {
    TAP_TRY(add_bias(&a->biases[0], &a->query, scratch));
    TAP_TRY(add_bias(&a->biases[1], &a->key, scratch));
    TAP_TRY(add_bias(&a->biases[2], &a->value, scratch));
    if (a->rotation.pairs) {
        TAP_TRY(tap_rotate(node, &a->rotation, &a->query, scratch));
        TAP_TRY(tap_rotate(node, &a->rotation, &a->key, scratch));
    }
    tap_heads keys;
    tap_heads values;
    TAP_TRY(append(a, a->caches[0], &a->key, &keys, scratch));
    TAP_TRY(append(a, a->caches[1], &a->value, &values, scratch));
    // With no past, one present may be longer than the other operand. Its end is hidden.
    a->key = tap_heads_tokens(keys, 0, tap_min(keys.tokens, values.tokens));
    a->value = tap_heads_tokens(values, 0, a->key.tokens);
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
    const tap_key_range visible = tap_visible_keys(a, r->batch, r->token);
    for (int64_t k = 0; k < a->key.tokens; k++) {
        r->bias[k] = k >= visible.first && k < visible.end ? 0 : -INFINITY;
    }
    for (const tap_heads *mask = a->masks; mask < a->masks + TAP_COUNT_OF(a->masks); mask++) {
        if (!tap_heads_exist(mask)) {
            continue;
        }
        const size_t width = tap_min_size((size_t)mask->width, r->key_count);
        tap_load_doubles(tap_heads_row(mask, r->batch, r->head, r->token), width, r->mask);
        for (size_t k = 0; k < width; k++) {
            if (mask->view.dtype == TAP_BOOL && r->mask[k] == 0) {
                r->bias[k] = -INFINITY;
            } else if (mask->view.dtype != TAP_BOOL && r->bias[k] != -INFINITY) {
                r->bias[k] += r->mask[k];
            }
        }
    }
}

static void report(const tap_attention *a, const row *r, tap_score_stage stage) {
    if (tap_heads_exist(&a->scores) && stage == a->stage) {
        tap_store_doubles(tap_heads_row(&a->scores, r->batch, r->head, r->token),
                          tap_min_size((size_t)a->scores.width, r->key_count), r->scores);
    }
}

static void find_scores(const tap_attention *a, const row *r) {
    const size_t width = (size_t)a->query.width;
    const double scale = tap_attention_scale(a);
    const bool reports_hidden = tap_heads_exist(&a->scores) && a->stage < TAP_SCORES_MASKED;
    tap_load_doubles(tap_heads_row(&a->query, r->batch, r->head, r->token), width, r->query);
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
    tap_store_doubles(tap_heads_row(&a->output, r->batch, r->head, r->token), width, r->output);
}

static void load_head(const tap_heads *heads, int64_t batch, int64_t head, double *values) {
    for (int64_t token = 0; token < heads->tokens; token++) {
        tap_load_doubles(tap_heads_row(heads, batch, head, token), (size_t)heads->width,
                         values + token * heads->width);
    }
}

tap_status tap_attend(const tap_node *node, tap_attention *a, tap_arena *scratch) {
    TAP_TRY(prepare_operands(node, a, scratch));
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

tap_status tap_evaluate_attention(const tap_node *node, tap_arena *scratch) {
    tap_attention a = {0};
    TAP_TRY(tap_attention_arrange(node, &a, scratch));
    return tap_attend(node, &a, scratch);
}
