#include "backends/cpu/attention/query.h"

#include <math.h>
#include <string.h>

#include "backends/cpu/attention/operands.h"

static void multiply(const tap_attention_job *job, const float *x, float factor, float *y,
                     size_t count) {
    job->cpu->kernels.unary[TAP_UNARY_AFFINE](x, y, count, &(tap_unary_params){.alpha = factor});
}

static const void *mask_at(const tap_heads *mask, const tap_query *q, int64_t key) {
    const int64_t size = mask->view.dtype == TAP_BOOL ? 1 : (int64_t)sizeof(float);
    const int64_t offset = tap_heads_offset(mask, q->batch, q->head, q->token) + key;
    return (const char *)mask->view.data + offset * size;
}

// Leaves out the keys at either end to which the mask adds minus infinity, since that is how a
// caller with a cache of its own says that attention is causal, and where the cache ends.
static tap_key_range keys_to_visit(const tap_attention_job *job, const tap_query *q) {
    tap_key_range keys = tap_visible_keys(&job->a, q->batch, q->token);
    if (!tap_has_outside_cache(job->node) || job->a.masks[0].view.dtype != TAP_FLOAT32) {
        return keys;
    }
    const float *added = mask_at(&job->a.masks[0], q, 0);
    while (keys.first < keys.end && added[keys.end - 1] == -INFINITY) {
        keys.end--;
    }
    while (keys.first < keys.end && added[keys.first] == -INFINITY) {
        keys.first++;
    }
    return keys;
}

void tap_start_queries(const tap_attention_job *job, size_t head, size_t first, size_t count,
                       float *vectors, float *sums, tap_query *queries) {
    const tap_attention *a = &job->a;
    const float scale = (float)(tap_attention_scale(a) / (a->softcap > 0 ? a->softcap : 1));
    const int64_t sharing = a->query.count / a->key.count;
    const int64_t batch = (int64_t)head / a->key.count;
    const int64_t first_head = (int64_t)head % a->key.count * sharing;
    int64_t token = (int64_t)first / sharing;
    int64_t member = (int64_t)first % sharing;
    memset(sums, 0, count * (size_t)a->value.width * sizeof *sums);
    for (tap_query *q = queries; q < queries + count; q++) {
        *q = (tap_query){batch, first_head + member, token, {0}, {-INFINITY, 0}, vectors, sums};
        const bool is_like_last = q > queries && member && !a->masks[0].view.strides[1];
        q->keys = is_like_last ? q[-1].keys : keys_to_visit(job, q);
        const float *ready = tap_ready_token(job, TAP_QUERIES, batch, q->head, token, vectors);
        multiply(job, ready, scale, vectors, (size_t)a->query.width);
        vectors += a->query.width;
        sums += a->value.width;
        if (++member == sharing) {
            member = 0;
            token++;
        }
    }
}

tap_key_range tap_keys_seen(const tap_query *queries, size_t count, tap_key_range block) {
    tap_key_range all = {block.end, block.first};
    for (const tap_query *q = queries; q < queries + count; q++) {
        if (tap_key_count(q->keys)) {
            all = (tap_key_range){tap_min(all.first, q->keys.first), tap_max(all.end, q->keys.end)};
        }
    }
    return tap_keys_within(all, block);
}

// Applies the masks in turn, but returns the last instead if it is one to be added.
static const float *apply_masks(const tap_attention_job *job, const tap_query *q, int64_t first,
                                float *scores, size_t count) {
    const tap_kernels *kernels = &job->cpu->kernels;
    const float *added = NULL;
    for (size_t i = 0; i < TAP_COUNT_OF(job->a.masks); i++) {
        const tap_heads *mask = &job->a.masks[i];
        if (!tap_heads_exist(mask)) {
            continue;
        }
        if (added) {
            kernels->binary[TAP_BINARY_ADD](&(tap_f32_operand){scores, 0, 1},
                                            &(tap_f32_operand){added, 0, 1},
                                            &(tap_f32_matrix){scores, 0, 1, count});
        }
        added = mask->view.dtype == TAP_BOOL ? NULL : mask_at(mask, q, first);
        if (!added) {
            kernels->attention.hide(scores, mask_at(mask, q, first), job->spelling.hiding_flag,
                                    job->spelling.filler, count);
        }
    }
    return added;
}

