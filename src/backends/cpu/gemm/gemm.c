// A chunk of rows and a block of panels stay in the second-level cache, and the next block is
// fetched while strips of the chunk pass over this one. A deep product is summed a slice of its
// depth at a time. The slices depend on the weights alone, so each sum is made in one order
// whatever the number of threads.

#include "backends/cpu/gemm/gemm.h"

#include <math.h>

#include "backends/cpu/gemm/rhs.h"

// Blocks and threads' shares are multiples of this many columns, which one row's tile spans.
enum { BLOCK_COLUMNS = TAP_GEMM_MAX_NR };

// A strip's results should still be in the first-level cache when its epilogue runs.
enum { STRIP_BYTES = 16 << 10, MOST_STRIP_ROWS = 192 };

// Rows by panels of one product.
typedef struct part {
    size_t product;
    size_t first_row;
    size_t end_row;
    size_t first_panel;
    size_t end_panel;
    size_t first_step; // of one slice, if this is a block
} part;

static const char *panel_at(const tap_gemm_work *work, size_t product, size_t first_step,
                            size_t panel) {
    const tap_gemm *gemm = work->gemm;
    const char *packed = gemm->packed ? gemm->packed : work->workspace + gemm->packed_offset;
    const size_t matrix = gemm->matrix_of ? gemm->matrix_of(gemm, product) : product;
    return packed + matrix * gemm->panels.count * gemm->panels.bytes +
           tap_slice_offset(&gemm->panels, first_step, panel);
}

static tap_gemm_job start_job(const tap_gemm_work *work, const part *block, char *room) {
    const tap_gemm *gemm = work->gemm;
    const tap_panels *panels = &gemm->panels;
    const size_t end = tap_min_size(block->end_panel * panels->layout.nr, gemm->rhs.columns);
    const size_t steps = tap_slice_length(panels, block->first_step);
    tap_gemm_job job = {
        .columns = end - block->first_panel * panels->layout.nr,
        .segments = tap_divide_up(steps, gemm->depth),
        .depth = tap_min_size(steps, gemm->depth),
        .b = panel_at(work, block->product, block->first_step, block->first_panel),
        .panel_bytes = tap_slice_bytes(panels, block->first_step),
        .is_result_far = work->is_result_far,
        .has_zero_points = panels->has_zero_points,
        .a_scale = work->lhs.scale,
        .a_zero_point = work->lhs.zero_point,
        .panel = &panels->layout,
    };
    if (gemm->expanded_bytes) {
        tap_expand_panels(panels, gemm->epilogue.kernels, job.b,
                          block->end_panel - block->first_panel, (float *)room);
        job.b = room;
        job.panel_bytes = panels->k_steps * panels->layout.nr * sizeof(float);
    }
    return job;
}

// Narrows a job whose rows have been located to the slice from k step `first`. The first slice adds
// the bias and the residual, the later ones add the result so far, and the last clamps.
static void take_slice(const tap_gemm *gemm, size_t first, tap_gemm_job *job) {
    const void **indirection = (const void **)job->indirection;
    const size_t skipped = first / gemm->depth;
    const size_t offset = first % gemm->depth * sizeof(float);
    for (size_t row = 0; indirection && row < job->rows; row++) {
        for (size_t i = 0; i < job->segments; i++) {
            indirection[row * job->segments + i] =
                (const char *)indirection[row * gemm->segments + skipped + i] + offset;
        }
    }
    job->a = indirection ? NULL : (const char *)job->a + offset;
    if (first) {
        job->epilogue.bias = NULL;
        job->epilogue.residual = job->c;
    }
    if (first + gemm->panels.slice_steps < gemm->panels.k_steps) {
        job->epilogue.low = -INFINITY;
        job->epilogue.high = INFINITY;
    }
}

// With the weights in the cache, it is the next strip's rows that would be waited for.
static void fetch_next_rows(tap_gemm_job *job) {
    const uintptr_t last =
        (uintptr_t)(job->indirection ? job->indirection[job->rows * job->segments - 1] : NULL);
    const uintptr_t first =
        (uintptr_t)(job->indirection ? job->indirection[job->segments - 1] : NULL);
    job->upcoming_bytes = job->indirection ? last - first : job->rows * job->a_row_bytes;
    job->upcoming = job->indirection ? last : (uintptr_t)job->a + job->upcoming_bytes;
}

