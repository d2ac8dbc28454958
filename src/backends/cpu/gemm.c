// A block of panels stays in the second-level cache while every tile of rows passes over it, and
// the next block is fetched meanwhile. The depth is never split, so each sum is made in one order
// whatever the number of threads.

#include "backends/cpu/gemm.h"

#include <math.h>

enum { CACHE_LINE = 64 };

// Part of one product: tiles of rows by panels of columns.
typedef struct region {
    size_t product;
    size_t first_tile;
    size_t end_tile;
    size_t first_panel;
    size_t end_panel;
} region;

static size_t tile_count(const tap_gemm *gemm) {
    return tap_divide_up(gemm->rows, gemm->kernels->gemm_rows);
}

static const char *panel_at(const tap_work *work, size_t product, size_t panel) {
    const tap_gemm *gemm = work->state;
    const char *packed = gemm->packed ? gemm->packed : work->workspace + gemm->packed_offset;
    const size_t matrix = gemm->matrix_of ? gemm->matrix_of(gemm, product) : product;
    return packed +
           (matrix * tap_panel_count(&gemm->panels) + panel) * tap_panel_bytes(&gemm->panels);
}

// Panels that are kept narrow are widened a block at a time, and stay in the cache while used.
static const float *load_block(const tap_work *work, const region *block, void *room) {
    const tap_gemm *gemm = work->state;
    const void *panels = panel_at(work, block->product, block->first_panel);
    if (!gemm->expanded_bytes) {
        return panels;
    }
    tap_expand_panels(&gemm->panels, gemm->kernels, panels, block->end_panel - block->first_panel,
                      room);
    return room;
}

// Multiplies located rows by the panels of a block. `tile` carries what all its calls share.
static void run_rows(const tap_work *work, const region *block, size_t first_row,
                     tap_gemm_tile *tile) {
    const tap_gemm *gemm = work->state;
    const tap_activation *f = &((const tap_fused_params *)work->node->params)->activation;
    const float *bias = tap_floats_in(work->node, TAP_BIAS_INPUT);
    const float *residual = tap_floats_in(work->node, TAP_RESIDUAL_INPUT);
    float *output = tap_floats_out(work->node);
    const size_t width = gemm->panels.width;
    const size_t begin = block->first_panel * width;
    const size_t end = tap_min_size(block->end_panel * width, gemm->panels.columns);
    const size_t corner = block->product * gemm->product_stride + first_row * gemm->output_stride;
    const float *panels = tile->b;
    for (size_t column = begin; column < end; column += width) {
        tile->columns = tap_min_size(width, end - column);
        tile->bias = bias ? bias + block->product * gemm->bias_stride + column : NULL;
        tile->residual = residual ? residual + corner + column : NULL;
        tile->c = output + corner + column;
        gemm->kernels->gemm(tile);
        tile->b += tap_panel_floats(&gemm->panels);
        tile->upcoming += tile->upcoming_step * tile->segments * (tile->depth / 4);
    }
    tile->b = panels;
    for (size_t row = 0; f->kind != TAP_UNARY_CLAMP && row < tile->rows; row++) {
        float *line = output + corner + row * gemm->output_stride + begin;
        gemm->kernels->unary[f->kind](line, line, end - begin, f->alpha, f->beta);
    }
}

static void run_block(const tap_work *work, const region *block, size_t worker) {
    const tap_gemm *gemm = work->state;
    const tap_activation *f = &((const tap_fused_params *)work->node->params)->activation;
    const size_t tile_rows = gemm->kernels->gemm_rows;
    char *room = work->workspace + worker * gemm->worker_bytes;
    tap_gemm_rows rows = {
        .input = tap_floats_in(work->node, 0),
        .product = block->product,
        .pointers = (const float **)(room + gemm->expanded_bytes),
    };
    rows.patch = (float *)(rows.pointers + gemm->segments * tile_rows);
    // The pace at which the next block arrives just as this one is finished.
    const size_t pace = tap_dtype_bytes(gemm->panels.kept_as, 4) * gemm->panels.width /
                        (block->end_tile - block->first_tile);
    tap_gemm_tile tile = {
        .segments = gemm->segments,
        .depth = gemm->depth,
        .a = rows.pointers,
        .b = load_block(work, block, room),
        .c_stride = gemm->output_stride,
        .low = f->kind == TAP_UNARY_CLAMP ? f->alpha : -INFINITY,
        .high = f->kind == TAP_UNARY_CLAMP ? f->beta : INFINITY,
        .upcoming = (uintptr_t)panel_at(work, block->product, block->end_panel),
        .upcoming_step = pace <= CACHE_LINE ? pace : 0,
    };
    for (size_t t = block->first_tile; t < block->end_tile; t++) {
        rows.first = t * tile_rows;
        tile.rows = rows.count = tap_min_size(tile_rows, gemm->rows - rows.first);
        gemm->locate_rows(gemm, &rows);
        run_rows(work, block, rows.first, &tile);
    }
}

