#include "backends/cpu/cpu.h"

#include <stdlib.h>

#include "backends/cpu/epilogue.h"
#include "backends/cpu/narrow.h"

// The first that accepts a node runs it.
static const tap_routine *const routines[] = {
    &tap_routine_depthwise, &tap_routine_conv,       &tap_routine_matmul,
    &tap_routine_pool,      &tap_routine_binary,     &tap_routine_unary,
    &tap_routine_softmax,   &tap_routine_layer_norm, &tap_routine_transpose,
};

static const tap_kernels *const kernels[TAP_ISA_COUNT] = {
    [TAP_ISA_SCALAR] = &tap_kernels_scalar,
#if defined(__x86_64__)
    [TAP_ISA_AVX2] = &tap_kernels_avx2,
#endif
};

static tap_status open_cpu(tap_environment *environment, tap_backend **backend) {
    tap_cpu *cpu = calloc(1, sizeof *cpu);
    TAP_CHECK_ALLOC(cpu);
    cpu->kernels = kernels[environment->isa];
    cpu->l2_bytes = tap_l2_cache_bytes();
    *backend = &cpu->base;
    return NULL;
}

static const tap_routine *find_routine(const tap_node *node) {
    if (tap_is_tunable(node)) {
        for (size_t i = 0; i < TAP_COUNT_OF(routines); i++) {
            if (routines[i]->accepts(node)) {
                return routines[i];
            }
        }
    }
    return NULL;
}

static tap_layout_rule layout_rule(const tap_node *node) {
    const tap_routine *routine = find_routine(node);
    return routine ? routine->layout : (tap_layout_rule){0};
}

static bool is_clamp(const tap_node *node) {
    return node->op == &tap_op_relu || node->op == &tap_op_clip;
}

static tap_status choose_step(tap_backend *backend, tap_graph *graph, tap_step *step) {
    if (!step->run) {
        return NULL;
    }
    const tap_cpu *cpu = (const tap_cpu *)backend;
    const tap_node *node = step->node;
    const tap_routine *routine = find_routine(node);
    if (routine && routine->approximates && backend->environment->is_oracle && !is_clamp(node)) {
        routine = NULL;
    }
    TAP_TRY(tap_widen_node(cpu, graph->arena, node, routine, routine ? routine->packed_inputs : 0,
                           &step->node));
    if (routine) {
        TAP_TRY(routine->prepare(cpu, graph->arena, step));
    }
    return step->node == node ? NULL : tap_wrap_wide_step(cpu, graph->arena, node, step);
}

static tap_status compile(tap_backend *backend, tap_graph *graph, tap_executable **executable) {
    TAP_TRY(tap_form_epilogues(graph, !backend->environment->options.no_fusion));
    TAP_TRY(tap_propagate_layout(graph, layout_rule));
    if (backend->precision == TAP_FLOAT16) {
        tap_store_as_halves(graph);
    }
#ifndef NDEBUG
    TAP_TRY_IN(tap_graph_verify(graph), "after the CPU backend's passes");
#endif
    return tap_schedule_create(backend, graph, choose_step, executable);
}

const tap_backend_type tap_cpu_backend = {
    .name = "cpu",
    .precisions = {TAP_FLOAT32, TAP_FLOAT16},
    .quantizes_weights = true,
    .open = open_cpu,
    .refuses = tap_refuse_nothing,
    .compile = compile,
    .run = tap_schedule_run,
    .close = tap_close_stateless,
};
