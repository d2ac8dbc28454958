// Attention for a few rows, as when a language model decodes. The keys are cut into spans of a
// fixed length, which threads can share however few heads there are, and the spans' results are
// then merged in order.

#include <math.h>
#include <string.h>

#include "backends/cpu/attention/query.h"

enum { SPAN_KEYS = TAP_CHUNK };

typedef struct spans {
    const tap_attention_job *job;
    size_t count; // in each head
    // Offsets in the workspace: for each head, row and span, its largest score, and its sums
    // followed by its total weight.
    size_t largests;
    size_t results;
    size_t rooms;
    // Offsets in the room of one worker, and its size.
    size_t vectors;
    size_t sums;
    size_t merged;
    size_t widened;
    size_t room_bytes;
} spans;

static spans cut(const tap_attention_job *job, int64_t keys) {
    const size_t result_bytes = ((size_t)job->values.width + 1) * sizeof(float);
    spans s = {job, tap_max_size(tap_divide_up((size_t)keys, SPAN_KEYS), 1)};
    const size_t results = job->head_count * job->rows * s.count;
    s.largests = tap_reserve(&s.rooms, results * sizeof(float));
    s.results = tap_reserve(&s.rooms, results * result_bytes);
    s.vectors = tap_reserve(&s.room_bytes, job->rows * (size_t)job->keys.width * sizeof(float));
    s.sums = tap_reserve(&s.room_bytes, job->rows * (size_t)job->values.width * sizeof(float));
    s.merged = tap_reserve(&s.room_bytes, result_bytes);
    s.widened = tap_reserve(&s.room_bytes, tap_widened_bytes(job, SPAN_KEYS));
    return s;
}

static float *floats_of(const spans *s, size_t worker, size_t offset) {
    return (float *)(s->job->workspace + s->rooms + worker * s->room_bytes + offset);
}

static void start(const spans *s, size_t head, size_t worker, tap_query *queries) {
    tap_start_queries(s->job, head, 0, s->job->rows, floats_of(s, worker, s->vectors),
                      floats_of(s, worker, s->sums), queries);
}

static void attend_span(const tap_attention_job *job, size_t head, size_t span, tap_query *queries,
                        float *room) {
    const tap_attention_kernels *kernels = &job->cpu->kernels.attention;
    const int64_t first = (int64_t)span * SPAN_KEYS;
    const tap_key_range seen =
        tap_keys_seen(queries, job->rows, (tap_key_range){first, first + SPAN_KEYS});
    if (!tap_key_count(seen)) {
        return;
    }
    const tap_tokens keys = tap_tokens_of(job, &job->keys, head, seen, room);
    float scores[TAP_FEW_ROWS * SPAN_KEYS];
    kernels->score(queries->vector, job->rows, &keys, scores);
    tap_weigh(job, queries, job->rows, seen, scores, keys.count);
    const tap_tokens values = tap_tokens_of(job, &job->values, head, seen, room);
    kernels->mix(scores, job->rows, &values, queries->sums);
}

static void keep_result(const spans *s, size_t index, const tap_query *q) {
    const size_t width = (size_t)s->job->values.width;
    float *largests = (float *)(s->job->workspace + s->largests);
    float *result = (float *)(s->job->workspace + s->results) + index * (width + 1);
    largests[index] = q->softmax.largest;
    memcpy(result, q->sums, width * sizeof *result);
    result[width] = q->softmax.total;
}

static void attend_spans(const void *context, size_t begin, size_t end, size_t worker) {
    const spans *s = context;
    const tap_attention_job *job = s->job;
    tap_query queries[TAP_FEW_ROWS];
    float *room = floats_of(s, worker, s->widened);
    for (size_t i = begin; i < end; i++) {
        const size_t head = i / s->count;
        const size_t span = i % s->count;
        start(s, head, worker, queries);
        attend_span(job, head, span, queries, room);
        for (size_t row = 0; row < job->rows; row++) {
            if (s->count == 1) {
                tap_finish_query(job, head, &queries[row], room);
            } else {
                keep_result(s, (head * job->rows + row) * s->count + span, &queries[row]);
            }
        }
    }
}

// Merging is attention again: the spans' largest scores weigh their results.
static void merge_row(const spans *s, size_t first, float *merged, tap_query *q) {
    const tap_attention_kernels *kernels = &s->job->cpu->kernels.attention;
    const size_t width = (size_t)s->job->values.width;
    float *weights = (float *)(s->job->workspace + s->largests) + first;
    const float *results = (float *)(s->job->workspace + s->results) + first * (width + 1);
    kernels->continue_softmax(weights, NULL, 1, s->count, &q->softmax);
    memset(merged, 0, (width + 1) * sizeof *merged);
    kernels->mix(weights, 1, &(tap_tokens){results, width + 1, s->count, width + 1}, merged);
    q->sums = merged;
    q->softmax.total = merged[width];
}

static void merge_heads(const void *context, size_t begin, size_t end, size_t worker) {
    const spans *s = context;
    const tap_attention_job *job = s->job;
    tap_query queries[TAP_FEW_ROWS];
    float *room = floats_of(s, worker, s->widened);
    for (size_t head = begin; head < end; head++) {
        start(s, head, worker, queries);
        for (size_t row = 0; row < job->rows; row++) {
            merge_row(s, (head * job->rows + row) * s->count, floats_of(s, worker, s->merged),
                      &queries[row]);
            tap_finish_query(job, head, &queries[row], room);
        }
    }
}

static size_t workspace_bytes(const tap_attention_job *job) {
    const spans s = cut(job, job->a.total);
    return s.rooms + tap_threads_count(tap_job_threads(job)) * s.room_bytes;
}

static void run(const tap_attention_job *job) {
    const tap_attention *a = &job->a;
    // A cache's unused room costs nothing.
    int64_t keys = 0;
    for (int64_t batch = 0; batch < a->query.batch; batch++) {
        keys = tap_max(keys, tap_visible_keys(a, batch, a->query.tokens - 1).end);
    }
    const spans s = cut(job, keys);
    const size_t key_cost = job->rows * (size_t)(job->keys.width + job->values.width) / 4;
    tap_threads *threads = tap_job_threads(job);
    tap_parallel_for(threads, job->head_count * s.count,
                     (size_t)tap_min(keys, SPAN_KEYS) * key_cost, attend_spans, &s);
    if (s.count > 1) {
        tap_parallel_for(threads, job->head_count, s.count * key_cost, merge_heads, &s);
    }
}

const tap_attention_method tap_attention_direct = {"attention_direct", workspace_bytes, run};
