// Einsum. As on the CPU, operands are contracted a pair at a time from the left.

#include "ops/layers/einsum.h"
#include "backends/qnn/builder/along.h"
#include "backends/qnn/builder/moves.h"
#include "backends/qnn/lower/lowering.h"

// An expression with an axis for each of its labels, in the order of the term.
typedef struct operand {
    tap_expr *x;
    tap_term term;
    tap_label_set labels;
} operand;

static const char *refuses(const tap_node *node) {
    tap_equation e;
    tap_status_free(tap_einsum_parse(node, &e, NULL));
    int count = 0;
    for (int label = 0; label < TAP_LABEL_COUNT; label++) {
        count += (e.used & tap_only_label(label)) && e.sizes[label] > 1;
    }
    return count > TAP_MAX_RANK ? "its equation has more than 8 labels" : NULL;
}

static int axis_of(const tap_term *term, int label) {
    int axis = 0;
    while (axis < term->rank && term->labels[axis] != label) {
        axis++;
    }
    return axis;
}

static tap_expr *by_label(const tap_equation *e, const operand *o) {
    tap_shape shape = {o->term.rank};
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.dims[axis] = e->sizes[o->term.labels[axis]];
    }
    return tap_viewed(o->x, tap_shape_pad(&shape, 1));
}

// Axes of size 1 get no label, which is how they broadcast. Those that share one give a diagonal.
static operand labelled(tap_expr *x, const tap_term *term) {
    operand o = {x};
    tap_shape shape = {0};
    int64_t strides[TAP_MAX_RANK] = {0};
    for (int axis = 0; axis < term->rank; axis++) {
        const int label = term->labels[axis];
        const int at = axis_of(&o.term, label);
        if (x->shape.dims[axis] > 1) {
            o.term.labels[at] = label;
            shape.rank = o.term.rank += at == o.term.rank;
            o.labels |= tap_only_label(label);
            shape.dims[at] = x->shape.dims[axis];
            strides[at] += (int64_t)tap_shape_span(&x->shape, axis + 1, term->rank);
        }
    }
    const size_t count = tap_shape_count(&shape);
    if (count == tap_shape_count(&x->shape)) {
        return o;
    }
    int64_t *positions = TAP_NEW(&x->builder->node_scratch, int64_t, count);
    int64_t index[TAP_MAX_RANK] = {0};
    for (size_t i = 0; positions && i < count; i++, tap_index_next(&shape, index)) {
        for (int axis = 0; axis < shape.rank; axis++) {
            positions[i] += index[axis] * strides[axis];
        }
    }
    o.x = tap_taken(tap_as_list(x), 0, positions, (int64_t)count);
    return o;
}

static void append(tap_term *term, tap_label_set labels) {
    for (; labels; labels &= labels - 1) {
        term->labels[term->rank++] = __builtin_ctzll(labels);
    }
}

static int64_t size_of(const tap_equation *e, tap_label_set labels) {
    return labels ? e->sizes[__builtin_ctzll(labels)] * size_of(e, labels & (labels - 1)) : 1;
}

// The operand with the labels of `wanted` in that order, summed over its others.
static tap_expr *arranged(const tap_equation *e, const operand *o, const tap_term *wanted) {
    int order[TAP_MAX_RANK] = {0};
    int count = 0;
    unsigned summed = 0;
    for (int i = 0; i < wanted->rank; i++) {
        if (o->labels & tap_only_label(wanted->labels[i])) {
            order[count++] = axis_of(&o->term, wanted->labels[i]);
        }
    }
    for (int axis = 0; axis < o->term.rank; axis++) {
        if (axis_of(wanted, o->term.labels[axis]) == wanted->rank) {
            summed |= 1U << axis;
            order[count++] = axis;
        }
    }
    return tap_transposed(tap_reduced("ReduceSum", by_label(e, o), summed), order);
}

// The operand as a batch of matrices, each of whose three axes is a set of labels.
static tap_expr *as_matrices(const tap_equation *e, const operand *o, tap_label_set batch,
                             tap_label_set rows, tap_label_set columns) {
    tap_term wanted = {0};
    append(&wanted, batch);
    append(&wanted, rows);
    append(&wanted, columns);
    return tap_viewed(arranged(e, o, &wanted),
                      (tap_shape){3, {size_of(e, batch), size_of(e, rows), size_of(e, columns)}});
}

static operand contracted(const tap_equation *e, const operand *a, const operand *b,
                          tap_label_set needed) {
    const tap_label_set batch = a->labels & b->labels & needed;
    const tap_label_set summed = a->labels & b->labels & ~needed;
    const tap_label_set rows = a->labels & ~b->labels & needed;
    const tap_label_set columns = b->labels & ~a->labels & needed;
    tap_expr *left = as_matrices(e, a, batch, rows, summed);
    tap_expr *right = as_matrices(e, b, batch, summed, columns);
    operand product = {summed ? tap_matrix_product(left, right, false) : tap_times(left, right),
                       .labels = batch | rows | columns};
    append(&product.term, batch);
    append(&product.term, rows);
    append(&product.term, columns);
    return product;
}

static tap_status lower(tap_qnn_builder *b, const tap_lowering *self) {
    (void)self;
    const size_t count = b->node->input_count;
    tap_term *terms = TAP_NEW(&b->node_scratch, tap_term, count);
    operand *operands = TAP_NEW(&b->node_scratch, operand, count);
    tap_label_set *needed_after = TAP_NEW(&b->node_scratch, tap_label_set, count);
    TAP_CHECK_ALLOC(terms && operands && needed_after);
    tap_equation e;
    TAP_TRY(tap_einsum_parse(b->node, &e, terms));
    tap_label_set needed = 0;
    for (int axis = 0; axis < e.result.rank; axis++) {
        needed |= tap_only_label(e.result.labels[axis]);
    }
    for (size_t i = count; i-- > 0;) {
        operands[i] = labelled(tap_operand(b, i), &terms[i]);
        needed_after[i] = needed;
        needed |= operands[i].labels;
    }
    for (size_t i = 1; i < count; i++) {
        operands[0] = contracted(&e, &operands[0], &operands[i], needed_after[i]);
    }
    operands[0].x = tap_before_reshape(operands[0].x);
    return tap_emit_output(arranged(&e, &operands[0], &e.result), 0);
}

const tap_lowering tap_einsum_lowerings[] = {
    {&tap_op_einsum, NULL, lower, refuses, .takes_any_rank = true},
    {0},
};
