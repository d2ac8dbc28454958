// RotaryEmbedding, ONNX's and ONNX Runtime's.

#include "backends/cpu/attention/operands.h"

typedef struct job {
    const tap_kernels *kernels;
    const tap_node *node;
    tap_rotation rotation;
    tap_heads x;
    tap_heads y;
} job;

static bool accepts(const tap_node *node) {
    const bool is_rotary =
        node->op == &tap_op_rotary_embedding || node->op == &tap_op_microsoft_rotary_embedding;
    return is_rotary && tap_is_tunable(node);
}

static void rotate_tokens(const void *context, size_t begin, size_t end, size_t worker) {
    (void)worker;
    const job *j = context;
    for (int64_t i = (int64_t)begin; i < (int64_t)end; i++) {
        const int64_t batch = i / j->x.tokens;
        const int64_t token = i % j->x.tokens;
        for (int64_t head = 0; head < j->x.count; head++) {
            tap_rotate_token(j->kernels, j->node, &j->rotation, i,
                             tap_token_floats(&j->x, batch, head, token),
                             tap_token_floats(&j->y, batch, head, token), (size_t)j->x.width);
        }
    }
}

static tap_status run(const tap_step *step, tap_environment *environment, void *workspace) {
    (void)workspace;
    job j = {step->state, step->node};
    tap_status status = tap_rotation_arrange(j.node, &j.x, &j.rotation, &environment->temporaries);
    if (!status) {
        j.y = tap_heads_of(tap_output(j.node, 0), j.x.count);
        tap_parallel_for(environment->threads, (size_t)(j.x.batch * j.x.tokens),
                         (size_t)(j.x.count * j.x.width) / 2, rotate_tokens, &j);
    }
    tap_arena_reset(&environment->temporaries);
    return tap_node_blame(j.node, status);
}

static tap_status prepare(const tap_cpu *cpu, tap_arena *arena, tap_step *step) {
    (void)arena;
    tap_heads x;
    tap_rotation rotation;
    TAP_TRY(tap_rotation_describe(step->node, &x, &rotation));
    if (tap_has_float_tables(step->node, &rotation)) {
        step->kernel = "rotary";
        step->run = run;
        step->state = &cpu->kernels;
    }
    return NULL;
}

const tap_routine tap_routine_rotary = {.accepts = accepts, .prepare = prepare};
