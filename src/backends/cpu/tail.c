#include "backends/cpu/tail.h"

#include <math.h>
#include <string.h>

static void run_unary(const tap_kernels *kernels, const tap_unary *f, const tap_operand *x,
                      const tap_patch *y) {
    tap_unary_kernel *kernel = kernels->unary[f->kind];
    if (x->row_stride == y->columns && y->stride == y->columns) {
        kernel(x->data, y->data, y->rows * y->columns, f);
        return;
    }
    for (size_t row = 0; row < y->rows; row++) {
        kernel(x->data + row * x->row_stride, y->data + row * y->stride, y->columns, f);
    }
}

static bool is_one_run(const tap_operand *operand, const tap_patch *y) {
    return operand->row_stride == operand->column_stride * y->columns;
}

static void run_binary(const tap_kernels *kernels, const tap_link *link, const tap_operand *x,
                       const tap_operand *given, tap_patch y) {
    const tap_operand other = link->input == TAP_NO_INPUT ? (tap_operand){&link->number} : *given;
    if (y.stride == y.columns && is_one_run(x, &y) && is_one_run(&other, &y)) {
        y = (tap_patch){y.data, 0, 1, y.rows * y.columns};
    }
    kernels->binary[link->binary](link->is_swapped ? &other : x, link->is_swapped ? x : &other, &y);
}

void tap_run_links(const tap_kernels *kernels, const tap_link *links, size_t count, tap_operand x,
                   const tap_operand *operands, const tap_patch *y) {
    for (size_t row = 0; !count && x.data != y->data && row < y->rows; row++) {
        memcpy(y->data + row * y->stride, x.data + row * x.row_stride, y->columns * sizeof(float));
    }
    for (size_t i = 0; i < count; i++) {
        if (links[i].is_binary) {
            run_binary(kernels, &links[i], &x, &operands[i], *y);
        } else {
            run_unary(kernels, &links[i].unary, &x, y);
        }
        x = (tap_operand){y->data, y->stride, 1};
    }
}

bool tap_operand_strides(const tap_tensor *operand, const tap_tensor *result,
                         tap_operand *strides) {
    tap_shape rows = tap_shape_stored(&result->shape, result->storage.layout);
    const tap_view view = tap_view_stored(tap_tensor_broadcast(operand, &result->shape), result);
    if (!rows.rank) {
        *strides = (tap_operand){0};
        return true;
    }
    rows.rank--;
    tap_walk walk;
    tap_walk_init(&walk, &rows, &view, 1);
    *strides = (tap_operand){NULL, walk.length > 1 ? (size_t)walk.views[0].strides[0] : 0,
                             (size_t)view.strides[rows.rank]};
    return walk.rows == 1 && strides->column_stride <= 1;
}

static bool adds_input(const tap_link *link) {
    return tap_link_reads_input(link) && link->binary == TAP_BINARY_ADD;
}

// Moves the first link into the kernel's finish, if it comes next in the order of that.
static bool peel(tap_ending *ending, const tap_node *node) {
    const tap_link *link = ending->links;
    if (!ending->count || ending->low != -INFINITY || ending->high != INFINITY) {
        return false;
    }
    if (!link->is_binary && link->unary.kind == TAP_UNARY_CLAMP) {
        ending->low = link->unary.alpha;
        ending->high = link->unary.beta;
        return true;
    }
    if (!adds_input(link) || ending->residual != TAP_NO_INPUT) {
        return false;
    }
    tap_operand strides;
    const tap_tensor *addend = tap_input(node, link->input);
    (void)tap_operand_strides(addend, tap_output(node, 0), &strides);
    if (ending->bias == TAP_NO_INPUT && strides.column_stride && !strides.row_stride) {
        ending->bias = link->input;
        return true;
    }
    if (tap_tensor_count(addend) == tap_tensor_count(tap_output(node, 0))) {
        ending->residual = link->input;
        return true;
    }
    return false;
}

tap_ending tap_ending_of(const tap_kernels *kernels, const tap_node *node, size_t bias) {
    const tap_tensor *y = tap_output(node, 0);
    const tap_shape stored = tap_shape_stored(&y->shape, y->storage.layout);
    tap_ending ending = {
        .kernels = kernels,
        .columns = stored.rank ? (size_t)stored.dims[stored.rank - 1] : 1,
        .bias = tap_input_value(node, bias) ? bias : TAP_NO_INPUT,
        .residual = TAP_NO_INPUT,
        .low = -INFINITY,
        .high = INFINITY,
        .links = node->tail->links,
        .count = node->tail->count,
    };
    while (peel(&ending, node)) {
        ending.links++;
        ending.count--;
    }
    for (size_t i = 0; i < ending.count; i++) {
        if (tap_link_reads_input(&ending.links[i])) {
            (void)tap_operand_strides(tap_input(node, ending.links[i].input), y,
                                      &ending.operands[i]);
        }
    }
    return ending;
}

tap_finish tap_finish_at(const tap_ending *ending, const tap_node *node, size_t row,
                         size_t column) {
    const float *bias = tap_floats_in(node, ending->bias);
    const float *residual = tap_floats_in(node, ending->residual);
    return (tap_finish){bias ? bias + column : NULL,
                        residual ? residual + row * ending->columns + column : NULL, ending->low,
                        ending->high};
}

void tap_end_region(const tap_ending *ending, const tap_node *node, const tap_region *region) {
    if (!ending->count) {
        return;
    }
    tap_operand operands[TAP_MAX_LINKS];
    for (size_t i = 0; i < ending->count; i++) {
        const tap_operand *whole = &ending->operands[i];
        if (tap_link_reads_input(&ending->links[i])) {
            const size_t corner =
                region->row * whole->row_stride + region->column * whole->column_stride;
            operands[i] = (tap_operand){tap_floats_in(node, ending->links[i].input) + corner,
                                        whole->row_stride * region->row_step, whole->column_stride};
        }
    }
    const tap_patch y = {tap_floats_out(node) + region->row * ending->columns + region->column,
                         ending->columns * region->row_step, region->rows, region->columns};
    tap_run_links(ending->kernels, ending->links, ending->count, (tap_operand){y.data, y.stride, 1},
                  operands, &y);
}
