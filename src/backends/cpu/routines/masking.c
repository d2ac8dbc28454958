// The element-wise work of masks and indices: Where, comparisons, logic, integer arithmetic and the
// usual casts, each as a loop in its own types.

#include "backends/cpu/routine.h"

enum { MOST_INPUTS = 3, RESULT = MOST_INPUTS };

// The runs are those of the inputs, whose strides may be 0, and then the dense result.
typedef void typed_loop(const tap_run runs[MOST_INPUTS + 1], size_t count);

// `result` is an expression in `a`, `b` and `c`. Elements past an op's inputs repeat its last.
#define LOOP(name, first_type, other_type, result_type, result)                                    \
    static void name(const tap_run runs[MOST_INPUTS + 1], size_t count) {                          \
        typedef result_type element;                                                               \
        const tap_run x[] = {runs[0], runs[1], runs[2]};                                           \
        element *y = (element *)runs[RESULT].data + runs[RESULT].offset;                           \
        _Pragma("GCC unroll 4") for (int64_t i = 0; i < (int64_t)count; i++) {                     \
            const first_type a = ((const first_type *)x[0].data)[x[0].offset + i * x[0].stride];   \
            const other_type b = ((const other_type *)x[1].data)[x[1].offset + i * x[1].stride];   \
            const other_type c = ((const other_type *)x[2].data)[x[2].offset + i * x[2].stride];   \
            (void)b, (void)c;                                                                      \
            y[i] = (element)(result);                                                              \
        }                                                                                          \
    }

