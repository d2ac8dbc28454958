// The strided copies of each op that only moves elements.

#include "ops/shaping/movement.h"
#include "ops/shaping/strided_copy.h"

enum { INDICES = 1, PAD_VALUE = 2 };

// A Pad is cut into a box for each choice of a span along every axis.
enum { MOST_PADDED_AXES = 4 };

// Zero, in any type.
static const tap_tensor zero = {.data = (void *)&(const int64_t){0}};

typedef struct listing {
    const tap_node *node;
    tap_arena *arena;
    tap_strided_copies *list;
} listing;

static tap_status add(const listing *l, const tap_strided_copy *strided_copy) {
    if (tap_shape_count(&strided_copy->shape)) {
        TAP_APPEND(l->arena, l->list->at, l->list->count, tap_strided_copy_simplify(strided_copy));
    }
    return NULL;
}

// Writes all of output 0 from input 0.
static tap_strided_copy whole(const tap_node *node, tap_view source) {
    const tap_tensor *y = tap_output(node, 0);
    return (tap_strided_copy){tap_input(node, 0), y, y->shape, source, tap_tensor_view(y)};
}

static tap_status list_parts(const listing *l) {
    const tap_node *node = l->node;
    const bool joins = node->op == &tap_op_concat;
    const tap_tensor *joined = joins ? tap_output(node, 0) : tap_input(node, 0);
    const int axis = tap_joint_axis(node);
    tap_view window = tap_tensor_view(joined);
    for (size_t i = 0; i < (joins ? node->input_count : node->output_count); i++) {
        const tap_tensor *part = joins ? tap_input(node, i) : tap_output(node, i);
        const tap_view view = tap_tensor_view(part);
        TAP_TRY(add(l, joins ? &(tap_strided_copy){part, joined, part->shape, view, window}
                             : &(tap_strided_copy){joined, part, part->shape, window, view}));
        window = tap_view_advance(window, axis, part->shape.dims[axis]);
    }
    return NULL;
}

// Along one axis of a Pad, the output positions from `first` whose sources are evenly spaced.
typedef struct span {
    int64_t count;
    int64_t source;
    int64_t step;
    bool is_filled; // with the constant, so it has no sources
} span;

static span span_at(const tap_padding *p, int axis, int64_t first) {
    const int64_t size = p->kept.dims[axis];
    const int64_t at = first - p->added[axis];
    if (at == 0 && size) {
        return (span){size, 0, 1};
    }
    const int64_t left = p->shape.dims[axis] - first;
    span s = {.count = at < 0 ? tap_min(-at, left) : left};
    s.is_filled = p->mode == TAP_PAD_WITH_CONSTANT;
    if (!s.is_filled) {
        s.source = tap_padding_source(p->mode, at, size);
        s.step = s.count > 1 ? tap_padding_source(p->mode, at + 1, size) - s.source : 0;
    }
    return s;
}

// `box` has been narrowed along the axes before `axis`.
static tap_status list_boxes(const listing *l, const tap_padding *p, int axis,
                             tap_strided_copy box) {
    if (axis == p->shape.rank) {
        return add(l, &box);
    }
    for (int64_t first = 0; first < p->shape.dims[axis];) {
        const span s = span_at(p, axis, first);
        tap_strided_copy part = box;
        part.shape.dims[axis] = s.count;
        part.target = tap_view_advance(box.target, axis, first);
        part.source = tap_view_advance(box.source, axis, p->cropped[axis] + s.source);
        part.source.strides[axis] *= s.step;
        if (s.is_filled) {
            const tap_tensor *value = tap_optional_input(l->node, PAD_VALUE);
            part.from = value ? value : &zero;
            part.source = (tap_view){0};
        }
        TAP_TRY(s.is_filled ? add(l, &part) : list_boxes(l, p, axis + 1, part));
        first += s.count;
    }
    return NULL;
}

// Whether each border is one span, and there are few enough of them.
static bool is_simple_padding(const tap_node *node) {
    const tap_padding p = tap_padding_of(node);
    if (p.mode == TAP_PAD_WITH_CONSTANT) {
        const tap_tensor *value = tap_optional_input(node, PAD_VALUE);
        return !value || value->dtype == tap_input(node, 0)->dtype;
    }
    int padded_axes = 0;
    for (int axis = 0; axis < p.shape.rank; axis++) {
        const int64_t size = p.kept.dims[axis];
        const int64_t widest = tap_max(p.added[axis], p.shape.dims[axis] - p.added[axis] - size);
        if (p.mode != TAP_PAD_WITH_EDGE && widest >= size) {
            return false;
        }
        padded_axes += widest > 0;
    }
    return padded_axes <= MOST_PADDED_AXES;
}

