// Attention for many rows. A task takes a band of one head's rows through all the keys, a block at
// a time. It packs each block for itself, so the workspace does not grow with the sequence, and
// then scores, weighs and mixes a strip of rows at a time, so the scores never leave the cache.

#include <math.h>
#include <string.h>

#include "backends/cpu/attention/query.h"

enum {
    STRIP_TILES = 4,
    MOST_BLOCK_KEYS = 512,
    MOST_BAND_ROWS = 768,
    TASKS_PER_THREAD = 3,
};

typedef struct tiling {
    const tap_attention_job *job;
    size_t strip_rows;
    size_t band_rows; // a multiple of those
    size_t band_count;
    size_t block_keys; // whole panels
    // Offsets in the room of one worker, and its size.
    size_t queries;
    size_t vectors;
    size_t sums;
    size_t keys;
    size_t values;
    size_t scores;
    size_t widened;
    size_t bytes;
} tiling;

// One worker's room, with one block in it.
typedef struct block {
    tap_key_range range;
    float *keys;
    float *values;
    float *scores;
    float *widened;
} block;

static tiling tile(const tap_attention_job *job) {
    const tap_gemm_kernel *gemm = &job->cpu->kernels.floats;
    const size_t key_bytes = (size_t)job->keys.width * sizeof(float);
    const size_t value_bytes = (size_t)job->values.width * sizeof(float);
    // The block, and the band, may each fill a quarter of the cache.
    const size_t fitting = tap_max_size(job->cpu->l2_bytes / 4 / (key_bytes + value_bytes), 1);
    tiling t = {job, STRIP_TILES * gemm->mr};
    t.block_keys = tap_round_up(tap_min_size(fitting, MOST_BLOCK_KEYS), gemm->panel.nr);

    const size_t threads = tap_threads_count(tap_job_threads(job));
    const size_t tasks = threads > 1 ? TASKS_PER_THREAD * threads : 1;
    const size_t bands =
        tap_max_size(tap_divide_up(job->rows, tap_min_size(fitting, MOST_BAND_ROWS)),
                     tap_divide_up(tasks, job->head_count));
    t.band_rows = tap_round_up(tap_divide_up(job->rows, bands), t.strip_rows);
    t.band_count = tap_divide_up(job->rows, t.band_rows);

    const size_t keys =
        tap_min_size(t.block_keys, tap_round_up((size_t)job->a.total, gemm->panel.nr));
    const size_t line_bytes = gemm->panel.nr * sizeof(float);
    t.queries = tap_reserve(&t.bytes, t.band_rows * sizeof(tap_query));
    t.vectors = tap_reserve(&t.bytes, t.band_rows * key_bytes);
    t.sums = tap_reserve(&t.bytes, t.band_rows * value_bytes);
    t.keys = tap_reserve(&t.bytes, keys * key_bytes);
    t.values = tap_reserve(&t.bytes, keys * tap_round_up(value_bytes, line_bytes));
    t.scores = tap_reserve(&t.bytes, t.strip_rows * tap_odd_stride(keys) * sizeof(float));
    t.widened = tap_reserve(&t.bytes, tap_widened_bytes(job, tap_max_size(keys, TAP_CHUNK)));
    return t;
}

// Packs a matrix whose element at [line][column] lies at those steps, one of which is 1.
static void pack(const tap_kernels *kernels, const float *x, size_t line_step, size_t column_step,
                 size_t lines, size_t columns, float *panel) {
    const size_t width = kernels->floats.panel.nr;
    const tap_f32_operand one = {&(float){1}};
    for (size_t first = 0; first < columns; first += width, panel += lines * width) {
        const size_t count = tap_min_size(width, columns - first);
        const float *corner = x + first * column_step;
        if (count < width) {
            memset(panel, 0, lines * width * sizeof *panel);
        }
        if (column_step == 1) {
            kernels->binary[TAP_BINARY_MUL](&(tap_f32_operand){corner, line_step, 1}, &one,
                                            &(tap_f32_matrix){panel, width, lines, count});
        } else {
            kernels->transpose(corner, column_step, panel, width, count, lines);
        }
    }
}

