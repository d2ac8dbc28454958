// Arithmetic on transfers.

#include "ops/shaping/transfer.h"

#include "ops/rules.h"

static tap_transfer reversed(const tap_transfer *t) {
    return (tap_transfer){t->to, t->from, t->shape, t->target, t->source};
}

tap_transfer tap_transfer_simplify(const tap_transfer *transfer) {
    tap_shape shape = transfer->shape;
    tap_view views[] = {transfer->source, transfer->target};
    for (int axis = 0; axis < shape.rank; axis++) {
        const int64_t stride = transfer->target.strides[axis];
        int place = 0;
        for (int other = 0; other < shape.rank; other++) {
            const int64_t rival = transfer->target.strides[other];
            place += rival > stride || (rival == stride && other < axis);
        }
        shape.dims[place] = transfer->shape.dims[axis];
        views[0].strides[place] = transfer->source.strides[axis];
        views[1].strides[place] = stride;
    }
    tap_walk walk;
    tap_walk_init(&walk, &shape, views, 2);
    return (tap_transfer){transfer->from, transfer->to, walk.shape, walk.views[0], walk.views[1]};
}

bool tap_transfer_is_contiguous(const tap_transfer *transfer) {
    const tap_dtype dtype = transfer->to->storage.dtype;
    return transfer->shape.rank == 1 && transfer->source.strides[0] == 1 &&
           transfer->target.strides[0] == 1 && transfer->from->storage.dtype == dtype &&
           tap_dtype_bits(dtype) >= 8;
}

// Whether a simplified transfer writes every element of its tensor.
static bool fills_target(const tap_transfer *t) {
    for (int axis = 0; axis < t->shape.rank; axis++) {
        if (t->target.strides[axis] !=
            (int64_t)tap_shape_span(&t->shape, axis + 1, t->shape.rank)) {
            return false;
        }
    }
    return tap_shape_count(&t->shape) == tap_tensor_count(t->to);
}

// Takes `size` positions from the inner end of a transfer, and returns their stride in its source.
static int64_t peel(tap_transfer *t, int64_t size) {
    const int last = t->shape.rank - 1;
    const int64_t stride = t->source.strides[last];
    t->source.strides[last] *= size;
    t->shape.dims[last] /= size;
    t->shape.rank -= t->shape.dims[last] == 1;
    return stride;
}

// Each side factors the memory between them into axes. The result has the cuts of both.
bool tap_transfer_compose(const tap_transfer *first, const tap_transfer *second,
                          tap_transfer *both) {
    const tap_transfer backwards = reversed(second);
    tap_transfer writer = tap_transfer_simplify(first);
    tap_transfer reader = tap_transfer_simplify(&backwards);
    if (!fills_target(&writer) || !fills_target(&reader)) {
        return false;
    }
    tap_transfer joined = {first->from, second->to, {0}, first->source, second->target};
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
    *both = tap_transfer_simplify(&joined);
    return true;
}

static tap_view bound_to(tap_view view, const tap_tensor *tensor) {
    view.dtype = tensor->storage.dtype;
    view.data = tensor->data;
    return view;
}

void tap_transfer_run(const tap_transfer *transfer) {
    tap_copy_view(&transfer->shape, bound_to(transfer->source, transfer->from),
                  bound_to(transfer->target, transfer->to));
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    (void)scratch;
    tap_transfer transfer = ((const tap_rearrange_params *)node->params)->transfer;
    transfer.from = tap_input(node, 0);
    transfer.to = tap_output(node, 0);
    tap_transfer_run(&transfer);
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
