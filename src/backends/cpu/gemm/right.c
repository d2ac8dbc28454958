#include "backends/cpu/gemm/right.h"

#include <string.h>

#include "backends/cpu/products.h"
#include "ops/quantized/matmul_nbits.h"
#include "tensor/tiled.h"

static tap_method for_codes(const tap_cpu *cpu, const tap_node *node) {
    const tap_tensor *zero_points = tap_optional_input(node, TAP_INTEGER_B_ZERO_POINT);
    const int64_t middle = tap_input(node, TAP_INTEGER_B)->dtype == TAP_UINT8 ? 128 : 0;
    const bool is_centred =
        zero_points ? tap_int_at(zero_points, 0) == middle && tap_tensor_is_uniform(zero_points)
                    : middle == 0;
    return (tap_method){"gemm_int8", &cpu->kernels.codes, TAP_STAGE_CODES, TAP_PANELS_CODES,
                        .has_zero_points = !is_centred};
}

static tap_method expanded(const tap_cpu *cpu, tap_panel_form form) {
    return (tap_method){"gemm", &cpu->kernels.floats, TAP_STAGE_NOTHING, form,
                        .expands = form != TAP_PANELS_FLOATS};
}

static tap_method for_blocks(const tap_cpu *cpu, const tap_node *node, bool has_bytes,
                             bool may_round_left) {
    tap_method method = expanded(cpu, has_bytes ? TAP_PANELS_BLOCKS8 : TAP_PANELS_BLOCKS4);
    // Rounding the activations is a kind of fusion: a dump of every layer should not show it.
    const tap_environment *environment = cpu->base.environment;
    if (may_round_left && node->duty == TAP_DUTY_NONE && !environment->options.no_fusion &&
        !environment->is_oracle) {
        method.name = has_bytes ? "gemm_blocks8" : "gemm_blocks4";
        method.kernel = has_bytes ? &cpu->kernels.blocks8 : &cpu->kernels.blocks4;
        method.staging = TAP_STAGE_BLOCKS;
        method.expands = false;
    }
    return method;
}

static tap_method for_nbits(const tap_cpu *cpu, const tap_node *node) {
    const tap_nbits_params *params = node->params;
    tap_method method =
        for_blocks(cpu, node, params->bits == 8, params->accuracy_level == TAP_NBITS_INT8_ACCURACY);
    method.has_zero_points = params->bits == 2 || tap_input_value(node, TAP_NBITS_ZERO_POINTS);
    return method;
}

static tap_method for_tiled(const tap_cpu *cpu, const tap_node *node) {
    const tap_matrix_format format = tap_tiled_format(tap_input(node, 1));
    if (format == TAP_MATRIX_Q8_0 || format == TAP_MATRIX_Q4_0) {
        return for_blocks(cpu, node, format == TAP_MATRIX_Q8_0, true);
    }
    return expanded(cpu, format == TAP_MATRIX_F16 ? TAP_PANELS_HALVES : TAP_PANELS_FLOATS);
}

tap_method tap_method_for(const tap_cpu *cpu, const tap_node *node) {
    if (tap_is_integer_product(node)) {
        return for_codes(cpu, node);
    }
    if (node->op == &tap_op_matmul_nbits) {
        return for_nbits(cpu, node);
    }
    if (node->op == &tap_op_tiled_matmul) {
        return for_tiled(cpu, node);
    }
    const tap_value *right = node->inputs[1];
    const tap_dtype weights = cpu->base.environment->options.weights;
    const bool may_round = right->kind == TAP_VALUE_WEIGHT && node->duty == TAP_DUTY_NONE;
    if (may_round && weights && node->op != &tap_op_conv_transpose) {
        return expanded(cpu, weights == TAP_INT4 ? TAP_PANELS_BLOCKS4 : TAP_PANELS_BLOCKS8);
    }
    const bool is_half = right->tensor.dtype == TAP_FLOAT16;
    if (may_round && cpu->base.precision == TAP_FLOAT16 &&
        (is_half || right->tensor.dtype == TAP_FLOAT32)) {
        const tap_gemm_kernel *halves = &cpu->kernels.halves;
        return halves->run ? (tap_method){"gemm_fp16", halves, TAP_STAGE_HALVES, TAP_PANELS_HALVES}
                           : expanded(cpu, TAP_PANELS_HALVES);
    }
    return expanded(cpu, is_half ? TAP_PANELS_HALVES : TAP_PANELS_FLOATS);
}

// A tile is a panel of the widest kind, so a narrower panel is a slice of each of its lines.
static void pack_tiles(const tap_packing *packing, const tap_tensor *source, void *packed) {
    const tap_panels *panels = packing->recipe;
    const size_t cell = tap_dtype_bytes(source->dtype, 1);
    const size_t lines = panels->bytes / cell / panels->width;
    char *next = packed;
    for (size_t column = 0; column < panels->source.columns; column += panels->width) {
        const size_t first =
            column / TAP_TILE_ROWS * lines * TAP_TILE_ROWS + column % TAP_TILE_ROWS;
        for (size_t line = 0; line < lines; line++, next += panels->width * cell) {
            memcpy(next, (const char *)source->data + (first + line * TAP_TILE_ROWS) * cell,
                   panels->width * cell);
        }
    }
}

tap_status tap_pack_right(const tap_cpu *cpu, const tap_node *node, const tap_panels *panels,
                          tap_arena *arena, const void **packed) {
    tap_packing packing = {tap_pack_all_reals, tap_panels_bytes(panels), panels, sizeof *panels};
    tap_nbits_recipe nbits;
    if (node->op == &tap_op_tiled_matmul) {
        const tap_tensor *tiles = tap_input(node, 1);
        if (panels->width == TAP_TILE_ROWS && (uintptr_t)tiles->data % TAP_DATA_ALIGNMENT == 0) {
            *packed = tiles->data;
            return NULL;
        }
        packing.pack = pack_tiles;
    } else if (node->op == &tap_op_matmul_nbits) {
        const tap_nbits_params *params = node->params;
        nbits = (tap_nbits_recipe){*panels, (size_t)params->bits, (size_t)params->block_size};
        packing = (tap_packing){tap_pack_nbits, packing.bytes, &nbits, sizeof nbits};
        packing.companions[0] = node->inputs[TAP_NBITS_SCALES];
        packing.companions[1] = tap_input_value(node, TAP_NBITS_ZERO_POINTS);
    } else if (panels->form == TAP_PANELS_CODES) {
        packing.pack = tap_pack_codes;
        for (size_t i = 0; i < TAP_MAX_COMPANIONS; i++) {
            packing.companions[i] = tap_input_value(node, TAP_INTEGER_B_SCALE + i);
        }
    } else if (panels->form == TAP_PANELS_BLOCKS4 || panels->form == TAP_PANELS_BLOCKS8) {
        packing.pack = tap_pack_rounded;
    }
    return tap_pack_constant(cpu->base.environment->weights, node->inputs[1], &packing, arena,
                             packed);
}
