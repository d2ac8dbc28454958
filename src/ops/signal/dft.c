// DFT and STFT. A tensor's last axis holds the parts of a number: 1 if it is real, 2 if complex.

#include "ops/signal/dft.h"

#include <string.h>

#include "ops/rules.h"
#include "ops/signal/fft.h"

typedef struct dft_params {
    int64_t inverse;
    int64_t onesided;
} dft_params;

// One signal at a time, on its way from an input to an output.
typedef struct transformer {
    tap_fft fft;
    tap_complex *values;
    double *part;
} transformer;

static tap_status prepare(int64_t length, tap_arena *scratch, transformer *t) {
    t->values = TAP_NEW(scratch, tap_complex, (size_t)length);
    t->part = TAP_NEW(scratch, double, (size_t)length);
    TAP_CHECK_ALLOC(t->values && t->part);
    return tap_fft_prepare((size_t)length, scratch, &t->fft);
}

// `run` gives the real parts; each imaginary part follows its real one. The rest become zeros.
static void load_signal(const transformer *t, tap_run run, size_t count, size_t parts) {
    memset(t->values, 0, t->fft.length * sizeof *t->values);
    for (size_t p = 0; p < parts; p++, run.offset++) {
        tap_load_doubles(run, count, t->part);
        for (size_t i = 0; i < count; i++) {
            *(p ? &t->values[i].imaginary : &t->values[i].real) = t->part[i];
        }
    }
}

static void store_signal(const transformer *t, tap_run run, size_t count, size_t parts) {
    for (size_t p = 0; p < parts; p++, run.offset++) {
        for (size_t i = 0; i < count; i++) {
            t->part[i] = p ? t->values[i].imaginary : t->values[i].real;
        }
        tap_store_doubles(run, count, t->part);
    }
}

static tap_status check_parts(const tap_node *node) {
    const tap_shape *shape = &tap_input(node, 0)->shape;
    const int64_t parts = shape->dims[shape->rank - 1];
    TAP_REQUIRE(parts == 1 || parts == 2,
                "'%s' has shape %s, but must end with 1 for real or 2 for complex numbers",
                node->inputs[0]->name, tap_shape_text(shape).chars);
    return NULL;
}

// Leaves `value` as it is if the input is left out.
static tap_status read_integer(const tap_node *node, size_t input, int64_t *value) {
    TAP_TRY(tap_require_count(node, input, 1));
    if (tap_input_value(node, input)) {
        *value = tap_int_at(tap_input(node, input), 0);
    }
    return NULL;
}

static tap_status check_length(const tap_node *node, int64_t length) {
    TAP_REQUIRE(length > 0 && length <= TAP_MAX_ELEMENTS,
                "'%s' cannot have a transform of length %lld", node->inputs[0]->name,
                (long long)length);
    return NULL;
}

static bool restores_real_signal(const dft_params *params) {
    return params->inverse && params->onesided;
}

tap_status tap_dft_resolve(const tap_node *node, int *axis, int64_t *length) {
    const tap_shape *shape = &tap_input(node, 0)->shape;
    TAP_TRY(tap_require_rank(node, 0, 2, TAP_MAX_RANK));
    TAP_TRY(check_parts(node));
    int64_t given_axis = -2;
    TAP_TRY(read_integer(node, 2, &given_axis));
    TAP_TRY(tap_axis_resolve(given_axis, shape->rank, axis));
    TAP_REQUIRE(*axis < shape->rank - 1,
                "the last axis of '%s' holds the parts of its numbers, and cannot be transformed",
                node->inputs[0]->name);
    *length =
        restores_real_signal(node->params) ? 2 * (shape->dims[*axis] - 1) : shape->dims[*axis];
    TAP_TRY(read_integer(node, 1, length));
    return check_length(node, *length);
}

static tap_status infer_dft(const tap_node *node) {
    const dft_params *params = node->params;
    int axis = 0;
    int64_t length = 0;
    TAP_TRY(tap_dft_resolve(node, &axis, &length));
    tap_shape shape = tap_input(node, 0)->shape;
    shape.dims[axis] = params->onesided && !params->inverse ? length / 2 + 1 : length;
    shape.dims[shape.rank - 1] = restores_real_signal(params) ? 1 : 2;
    tap_declare(node, 0, tap_input(node, 0)->dtype, &shape);
    return NULL;
}

