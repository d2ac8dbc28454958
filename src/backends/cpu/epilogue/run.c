#include "backends/cpu/epilogue/run.h"

#include <math.h>
#include <string.h>

static void run_unary(const tap_kernels *kernels, const tap_unary_params *f,
                      const tap_f32_operand *x, const tap_f32_matrix *y) {
    tap_unary_kernel *kernel = kernels->unary[f->kind];
    if (x->row_stride == y->columns && y->stride == y->columns) {
        kernel(x->data, y->data, y->rows * y->columns, f);
        return;
    }
    for (size_t row = 0; row < y->rows; row++) {
        kernel(x->data + row * x->row_stride, y->data + row * y->stride, y->columns, f);
    }
}

static bool is_one_run(const tap_f32_operand *operand, const tap_f32_matrix *y) {
    return operand->row_stride == operand->column_stride * y->columns;
}

static void run_binary(const tap_kernels *kernels, const tap_post_op *post_op,
                       const tap_f32_operand *x, const tap_f32_operand *given, tap_f32_matrix y) {
    const tap_f32_operand other =
        post_op->input == TAP_NO_INPUT ? (tap_f32_operand){&post_op->number} : *given;
    if (y.stride == y.columns && is_one_run(x, &y) && is_one_run(&other, &y)) {
        y = (tap_f32_matrix){y.data, 0, 1, y.rows * y.columns};
    }
    kernels->binary[post_op->binary](post_op->is_swapped ? &other : x,
                                     post_op->is_swapped ? x : &other, &y);
}

void tap_run_post_ops(const tap_kernels *kernels, const tap_post_op *post_ops, size_t count,
                      tap_f32_operand x, const tap_f32_operand *operands, const tap_f32_matrix *y) {
    for (size_t row = 0; !count && x.data != y->data && row < y->rows; row++) {
        memcpy(y->data + row * y->stride, x.data + row * x.row_stride, y->columns * sizeof(float));
    }
    for (size_t i = 0; i < count; i++) {
        if (post_ops[i].is_binary) {
            run_binary(kernels, &post_ops[i], &x, &operands[i], *y);
        } else {
            run_unary(kernels, &post_ops[i].unary, &x, y);
        }
        x = (tap_f32_operand){y->data, y->stride, 1};
    }
}

bool tap_operand_strides(const tap_tensor *operand, const tap_tensor *result,
                         tap_f32_operand *strides) {
    tap_shape rows = tap_shape_stored(&result->shape, result->storage.layout);
    const tap_view view = tap_view_stored(tap_tensor_broadcast(operand, &result->shape), result);
    if (!rows.rank) {
        *strides = (tap_f32_operand){0};
        return true;
    }
    rows.rank--;
    tap_walk walk;
    tap_walk_init(&walk, &rows, &view, 1);
    *strides = (tap_f32_operand){NULL, walk.length > 1 ? (size_t)walk.views[0].strides[0] : 0,
                                 (size_t)view.strides[rows.rank]};
    return walk.rows == 1 && strides->column_stride <= 1;
}

static bool adds_input(const tap_post_op *post_op) {
    return tap_post_op_reads_input(post_op) && post_op->binary == TAP_BINARY_ADD;
}

// Hands the first post-op to the kernel, if it comes next in the order bias, residual, clamp.
static bool peel(tap_epilogue_plan *epilogue, const tap_node *node) {
    const tap_post_op *post_op = epilogue->post_ops;
    if (!epilogue->count || epilogue->low != -INFINITY || epilogue->high != INFINITY) {
        return false;
    }
    if (!post_op->is_binary && post_op->unary.kind == TAP_UNARY_CLAMP) {
        epilogue->low = post_op->unary.alpha;
        epilogue->high = post_op->unary.beta;
        return true;
    }
    if (!adds_input(post_op) || epilogue->residual != TAP_NO_INPUT) {
        return false;
    }
    tap_f32_operand strides;
    const tap_tensor *addend = tap_input(node, post_op->input);
    (void)tap_operand_strides(addend, tap_output(node, 0), &strides);
    if (epilogue->bias == TAP_NO_INPUT && strides.column_stride && !strides.row_stride) {
        epilogue->bias = post_op->input;
        return true;
    }
    if (tap_tensor_count(addend) == tap_tensor_count(tap_output(node, 0))) {
        epilogue->residual = post_op->input;
        return true;
    }
    return false;
}

tap_epilogue_plan tap_plan_epilogue(const tap_kernels *kernels, const tap_node *node, size_t bias) {
    const tap_tensor *y = tap_output(node, 0);
    const tap_shape stored = tap_shape_stored(&y->shape, y->storage.layout);
    tap_epilogue_plan epilogue = {
        .kernels = kernels,
        .columns = stored.rank ? (size_t)stored.dims[stored.rank - 1] : 1,
        .bias = tap_input_value(node, bias) ? bias : TAP_NO_INPUT,
        .residual = TAP_NO_INPUT,
        .low = -INFINITY,
        .high = INFINITY,
        .post_ops = tap_epilogue_of(node)->post_ops,
        .count = tap_epilogue_of(node)->count,
    };
    while (peel(&epilogue, node)) {
        epilogue.post_ops++;
        epilogue.count--;
    }
    for (size_t i = 0; i < epilogue.count; i++) {
        if (tap_post_op_reads_input(&epilogue.post_ops[i])) {
            (void)tap_operand_strides(tap_input(node, epilogue.post_ops[i].input), y,
                                      &epilogue.operands[i]);
        }
    }
    return epilogue;
}

tap_kernel_epilogue tap_kernel_epilogue_at(const tap_epilogue_plan *epilogue, const tap_node *node,
                                           size_t row, size_t column) {
    const float *bias = tap_floats_in(node, epilogue->bias);
    const float *residual = tap_floats_in(node, epilogue->residual);
    return (tap_kernel_epilogue){bias ? bias + column : NULL,
                                 residual ? residual + row * epilogue->columns + column : NULL,
                                 epilogue->low, epilogue->high};
}

void tap_run_epilogue(const tap_epilogue_plan *epilogue, const tap_node *node,
                      const tap_output_tile *tile) {
    if (!epilogue->count) {
        return;
    }
    tap_f32_operand operands[TAP_MAX_POST_OPS];
    for (size_t i = 0; i < epilogue->count; i++) {
        const tap_f32_operand *whole = &epilogue->operands[i];
        if (tap_post_op_reads_input(&epilogue->post_ops[i])) {
            const size_t corner =
                tile->row * whole->row_stride + tile->column * whole->column_stride;
            operands[i] =
                (tap_f32_operand){tap_floats_in(node, epilogue->post_ops[i].input) + corner,
                                  whole->row_stride * tile->row_step, whole->column_stride};
        }
    }
    float *data = tile->data ? tile->data
                             : tap_floats_out(node) + tile->row * epilogue->columns + tile->column;
    const tap_f32_matrix y = {data, epilogue->columns * tile->row_step, tile->rows, tile->columns};
    tap_run_post_ops(epilogue->kernels, epilogue->post_ops, epilogue->count,
                     (tap_f32_operand){y.data, y.stride, 1}, operands, &y);
}
