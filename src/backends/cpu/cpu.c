#include "backends/cpu/cpu.h"

#include <stdlib.h>

#include "backends/cpu/narrow.h"
#include "backends/cpu/passes/passes.h"

static const tap_routine *const routines[] = {
#define TAP_ROUTINE(name) &tap_routine_##name,
#include "backends/cpu/routines/list.h"
#undef TAP_ROUTINE
};

static tap_status open_cpu(tap_environment *environment, tap_backend **backend) {
    tap_cpu *cpu = calloc(1, sizeof *cpu);
    TAP_CHECK_ALLOC(cpu);
    cpu->kernels = tap_kernels_for(environment->isa.features);
    cpu->l2_bytes = tap_l2_cache_bytes();
    *backend = &cpu->base;
    return NULL;
}

// The place of the first routine from `first` on that accepts the node, or their count.
static size_t find_routine(const tap_node *node, size_t first) {
    if (tap_node_has_empty_outputs(node) || tap_node_has_small_floats(node)) {
        return TAP_COUNT_OF(routines);
    }
    while (first < TAP_COUNT_OF(routines) && !routines[first]->accepts(node)) {
        first++;
    }
    return first;
}

static tap_layout_rule layout_rule(const tap_node *node) {
    const size_t found = find_routine(node, 0);
    return found < TAP_COUNT_OF(routines) ? routines[found]->layout : (tap_layout_rule){0};
}

static tap_status choose_step(tap_backend *backend, tap_graph *graph, tap_step *step) {
    const tap_cpu *cpu = (const tap_cpu *)backend;
    const tap_step plain = *step;
    const tap_node *node = plain.node;
    for (size_t i = find_routine(node, 0); i < TAP_COUNT_OF(routines);
         i = find_routine(node, i + 1)) {
        const tap_routine *routine = routines[i];
        TAP_TRY(tap_widen_node(cpu, graph->arena, node, routine, &step->node));
        TAP_TRY(routine->prepare(cpu, graph->arena, step));
        if (step->run != plain.run) {
            break;
        }
    }
    if (step->run == plain.run) {
        TAP_TRY(tap_widen_node(cpu, graph->arena, node, NULL, &step->node));
    }
    return step->node == node ? NULL : tap_wrap_wide_step(cpu, graph->arena, node, step);
}

static tap_status propagate_layout(tap_rewriter *rewriter) {
    return tap_propagate_layout(rewriter, layout_rule);
}

static const tap_pass *const passes[] = {
    &tap_cpu_pass_hoist_projections,
    &tap_cpu_pass_dequantize_for_rounding,
    &tap_cpu_pass_unfold_qlinear,
    &tap_cpu_pass_fuse_integer_products,
    &tap_cpu_pass_keep_blocks,
    &tap_cpu_pass_fold_dequantize,
    &tap_cpu_pass_fuse_attention,
    &tap_cpu_pass_lower_elementwise,
    &(const tap_pass){"propagate layout", propagate_layout},
    &tap_cpu_pass_fold_conversions,
    &tap_cpu_pass_merge_copies,
    &tap_cpu_pass_fuse_epilogues,
    &tap_cpu_pass_pair_convs,
    NULL,
};

static tap_status compile(tap_backend *backend, tap_graph *graph, tap_executable **executable) {
    TAP_TRY(tap_run_passes(passes, tap_backend_rewriter(backend, graph)));
    if (backend->precision == TAP_FLOAT16) {
        tap_store_as_f16(graph);
    }
    return tap_schedule_create(backend, graph, choose_step, executable);
}

const tap_backend_type tap_cpu_backend = {
    .name = "cpu",
    .precisions = {TAP_FLOAT32, TAP_FLOAT16},
    .weight_scheme = &(const tap_weight_scheme){.has_signed_scales = true, .requantizes = true},
    .open = open_cpu,
    .refuses = tap_refuse_nothing,
    .compile = compile,
    .run = tap_schedule_run,
    .resize = tap_schedule_resize,
    .close = tap_close_stateless,
};
