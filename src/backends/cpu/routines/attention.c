// Every attention op, and the pattern that passes/attention.c fuses.

#include "backends/cpu/attention/operands.h"

typedef struct choice {
    const tap_cpu *cpu;
    const tap_attention_method *method;
    size_t spare_bytes; // the start of the workspace, before the method's part
} choice;

static bool accepts(const tap_node *node) {
    const tap_op *op = node->op;
    return op == &tap_op_fused_attention || op == &tap_op_attention ||
           op == &tap_op_group_query_attention || op == &tap_op_multi_head_attention ||
           op == &tap_op_packed_attention;
}

static bool is_float_or_absent(const tap_heads *heads) {
    return !tap_heads_exist(heads) || heads->view.dtype == TAP_FLOAT32;
}

static bool is_readable(const tap_heads *heads) {
    const tap_dtype type = heads->view.dtype;
    return type == TAP_FLOAT32 || type == TAP_FLOAT16 || tap_is_block_cache(type);
}

static bool is_suitable(const tap_node *node, const tap_attention *a) {
    const tap_heads *floats[] = {&a->query, &a->biases[0], &a->caches[0].past, &a->caches[1].past};
    bool suits = a->query.tokens && a->total && a->key.width && a->value.width &&
                 is_readable(&a->key) && is_readable(&a->value) && !tap_heads_exist(&a->scores);
    for (size_t i = 0; i < TAP_COUNT_OF(floats); i++) {
        suits &= is_float_or_absent(floats[i]);
    }
    for (size_t i = 0; i < TAP_COUNT_OF(a->masks); i++) {
        suits &= is_float_or_absent(&a->masks[i]) || a->masks[i].view.dtype == TAP_BOOL;
    }
    return suits && (!a->rotation.pairs || tap_has_float_tables(node, &a->rotation));
}

// For a job whose `a` is filled in.
static void complete(const tap_cpu *cpu, const tap_node *node, tap_attention_job *job) {
    const tap_attention *a = &job->a;
    job->cpu = cpu;
    job->node = node;
    job->spelling = tap_spelling_of(node);
    job->keys = a->key;
    job->values = a->value;
    job->head_count = (size_t)(a->key.batch * a->key.count);
    job->rows = (size_t)(a->query.count / a->key.count * a->query.tokens);
}

static tap_status run(const tap_step *step, tap_environment *environment, void *workspace) {
    const choice *chosen = step->state;
    tap_attention_job job = {.workspace = (char *)workspace + chosen->spare_bytes};
    tap_status status = tap_attention_arrange(step->node, &job.a, &environment->temporaries);
    if (!status) {
        complete(chosen->cpu, step->node, &job);
        tap_update_caches(&job, workspace);
        chosen->method->run(&job);
    }
    tap_arena_reset(&environment->temporaries);
    return tap_node_blame(step->node, status);
}

static tap_status prepare(const tap_cpu *cpu, tap_arena *arena, tap_step *step) {
    tap_attention_job job = {0};
    TAP_TRY(tap_attention_read(step->node, &job.a));
    if (!is_suitable(step->node, &job.a)) {
        return NULL;
    }
    complete(cpu, step->node, &job);
    const bool is_direct = job.rows <= TAP_FEW_ROWS && job.keys.view.strides[3] == 1;
    const choice chosen = {cpu, is_direct ? &tap_attention_direct : &tap_attention_tiled,
                           tap_spare_cache_bytes(&job)};
    step->kernel = chosen.method->name;
    step->run = run;
    step->workspace_bytes = chosen.spare_bytes + chosen.method->workspace_bytes(&job);
    step->state = tap_arena_copy(arena, &chosen, sizeof chosen);
    TAP_CHECK_ALLOC(step->state);
    return NULL;
}

static bool accepts_cached(const tap_node *node) {
    return tap_has_outside_cache(node) || node->op == &tap_op_block_cache_attention;
}

const tap_routine tap_routine_cached_attention = {
    .accepts = accepts_cached,
    .half_inputs = TAP_INPUT(TAP_KEYS) | TAP_INPUT(TAP_VALUES),
    .prepare = prepare,
};

const tap_routine tap_routine_attention = {.accepts = accepts, .prepare = prepare};
