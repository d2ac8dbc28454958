// The layer and RMS normalisations, with or without a skip connection, a row at a time.

#include "backends/cpu/routine.h"
#include "ops/layers/normalization.h"

// What is added to a row before it is normalised, and what it is multiplied by and added to after.
enum { SKIP, SKIP_BIAS, SCALE, BIAS, OPERANDS };

// Where an op has each operand and each extra result. 0 if it has none.
typedef struct form {
    const tap_op *op;
    bool centres;
    size_t inputs[OPERANDS];
    size_t mean;
    size_t inverse_deviation;
    size_t sum;
} form;

static const form forms[] = {
    {&tap_op_layer_norm, true, {[SCALE] = 1, [BIAS] = 2}, 1, 2},
    {&tap_op_rms_norm, false, {[SCALE] = 1}},
    {&tap_op_simplified_layer_norm, false, {[SCALE] = 1}, 0, 1},
    {&tap_op_skip_layer_norm, true, {1, 4, 2, 3}, 1, 2, 3},
    {&tap_op_skip_rms_norm, false, {1, 3, 2}, 1, 2, 3},
};

typedef struct norm {
    tap_loop loop;
    const form *form;
    size_t length;
    tap_walk starts; // of each row, in each operand
} norm;

static const form *form_of(const tap_node *node) {
    for (size_t i = 0; i < TAP_COUNT_OF(forms); i++) {
        if (forms[i].op == node->op) {
            return &forms[i];
        }
    }
    return NULL;
}

static const tap_tensor *operand_of(const tap_node *node, const form *f, size_t operand) {
    return f->inputs[operand] ? tap_optional_input(node, f->inputs[operand]) : NULL;
}

static unsigned axes_of(const tap_node *node, const form *f) {
    return f->inputs[SKIP] ? 1U << (tap_input(node, 0)->shape.rank - 1) : tap_norm_axes(node);
}

// Whether an operand gives each row of `x` a row of its own elements, one after another.
static bool has_rows(const tap_tensor *operand, const tap_tensor *x, unsigned axes) {
    const int added = x->shape.rank - operand->shape.rank;
    bool broadcasts = operand->dtype == x->dtype && added >= 0;
    for (int axis = 0; broadcasts && axis < operand->shape.rank; axis++) {
        const int64_t size = operand->shape.dims[axis];
        broadcasts = size == 1 || size == x->shape.dims[added + axis];
    }
    if (!broadcasts) {
        return false;
    }
    const tap_tensor plain = tap_tensor_plain(operand->dtype, &operand->shape);
    const tap_view view = tap_tensor_broadcast(&plain, &x->shape);
    int64_t stride = 1;
    for (int axis = x->shape.rank - 1; axis >= 0; axis--) {
        if ((axes >> axis & 1) && x->shape.dims[axis] > 1) {
            if (view.strides[axis] != stride) {
                return false;
            }
            stride *= x->shape.dims[axis];
        }
    }
    return true;
}

// Whether the node's rows are contiguous if its first input has that layout.
static bool works_in(const tap_node *node, tap_layout layout) {
    const form *f = form_of(node);
    if (!f) {
        return false;
    }
    tap_tensor x = *tap_input(node, 0);
    x.storage.layout = layout;
    const tap_tensor *y = tap_output(node, 0);
    const unsigned axes = axes_of(node, f);
    bool works = tap_is_tunable_type(x.dtype) && y->dtype == x.dtype && tap_tensor_count(&x) &&
                 tap_shape_equal(&x.shape, &y->shape) && tap_stored_lanes(&x, axes).inner == 1;
    for (size_t i = 0; works && i < OPERANDS; i++) {
        const tap_tensor *operand = operand_of(node, f, i);
        works = !operand || has_rows(operand, &x, axes);
    }
    return works;
}

static bool accepts_rows(const tap_node *node) {
    return works_in(node, TAP_LAYOUT_ONNX);
}

static bool accepts_channels(const tap_node *node) {
    return works_in(node, TAP_LAYOUT_CHANNELS_LAST) && node->output_count == 1;
}

// Where element `at` of an extra result lies, or NULL if the node lacks it.
static float *extra_result(const tap_node *node, size_t output, size_t at) {
    const tap_tensor *tensor = output ? tap_optional_output(node, output) : NULL;
    return tensor ? (float *)tensor->data + at : NULL;
}

static void normalize_row(const norm *state, const tap_node *node, size_t row) {
    const tap_norm_params *params = node->params;
    const tap_kernels *kernels = state->loop.kernels;
    const form *f = state->form;
    tap_run starts[TAP_WALK_MAX_VIEWS];
    tap_walk_at(&state->starts, row, starts);
    const float *operands[OPERANDS];
    for (size_t i = 0; i < OPERANDS; i++) {
        const tap_tensor *operand = operand_of(node, f, i);
        operands[i] = operand ? (const float *)operand->data + starts[i].offset : NULL;
    }
    const float *x = tap_floats_in(node, 0) + row * state->length;
    float *y = tap_floats_out(node) + row * state->length;
    float *sum = extra_result(node, f->sum, row * state->length);
    for (size_t i = SKIP; i <= SKIP_BIAS && operands[i]; i++) {
        const tap_f32_matrix total = {sum ? sum : y, 0, 1, state->length};
        kernels->binary[TAP_BINARY_ADD](&(tap_f32_operand){x, 0, 1},
                                        &(tap_f32_operand){operands[i], 0, 1}, &total);
        x = total.data;
    }
    const tap_row_moments moments = kernels->normalize(
        x, operands[SCALE], operands[BIAS], params->epsilon, f->centres, y, state->length);
    float *mean = extra_result(node, f->mean, row);
    float *inverse_deviation = extra_result(node, f->inverse_deviation, row);
    if (mean) {
        *mean = moments.mean;
    }
    if (inverse_deviation) {
        *inverse_deviation = moments.inverse_deviation;
    }
}

static void normalize_rows(const void *context, size_t begin, size_t end, size_t worker) {
    (void)worker;
    const tap_work *work = context;
    for (size_t row = begin; row < end; row++) {
        normalize_row(work->state, work->node, row);
    }
}

static tap_status prepare(const tap_cpu *cpu, tap_arena *arena, tap_step *step) {
    const tap_tensor *x = tap_input(step->node, 0);
    norm state = {.form = form_of(step->node)};
    const unsigned axes = axes_of(step->node, state.form);
    const tap_lanes lanes = tap_stored_lanes(x, axes);
    state.length = lanes.extent;
    state.loop = (tap_loop){&cpu->kernels, normalize_rows, lanes.outer, lanes.extent / 2 + 64};
    tap_view views[OPERANDS] = {0};
    for (size_t i = 0; i < OPERANDS; i++) {
        const tap_tensor *operand = operand_of(step->node, state.form, i);
        if (operand) {
            views[i] = tap_view_stored(tap_tensor_broadcast(operand, &x->shape), x);
        }
    }
    const tap_shape rows = tap_shape_collapse(&x->shape, axes);
    const tap_shape stored = tap_shape_stored(&rows, x->storage.layout);
    tap_walk_init(&state.starts, &stored, views, OPERANDS);
    return tap_step_loop(step, "layer_norm", &state, sizeof state, arena);
}

const tap_routine tap_routine_layer_norm = {.accepts = accepts_rows, .prepare = prepare};
const tap_routine tap_routine_channel_norm = {
    .accepts = accepts_channels,
    .layout = {.inputs = TAP_INPUT(0), .is_required = true},
    .prepare = prepare,
};