static void weigh_visible(const tap_attention_job *job, tap_query *q, int64_t first, float *scores,
                          size_t count) {
    const tap_kernels *kernels = &job->cpu->kernels;
    if (job->a.softcap > 0) {
        kernels->unary[TAP_UNARY_TANH](scores, scores, count, &(tap_unary_params){0});
        multiply(job, scores, (float)job->a.softcap, scores, count);
    }
    const float *added = apply_masks(job, q, first, scores, count);
    const float factor = kernels->attention.continue_softmax(scores, added, 1, count, &q->softmax);
    if (factor != 1) {
        multiply(job, q->sums, factor, q->sums, (size_t)job->a.value.width);
    }
}

void tap_weigh(const tap_attention_job *job, tap_query *queries, size_t count, tap_key_range block,
               float *scores, size_t stride) {
    for (tap_query *q = queries; q < queries + count; q++, scores += stride) {
        const tap_key_range visible = tap_keys_within(q->keys, block);
        const size_t seen = tap_key_count(visible);
        const size_t before = seen ? (size_t)(visible.first - block.first) : 0;
        if (seen < tap_key_count(block)) {
            memset(scores, 0, before * sizeof *scores);
            memset(scores + before + seen, 0,
                   (tap_key_count(block) - before - seen) * sizeof *scores);
        }
        if (seen) {
            weigh_visible(job, q, visible.first, scores + before, seen);
        }
    }
}

static bool is_masked(const tap_attention_job *job, const tap_query *q, int64_t key) {
    float score = 0;
    const float *added = apply_masks(job, q, key, &score, 1);
    return score == -INFINITY || (added && *added == -INFINITY);
}

// Computes the query again, reading only the keys and values that it attends to.
static void attend_with_care(const tap_attention_job *job, size_t head, tap_query *q, float *room) {
    const tap_attention_kernels *kernels = &job->cpu->kernels.attention;
    float scores[TAP_CHUNK];
    q->softmax = (tap_running_softmax){-INFINITY, 0};
    memset(q->sums, 0, (size_t)job->a.value.width * sizeof *q->sums);
    for (int64_t first = q->keys.first; first < q->keys.end;) {
        tap_key_range run = {first, first};
        while (run.end < tap_min(q->keys.end, first + TAP_CHUNK) && !is_masked(job, q, run.end)) {
            run.end++;
        }
        if (tap_key_count(run)) {
            const tap_tokens keys = tap_tokens_of(job, &job->keys, head, run, room);
            kernels->score(q->vector, 1, &keys, scores);
            weigh_visible(job, q, first, scores, keys.count);
            const tap_tokens values = tap_tokens_of(job, &job->values, head, run, room);
            kernels->mix(scores, 1, &values, q->sums);
        }
        first = tap_max(run.end, first + 1);
    }
}

// Whether a masked value may have reached the result: a weight of 0 does not cancel a NaN or an
// infinity.
static bool may_be_tainted(const tap_attention_job *job, const tap_query *q) {
    const tap_attention *a = &job->a;
    const bool hides = a->behind >= 0 || a->ahead >= 0 || tap_heads_exist(&a->masks[0]) ||
                       tap_heads_exist(&a->masks[1]);
    return hides && !job->spelling.is_literal &&
           !isfinite(job->cpu->kernels.fold_row(TAP_FOLD_SUM, q->sums, (size_t)a->value.width, 0));
}

void tap_finish_query(const tap_attention_job *job, size_t head, tap_query *query, float *room) {
    const tap_attention *a = &job->a;
    const size_t width = (size_t)a->value.width;
    if (may_be_tainted(job, query)) {
        attend_with_care(job, head, query, room);
    }
    float *y = tap_token_floats(&a->output, query->batch, query->head, query->token);
    float total = query->softmax.total;
    if ((total == 0 && job->spelling.zeroes_empty_rows) ||
        (isnan(total) && job->spelling.zeroes_nans)) {
        memset(y, 0, width * sizeof *y);
        return;
    }
    if (a->sinks) {
        total += expf((float)a->sinks[query->head] - query->softmax.largest);
    }
    multiply(job, query->sums, 1 / total, y, width);
}
