// What the parts of the attention routine share.
//
// The queries that read one head of keys are that head's rows, ordered by token and then by head.
// Each row meets its keys in blocks whose bounds depend on the shapes alone, so a result does not
// depend on how the rows are shared among threads.

#ifndef TAP_BACKENDS_CPU_ATTENTION_JOB_H
#define TAP_BACKENDS_CPU_ATTENTION_JOB_H

#include "backends/cpu/attention/block_cache.h"
#include "backends/cpu/attention/fused.h"
#include "backends/cpu/routine.h"
#include "quant/gguf.h"

// Its floats are float32, but for keys and values that no cache is made from, which may be float16
// or blocks. While planning it has no data and no workspace.
typedef struct tap_attention_job {
    const tap_cpu *cpu;
    const tap_node *node;
    tap_attention a;
    tap_spelling spelling;
    tap_heads keys; // old and new, once the caches are updated
    tap_heads values;
    size_t head_count; // of keys, across the batch
    size_t rows;       // of each
    char *workspace;
} tap_attention_job;

// A way to fill the output from updated caches.
typedef struct tap_attention_method {
    const char *name;
    size_t (*workspace_bytes)(const tap_attention_job *job);
    void (*run)(const tap_attention_job *job);
} tap_attention_method;

// For many rows: packs blocks of keys and values for the GEMM kernel.
extern const tap_attention_method tap_attention_tiled;
// For at most TAP_FEW_ROWS, and keys that are not transposed: reads them where they lie.
extern const tap_attention_method tap_attention_direct;
enum { TAP_FEW_ROWS = 8 };

static inline tap_threads *tap_job_threads(const tap_attention_job *job) {
    return job->cpu->base.environment->threads;
}

// Adds aligned room to the `*used` bytes of a workspace, and returns its offset.
static inline size_t tap_reserve(size_t *used, size_t bytes) {
    const size_t offset = *used;
    *used += tap_round_up(bytes, TAP_DATA_ALIGNMENT);
    return offset;
}

static inline int64_t tap_heads_offset(const tap_heads *heads, int64_t batch, int64_t head,
                                       int64_t token) {
    const int64_t *strides = heads->view.strides;
    return heads->view.offset + batch * strides[0] + head * strides[1] + token * strides[2];
}

static inline float *tap_token_floats(const tap_heads *heads, int64_t batch, int64_t head,
                                      int64_t token) {
    return (float *)heads->view.data + tap_heads_offset(heads, batch, head, token);
}

// The room that tap_tokens_of needs for `count` keys or values.
static inline size_t tap_widened_bytes(const tap_attention_job *job, size_t count) {
    const bool is_narrow =
        job->keys.view.dtype != TAP_FLOAT32 || job->values.view.dtype != TAP_FLOAT32;
    const size_t width = (size_t)tap_max(job->keys.width, job->values.width);
    return is_narrow ? count * width * sizeof(float) : 0;
}

// Some tokens of one head of the job's keys or values, where they lie or widened into `room`.
// `head` counts across the batch.
static inline tap_tokens tap_tokens_of(const tap_attention_job *job, const tap_heads *heads,
                                       size_t head, tap_key_range range, float *room) {
    const int64_t offset = tap_heads_offset(heads, (int64_t)head / heads->count,
                                            (int64_t)head % heads->count, range.first);
    const size_t stride = (size_t)heads->view.strides[2];
    const size_t count = (size_t)(range.end - range.first);
    const size_t width = (size_t)heads->width;
    if (heads->view.dtype == TAP_FLOAT32) {
        return (tap_tokens){(const float *)heads->view.data + offset, stride, count, width};
    }
    const tap_kernels *kernels = &job->cpu->kernels;
    const size_t bits = tap_dtype_bits(heads->view.dtype);
    for (size_t i = 0, at = (size_t)offset; i < count; i++, at += stride) {
        if (heads->view.dtype == TAP_FLOAT16) {
            kernels->widen_f16((const uint16_t *)heads->view.data + at, room + i * width, width);
        } else {
            kernels->widen_blocks((const uint8_t *)heads->view.data +
                                      at / TAP_BLOCK_DEPTH * tap_gguf_block_bytes(bits),
                                  bits, room + i * width, width / TAP_BLOCK_DEPTH);
        }
    }
    return (tap_tokens){room, width, count, width};
}

#endif