// Threads share out the larger operand, so that each reads only its own part of that.
static bool splits_rows(const tap_gemm *gemm) {
    return gemm->rows > gemm->panels.columns;
}

static size_t items_per_product(const tap_gemm *gemm) {
    return splits_rows(gemm) ? tile_count(gemm) : tap_panel_count(&gemm->panels);
}

static void run_items(const void *context, size_t begin, size_t end, size_t worker) {
    const tap_work *work = context;
    const tap_gemm *gemm = work->state;
    const size_t items = items_per_product(gemm);
    for (size_t product = begin / items; product * items < end; product++) {
        const size_t first = tap_max_size(begin, product * items) - product * items;
        const size_t last = tap_min_size(end - product * items, items);
        const region part = splits_rows(gemm)
                                ? (region){product, first, last, 0, tap_panel_count(&gemm->panels)}
                                : (region){product, 0, tile_count(gemm), first, last};
        for (region block = part; block.first_panel < part.end_panel;
             block.first_panel = block.end_panel) {
            block.end_panel = tap_min_size(block.first_panel + gemm->block_panels, part.end_panel);
            run_block(work, &block, worker);
        }
    }
}

static void pack_range(const void *context, size_t begin, size_t end, size_t worker) {
    (void)worker;
    const tap_work *work = context;
    const tap_gemm *gemm = work->state;
    tap_pack_panels(&gemm->panels, tap_input(work->node, 1), begin, end,
                    work->workspace + gemm->packed_offset);
}

static tap_status run(const tap_step *step, tap_environment *environment, void *workspace) {
    const tap_gemm *gemm = step->state;
    const tap_work work = {step->node, gemm, workspace};
    const size_t panels = tap_panel_count(&gemm->panels);
    const size_t panel_floats = tap_panel_floats(&gemm->panels);
    if (!gemm->packed) {
        tap_parallel_for(environment->threads, gemm->panels.matrices * panels, panel_floats,
                         pack_range, &work);
    }
    const size_t items = items_per_product(gemm);
    const size_t cycles = tap_max_size(gemm->rows, 4) * panels * panel_floats / 16;
    tap_parallel_for(environment->threads, gemm->products * items, cycles / items, run_items,
                     &work);
    return NULL;
}

static tap_dtype choose_keeping(const tap_backend *backend, const tap_node *node) {
    const tap_options *options = &backend->environment->options;
    const tap_value *right = node->inputs[1];
    const bool may_round = right->kind == TAP_VALUE_WEIGHT && node->duty == TAP_DUTY_NONE;
    if (may_round && options->weights) {
        return options->weights;
    }
    const bool is_half =
        right->tensor.dtype == TAP_FLOAT16 ||
        (may_round && right->tensor.dtype == TAP_FLOAT32 && backend->precision == TAP_FLOAT16);
    return is_half ? TAP_FLOAT16 : TAP_FLOAT32;
}

tap_status tap_gemm_prepare(const tap_cpu *cpu, tap_arena *arena, tap_gemm *gemm, tap_step *step) {
    const tap_environment *environment = cpu->base.environment;
    gemm->kernels = cpu->kernels;
    gemm->panels.width = (uint32_t)cpu->kernels->gemm_columns;
    gemm->panels.kept_as = choose_keeping(&cpu->base, step->node);
    const size_t panel_bytes = tap_panel_floats(&gemm->panels) * sizeof(float);
    gemm->block_panels = tap_max_size(cpu->l2_bytes / 3 / panel_bytes, 1);
    if (gemm->panels.kept_as != TAP_FLOAT32) {
        gemm->expanded_bytes = gemm->block_panels * panel_bytes;
    }
    const size_t row_bytes = gemm->segments * sizeof(float *) + gemm->patch_floats * sizeof(float);
    gemm->worker_bytes = tap_round_up(gemm->expanded_bytes + cpu->kernels->gemm_rows * row_bytes,
                                      TAP_DATA_ALIGNMENT);
    gemm->packed_offset = gemm->worker_bytes * tap_threads_count(environment->threads);

    const tap_value *right = step->node->inputs[1];
    const tap_packing packing = tap_panel_packing(&gemm->panels);
    step->run = run;
    step->state = gemm;
    step->workspace_bytes = gemm->packed_offset + (tap_is_constant(right) ? 0 : packing.bytes);
    if (tap_is_constant(right)) {
        const void *packed = NULL;
        TAP_TRY(tap_pack_constant(environment->weights, right, &packing, arena, &packed));
        gemm->packed = packed;
    }
    return NULL;
}
