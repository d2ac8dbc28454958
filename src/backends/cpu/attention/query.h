// One row on its way from a query to an output, whichever method does its products.

#ifndef TAP_BACKENDS_CPU_ATTENTION_QUERY_H
#define TAP_BACKENDS_CPU_ATTENTION_QUERY_H

#include "backends/cpu/attention/job.h"

typedef struct tap_query {
    int64_t batch;
    int64_t head;
    int64_t token;
    tap_key_range keys;
    tap_running_softmax softmax;
    float *vector; // ready, and scaled
    float *sums;   // of the values so far, each times its weight
} tap_query;

// Starts `count` rows from `first` of a head of keys, which is counted across the batch. Their
// vectors and sums are dense in the room that is given.
void tap_start_queries(const tap_attention_job *job, size_t head, size_t first, size_t count,
                       float *vectors, float *sums, tap_query *queries);

// The part of `block` that holds every key that any of the queries sees.
tap_key_range tap_keys_seen(const tap_query *queries, size_t count, tap_key_range block);

// Turns the dense rows of each query's products with the keys of `block` into weights, and shrinks
// the sums to match. The caller then adds the values to those.
void tap_weigh(const tap_attention_job *job, tap_query *queries, size_t count, tap_key_range block,
               float *scores, size_t stride);

// Writes the output of a query that has met all its keys. `room` is for TAP_CHUNK widened tokens.
void tap_finish_query(const tap_attention_job *job, size_t head, tap_query *query, float *room);

static inline tap_key_range tap_keys_within(tap_key_range a, tap_key_range b) {
    return (tap_key_range){tap_max(a.first, b.first), tap_min(a.end, b.end)};
}

static inline size_t tap_key_count(tap_key_range range) {
    return (size_t)tap_max(range.end - range.first, 0);
}

#endif
