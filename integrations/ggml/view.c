#include "view.h"

#include "expr.h"

// Axes of size 1 keep their places, so that what needs no Transpose gets none.
static void sort_axes(const binding *b, int sorted[RANK]) {
    for (int i = 0; i < RANK; i++) {
        sorted[i] = i;
    }
    for (int i = 0; i < RANK; i++) {
        for (int j = i + 1; j < RANK && b->shape.dims[i] > 1; j++) {
            if (b->strides[sorted[j]] > b->strides[sorted[i]]) {
                const int larger = sorted[j];
                sorted[j] = sorted[i];
                sorted[i] = larger;
            }
        }
    }
}

static bool fit_box(const binding *source, const binding *wanted, view *v) {
    int sorted[RANK];
    sort_axes(wanted, sorted);
    int64_t span = binding_end(source) - source->offset;
    int64_t offset = wanted->offset - source->offset;
    for (int i = 0; i <= RANK; i++) {
        const int64_t size = i < RANK ? wanted->shape.dims[sorted[i]] : 1;
        const int64_t stride = i == RANK ? 1 : size > 1 ? wanted->strides[sorted[i]] : span;
        if (offset < 0 || stride <= 0 || span % stride != 0 ||
            offset / stride + size > span / stride) {
            return false;
        }
        v->box.dims[i] = span / stride;
        v->starts[i] = offset / stride;
        v->part.dims[i] = size;
        offset %= stride;
        span = stride;
    }
    for (int i = 0; i < RANK; i++) {
        v->order[sorted[i]] = i;
    }
    return true;
}

bool view_plan(const binding *source, int token_axis, const binding *wanted, view *v) {
    *v = (view){.box.rank = RANK + 1,
                .part.rank = RANK + 1,
                .token_axis = NO_AXIS,
                .source_token_axis = token_axis,
                .tokens = token_axis == NO_AXIS ? 0 : source->shape.dims[token_axis]};
    if (source->type != wanted->type || !binding_is_dense(source) || !fit_box(source, wanted, v)) {
        return false;
    }
    for (int axis = 0; axis < RANK && v->tokens > 1; axis++) {
        if (wanted->strides[axis] == source->strides[token_axis] &&
            wanted->shape.dims[axis] == v->tokens && v->box.dims[v->order[axis]] == v->tokens) {
            v->token_axis = axis;
        }
    }
    return true;
}

operand view_apply(const view *v, expr *source) {
    tap_shape box = v->box;
    tap_shape part = v->part;
    if (v->token_axis != NO_AXIS) {
        const int64_t padded = source->shape.dims[v->source_token_axis];
        box.dims[v->order[v->token_axis]] = part.dims[v->order[v->token_axis]] = padded;
    } else if (v->source_token_axis != NO_AXIS) {
        source = expr_part(source, v->source_token_axis, 0, v->tokens);
    }
    box.rank -= box.dims[RANK] == 1;
    expr *x = expr_reshaped(source, box);
    for (int axis = 0; axis < box.rank; axis++) {
        x = expr_part(x, axis, v->starts[axis], part.dims[axis]);
    }
    part.rank = RANK;
    return (operand){expr_transposed(expr_reshaped(x, part), v->order), v->token_axis};
}
