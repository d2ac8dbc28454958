// Reductions and global pools, over any axes of either layout. Each pass folds chunks of a fixed
// size along one span of reduced axes, so threads share even one long sum, and its error grows
// only with the logarithm of its length.

#include "ops/reduction/reduce.h"

#include "backends/cpu/routines/copy.h"
#include "ops/rules.h"

enum { ROW_CHUNK = 4096, COLUMN_CHUNK = 64, TILE_COLUMNS = 512 };

typedef struct form {
    const tap_op *op;
    tap_fold_kind kind;
    bool averages;
    bool takes_root;
    bool is_pool;
} form;

static const form forms[] = {
    {&tap_op_reduce_sum, TAP_FOLD_SUM},
    {&tap_op_reduce_mean, TAP_FOLD_SUM, .averages = true},
    {&tap_op_reduce_sum_square, TAP_FOLD_SQUARES},
    {&tap_op_reduce_l2, TAP_FOLD_SQUARES, .takes_root = true},
    {&tap_op_reduce_max, TAP_FOLD_MAX},
    {&tap_op_reduce_min, TAP_FOLD_MIN},
    {&tap_op_global_average_pool, TAP_FOLD_SUM, .averages = true, .is_pool = true},
    {&tap_op_global_max_pool, TAP_FOLD_MAX, .is_pool = true},
};

// Turns [outer][extent][inner] into [outer][chunks][inner].
typedef struct pass {
    tap_fold_kind kind;
    tap_lanes lanes;
    size_t chunk_size;
    size_t chunks;
    size_t offset; // of its results in the workspace
} pass;

typedef struct reduction {
    const tap_kernels *kernels;
    const form *form;
    pass *passes;
    size_t pass_count;
    const tap_copy *reordering; // NULL if the last pass leaves the results in the output's order
} reduction;

typedef struct job {
    const tap_kernels *kernels;
    const pass *pass;
    const float *x;
    float *y;
} job;

static const form *form_of(const tap_node *node) {
    for (size_t i = 0; i < TAP_COUNT_OF(forms); i++) {
        if (forms[i].op == node->op) {
            return &forms[i];
        }
    }
    return NULL;
}

static bool accepts(const tap_node *node) {
    return form_of(node) && tap_is_tunable(node);
}

static void fold_tiles(const void *context, size_t begin, size_t end, size_t worker) {
    (void)worker;
    const job *j = context;
    const pass *p = j->pass;
    const size_t inner = p->lanes.inner;
    const size_t tiles = tap_divide_up(inner, TILE_COLUMNS);
    for (size_t item = begin; item < end; item++) {
        const size_t result = item / tiles;
        const size_t column = item % tiles * TILE_COLUMNS;
        const size_t first = result % p->chunks * p->chunk_size;
        const size_t length = tap_min_size(p->chunk_size, p->lanes.extent - first);
        const float *x = j->x + (result / p->chunks * p->lanes.extent + first) * inner + column;
        if (inner == 1) {
            j->y[result] = j->kernels->fold_row(p->kind, x, length, 0);
        } else {
            const tap_f32_matrix tile = {(float *)x, inner, length,
                                         tap_min_size(TILE_COLUMNS, inner - column)};
            j->kernels->fold_columns(p->kind, &tile, NULL, j->y + result * inner + column);
        }
    }
}

static void finish(const reduction *state, const tap_node *node) {
    float *y = tap_floats_out(node);
    const size_t count = tap_tensor_count(tap_output(node, 0));
    if (state->form->averages) {
        const size_t terms = tap_tensor_count(tap_input(node, 0)) / count;
        state->kernels->binary[TAP_BINARY_DIV](&(tap_f32_operand){y, 0, 1},
                                               &(tap_f32_operand){&(float){(float)terms}},
                                               &(tap_f32_matrix){y, 0, 1, count});
    }
    if (state->form->takes_root) {
        state->kernels->unary[TAP_UNARY_SQRT](y, y, count, &(tap_unary_params){TAP_UNARY_SQRT});
    }
}