static tap_status evaluate_dft(const tap_node *node, tap_arena *scratch) {
    const dft_params *params = node->params;
    const tap_tensor *x = tap_input(node, 0);
    const tap_tensor *y = tap_output(node, 0);
    int axis = 0;
    int64_t length = 0;
    transformer t = {0};
    TAP_TRY(tap_dft_resolve(node, &axis, &length));
    TAP_TRY(prepare(length, scratch, &t));
    const tap_lanes from = tap_lanes_of(&x->shape, axis, axis + 1);
    const tap_lanes to = tap_lanes_of(&y->shape, axis, axis + 1);
    const size_t x_parts = (size_t)x->shape.dims[x->shape.rank - 1];
    const size_t y_parts = (size_t)y->shape.dims[y->shape.rank - 1];
    const size_t count = t.fft.length;
    const size_t given = restores_real_signal(params) ? count / 2 + 1 : count;
    for (size_t signal = 0; signal < to.outer * to.inner / y_parts; signal++) {
        load_signal(&t, tap_lane(x, from, signal * x_parts), tap_min_size(from.extent, given),
                    x_parts);
        // The other half of a real signal's spectrum mirrors the first.
        for (size_t k = given; k < count; k++) {
            t.values[k] = tap_conjugate(t.values[count - k]);
        }
        (params->inverse ? tap_fft_inverse : tap_fft_forward)(&t.fft, t.values);
        store_signal(&t, tap_lane(y, to, signal * y_parts), to.extent, y_parts);
    }
    return NULL;
}

tap_status tap_stft_resolve(const tap_node *node, int64_t *step, int64_t *length) {
    const tap_shape *signal = &tap_input(node, 0)->shape;
    const tap_tensor *window = tap_optional_input(node, 2);
    // PyTorch exports a real signal without the axis for its parts.
    TAP_TRY(tap_require_rank(node, 0, 2, 3));
    if (signal->rank == 3) {
        TAP_TRY(check_parts(node));
    }
    TAP_TRY(read_integer(node, 1, step));
    TAP_REQUIRE(*step > 0, "'%s' is %lld but must be positive", node->inputs[1]->name,
                (long long)*step);
    *length = window ? (int64_t)tap_tensor_count(window) : signal->dims[1];
    TAP_TRY(read_integer(node, 3, length));
    TAP_TRY(check_length(node, *length));
    TAP_REQUIRE(*length <= signal->dims[1], "'%s' has %lld samples, too few for a frame of %lld",
                node->inputs[0]->name, (long long)signal->dims[1], (long long)*length);
    return tap_require_count(node, 2, (size_t)*length);
}

static tap_status infer_stft(const tap_node *node) {
    const dft_params *params = node->params;
    const tap_tensor *x = tap_input(node, 0);
    int64_t step = 1;
    int64_t length = 0;
    TAP_TRY(tap_stft_resolve(node, &step, &length));
    const int64_t frames = (x->shape.dims[1] - length) / step + 1;
    const int64_t bins = params->onesided ? length / 2 + 1 : length;
    tap_declare(node, 0, x->dtype, &(tap_shape){4, {x->shape.dims[0], frames, bins, 2}});
    return NULL;
}

static tap_status evaluate_stft(const tap_node *node, tap_arena *scratch) {
    const tap_tensor *x = tap_input(node, 0);
    const tap_tensor *y = tap_output(node, 0);
    int64_t step = 1;
    int64_t length = 0;
    transformer t = {0};
    TAP_TRY(tap_stft_resolve(node, &step, &length));
    TAP_TRY(prepare(length, scratch, &t));
    const double *window = NULL;
    if (tap_input_value(node, 2)) {
        window = tap_tensor_doubles(tap_input(node, 2), scratch);
        TAP_CHECK_ALLOC(window);
    }
    const tap_lanes from = tap_lanes_of(&x->shape, 1, 2);
    const tap_lanes to = tap_lanes_of(&y->shape, 2, 3);
    const size_t frames = (size_t)y->shape.dims[1];
    for (size_t frame = 0; frame < to.outer; frame++) {
        const tap_run signal = tap_lane(x, from, frame / frames * from.inner);
        load_signal(&t, tap_run_advance(signal, frame % frames * (size_t)step), t.fft.length,
                    from.inner);
        for (size_t i = 0; window && i < t.fft.length; i++) {
            t.values[i].real *= window[i];
            t.values[i].imaginary *= window[i];
        }
        tap_fft_forward(&t.fft, t.values);
        store_signal(&t, tap_lane(y, to, frame * to.inner), to.extent, to.inner);
    }
    return NULL;
}

static const tap_field dft_fields[] = {
    TAP_FIELD(dft_params, inverse),
    TAP_FIELD(dft_params, onesided),
    {0},
};

const tap_op tap_op_dft = {
    .name = "DFT",
    .inputs = {1, 3},
    .shape_inputs = TAP_INPUT(1) | TAP_INPUT(2),
    .fields = dft_fields,
    TAP_PARAMS(dft_params, 0),
    .infer = infer_dft,
    .evaluate = evaluate_dft,
};

const tap_op tap_op_stft = {
    .name = "STFT",
    .inputs = {2, 4},
    .shape_inputs = TAP_INPUT(1) | TAP_INPUT(3),
    .fields = (const tap_field[]){TAP_FIELD(dft_params, onesided), {0}},
    TAP_PARAMS(dft_params, .onesided = 1),
    .infer = infer_stft,
    .evaluate = evaluate_stft,
};
