#include "backends/cpu/gemm/rhs.h"

#include <string.h>

#include "backends/cpu/block_ops.h"
#include "backends/cpu/products.h"
#include "ops/quantized/matmul_nbits.h"
#include "ops/quantized/weights.h"
#include "quant/tiled.h"
#include "quant/units.h"

_Static_assert((int)TAP_WEIGHT_BLOCK == (int)TAP_BLOCK_DEPTH, "rounded blocks are the kernels'");

static tap_method for_codes(const tap_cpu *cpu, const tap_node *node) {
    const tap_tensor *zero_points = tap_optional_input(node, TAP_INTEGER_B_ZERO_POINT);
    const int64_t middle = tap_input(node, TAP_INTEGER_B)->dtype == TAP_UINT8 ? 128 : 0;
    const bool is_centred =
        zero_points ? tap_int_at(zero_points, 0) == middle && tap_tensor_is_uniform(zero_points)
                    : middle == 0;
    return (tap_method){"gemm_int8", &cpu->kernels.codes, TAP_LHS_TO_CODES,
                        cpu->kernels.codes.panel, .has_zero_points = !is_centred};
}

// The float kernel, on panels that are kept in `format`.
static tap_method expanded(const tap_cpu *cpu, tap_panel_format format) {
    const tap_gemm_kernel *floats = &cpu->kernels.floats;
    const bool has_blocks = format == TAP_PANELS_BLOCKS4 || format == TAP_PANELS_BLOCKS8;
    return (tap_method){"gemm",
                        floats,
                        TAP_LHS_AS_IS,
                        {format, floats->panel.nr, has_blocks ? TAP_BLOCK_GROUP : 0},
                        .expands = format != TAP_PANELS_FLOATS};
}

// That counts as fusion, so that a dump with --no-fusion does not show its error.
static bool may_quantize_lhs(const tap_cpu *cpu, const tap_node *node) {
    const tap_environment *environment = cpu->base.environment;
    return tap_may_round_activations(node) && !environment->options.no_fusion &&
           !environment->is_replay;
}

static const tap_unit_format *units_of(const tap_node *node) {
    return node->op == &tap_op_tiled_matmul ? tap_unit_format_of_tiles(tap_input(node, 1)) : NULL;
}

static tap_method for_units(const tap_cpu *cpu, const tap_node *node,
                            const tap_unit_format *units) {
    if (!may_quantize_lhs(cpu, node)) {
        return expanded(cpu, TAP_PANELS_FLOATS);
    }
    tap_method method = {"gemm_units", &cpu->kernels.units, TAP_LHS_TO_SUMMED_BLOCKS,
                         cpu->kernels.units.panel};
    method.panel.has_minimums = units->has_minimums;
    method.panel.bits = units->bits;
    method.panel.unit_blocks = units->blocks;
    method.panel.unit_words = units->words;
    method.panel.levels = units->levels;
    return method;
}

static tap_method for_blocks(const tap_cpu *cpu, const tap_node *node,
                             const tap_block_matrix *blocks) {
    const bool has_bytes = blocks->bits > 4;
    tap_method method = expanded(cpu, has_bytes ? TAP_PANELS_BLOCKS8 : TAP_PANELS_BLOCKS4);
    if (may_quantize_lhs(cpu, node)) {
        const tap_gemm_kernel *kernel = has_bytes ? &cpu->kernels.blocks8 : &cpu->kernels.blocks4;
        method = (tap_method){has_bytes ? "gemm_blocks8" : "gemm_blocks4", kernel,
                              TAP_LHS_TO_BLOCKS, kernel->panel};
    }
    method.panel.has_minimums = blocks->has_minimums;
    method.has_zero_points = (!blocks->is_symmetric && !blocks->has_minimums) ||
                             (blocks->bits != 4 && blocks->bits != 8);
    method.blocks = *blocks;
    return method;
}

static tap_method for_tiled_halves(const tap_cpu *cpu, const tap_node *node) {
    enum { MOST_ROWS = 2 };
    const tap_tensor *tiles = tap_input(node, 1);
    const tap_panel_format format = tiles->dtype == TAP_FLOAT16 ? TAP_PANELS_F16 : TAP_PANELS_BF16;
    if (tap_tensor_count(tap_input(node, 0)) > MOST_ROWS * (size_t)tiles->shape.dims[1]) {
        return expanded(cpu, format);
    }
    return (tap_method){
        "gemm_halves", &cpu->kernels.halves, TAP_LHS_AS_IS, {format, TAP_UNIT_COLUMNS}};
}

static tap_method for_floats(const tap_cpu *cpu, const tap_node *node) {
    const tap_value *rhs = node->inputs[1];
    if (node->op == &tap_op_tiled_matmul) {
        return rhs->tensor.dtype == TAP_FLOAT32 ? expanded(cpu, TAP_PANELS_FLOATS)
                                                : for_tiled_halves(cpu, node);
    }
    const bool is_half = rhs->tensor.dtype == TAP_FLOAT16;
    const bool may_round = rhs->kind == TAP_VALUE_WEIGHT && node->constraint == TAP_UNCONSTRAINED;
    if (may_round && cpu->base.precision == TAP_FLOAT16 &&
        (is_half || rhs->tensor.dtype == TAP_FLOAT32)) {
        const tap_gemm_kernel *f16 = &cpu->kernels.f16;
        return f16->run ? (tap_method){"gemm_fp16", f16, TAP_LHS_TO_F16, f16->panel}
                        : expanded(cpu, TAP_PANELS_F16);
    }
    return expanded(cpu, is_half ? TAP_PANELS_F16 : TAP_PANELS_FLOATS);
}

