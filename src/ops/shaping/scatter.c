// ScatterElements and ScatterND.

#include "ops/elementwise/binary.h"
#include "ops/shaping/places.h"

enum { DATA, INDICES, UPDATES };

static const char *const reductions[] = {"none", "add", "mul", "max", "min", "mean", NULL};
static const tap_op *const folds[] = {
    [TAP_SCATTER_ADD] = &tap_op_add,  [TAP_SCATTER_MUL] = &tap_op_mul,
    [TAP_SCATTER_MAX] = &tap_op_max,  [TAP_SCATTER_MIN] = &tap_op_min,
    [TAP_SCATTER_MEAN] = &tap_op_add,
};

// The element of the output that element `update` of the updates goes to.
static size_t target_of(tap_places places, size_t update) {
    return (size_t)places.offsets[update / places.length] + update % places.length;
}

// For each element of the output, how many values meet there, its own included.
static uint64_t *count_terms(const tap_node *node, tap_places places, tap_arena *scratch) {
    const size_t count = tap_tensor_count(tap_input(node, DATA));
    uint64_t *terms = TAP_NEW(scratch, uint64_t, count);
    if (!terms) {
        return NULL;
    }
    for (size_t i = 0; i < count; i++) {
        terms[i] = 1;
    }
    for (size_t i = 0; i < places.count * places.length; i++) {
        terms[target_of(places, i)]++;
    }
    return terms;
}

static tap_status reduce_floats(const tap_node *node, tap_places places, tap_arena *scratch) {
    const tap_index_params *params = node->params;
    const tap_binary_math *math = folds[params->reduction]->detail;
    double *values = tap_tensor_doubles(tap_input(node, DATA), scratch);
    const double *updates = tap_tensor_doubles(tap_input(node, UPDATES), scratch);
    TAP_CHECK_ALLOC(values && updates);
    for (size_t i = 0; i < places.count * places.length; i++) {
        double *value = &values[target_of(places, i)];
        *value = math->real(*value, updates[i]);
    }
    if (params->reduction == TAP_SCATTER_MEAN) {
        const uint64_t *terms = count_terms(node, places, scratch);
        TAP_CHECK_ALLOC(terms);
        for (size_t i = 0, count = tap_tensor_count(tap_output(node, 0)); i < count; i++) {
            values[i] /= (double)terms[i];
        }
    }
    tap_set_doubles(tap_output(node, 0), values);
    return NULL;
}

static tap_status reduce_integers(const tap_node *node, tap_places places, tap_arena *scratch) {
    const tap_index_params *params = node->params;
    const tap_integer_function fold =
        tap_binary_integer(folds[params->reduction]->detail, tap_input(node, DATA)->dtype);
    int64_t *values = tap_tensor_ints(tap_input(node, DATA), scratch);
    const int64_t *updates = tap_tensor_ints(tap_input(node, UPDATES), scratch);
    TAP_CHECK_ALLOC(values && updates);
    for (size_t i = 0; i < places.count * places.length; i++) {
        int64_t *value = &values[target_of(places, i)];
        *value = fold(*value, updates[i]);
    }
    tap_set_ints(tap_output(node, 0), values);
    return NULL;
}

// A sum over `terms`, kept as quotient and remainder so that it cannot overflow.
typedef struct mean {
    uint64_t quotient;
    uint64_t remainder;
} mean;

static void add_term(mean *m, uint64_t term, uint64_t terms) {
    m->remainder += term % terms;
    m->quotient += term / terms + m->remainder / terms;
    m->remainder %= terms;
}

// Signed values are shifted up by 2^63, so that unsigned division rounds them down as well.
static tap_status average_integers(const tap_node *node, tap_places places, tap_arena *scratch) {
    const tap_tensor *data = tap_input(node, DATA);
    const size_t count = tap_tensor_count(data);
    const uint64_t shift = data->dtype == TAP_UINT64 ? 0 : (uint64_t)1 << 63;
    int64_t *values = tap_tensor_ints(data, scratch);
    const int64_t *updates = tap_tensor_ints(tap_input(node, UPDATES), scratch);
    const uint64_t *terms = count_terms(node, places, scratch);
    mean *means = TAP_NEW(scratch, mean, count);
    TAP_CHECK_ALLOC(values && updates && terms && means);
    for (size_t i = 0; i < places.count * places.length; i++) {
        const size_t target = target_of(places, i);
        add_term(&means[target], (uint64_t)updates[i] + shift, terms[target]);
    }
    for (size_t i = 0; i < count; i++) {
        add_term(&means[i], (uint64_t)values[i] + shift, terms[i]);
        values[i] = (int64_t)(means[i].quotient - shift);
    }
    tap_set_ints(tap_output(node, 0), values);
    return NULL;
}

