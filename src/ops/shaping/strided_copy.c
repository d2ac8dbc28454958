// Arithmetic on strided copies.

#include "ops/shaping/strided_copy.h"

#include "ops/rules.h"

static tap_strided_copy reversed(const tap_strided_copy *t) {
    return (tap_strided_copy){t->to, t->from, t->shape, t->target, t->source};
}

tap_strided_copy tap_strided_copy_simplify(const tap_strided_copy *strided_copy) {
    tap_shape shape = strided_copy->shape;
    tap_view views[] = {strided_copy->source, strided_copy->target};
    for (int axis = 0; axis < shape.rank; axis++) {
        const int64_t stride = strided_copy->target.strides[axis];
        int place = 0;
        for (int other = 0; other < shape.rank; other++) {
            const int64_t rival = strided_copy->target.strides[other];
            place += rival > stride || (rival == stride && other < axis);
        }
        shape.dims[place] = strided_copy->shape.dims[axis];
        views[0].strides[place] = strided_copy->source.strides[axis];
        views[1].strides[place] = stride;
    }
    tap_walk walk;
    tap_walk_init(&walk, &shape, views, 2);
    return (tap_strided_copy){strided_copy->from, strided_copy->to, walk.shape, walk.views[0],
                              walk.views[1]};
}

bool tap_strided_copy_is_contiguous(const tap_strided_copy *strided_copy) {
    const tap_dtype dtype = strided_copy->to->storage.dtype;
    return strided_copy->shape.rank == 1 && strided_copy->source.strides[0] == 1 &&
           strided_copy->target.strides[0] == 1 && strided_copy->from->storage.dtype == dtype &&
           tap_dtype_bits(dtype) >= 8;
}

// Whether a simplified strided copy writes every element of its tensor.
static bool fills_target(const tap_strided_copy *t) {
    for (int axis = 0; axis < t->shape.rank; axis++) {
        if (t->target.strides[axis] !=
            (int64_t)tap_shape_span(&t->shape, axis + 1, t->shape.rank)) {
            return false;
        }
    }
    return tap_shape_count(&t->shape) == tap_tensor_count(t->to);
}

// Takes `size` positions from the inner end of a strided copy, and returns their stride in its
// source.
static int64_t peel(tap_strided_copy *t, int64_t size) {
    const int last = t->shape.rank - 1;
    const int64_t stride = t->source.strides[last];
    t->source.strides[last] *= size;
    t->shape.dims[last] /= size;
    t->shape.rank -= t->shape.dims[last] == 1;
    return stride;
}

// Each side factors the memory between them into axes. The result has the cuts of both.
bool tap_strided_copy_compose(const tap_strided_copy *first, const tap_strided_copy *second,
                              tap_strided_copy *both) {
    const tap_strided_copy backwards = reversed(second);
    tap_strided_copy writer = tap_strided_copy_simplify(first);
    tap_strided_copy reader = tap_strided_copy_simplify(&backwards);
    if (!fills_target(&writer) || !fills_target(&reader)) {
        return false;
    }
    tap_strided_copy joined = {first->from, second->to, {0}, first->source, second->target};
    while (writer.shape.rank && reader.shape.rank) {
        const int64_t written = writer.shape.dims[writer.shape.rank - 1];
        const int64_t read = reader.shape.dims[reader.shape.rank - 1];
        const int64_t size = tap_min(written, read);
        if (tap_max(written, read) % size || joined.shape.rank == TAP_MAX_RANK) {
            return false;
        }
        const int axis = joined.shape.rank++;
        joined.shape.dims[axis] = size;
        joined.source.strides[axis] = peel(&writer, size);
        joined.target.strides[axis] = peel(&reader, size);
    }
    *both = tap_strided_copy_simplify(&joined);
    return true;
}

static tap_view bound_to(tap_view view, const tap_tensor *tensor) {
    view.dtype = tensor->storage.dtype;
    view.data = tensor->data;
    return view;
}

void tap_strided_copy_run(const tap_strided_copy *strided_copy) {
    tap_copy_view(&strided_copy->shape, bound_to(strided_copy->source, strided_copy->from),
                  bound_to(strided_copy->target, strided_copy->to));
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    (void)scratch;
    tap_strided_copy strided_copy = ((const tap_rearrange_params *)node->params)->strided_copy;
    strided_copy.from = tap_input(node, 0);
    strided_copy.to = tap_output(node, 0);
    tap_strided_copy_run(&strided_copy);
    return NULL;
}

static tap_status infer(const tap_node *node) {
    const tap_rearrange_params *params = node->params;
    tap_declare(node, 0, tap_input(node, 0)->dtype, &params->result);
    return NULL;
}

const tap_op tap_op_rearrange = {
    .name = "Rearrange",
    .inputs = {1, 1},
    .flags = TAP_OP_AS_STORED,
    .infer = infer,
    .evaluate = evaluate,
};