static void pack_block(const tap_attention_job *job, size_t head, const block *b) {
    const tap_kernels *kernels = &job->cpu->kernels;
    const tap_tokens keys = tap_tokens_of(job, &job->keys, head, b->range, b->widened);
    pack(kernels, keys.data, (size_t)job->keys.view.strides[3], keys.stride, keys.width, keys.count,
         b->keys);
    const tap_tokens values = tap_tokens_of(job, &job->values, head, b->range, b->widened);
    pack(kernels, values.data, values.stride, 1, values.count, values.width, b->values);
}

static void attend_strip(const tap_attention_job *job, const block *b, tap_query *queries,
                         size_t rows) {
    const tap_gemm_kernel *gemm = &job->cpu->kernels.floats;
    tap_key_range seen = tap_keys_seen(queries, rows, b->range);
    if (!tap_key_count(seen)) {
        return;
    }
    const size_t skipped = (size_t)(seen.first - b->range.first) / gemm->panel.nr * gemm->panel.nr;
    seen.first = b->range.first + (int64_t)skipped;
    const size_t key_width = (size_t)job->keys.width;
    const size_t value_width = (size_t)job->values.width;
    const size_t line_bytes = gemm->panel.nr * sizeof(float);
    const size_t stride = tap_odd_stride(tap_key_count(seen));
    gemm->run(&(tap_gemm_job){
        .rows = rows,
        .columns = tap_key_count(seen),
        .segments = 1,
        .depth = key_width,
        .a = queries->vector,
        .a_row_bytes = key_width * sizeof(float),
        .b = b->keys + skipped * key_width,
        .panel_bytes = key_width * line_bytes,
        .c = b->scores,
        .c_stride = stride,
        .epilogue = {.low = -INFINITY, .high = INFINITY},
    });
    tap_weigh(job, queries, rows, seen, b->scores, stride);
    gemm->run(&(tap_gemm_job){
        .rows = rows,
        .columns = value_width,
        .segments = 1,
        .depth = tap_key_count(seen),
        .a = b->scores,
        .a_row_bytes = stride * sizeof(float),
        .b = b->values + skipped * gemm->panel.nr,
        .panel_bytes = tap_key_count(b->range) * line_bytes,
        .c = queries->sums,
        .c_stride = value_width,
        .epilogue = {.residual = queries->sums, .low = -INFINITY, .high = INFINITY},
    });
}

static void attend_band(const tiling *t, size_t head, size_t first, char *room) {
    const tap_attention_job *job = t->job;
    const size_t rows = tap_min_size(t->band_rows, job->rows - first);
    const int64_t step = (int64_t)t->block_keys;
    tap_query *queries = (tap_query *)(room + t->queries);
    float *widened = (float *)(room + t->widened);
    tap_start_queries(job, head, first, rows, (float *)(room + t->vectors),
                      (float *)(room + t->sums), queries);
    const tap_key_range seen = tap_keys_seen(queries, rows, (tap_key_range){0, job->a.total});
    for (int64_t key = seen.first / step * step; key < seen.end; key += step) {
        const block b = {{key, tap_min(key + step, seen.end)},
                         (float *)(room + t->keys),
                         (float *)(room + t->values),
                         (float *)(room + t->scores),
                         widened};
        pack_block(job, head, &b);
        for (size_t row = 0; row < rows; row += t->strip_rows) {
            attend_strip(job, &b, queries + row, tap_min_size(t->strip_rows, rows - row));
        }
    }
    for (size_t row = 0; row < rows; row++) {
        tap_finish_query(job, head, &queries[row], widened);
    }
}

static void attend_bands(const void *context, size_t begin, size_t end, size_t worker) {
    const tiling *t = context;
    for (size_t i = begin; i < end; i++) {
        // Later rows see more keys if attention is causal, so they go first.
        const size_t band = t->band_count - 1 - i % t->band_count;
        attend_band(t, i / t->band_count, band * t->band_rows,
                    t->job->workspace + worker * t->bytes);
    }
}

static size_t workspace_bytes(const tap_attention_job *job) {
    return tap_threads_count(tap_job_threads(job)) * tile(job).bytes;
}

static void run(const tap_attention_job *job) {
    const tiling t = tile(job);
    const size_t row_work = (size_t)(job->a.total * (job->keys.width + job->values.width));
    tap_parallel_for(tap_job_threads(job), job->head_count * t.band_count,
                     t.band_rows * row_work / job->cpu->kernels.lanes, attend_bands, &t);
}

const tap_attention_method tap_attention_tiled = {"attention_tiled", workspace_bytes, run};