// `upcoming` is the block that will be wanted next.
static void run_block(const tap_gemm_work *work, const part *block, const char *upcoming,
                      char *room) {
    const tap_gemm *gemm = work->gemm;
    const tap_panels *panels = &gemm->panels;
    const tap_epilogue_plan *epilogue = &gemm->epilogue;
    const size_t rows = block->end_row - block->first_row;
    const size_t bytes_per_row =
        tap_divide_up(gemm->block_panels * tap_slice_bytes(panels, 0), rows);
    const bool is_last = block->first_step + panels->slice_steps >= panels->k_steps;
    tap_gemm_job job = start_job(work, block, room);
    tap_strip strip = {&work->lhs, block->product, .room = room + gemm->expanded_bytes, &job};
    for (strip.first = block->first_row; strip.first < block->end_row; strip.first += strip.count) {
        // Keeps a short remainder of rows in this job, where the kernel can spread it over its last
        // tiles.
        const size_t rest = block->end_row - strip.first;
        strip.count = rest < gemm->strip_rows + gemm->kernel->mr ? rest : gemm->strip_rows;
        gemm->locate(gemm, &strip);
        tap_output_tile *y = &strip.result;
        if (!y->rows) {
            continue;
        }
        y->column += block->first_panel * panels->layout.nr;
        y->columns = job.columns;
        job.rows = y->rows;
        job.c = y->data =
            work->result + (y->row - work->result_row) * epilogue->columns + y->column;
        job.c_stride = y->row_step * epilogue->columns;
        job.epilogue = tap_kernel_epilogue_at(epilogue, work->node, y->row, y->column);
        if (panels->slice_steps < panels->k_steps) {
            take_slice(gemm, block->first_step, &job);
        }
        job.upcoming = (uintptr_t)upcoming + bytes_per_row * (strip.first - block->first_row);
        job.upcoming_bytes = bytes_per_row * strip.count;
        if (gemm->streams_rows) {
            fetch_next_rows(&job);
        }
        gemm->kernel->run(&job);
        if (is_last) {
            tap_run_epilogue(epilogue, work->node, y);
        }
    }
}

// What follows a block's weights in use. After the last, the next layer's usually follow in memory.
static const char *next_weights(const tap_gemm_work *work, const part *whole, const part *block) {
    const tap_panels *panels = &work->gemm->panels;
    const size_t next_step = block->first_step + panels->slice_steps;
    if (block->end_panel == whole->end_panel && next_step < panels->k_steps) {
        return panel_at(work, block->product, next_step, whole->first_panel);
    }
    if (block->end_panel == whole->end_panel && block->end_row < work->gemm->rows) {
        return panel_at(work, block->product, 0, whole->first_panel);
    }
    return panel_at(work, block->product, block->first_step, block->end_panel);
}

static void run_chunk(const tap_gemm_work *work, const part *whole, part block, char *room) {
    const tap_gemm *gemm = work->gemm;
    for (; block.first_step < gemm->panels.k_steps; block.first_step += gemm->panels.slice_steps) {
        for (block.first_panel = whole->first_panel; block.first_panel < whole->end_panel;
             block.first_panel = block.end_panel) {
            block.end_panel =
                tap_min_size(block.first_panel + gemm->block_panels, whole->end_panel);
            run_block(work, &block, next_weights(work, whole, &block), room);
        }
    }
}

static void run_part(const tap_gemm_work *work, const part *whole, char *room) {
    const tap_gemm *gemm = work->gemm;
    part chunk = *whole;
    size_t chunks = tap_divide_up(whole->end_row - whole->first_row, gemm->chunk_rows);
    for (; chunk.first_row < whole->end_row; chunk.first_row = chunk.end_row, chunks--) {
        const size_t even = tap_divide_up(whole->end_row - chunk.first_row, chunks);
        chunk.end_row =
            tap_min_size(chunk.first_row + tap_round_up(even, gemm->kernel->mr), whole->end_row);
        run_chunk(work, whole, chunk, room);
    }
}