#define COMPARISONS(suffix, type)                                                                  \
    LOOP(equal_##suffix, type, type, uint8_t, a == b)                                              \
    LOOP(less_##suffix, type, type, uint8_t, a < b)                                                \
    LOOP(at_most_##suffix, type, type, uint8_t, a <= b)

// Unsigned, so that they wrap.
#define ARITHMETIC(suffix, type)                                                                   \
    LOOP(add_##suffix, type, type, type, a + b)                                                    \
    LOOP(sub_##suffix, type, type, type, a - b)                                                    \
    LOOP(mul_##suffix, type, type, type, (a * b))

// By a mask, since a branch on the condition cannot be foreseen.
#define WHERE(suffix, type)                                                                        \
    LOOP(where_##suffix, uint8_t, type, type, c ^ ((b ^ c) & (0 - (type)(a != 0))))

COMPARISONS(floats, float)
COMPARISONS(int32, int32_t)
COMPARISONS(int64, int64_t)
ARITHMETIC(32, uint32_t)
ARITHMETIC(64, uint64_t)
WHERE(32, uint32_t)
WHERE(64, uint64_t)
LOOP(both, uint8_t, uint8_t, uint8_t, (a != 0) & (b != 0))
LOOP(either, uint8_t, uint8_t, uint8_t, (a | b) != 0)
LOOP(exactly_one, uint8_t, uint8_t, uint8_t, (a != 0) ^ (b != 0))
LOOP(negation, uint8_t, uint8_t, uint8_t, a == 0)
LOOP(bool_to_float, uint8_t, uint8_t, float, (int)(a != 0))
LOOP(bool_to_int64, uint8_t, uint8_t, int64_t, a != 0)
LOOP(uint8_to_float, uint8_t, uint8_t, float, a)
LOOP(int32_to_float, int32_t, int32_t, float, a)
LOOP(int32_to_int64, int32_t, int32_t, int64_t, a)
LOOP(int64_to_float, int64_t, int64_t, float, (double)a)
LOOP(int64_to_int32, uint64_t, uint64_t, uint32_t, a)
LOOP(int64_to_bool, int64_t, int64_t, uint8_t, a != 0)
LOOP(float_to_bool, float, float, uint8_t, a != 0)

typedef struct form {
    const tap_op *op;
    tap_dtype first; // the type of the first input
    tap_dtype result;
    typed_loop *loop;
    bool swaps; // its two inputs
} form;

#define COMPARISON_FORMS(dtype, suffix)                                                            \
    {&tap_op_equal, dtype, TAP_BOOL, equal_##suffix},                                              \
        {&tap_op_less, dtype, TAP_BOOL, less_##suffix},                                            \
        {&tap_op_less_or_equal, dtype, TAP_BOOL, at_most_##suffix},                                \
        {&tap_op_greater, dtype, TAP_BOOL, less_##suffix, true}, {                                 \
        &tap_op_greater_or_equal, dtype, TAP_BOOL, at_most_##suffix, true                          \
    }

static const form forms[] = {
    COMPARISON_FORMS(TAP_FLOAT32, floats),
    COMPARISON_FORMS(TAP_INT32, int32),
    COMPARISON_FORMS(TAP_INT64, int64),
    {&tap_op_add, TAP_INT32, TAP_INT32, add_32},
    {&tap_op_add, TAP_INT64, TAP_INT64, add_64},
    {&tap_op_sub, TAP_INT32, TAP_INT32, sub_32},
    {&tap_op_sub, TAP_INT64, TAP_INT64, sub_64},
    {&tap_op_mul, TAP_INT32, TAP_INT32, mul_32},
    {&tap_op_mul, TAP_INT64, TAP_INT64, mul_64},
    {&tap_op_where, TAP_BOOL, TAP_FLOAT32, where_32},
    {&tap_op_where, TAP_BOOL, TAP_INT32, where_32},
    {&tap_op_where, TAP_BOOL, TAP_INT64, where_64},
    {&tap_op_logical_and, TAP_BOOL, TAP_BOOL, both},
    {&tap_op_logical_or, TAP_BOOL, TAP_BOOL, either},
    {&tap_op_logical_xor, TAP_BOOL, TAP_BOOL, exactly_one},
    {&tap_op_logical_not, TAP_BOOL, TAP_BOOL, negation},
    {&tap_op_cast, TAP_BOOL, TAP_FLOAT32, bool_to_float},
    {&tap_op_cast, TAP_BOOL, TAP_INT64, bool_to_int64},
    {&tap_op_cast, TAP_UINT8, TAP_FLOAT32, uint8_to_float},
    {&tap_op_cast, TAP_INT32, TAP_FLOAT32, int32_to_float},
    {&tap_op_cast, TAP_INT32, TAP_INT64, int32_to_int64},
    {&tap_op_cast, TAP_INT64, TAP_FLOAT32, int64_to_float},
    {&tap_op_cast, TAP_INT64, TAP_INT32, int64_to_int32},
    {&tap_op_cast, TAP_INT64, TAP_BOOL, int64_to_bool},
    {&tap_op_cast, TAP_FLOAT32, TAP_BOOL, float_to_bool},
};

typedef struct masking {
    tap_loop loop;
    const form *form;
    tap_walk walk;
} masking;

// Narrow floats reach a routine as float32.
static tap_dtype working_type(const tap_tensor *tensor) {
    return tap_is_tunable_type(tensor->dtype) ? TAP_FLOAT32 : tensor->dtype;
}

static const form *form_of(const tap_node *node) {
    for (const form *f = forms; f < forms + TAP_COUNT_OF(forms); f++) {
        if (f->op == node->op && f->first == working_type(tap_input(node, 0)) &&
            f->result == working_type(tap_output(node, 0))) {
            return f;
        }
    }
    return NULL;
}

// A cast to a narrow float would be rounded twice on its way through float32.
static bool accepts(const tap_node *node) {
    const tap_tensor *y = tap_output(node, 0);
    return form_of(node) && (node->op != &tap_op_cast || y->dtype == working_type(y));
}

static const tap_tensor *tensor_for(const tap_node *node, const form *f, size_t run) {
    if (run == RESULT) {
        return tap_output(node, 0);
    }
    const size_t input = tap_min_size(run, node->input_count - 1);
    return tap_input(node, f->swaps ? 1 - input : input);
}

static void run_range(const void *context, size_t begin, size_t end, size_t worker) {
    (void)worker;
    const tap_work *work = context;
    const masking *state = work->state;
    tap_walk walk = state->walk;
    for (size_t i = 0; i <= RESULT; i++) {
        walk.views[i].data = tensor_for(work->node, state->form, i)->data;
    }
    while (begin < end) {
        tap_run runs[TAP_WALK_MAX_VIEWS];
        tap_walk_at(&walk, begin, runs);
        const size_t count = tap_min_size(walk.length - begin % walk.length, end - begin);
        state->form->loop(runs, count);
        begin += count;
    }
}

static tap_status prepare(const tap_cpu *cpu, tap_arena *arena, tap_step *step) {
    const tap_tensor *y = tap_output(step->node, 0);
    masking state = {{&cpu->kernels, run_range, tap_tensor_count(y), 1}, form_of(step->node)};
    tap_view views[RESULT + 1];
    for (size_t i = 0; i <= RESULT; i++) {
        const tap_tensor *tensor = tensor_for(step->node, state.form, i);
        views[i] = tap_view_stored(tap_tensor_broadcast(tensor, &y->shape), y);
    }
    const tap_shape stored = tap_shape_stored(&y->shape, y->storage.layout);
    tap_walk_init(&state.walk, &stored, views, RESULT + 1);
    return tap_step_loop(step, "typed_loop", &state, sizeof state, arena);
}

const tap_routine tap_routine_masking = {
    .accepts = accepts,
    .layout = {.inputs = TAP_EVERY_INPUT},
    .prepare = prepare,
};