// Each axis becomes two: which copy, and where in it. Returns false if that makes too many.
static bool describe_tile(const tap_node *node, tap_strided_copy *t) {
    const tap_tensor *x = tap_input(node, 0);
    const tap_strided_copy plain = whole(node, tap_tensor_view(x));
    *t = (tap_strided_copy){plain.from, plain.to};
    for (int i = 0; i < 2 * x->shape.rank; i++) {
        const int axis = i / 2;
        const bool is_copy = i % 2 == 0;
        const int64_t own = x->shape.dims[axis];
        const int64_t size = is_copy ? plain.shape.dims[axis] / own : own;
        if (size == 1) {
            continue;
        }
        if (t->shape.rank == TAP_MAX_RANK) {
            return false;
        }
        t->source.strides[t->shape.rank] = is_copy ? 0 : plain.source.strides[axis];
        t->target.strides[t->shape.rank] = plain.target.strides[axis] * (is_copy ? own : 1);
        t->shape.dims[t->shape.rank++] = size;
    }
    return true;
}

// A Gather of one constant index is a slice. One out of range is left for the op to refuse.
static bool describe_gather(const tap_node *node, tap_strided_copy *t) {
    const tap_tensor *x = tap_input(node, 0);
    const tap_tensor *indices = tap_input(node, INDICES);
    if (!tap_is_constant(node->inputs[INDICES]) || tap_tensor_count(indices) != 1) {
        return false;
    }
    const int axis = tap_gather_axis(node);
    const int64_t size = x->shape.dims[axis];
    const int64_t index = tap_int_at(indices, 0);
    if (index < -size || index >= size) {
        return false;
    }
    const tap_view all = tap_tensor_view(x);
    tap_view source = tap_view_advance(all, axis, index < 0 ? index + size : index);
    for (int after = axis + 1; after < x->shape.rank; after++) {
        source.strides[after - 1 + indices->shape.rank] = all.strides[after];
    }
    *t = whole(node, source);
    return true;
}

// For the moves that are one strided copy. Returns false for any other node.
static bool describe(const tap_node *node, tap_strided_copy *t) {
    const tap_op *op = node->op;
    const tap_tensor *x = tap_input(node, 0);
    const tap_tensor *y = tap_output(node, 0);
    const bool is_cast = op == &tap_op_cast || op == &tap_op_cast_like;
    if ((op->flags & TAP_OP_VIEW) || (is_cast && x->dtype == y->dtype)) {
        const tap_view dense = {.strides = {1}};
        *t = (tap_strided_copy){x, y, {1, {(int64_t)tap_tensor_count(y)}}, dense, dense};
    } else if (op == &tap_op_convert || op == &tap_op_expand) {
        *t = whole(node, tap_tensor_broadcast(x, &y->shape));
    } else if (op == &tap_op_transpose) {
        *t = whole(node, tap_transpose_view(node));
    } else if (op == &tap_op_slice) {
        *t = whole(node, tap_slice_view(node));
    } else if (op == &tap_op_constant_of_shape) {
        *t = whole(node, (tap_view){0});
        t->from = tap_fill_value(node);
    } else if (op == &tap_op_depth_to_space || op == &tap_op_space_to_depth) {
        *t = tap_depth_space_copy(node);
    } else if (op == &tap_op_rearrange) {
        const tap_strided_copy *merged =
            &((const tap_rearrange_params *)node->params)->strided_copy;
        *t = (tap_strided_copy){x, y, merged->shape, merged->source, merged->target};
    } else {
        return (op == &tap_op_tile && describe_tile(node, t)) ||
               (op == &tap_op_gather && describe_gather(node, t));
    }
    return true;
}

static bool has_parts(const tap_node *node) {
    return node->op == &tap_op_concat || node->op == &tap_op_split;
}

bool tap_is_data_movement(const tap_node *node) {
    if (!tap_optional_input(node, 0) || tap_node_has_empty_outputs(node) ||
        tap_dtype_bits(tap_output(node, 0)->dtype) < 8) {
        return false;
    }
    if (node->op == &tap_op_pad) {
        return is_simple_padding(node);
    }
    return has_parts(node) || describe(node, &(tap_strided_copy){0});
}

tap_status tap_list_strided_copies(const tap_node *node, tap_arena *arena,
                                   tap_strided_copies *list) {
    *list = (tap_strided_copies){0};
    const listing l = {node, arena, list};
    if (has_parts(node)) {
        return list_parts(&l);
    }
    if (node->op == &tap_op_pad) {
        const tap_padding p = tap_padding_of(node);
        return list_boxes(&l, &p, 0, whole(node, tap_tensor_view(tap_input(node, 0))));
    }
    tap_strided_copy strided_copy = {0};
    return describe(node, &strided_copy) ? add(&l, &strided_copy) : NULL;
}
