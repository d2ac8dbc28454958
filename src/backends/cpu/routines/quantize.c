// QuantizeLinear, DequantizeLinear and DynamicQuantizeLinear, with one scale for the whole tensor.

#include "backends/cpu/quant_params.h"
#include "backends/cpu/routine.h"

typedef struct conversion {
    const tap_kernels *kernels;
    const tap_node *node;
    tap_quant_params quant;
    float (*ranges)[TAP_DATA_ALIGNMENT / sizeof(float)]; // by worker, each on its own cache line
} conversion;

static void convert_range(const void *context, size_t begin, size_t end, size_t worker) {
    (void)worker;
    const conversion *c = context;
    const void *x = tap_input(c->node, 0)->data;
    void *y = tap_output(c->node, 0)->data;
    if (tap_is_dequantize(c->node)) {
        c->kernels->decode((const char *)x + begin, (float *)y + begin, end - begin, &c->quant);
    } else {
        c->kernels->encode((const float *)x + begin, (char *)y + begin, end - begin, &c->quant);
    }
}

static void measure_range(const void *context, size_t begin, size_t end, size_t worker) {
    const conversion *c = context;
    c->kernels->widen_range(tap_floats_in(c->node, 0) + begin, end - begin, c->ranges[worker]);
}

// Sets the node's other outputs too.
static tap_quant_params choose_quant_params(const conversion *c, tap_threads *threads) {
    const size_t workers = tap_threads_count(threads);
    for (size_t w = 0; w < workers; w++) {
        c->ranges[w][0] = c->ranges[w][1] = 0;
    }
    tap_parallel_for(threads, tap_tensor_count(tap_input(c->node, 0)), 1, measure_range, c);
    for (size_t w = 1; w < workers; w++) {
        c->kernels->widen_range(c->ranges[w], 2, c->ranges[0]);
    }
    tap_tensor extremes = tap_tensor_plain(TAP_FLOAT32, &(tap_shape){1, {2}});
    extremes.data = c->ranges[0];
    const tap_tensor *scale = tap_output(c->node, 1);
    const tap_tensor *zero_point = tap_output(c->node, 2);
    tap_choose_quantization(&extremes, scale, zero_point);
    return (tap_quant_params){TAP_UINT8, (float)tap_real_at(scale, 0),
                              (float)tap_real_at(zero_point, 0), 0, UINT8_MAX};
}

static bool is_dynamic(const tap_node *node) {
    return node->op == &tap_op_dynamic_quantize_linear;
}

static tap_status run(const tap_step *step, tap_environment *environment, void *workspace) {
    const tap_node *node = step->node;
    conversion c = {step->state, node, .ranges = workspace};
    c.quant = is_dynamic(node) ? choose_quant_params(&c, environment->threads)
                               : tap_quant_params_of(node);
    tap_parallel_for(environment->threads, tap_tensor_count(tap_input(node, 0)), 1, convert_range,
                     &c);
    return NULL;
}

static bool accepts(const tap_node *node) {
    return is_dynamic(node) ? tap_input(node, 0)->dtype == TAP_FLOAT32 : tap_has_quant_params(node);
}

static tap_status prepare(const tap_cpu *cpu, tap_arena *arena, tap_step *step) {
    (void)arena;
    const size_t workers = tap_threads_count(cpu->base.environment->threads);
    *step = (tap_step){step->node, "quantize", run, &cpu->kernels, workers * TAP_DATA_ALIGNMENT};
    return NULL;
}

const tap_routine tap_routine_quantize = {
    .accepts = accepts,
    .layout = {.inputs = TAP_INPUT(0)},
    .prepare = prepare,
};