tap_method tap_method_for(const tap_cpu *cpu, const tap_node *node) {
    const tap_weight_scheme *scheme = cpu->base.type->weight_scheme;
    tap_block_matrix blocks;
    tap_weight_view view;
    if (tap_is_integer_product(node)) {
        return for_codes(cpu, node);
    }
    if (tap_is_block_product(node)) {
        blocks = tap_block_weights(node);
        return for_blocks(cpu, node, &blocks);
    }
    if (units_of(node)) {
        return for_units(cpu, node, units_of(node));
    }
    if (tap_stored_blocks(node, &blocks)) {
        return for_blocks(cpu, node, &blocks);
    }
    if (tap_is_constant(node->inputs[1]) &&
        tap_rounds_weights(node, scheme, cpu->base.weights, &view)) {
        blocks = tap_rounded_matrix(tap_input(node, 1), &view, scheme, cpu->base.weights);
        return for_blocks(cpu, node, &blocks);
    }
    return for_floats(cpu, node);
}

static void pack_real_units(const tap_tensor *source, size_t rows, size_t row, tap_run line) {
    const tap_block_matrix m = tap_unit_blocks(source, rows);
    for (size_t block = 0, k = 0; k < m.depth; block++, k += m.block_size) {
        const tap_block_params params = m.format->params(&m, row, block);
        uint8_t codes[TAP_TILE_BLOCK];
        m.format->unpack(&m, row, k, m.block_size, &params, codes);
        for (size_t i = 0; i < m.block_size; i++) {
            ((float *)line.data)[tap_run_advance(line, k + i).offset] =
                (float)tap_block_weight(&params, codes[i]);
        }
    }
}

// For the tiles of a TiledMatMul that the float kernel takes.
static void pack_tiles(const tap_packing *packing, const tap_tensor *source, void *packed) {
    const tap_panels *panels = packing->packing_key;
    const size_t nr = panels->layout.nr;
    memset((char *)packed + (panels->count - 1) * panels->bytes, 0, panels->bytes);
    for (size_t column = 0; column < panels->source.columns; column++) {
        const tap_run own = {source->dtype, (char *)packed + column / nr * panels->bytes,
                             (int64_t)(column % nr), (int64_t)nr};
        if (tap_unit_format_of_tiles(source)) {
            pack_real_units(source, panels->source.columns, column, own);
        } else {
            tap_copy_run(tap_tiled_row(source, column), own, panels->k_steps);
        }
    }
}

// The stored tiles are themselves panels of this layout.
static bool is_packed_already(const tap_node *node, const tap_panel_layout *layout) {
    if (units_of(node)) {
        return layout->format == TAP_PANELS_UNITS;
    }
    return node->op == &tap_op_tiled_matmul && layout->nr == TAP_TILE_ROWS &&
           (!layout->kr || layout->kr == TAP_BLOCK_GROUP) &&
           (uintptr_t)tap_input(node, 1)->data % TAP_DATA_ALIGNMENT == 0;
}

tap_status tap_pack_rhs(const tap_cpu *cpu, const tap_node *node, const tap_method *method,
                        const tap_panels *panels, tap_arena *arena, const void **packed) {
    if (is_packed_already(node, &panels->layout)) {
        *packed = tap_input(node, 1)->data;
        return NULL;
    }
    tap_packing packing = {tap_pack_all_floats, tap_panels_bytes(panels), panels, sizeof *panels};
    const tap_blocks_key blocks = tap_blocks_key_for(panels, &method->blocks);
    if (method->blocks.format) {
        packing = (tap_packing){tap_pack_blocks, packing.bytes, &blocks, sizeof blocks};
        const size_t scales = tap_is_block_product(node) ? TAP_BLOCK_SCALES : TAP_NBITS_SCALES;
        packing.extra_inputs[0] = method->blocks.scales ? node->inputs[scales] : NULL;
        packing.extra_inputs[1] = method->blocks.zero_points ? node->inputs[scales + 1] : NULL;
    } else if (panels->layout.format == TAP_PANELS_CODES) {
        packing.pack = tap_pack_codes;
        for (size_t i = 0; i < TAP_MAX_EXTRA_INPUTS; i++) {
            packing.extra_inputs[i] = tap_input_value(node, TAP_INTEGER_B_SCALE + i);
        }
    } else if (node->op == &tap_op_tiled_matmul) {
        packing.pack = pack_tiles;
    }
    packing.parts = packing.pack == pack_tiles ? 1 : panels->matrices * panels->count;
    return tap_pack_constant(cpu->base.environment, node->inputs[1], &packing, arena, packed);
}
