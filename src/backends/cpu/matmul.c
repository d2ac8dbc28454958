#include "ops/layers/matmul.h"

#include "backends/cpu/gemm.h"

typedef struct matmul {
    tap_gemm gemm;
    tap_product product;
} matmul;

static void locate_rows(const tap_gemm *gemm, const tap_gemm_rows *rows) {
    const tap_product *p = &((const matmul *)gemm)->product;
    const float *matrix = rows->input + tap_matrix_offset(p, &p->a, rows->product);
    for (size_t r = 0; r < rows->count; r++) {
        const float *row = matrix + (rows->first + r) * (size_t)p->a.row_stride;
        float *copy = rows->patch + r * gemm->patch_floats;
        for (size_t k = 0; k < gemm->patch_floats; k++) {
            copy[k] = row[k * (size_t)p->a.column_stride];
        }
        rows->pointers[r] = gemm->patch_floats ? copy : row;
    }
}

static size_t matrix_of(const tap_gemm *gemm, size_t product) {
    const tap_product *p = &((const matmul *)gemm)->product;
    return (size_t)tap_matrix_offset(p, &p->b, product) / (p->depth * p->columns);
}

static bool accepts(const tap_node *node) {
    return node->op == &tap_op_cpu_matmul;
}

static tap_status prepare(const tap_cpu *cpu, tap_arena *arena, tap_step *step) {
    const tap_node *node = step->node;
    const tap_gemm_params *params = ((const tap_fused_params *)node->params)->base;
    matmul *state = TAP_NEW(arena, matmul, 1);
    TAP_CHECK_ALLOC(state);
    tap_product *p = &state->product;
    TAP_TRY(tap_product_resolve(tap_input(node, 0), tap_input(node, 1), params, p));
    const size_t matrices = tap_tensor_count(tap_input(node, 1)) / (p->depth * p->columns);
    if (matrices == 1 && !params->transA) {
        // Every product has the same right-hand matrix, so together they are one tall product.
        p->rows *= tap_shape_count(&p->batch);
        p->batch.rank = 0;
        p->a.row_stride = (int64_t)p->depth;
    }
    state->gemm = (tap_gemm){
        .products = tap_shape_count(&p->batch),
        .rows = p->rows,
        .segments = 1,
        .depth = p->depth,
        .patch_floats = params->transA ? p->depth : 0,
        .panels = {.matrices = matrices,
                   .segments = 1,
                   .depth = p->depth,
                   .columns = p->columns,
                   .depth_stride = (size_t)p->b.row_stride,
                   .column_stride = (size_t)p->b.column_stride},
        .output_stride = p->columns,
        .product_stride = p->rows * p->columns,
        .locate_rows = locate_rows,
        .matrix_of = matrix_of,
    };
    step->kernel = "gemm";
    return tap_gemm_prepare(cpu, arena, &state->gemm, step);
}

const tap_routine tap_routine_matmul = {
    .accepts = accepts,
    .packed_inputs = TAP_INPUT(1),
    .prepare = prepare,
};
