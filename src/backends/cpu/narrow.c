#include "backends/cpu/narrow.h"

#include "ops/shaping/strided_copy.h"

void tap_store_as_f16(tap_graph *graph) {
    TAP_EACH_NODE (node, graph) {
        // A node that only moves data keeps the storage type of its input.
        if ((node->op->flags & TAP_OP_VIEW) || node->op == &tap_op_convert ||
            node->op == &tap_op_rearrange) {
            tap_output(node, 0)->storage.dtype = tap_input(node, 0)->storage.dtype;
            continue;
        }
        for (size_t i = 0; i < node->output_count; i++) {
            if (tap_output(node, i)->dtype == TAP_FLOAT32 &&
                node->constraint == TAP_UNCONSTRAINED && !tap_inputs_are_constant(node, 0)) {
                tap_output(node, i)->storage.dtype = TAP_FLOAT16;
            }
        }
    }
}

static tap_dtype wide_type(const tap_tensor *tensor, bool as_float32) {
    return as_float32 && tap_is_tunable_type(tensor->dtype) ? TAP_FLOAT32 : tensor->dtype;
}

static void copy_as(const tap_packing *packing, const tap_tensor *source, void *packed) {
    const tap_run target = {*(const tap_dtype *)packing->packing_key, packed, 0, 1};
    tap_copy_run(tap_tensor_run(source, 0), target, tap_tensor_count(source));
}

// Replaces `*value` with an FP32 copy if it needs one. A constant's copy is filled now.
static tap_status widen_value(const tap_cpu *cpu, tap_arena *arena, bool as_float32,
                              tap_value **value) {
    const tap_value *own = *value;
    const tap_dtype dtype = wide_type(&own->tensor, as_float32);
    const bool must_align = as_float32 && tap_is_constant(own) &&
                            !tap_tensor_is_stored_as(&own->tensor, &own->tensor.storage);
    if (own->tensor.storage.dtype == dtype && !must_align) {
        return NULL;
    }
    *value = tap_arena_copy(arena, own, sizeof *own);
    TAP_CHECK_ALLOC(*value);
    tap_tensor *wide_copy = &(*value)->tensor;
    wide_copy->dtype = wide_copy->storage.dtype = dtype;
    wide_copy->is_mapped = false;
    if (tap_is_constant(own)) {
        const tap_packing packing = {copy_as, tap_tensor_bytes(wide_copy), &dtype, sizeof dtype};
        const void *packed = NULL;
        TAP_TRY(tap_pack_constant(cpu->base.environment, own, &packing, arena, &packed));
        wide_copy->data = (void *)packed;
    }
    return NULL;
}

// A node's inputs and then its outputs, as one list.
static tap_value **value_at(const tap_node *node, size_t index) {
    return index < node->input_count ? &node->inputs[index]
                                     : &node->outputs[index - node->input_count];
}

static size_t value_count(const tap_node *node) {
    return node->input_count + node->output_count;
}

static tap_status copy_node(const tap_node *node, tap_arena *arena, const tap_node **copy) {
    tap_node *made = tap_arena_copy(arena, node, sizeof *node);
    TAP_CHECK_ALLOC(made);
    made->inputs = tap_arena_copy(arena, node->inputs, node->input_count * sizeof *node->inputs);
    made->outputs =
        tap_arena_copy(arena, node->outputs, node->output_count * sizeof *node->outputs);
    TAP_CHECK_ALLOC(made->inputs && made->outputs);
    *copy = made;
    return NULL;
}

// Whether the node only moves elements, between tensors that all store them in one type.
static bool moves_as_stored(const tap_node *node) {
    if (node->op != &tap_op_gather && !tap_is_data_movement(node)) {
        return false;
    }
    const tap_tensor *y = tap_output(node, 0);
    const tap_dtype dtype = y->dtype;
    const tap_dtype stored = y->storage.dtype;
    bool is_alike = node->op != &tap_op_constant_of_shape || stored == dtype;
    for (size_t i = 0; i < value_count(node); i++) {
        const tap_value *value = *value_at(node, i);
        is_alike &= !value || value->tensor.dtype != dtype || value->tensor.storage.dtype == stored;
    }
    return is_alike;
}

static bool is_taken_as_it_is(const tap_routine *routine, const tap_value *value, size_t index) {
    if (tap_is_constant(value)) {
        return tap_has_input(routine->packed_inputs, index);
    }
    return tap_has_input(routine->half_inputs, index) && value->tensor.dtype == TAP_FLOAT16;
}