static tap_status run(const tap_step *step, tap_environment *environment, void *workspace) {
    const reduction *state = step->state;
    const float *x = tap_floats_in(step->node, 0);
    for (size_t i = 0; i < state->pass_count; i++) {
        const pass *p = &state->passes[i];
        const bool is_final = i + 1 == state->pass_count && !state->reordering;
        const job j = {state->kernels, p, x,
                       is_final ? tap_floats_out(step->node) : (float *)workspace + p->offset};
        const size_t tiles = tap_divide_up(p->lanes.inner, TILE_COLUMNS);
        const size_t tile_size = p->lanes.extent / p->chunks * (p->lanes.inner / tiles);
        tap_parallel_for(environment->threads, p->lanes.outer * p->chunks * tiles,
                         tile_size / 4 + 32, fold_tiles, &j);
        x = j.y;
    }
    if (state->reordering) {
        tap_copy_execute(state->reordering, environment->threads, x, tap_floats_out(step->node));
    }
    finish(state, step->node);
    return NULL;
}

// Adds the passes that fold the extent of `lanes`. `*room` counts the floats that passes write.
static tap_status add_passes(reduction *state, tap_lanes lanes, tap_arena *arena, size_t *room) {
    do {
        const tap_fold_kind kind = state->form->kind;
        pass p = {state->pass_count && kind == TAP_FOLD_SQUARES ? TAP_FOLD_SUM : kind, lanes};
        p.chunk_size = lanes.inner == 1 ? ROW_CHUNK : COLUMN_CHUNK;
        p.chunks = lanes.extent = tap_divide_up(lanes.extent, p.chunk_size);
        p.offset = *room;
        *room += lanes.outer * p.chunks * lanes.inner;
        TAP_APPEND(arena, state->passes, state->pass_count, p);
    } while (lanes.extent > 1);
    return NULL;
}

// The passes leave `folded`, which has the input's layout. The output has ONNX's.
static tap_status plan_reordering(reduction *state, const tap_tensor *folded, tap_arena *arena) {
    const tap_tensor y = tap_tensor_plain(folded->dtype, &folded->shape);
    const tap_strided_copy strided_copy = tap_strided_copy_simplify(
        &(tap_strided_copy){folded, &y, y.shape, tap_tensor_view(folded), tap_tensor_view(&y)});
    if (!tap_strided_copy_is_contiguous(&strided_copy)) {
        const tap_copy copy = tap_copy_plan(state->kernels, &strided_copy, true);
        state->reordering = tap_arena_copy(arena, &copy, sizeof copy);
        TAP_CHECK_ALLOC(state->reordering);
    }
    return NULL;
}

static tap_status prepare(const tap_cpu *cpu, tap_arena *arena, tap_step *step) {
    reduction *state = TAP_NEW(arena, reduction, 1);
    TAP_CHECK_ALLOC(state);
    *state = (reduction){&cpu->kernels, form_of(step->node)};
    tap_tensor folded = *tap_input(step->node, 0);
    unsigned axes = ~3U;
    if (!state->form->is_pool) {
        TAP_TRY(tap_reduce_axes(step->node, &axes));
    }
    size_t room = 0;
    do {
        unsigned span = 0;
        TAP_TRY(add_passes(state, tap_first_stored_lanes(&folded, axes, &span), arena, &room));
        folded.shape = tap_shape_collapse(&folded.shape, span);
    } while (tap_tensor_count(&folded) > tap_tensor_count(tap_output(step->node, 0)));
    TAP_TRY(plan_reordering(state, &folded, arena));
    *step = (tap_step){step->node, "reduce", run, state, room * sizeof(float)};
    return NULL;
}

const tap_routine tap_routine_reduce = {
    .accepts = accepts,
    .layout = {.as_given = TAP_INPUT(0)},
    .prepare = prepare,
};