// The rows, or else the panels, that threads take together.
static size_t item_size(const tap_gemm *gemm) {
    return gemm->shares_rows ? gemm->kernel->mr : BLOCK_COLUMNS / gemm->panels.layout.nr;
}

static size_t items_per_product(const tap_gemm *gemm) {
    return tap_divide_up(gemm->shares_rows ? gemm->rows : gemm->panels.count, item_size(gemm));
}

static void run_items(const void *context, size_t begin, size_t end, size_t worker) {
    const tap_gemm_work *work = context;
    const tap_gemm *gemm = work->gemm;
    const size_t items = items_per_product(gemm);
    for (size_t product = begin / items; product * items < end; product++) {
        const size_t first =
            (tap_max_size(begin, product * items) - product * items) * item_size(gemm);
        const size_t last = (end - product * items) * item_size(gemm);
        const size_t panels = gemm->panels.count;
        const part own = gemm->shares_rows
                             ? (part){product, first, tap_min_size(last, gemm->rows), 0, panels}
                             : (part){product, 0, gemm->rows, first, tap_min_size(last, panels)};
        run_part(work, &own, work->workspace + worker * gemm->worker_bytes);
    }
}

static void pack_range(const void *context, size_t begin, size_t end, size_t worker) {
    (void)worker;
    const tap_gemm_work *work = context;
    tap_pack_floats(&work->gemm->panels, tap_input(work->node, 1), begin, end,
                    work->workspace + work->gemm->packed_offset);
}

tap_gemm_work tap_gemm_start(const tap_step *step, tap_threads *threads, void *workspace) {
    const tap_gemm *gemm = step->state;
    const tap_panels *panels = &gemm->panels;
    tap_gemm_work work = {gemm, step->node, workspace, .result = tap_floats_out(step->node),
                          .is_result_far = gemm->has_large_result};
    work.lhs = tap_convert_lhs(&gemm->lhs, gemm->epilogue.kernels, step->node, threads,
                               work.workspace + gemm->lhs_offset);
    if (!gemm->packed) {
        tap_parallel_for(threads, panels->matrices * panels->count, panels->bytes / 8, pack_range,
                         &work);
    }
    return work;
}

void tap_gemm_run_rows(const tap_gemm_work *work, size_t first, size_t count, float *result,
                       size_t worker) {
    tap_gemm_work own = *work;
    own.result = result;
    own.result_row = first;
    own.is_result_far = false;
    run_part(&own, &(part){0, first, first + count, 0, own.gemm->panels.count},
             own.workspace + worker * own.gemm->worker_bytes);
}

static tap_status run(const tap_step *step, tap_environment *environment, void *workspace) {
    const tap_gemm *gemm = step->state;
    const tap_panels *panels = &gemm->panels;
    const tap_gemm_work work = tap_gemm_start(step, environment->threads, workspace);
    const size_t items = items_per_product(gemm);
    const size_t cycles = tap_max_size(gemm->rows, 16) * panels->count * panels->bytes / 64;
    tap_parallel_for(environment->threads, gemm->products * items, cycles / items, run_items,
                     &work);
    return NULL;
}

