// Einsum. Operands are contracted a pair at a time from the left, each pair as a batch of matrix
// products.

#include "ops/layers/einsum.h"

#include <string.h>

#include "ops/layers/matmul.h"

typedef struct einsum_params {
    const char *equation;
} einsum_params;

static int label_of(char letter) {
    if (letter >= 'A' && letter <= 'Z') {
        return TAP_FIRST_LETTER + letter - 'A';
    }
    return letter >= 'a' && letter <= 'z' ? TAP_FIRST_LETTER + 26 + letter - 'a' : -1;
}

static int count_letters(const char *text) {
    int count = 0;
    for (size_t i = strcspn(text, ",-"); i-- > 0 && count <= TAP_MAX_RANK;) {
        count += label_of(text[i]) >= 0;
    }
    return count;
}

static tap_status add_axis(tap_term *t, int label) {
    TAP_TRY(tap_rank_check((size_t)t->rank + 1));
    t->labels[t->rank++] = label;
    return NULL;
}

// Reads up to a comma, an arrow or the end, and leaves `text` there.
static tap_status read_term(const char **text, int ellipsis_rank, tap_term *t) {
    bool has_ellipsis = false;
    *t = (tap_term){0};
    for (const char *end = *text + strcspn(*text, ",-"); *text < end; ++*text) {
        if (!has_ellipsis && strncmp(*text, "...", 3) == 0) {
            has_ellipsis = true;
            *text += 2;
            for (int label = TAP_FIRST_LETTER - ellipsis_rank; label < TAP_FIRST_LETTER; label++) {
                TAP_TRY(add_axis(t, label));
            }
        } else if (**text != ' ') {
            TAP_REQUIRE(label_of(**text) >= 0, "a term may hold only letters and one ellipsis");
            TAP_TRY(add_axis(t, label_of(**text)));
        }
    }
    return NULL;
}

static tap_status add_operand(tap_equation *e, const tap_value *value, const tap_term *t) {
    const tap_shape *shape = &value->tensor.shape;
    TAP_REQUIRE(t->rank == shape->rank, "'%s' has shape %s, but its term has %d axes", value->name,
                tap_shape_text(shape).chars, t->rank);
    for (int axis = 0; axis < t->rank; axis++) {
        const int label = t->labels[axis];
        const int64_t size = shape->dims[axis];
        const int64_t known = e->used & tap_only_label(label) ? e->sizes[label] : 1;
        TAP_REQUIRE(size == known || size == 1 || known == 1,
                    "axis %d of '%s' has size %lld, but its label has size %lld elsewhere", axis,
                    value->name, (long long)size, (long long)known);
        e->sizes[label] = size == 1 ? known : size;
        e->repeated |= e->used & tap_only_label(label);
        e->used |= tap_only_label(label);
        e->ellipsis_rank = (int)tap_max(e->ellipsis_rank, TAP_FIRST_LETTER - label);
    }
    return NULL;
}

static tap_status read_result(const char *text, tap_equation *e) {
    if (!*text) {
        for (int label = 0; label < TAP_LABEL_COUNT; label++) {
            if (tap_only_label(label) &
                (label < TAP_FIRST_LETTER ? e->used : e->used & ~e->repeated)) {
                TAP_TRY(add_axis(&e->result, label));
            }
        }
        return NULL;
    }
    TAP_REQUIRE(strncmp(text, "->", 2) == 0,
                "it needs one term for each input, and then '->' or its end");
    text += 2;
    TAP_TRY(read_term(&text, e->ellipsis_rank, &e->result));
    TAP_REQUIRE(!*text, "it may have only one term after '->'");
    tap_label_set unclaimed = e->used;
    for (int axis = 0; axis < e->result.rank; axis++) {
        TAP_REQUIRE(unclaimed & tap_only_label(e->result.labels[axis]),
                    "the result's letters must differ, and each must be in an operand");
        unclaimed &= ~tap_only_label(e->result.labels[axis]);
    }
    return NULL;
}

tap_status tap_einsum_parse(const tap_node *node, tap_equation *e, tap_term *terms) {
    const einsum_params *params = node->params;
    const char *text = params->equation;
    *e = (tap_equation){0};
    for (size_t i = 0; i < node->input_count; i++) {
        TAP_REQUIRE(i == 0 || *text == ',', "it has no term for '%s'", node->inputs[i]->name);
        text += i > 0;
        tap_term t;
        TAP_TRY(read_term(&text, tap_input(node, i)->shape.rank - count_letters(text), &t));
        TAP_TRY(add_operand(e, node->inputs[i], &t));
        if (terms) {
            terms[i] = t;
        }
    }
    return read_result(text, e);
}

static tap_status infer(const tap_node *node) {
    const einsum_params *params = node->params;
    for (size_t i = 1; i < node->input_count; i++) {
        TAP_TRY(tap_require_same_type(node, i, 0));
    }
    tap_equation e;
    TAP_TRY_IN(tap_einsum_parse(node, &e, NULL), "equation '%s'", params->equation);
    tap_shape shape = {e.result.rank};
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.dims[axis] = e.sizes[e.result.labels[axis]];
    }
    tap_declare(node, 0, tap_input(node, 0)->dtype, &shape);
    return NULL;
}

// Values indexed by labels. Axes of size 1 have none, which is how they broadcast.
typedef struct operand {
    double *values;
    tap_label_set labels;
    size_t strides[TAP_LABEL_COUNT];
} operand;

