#include "backends/cpu/attention/operands.h"

#include <string.h>

static const tap_heads *operand_of(const tap_attention *a, tap_attention_part part) {
    return part == TAP_QUERIES ? &a->query : part == TAP_KEYS ? &a->key : &a->value;
}

static bool is_rotated(const tap_attention *a, tap_attention_part part) {
    return a->rotation.pairs && part != TAP_VALUES;
}

bool tap_has_float_tables(const tap_node *node, const tap_rotation *rotation) {
    return tap_input(node, rotation->cosines)->dtype == TAP_FLOAT32 &&
           tap_input(node, rotation->cosines + 1)->dtype == TAP_FLOAT32;
}

void tap_rotate_token(const tap_kernels *kernels, const tap_node *node,
                      const tap_rotation *rotation, int64_t token, const float *x, float *y,
                      size_t width) {
    const size_t offset = tap_rotation_offset(node, rotation, token);
    const size_t pairs = (size_t)rotation->pairs;
    kernels->attention.rotate(x, tap_floats_in(node, rotation->cosines) + offset,
                              tap_floats_in(node, rotation->cosines + 1) + offset, pairs,
                              rotation->is_interleaved, y);
    if (x != y && 2 * pairs < width) {
        memcpy(y + 2 * pairs, x + 2 * pairs, (width - 2 * pairs) * sizeof *y);
    }
}

const float *tap_ready_token(const tap_attention_job *job, tap_attention_part part, int64_t batch,
                             int64_t head, int64_t token, float *room) {
    const tap_kernels *kernels = &job->cpu->kernels;
    const tap_attention *a = &job->a;
    const tap_heads *heads = operand_of(a, part);
    const size_t width = (size_t)heads->width;
    const float *x = tap_token_floats(heads, batch, head, token);
    if (tap_heads_exist(&a->biases[part])) {
        const tap_f32_operand bias = {tap_token_floats(&a->biases[part], 0, head, 0), 0, 1};
        kernels->binary[TAP_BINARY_ADD](&(tap_f32_operand){x, 0, 1}, &bias,
                                        &(tap_f32_matrix){room, 0, 1, width});
        x = room;
    }
    if (is_rotated(a, part)) {
        tap_rotate_token(kernels, job->node, &a->rotation, batch * heads->tokens + token, x, room,
                         width);
        x = room;
    }
    return x;
}

// The present that the workspace must hold, without data; or an empty tensor.
static tap_tensor spare_cache(const tap_attention *a, tap_attention_part part) {
    const tap_kv_cache *cache = &a->caches[part - TAP_KEYS];
    const bool is_needed =
        !tap_heads_exist(&cache->present) &&
        (cache->past.tokens || tap_heads_exist(&a->biases[part]) || is_rotated(a, part));
    const tap_heads heads = tap_heads_tokens(*operand_of(a, part), 0, is_needed ? a->total : 0);
    const tap_shape shape = tap_heads_shape(&heads);
    return tap_tensor_plain(TAP_FLOAT32, &shape);
}

size_t tap_spare_cache_bytes(const tap_attention_job *job) {
    size_t used = 0;
    for (tap_attention_part part = TAP_KEYS; part <= TAP_VALUES; part++) {
        const tap_tensor cache = spare_cache(&job->a, part);
        tap_reserve(&used, tap_tensor_bytes(&cache));
    }
    return used;
}

static void update_head(const tap_attention_job *job, tap_attention_part part, int64_t batch,
                        int64_t head) {
    const tap_kv_cache *cache = &job->a.caches[part - TAP_KEYS];
    if (!tap_heads_exist(&cache->present)) {
        return;
    }
    const int64_t kept = tap_carry_past(&job->a, cache, batch, head);
    for (int64_t token = 0; token < job->a.key.tokens; token++) {
        float *place = tap_token_floats(&cache->present, batch, head, kept + token);
        const float *ready = tap_ready_token(job, part, batch, head, token, place);
        if (ready != place) {
            memcpy(place, ready, (size_t)cache->present.width * sizeof *place);
        }
    }
}

static void update_heads(const void *context, size_t begin, size_t end, size_t worker) {
    (void)worker;
    const tap_attention_job *job = context;
    for (size_t i = begin; i < end; i++) {
        const int64_t head = (int64_t)(i / 2);
        update_head(job, i % 2 ? TAP_VALUES : TAP_KEYS, head / job->a.key.count,
                    head % job->a.key.count);
    }
}

void tap_update_caches(tap_attention_job *job, char *spare) {
    tap_attention *a = &job->a;
    size_t used = 0;
    size_t cost = 0;
    for (tap_attention_part part = TAP_KEYS; part <= TAP_VALUES; part++) {
        tap_kv_cache *cache = &a->caches[part - TAP_KEYS];
        tap_tensor room = spare_cache(a, part);
        if (tap_tensor_count(&room)) {
            room.data = spare + tap_reserve(&used, tap_tensor_bytes(&room));
            cache->present = tap_heads_of(&room, 0);
        }
        if (tap_heads_exist(&cache->present)) {
            *(part == TAP_KEYS ? &job->keys : &job->values) = cache->present;
            const int64_t written = tap_grows_in_place(cache) ? a->key.tokens : a->total;
            cost = tap_max_size(cost, (size_t)(written * cache->present.width) / 2 + 1);
        }
    }
    if (cost) {
        tap_parallel_for(tap_job_threads(job), 2 * job->head_count, cost, update_heads, job);
    }
}