tap_status tap_widen_node(const tap_cpu *cpu, tap_arena *arena, const tap_node *node,
                          const tap_routine *routine, const tap_node **wide) {
    *wide = node;
    if (routine && moves_as_stored(node)) {
        return NULL;
    }
    for (size_t i = 0; i < value_count(node); i++) {
        tap_value *value = *value_at(node, i);
        if (!value || (routine && is_taken_as_it_is(routine, value, i))) {
            continue;
        }
        TAP_TRY(widen_value(cpu, arena, routine != NULL, &value));
        if (value != *value_at(node, i)) {
            if (*wide == node) {
                TAP_TRY(copy_node(node, arena, wide));
            }
            *value_at(*wide, i) = value;
        }
    }
    return NULL;
}

typedef struct wrapper {
    const tap_kernels *kernels;
    tap_step inner;
} wrapper;

typedef struct conversion {
    const tap_kernels *kernels;
    const tap_tensor *from;
    const tap_tensor *to;
} conversion;

static void convert_range(const void *context, size_t begin, size_t end, size_t worker) {
    (void)worker;
    const conversion *c = context;
    if (c->from->storage.dtype == TAP_FLOAT16) {
        c->kernels->widen_f16((const uint16_t *)c->from->data + begin, (float *)c->to->data + begin,
                              end - begin);
    } else if (c->to->dtype == TAP_FLOAT32 && c->to->storage.dtype == TAP_FLOAT16) {
        c->kernels->narrow_to_f16((const float *)c->from->data + begin,
                                  (uint16_t *)c->to->data + begin, end - begin);
    } else {
        // A type that the model itself asks for overflows as IEEE says.
        tap_copy_run(tap_tensor_run(c->from, begin), tap_tensor_run(c->to, begin), end - begin);
    }
}

static void convert(const wrapper *w, tap_threads *threads, const tap_tensor *from,
                    const tap_tensor *to) {
    const conversion c = {w->kernels, from, to};
    tap_parallel_for(threads, tap_tensor_count(from), 1, convert_range, &c);
}

// The FP32 copy of the value at `index` if that lies in the workspace, else NULL.
static tap_tensor *wide_copy_at(const tap_node *node, const tap_node *wide, size_t index) {
    tap_value *wide_copy = *value_at(wide, index);
    return wide_copy != *value_at(node, index) && !tap_is_constant(wide_copy) ? &wide_copy->tensor
                                                                              : NULL;
}

static size_t aligned(size_t bytes) {
    return tap_round_up(bytes, TAP_DATA_ALIGNMENT);
}

static tap_status run_wrapped(const tap_step *step, tap_environment *environment, void *workspace) {
    const wrapper *w = step->state;
    const tap_node *node = step->node;
    char *room = (char *)workspace + aligned(w->inner.workspace_bytes);
    for (size_t i = 0; i < value_count(node); i++) {
        tap_tensor *wide_copy = wide_copy_at(node, w->inner.node, i);
        if (wide_copy) {
            wide_copy->data = room;
            room += aligned(tap_tensor_bytes(wide_copy));
        }
        if (wide_copy && i < node->input_count) {
            convert(w, environment->threads, tap_input(node, i), wide_copy);
        }
    }
    TAP_TRY(w->inner.run(&w->inner, environment, workspace));
    for (size_t i = 0; i < node->output_count; i++) {
        const tap_tensor *wide_copy = wide_copy_at(node, w->inner.node, node->input_count + i);
        if (wide_copy) {
            convert(w, environment->threads, wide_copy, tap_output(node, i));
        }
    }
    return NULL;
}

tap_status tap_wrap_wide_step(const tap_cpu *cpu, tap_arena *arena, const tap_node *node,
                              tap_step *step) {
    const wrapper *w = tap_arena_copy(arena, &(wrapper){&cpu->kernels, *step}, sizeof *w);
    TAP_CHECK_ALLOC(w);
    *step = (tap_step){node, step->kernel, run_wrapped, w, aligned(step->workspace_bytes)};
    for (size_t i = 0; i < value_count(node); i++) {
        const tap_tensor *wide_copy = wide_copy_at(node, w->inner.node, i);
        step->workspace_bytes += wide_copy ? aligned(tap_tensor_bytes(wide_copy)) : 0;
    }
    return NULL;
}
