// MatMul and Gemm, of floats or of codes, MatMulNBits and TiledMatMul.

#include "ops/layers/matmul.h"

#include "backends/cpu/block_ops.h"
#include "backends/cpu/gemm/gemm.h"
#include "backends/cpu/products.h"
#include "ops/layers/tiled_matmul.h"
#include "ops/quantized/matmul_nbits.h"

typedef struct matmul {
    tap_gemm gemm;
    tap_product product;
} matmul;

// The LHS is transposed, so its rows are gathered.
static void gather_rows(const tap_gemm *gemm, const char *matrix, const tap_strip *strip) {
    const tap_product *p = &((const matmul *)gemm)->product;
    const tap_dtype dtype = gemm->kernel->lhs;
    const tap_shape shape = {2, {(int64_t)strip->count, (int64_t)p->depth}};
    const tap_view source = {dtype, (void *)matrix, (int64_t)strip->first, {1, p->a.column_stride}};
    const int64_t stride = (int64_t)(gemm->row_room / gemm->lhs.element_bytes);
    tap_copy_view(&shape, source, (tap_view){dtype, strip->room, 0, {stride, 1}});
    strip->job->a = strip->room;
    strip->job->a_row_bytes = gemm->row_room;
}

static void locate(const tap_gemm *gemm, tap_strip *strip) {
    const tap_product *p = &((const matmul *)gemm)->product;
    const size_t size = gemm->lhs.element_bytes;
    const char *matrix =
        strip->lhs->elements + (size_t)tap_matrix_offset(p, &p->a, strip->product) * size;
    strip->result = (tap_output_tile){strip->product * p->rows + strip->first, .rows = strip->count,
                                      .row_step = 1};
    if (gemm->row_room) {
        gather_rows(gemm, matrix, strip);
        return;
    }
    const bool has_blocks = tap_gives_blocks(gemm->lhs.conversion);
    strip->job->a_row_bytes = tap_divide_up(p->depth, has_blocks ? TAP_BLOCK_DEPTH : 1) * size;
    strip->job->a = matrix + strip->first * strip->job->a_row_bytes;
}

static size_t matrix_of(const tap_gemm *gemm, size_t product) {
    const tap_product *p = &((const matmul *)gemm)->product;
    return (size_t)tap_matrix_offset(p, &p->b, product) / (p->depth * p->columns);
}

static tap_status start(const tap_cpu *cpu, tap_arena *arena, tap_step *step,
                        const tap_tensor *right, const tap_gemm_params *params, size_t bias) {
    matmul *state = TAP_NEW(arena, matmul, 1);
    TAP_CHECK_ALLOC(state);
    tap_product *p = &state->product;
    TAP_TRY(tap_product_resolve(tap_input(step->node, 0), right, params, p));
    const size_t matrices = tap_tensor_count(right) / (p->depth * p->columns);
    if (matrices == 1 && !params->transA) {
        // Every product has the same RHS, so together they are one tall product.
        p->rows *= tap_shape_count(&p->batch);
        p->batch.rank = 0;
    }
    state->gemm = (tap_gemm){
        .products = tap_shape_count(&p->batch),
        .rows = p->rows,
        .segments = 1,
        .rhs = {matrices, p->depth, p->columns, p->depth * p->columns, (size_t)p->b.row_stride,
                (size_t)p->b.column_stride, TAP_ONE_TAP},
        .bias = bias,
        .row_room = params->transA ? tap_round_up(p->depth * sizeof(float), TAP_DATA_ALIGNMENT) : 0,
        .locate = locate,
        .matrix_of = matrix_of,
    };
    TAP_TRY(tap_gemm_prepare(cpu, arena, &state->gemm, step));
    // A product with a vector has one column, though its result has no such axis.
    state->gemm.epilogue.columns = p->columns;
    return NULL;
}

static bool accepts(const tap_node *node) {
    const tap_op *op = tap_product_op(node);
    return op == &tap_op_matmul || op == &tap_op_gemm || op == &tap_op_fused_matmul ||
           op == &tap_op_integer_matmul || op == &tap_op_block_matmul;
}

static tap_status prepare(const tap_cpu *cpu, tap_arena *arena, tap_step *step) {
    const tap_node main = tap_main_node(step->node);
    const tap_node *node = &main;
    const size_t bias = tap_is_integer_product(node) ? TAP_INTEGER_BIAS
                        : tap_is_block_product(node) ? TAP_BLOCK_BIAS
                                                     : TAP_NO_INPUT;
    return start(cpu, arena, step, tap_input(node, 1), node->params, bias);
}

const tap_routine tap_routine_matmul = {
    .accepts = accepts,
    .packed_inputs = TAP_INPUT(1),
    .prepare = prepare,
};

static bool accepts_nbits(const tap_node *node) {
    return tap_product_op(node) == &tap_op_matmul_nbits;
}

static tap_status prepare_nbits(const tap_cpu *cpu, tap_arena *arena, tap_step *step) {
    const tap_nbits_params *params = tap_main_node(step->node).params;
    const tap_tensor right = tap_tensor_plain(TAP_FLOAT32, &(tap_shape){2, {params->K, params->N}});
    return start(cpu, arena, step, &right, tap_op_matmul.defaults, TAP_NBITS_BIAS);
}

const tap_routine tap_routine_nbits = {
    .accepts = accepts_nbits,
    .packed_inputs = TAP_INPUT(1) | TAP_INPUT(TAP_NBITS_SCALES) | TAP_INPUT(TAP_NBITS_ZERO_POINTS),
    .prepare = prepare_nbits,
};

static bool accepts_tiled(const tap_node *node) {
    return tap_product_op(node) == &tap_op_tiled_matmul;
}

static tap_status prepare_tiled(const tap_cpu *cpu, tap_arena *arena, tap_step *step) {
    const tap_node main = tap_main_node(step->node);
    const tap_matrix weights = tap_tiled_matrix(&main);
    const tap_tensor right =
        tap_tensor_plain(TAP_FLOAT32, &(tap_shape){2, {weights.columns, weights.rows}});
    return start(cpu, arena, step, &right, tap_op_matmul.defaults, TAP_NO_INPUT);
}

const tap_routine tap_routine_tiled_matmul = {
    .accepts = accepts_tiled,
    .packed_inputs = TAP_INPUT(1),
    .prepare = prepare_tiled,
};