static tap_status replace(const tap_node *node, tap_places places, tap_arena *scratch) {
    TAP_TRY(tap_evaluate_copy(node, scratch));
    for (size_t i = 0; i < places.count; i++) {
        tap_copy_run(tap_tensor_run(tap_input(node, UPDATES), i * places.length),
                     tap_tensor_run(tap_output(node, 0), (size_t)places.offsets[i]), places.length);
    }
    return NULL;
}

static tap_status scatter(const tap_node *node, tap_places places, tap_arena *scratch) {
    const tap_index_params *params = node->params;
    if (params->reduction == TAP_SCATTER_REPLACE) {
        return replace(node, places, scratch);
    }
    if (tap_dtype_is_float(tap_input(node, DATA)->dtype)) {
        return reduce_floats(node, places, scratch);
    }
    return params->reduction == TAP_SCATTER_MEAN ? average_integers(node, places, scratch)
                                                 : reduce_integers(node, places, scratch);
}

static tap_status infer_with(const tap_node *node, const tap_shape *picked) {
    const tap_index_params *params = node->params;
    const tap_shape *updates = &tap_input(node, UPDATES)->shape;
    TAP_TRY(tap_require_same_type(node, UPDATES, DATA));
    TAP_REQUIRE(tap_shape_equal(updates, picked), "'%s' has shape %s but its indices call for %s",
                node->inputs[UPDATES]->name, tap_shape_text(updates).chars,
                tap_shape_text(picked).chars);
    TAP_REQUIRE(params->reduction != TAP_SCATTER_MEAN || tap_input(node, DATA)->dtype != TAP_BOOL,
                "'%s' is bool, which has no mean; cast it", node->inputs[DATA]->name);
    return tap_infer_same(node);
}

static tap_status infer_elements(const tap_node *node) {
    const tap_index_params *params = node->params;
    TAP_TRY(tap_check_element_indices(node, params->axis));
    return infer_with(node, &tap_input(node, INDICES)->shape);
}

static tap_status evaluate_elements(const tap_node *node, tap_arena *scratch) {
    const tap_index_params *params = node->params;
    tap_places places;
    TAP_TRY(tap_element_places(node, params->axis, scratch, &places));
    return scatter(node, places, scratch);
}

static const tap_field elements_fields[] = {
    TAP_FIELD(tap_index_params, axis),
    TAP_CHOICE_FIELD(tap_index_params, reduction, reductions),
    {0},
};

const tap_op tap_op_scatter_elements = {
    .name = "ScatterElements",
    .inputs = {3, 3},
    .flags = TAP_OP_CHEAP,
    .updates = {1, DATA},
    .fields = elements_fields,
    TAP_PARAMS(tap_index_params, 0),
    .infer = infer_elements,
    .evaluate = evaluate_elements,
};

static tap_status infer_nd(const tap_node *node) {
    tap_shape picked;
    TAP_TRY(tap_check_tuple_indices(node, 0, &picked));
    return infer_with(node, &picked);
}

static tap_status evaluate_nd(const tap_node *node, tap_arena *scratch) {
    tap_places places;
    TAP_TRY(tap_tuple_places(node, 0, scratch, &places));
    return scatter(node, places, scratch);
}

const tap_op tap_op_scatter_nd = {
    .name = "ScatterND",
    .inputs = {3, 3},
    .flags = TAP_OP_CHEAP,
    .updates = {1, DATA},
    .fields = (const tap_field[]){TAP_CHOICE_FIELD(tap_index_params, reduction, reductions), {0}},
    TAP_PARAMS(tap_index_params, 0),
    .infer = infer_nd,
    .evaluate = evaluate_nd,
};