// Axes with one label add their strides, which walks their diagonal.
static operand index_by(const tap_term *t, const tap_shape *shape, double *values) {
    operand o = {values};
    for (int axis = 0; axis < t->rank; axis++) {
        if (shape->dims[axis] != 1) {
            o.labels |= tap_only_label(t->labels[axis]);
            o.strides[t->labels[axis]] += tap_shape_span(shape, axis + 1, shape->rank);
        }
    }
    return o;
}

// Makes a zeroed operand of shape [batch, rows, columns], each a set of labels, and gives its
// sizes.
static tap_status allocate(const tap_equation *e, const tap_label_set groups[3], operand *o,
                           size_t sizes[3], tap_arena *scratch) {
    *o = (operand){.labels = groups[0] | groups[1] | groups[2]};
    size_t count = 1;
    for (int group = 2; group >= 0; group--) {
        sizes[group] = 1;
        for (int label = TAP_LABEL_COUNT - 1; label >= 0; label--) {
            if (groups[group] & tap_only_label(label)) {
                o->strides[label] = count;
                TAP_REQUIRE(!__builtin_mul_overflow(count, e->sizes[label], &count),
                            "a partial product is too large; reorder the operands");
                sizes[group] *= (size_t)e->sizes[label];
            }
        }
    }
    o->values = TAP_NEW(scratch, double, count);
    TAP_CHECK_ALLOC(o->values);
    return NULL;
}

// Adds each value to its place in `target`, and so sums over the labels that `target` lacks.
static void accumulate(const tap_equation *e, const operand *source, const operand *target,
                       tap_label_set labels, const double *from, double *to) {
    if (!labels) {
        *to += *from;
        return;
    }
    const int label = __builtin_ctzll(labels);
    for (size_t i = 0; i < (size_t)e->sizes[label]; i++) {
        accumulate(e, source, target, labels & ~tap_only_label(label),
                   from + i * source->strides[label], to + i * target->strides[label]);
    }
}

static tap_status rearrange(const tap_equation *e, const tap_label_set groups[3], operand *o,
                            size_t sizes[3], tap_arena *scratch) {
    const operand source = *o;
    TAP_TRY(allocate(e, groups, o, sizes, scratch));
    accumulate(e, &source, o, source.labels, source.values, o->values);
    return NULL;
}

// Replaces `product` by its product with `b`, summed over all labels but those `needed`.
static tap_status contract(const tap_equation *e, operand *product, operand b, tap_label_set needed,
                           tap_arena *scratch) {
    operand a = *product;
    const tap_label_set batch = a.labels & b.labels & needed;
    const tap_label_set summed = a.labels & b.labels & ~needed;
    const tap_label_set rows = a.labels & ~b.labels & needed;
    const tap_label_set columns = b.labels & ~a.labels & needed;
    size_t sizes[3] = {0};
    TAP_TRY(rearrange(e, (tap_label_set[]){batch, rows, summed}, &a, sizes, scratch));
    TAP_TRY(rearrange(e, (tap_label_set[]){batch, columns, summed}, &b, sizes, scratch));
    const size_t depth = sizes[2];
    TAP_TRY(allocate(e, (tap_label_set[]){batch, rows, columns}, product, sizes, scratch));
    for (size_t row = 0; row < sizes[0] * sizes[1]; row++) {
        const double *matrix = b.values + row / sizes[1] * sizes[2] * depth;
        for (size_t column = 0; column < sizes[2]; column++) {
            product->values[row * sizes[2] + column] =
                tap_dot(a.values + row * depth, matrix + column * depth, depth);
        }
    }
    return NULL;
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    const tap_tensor *y = tap_output(node, 0);
    const size_t count = node->input_count;
    tap_term *terms = TAP_NEW(scratch, tap_term, count);
    operand *operands = TAP_NEW(scratch, operand, count);
    tap_label_set *needed_after = TAP_NEW(scratch, tap_label_set, count);
    double *sums = TAP_NEW(scratch, double, tap_tensor_count(y));
    TAP_CHECK_ALLOC(terms && operands && needed_after && sums);
    tap_equation e;
    TAP_TRY(tap_einsum_parse(node, &e, terms));
    const operand result = index_by(&e.result, &y->shape, sums);
    tap_label_set needed = result.labels;
    for (size_t i = count; i-- > 0;) {
        const tap_tensor *x = tap_input(node, i);
        if (!tap_tensor_count(x)) {
            tap_set_doubles(y, sums); // every sum is over nothing
            return NULL;
        }
        operands[i] = index_by(&terms[i], &x->shape, tap_tensor_doubles(x, scratch));
        TAP_CHECK_ALLOC(operands[i].values);
        needed_after[i] = needed;
        needed |= operands[i].labels;
    }
    operand *product = &operands[0];
    for (size_t i = 1; i < count; i++) {
        TAP_TRY(contract(&e, product, operands[i], needed_after[i], scratch));
    }
    accumulate(&e, product, &result, product->labels, product->values, sums);
    tap_set_doubles(y, sums);
    return NULL;
}

const tap_op tap_op_einsum = {
    .name = "Einsum",
    .inputs = {1, TAP_ANY_NUMBER},
    .fields = (const tap_field[]){TAP_REQUIRED_FIELD(einsum_params, equation), {0}},
    TAP_PARAMS(einsum_params, 0),
    .infer = infer,
    .evaluate = evaluate,
};