static void choose_blocking(const tap_cpu *cpu, tap_gemm *gemm, size_t row_bytes, bool expands) {
    const tap_panels *panels = &gemm->panels;
    const size_t tile_rows = gemm->kernel->mr;
    const size_t panel_bytes =
        expands ? panels->k_steps * panels->layout.nr * sizeof(float) : tap_slice_bytes(panels, 0);
    const size_t unit = BLOCK_COLUMNS / panels->layout.nr;
    const size_t matrix_bytes = panels->count * tap_max_size(panel_bytes, panels->bytes);
    gemm->chunk_rows = gemm->rows;
    gemm->block_panels = panels->count;
    if (matrix_bytes > cpu->l2_bytes / 4 || gemm->rows * row_bytes < matrix_bytes) {
        const size_t fitting = cpu->l2_bytes / 8 / panel_bytes;
        const bool is_deep = unit * panel_bytes > cpu->l2_bytes / 2;
        const size_t slices = tap_divide_up(panels->k_steps, panels->slice_steps);
        gemm->block_panels =
            is_deep ? tap_max_size(2 * fitting, 1) : tap_max_size(fitting / unit, 1) * unit;
        gemm->block_panels = tap_min_size(gemm->block_panels, panels->count);
        gemm->chunk_rows = tap_max_size(cpu->l2_bytes / 2 * slices / row_bytes, 256);
    } else {
        gemm->streams_rows = gemm->rows * row_bytes > cpu->l2_bytes / 2;
    }
    const size_t result_bytes = gemm->block_panels * panels->layout.nr * sizeof(float);
    const size_t strip_rows = tap_min_size(STRIP_BYTES / result_bytes, MOST_STRIP_ROWS);
    gemm->strip_rows = tap_max_size(strip_rows / (2 * tile_rows), 1) * 2 * tile_rows;
    // Each thread should read only its own part of the larger operand.
    gemm->shares_rows = gemm->rows * row_bytes > matrix_bytes || panels->count <= unit;
    gemm->expanded_bytes =
        expands ? tap_round_up(gemm->block_panels * panel_bytes, TAP_DATA_ALIGNMENT) : 0;
}

static bool is_thin(const tap_cpu *cpu, const tap_gemm *gemm) {
    enum { FEWEST_STEPS = 16 };
    return 4 * gemm->rhs.columns <= cpu->kernels.lanes && gemm->rhs.depth >= FEWEST_STEPS;
}

tap_status tap_gemm_prepare(const tap_cpu *cpu, tap_arena *arena, tap_gemm *gemm, tap_step *step) {
    const tap_node main = tap_main_node(step->node);
    const tap_node *node = &main;
    tap_method method = tap_method_for(cpu, node);
    // The panels of a TiledMatMul are the user's own.
    const bool has_own_panels = node->op == &tap_op_tiled_matmul;
    if (method.panel.format == TAP_PANELS_FLOATS && !has_own_panels && is_thin(cpu, gemm)) {
        method =
            (tap_method){"gemm_thin", &cpu->kernels.thin, TAP_LHS_AS_IS, cpu->kernels.thin.panel};
    }
    gemm->kernel = method.kernel;
    gemm->panels =
        tap_panels_for(cpu, &gemm->rhs, gemm->segments, method.panel, method.has_zero_points);
    if (!has_own_panels) {
        tap_slice_panels(cpu, &gemm->panels);
    }
    gemm->depth = gemm->panels.k_steps / gemm->segments;
    gemm->lhs = tap_lhs_for(node, method.conversion, gemm->kernel, gemm->depth);
    gemm->epilogue = tap_plan_epilogue(&cpu->kernels, step->node, gemm->bias);

    // Neighbouring windows overlap, so a row brings less into the cache than its whole depth.
    const size_t fresh = tap_tensor_count(tap_input(node, 0)) / gemm->rows;
    const size_t row_bytes = tap_dtype_bytes(
        gemm->kernel->lhs, tap_min_size(tap_max_size(fresh, 1), gemm->panels.k_steps));
    choose_blocking(cpu, gemm, row_bytes, method.expands);
    gemm->has_large_result = tap_tensor_bytes(tap_output(node, 0)) > cpu->l2_bytes / 4;
    const size_t room = (gemm->strip_rows + gemm->kernel->mr) * gemm->row_room;
    gemm->worker_bytes = gemm->expanded_bytes + tap_round_up(room, TAP_DATA_ALIGNMENT);
    gemm->lhs_offset = gemm->worker_bytes * tap_threads_count(cpu->base.environment->threads);
    gemm->packed_offset = gemm->lhs_offset + gemm->lhs.bytes;

    step->kernel = method.name;
    step->run = run;
    step->state = gemm;
    step->workspace_bytes = gemm->packed_offset;
    if (!tap_is_constant(node->inputs[1])) {
        step->workspace_bytes += tap_panels_bytes(&gemm->panels);
        return NULL;
    }
    const void *packed = NULL;
    TAP_TRY(tap_pack_rhs(cpu, node, &method, &gemm->panels, arena, &packed));
    gemm->packed = packed;
    return NULL;
}
