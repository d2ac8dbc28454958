#include "backends/cpu/panels.h"

#include <string.h>

#include "ops/quantized/rounding.h"

#include "base/numbers.h"

_Static_assert(sizeof(tap_panels) <= sizeof(((tap_packing *)0)->numbers), "it is the store's key");

enum { BLOCK_LINES = TAP_WEIGHT_BLOCK };

static size_t line_count(const tap_panels *panels) {
    return panels->segments * panels->depth;
}

static size_t scale_bytes(const tap_panels *panels) {
    return tap_dtype_is_float(panels->kept_as) ? 0 : panels->width * sizeof(float);
}

// Two 4-bit lines share a line of bytes.
static size_t block_bytes(const tap_panels *panels, size_t lines) {
    return scale_bytes(panels) + tap_dtype_bytes(panels->kept_as, lines) * panels->width;
}

size_t tap_panel_count(const tap_panels *panels) {
    return tap_divide_up(panels->columns, panels->width);
}

size_t tap_panel_floats(const tap_panels *panels) {
    return line_count(panels) * panels->width;
}

size_t tap_panel_bytes(const tap_panels *panels) {
    const size_t rest = line_count(panels) % BLOCK_LINES;
    return line_count(panels) / BLOCK_LINES * block_bytes(panels, BLOCK_LINES) +
           (rest ? block_bytes(panels, rest) : 0);
}

static void read_lines(const tap_panels *p, const tap_tensor *source, size_t panel, size_t first,
                       size_t lines, float *values) {
    const size_t column = panel % tap_panel_count(p) * p->width;
    const size_t count = tap_min_size(p->width, p->columns - column);
    const size_t corner =
        panel / tap_panel_count(p) * line_count(p) * p->columns + column * p->column_stride;
    if (count < p->width) {
        memset(values, 0, lines * p->width * sizeof *values);
    }
    size_t segment = first / p->depth;
    size_t k = first % p->depth;
    for (size_t line = 0; line < lines; line++) {
        tap_run from =
            tap_tensor_run(source, corner + segment * p->segment_stride + k * p->depth_stride);
        from.stride = (int64_t)p->column_stride;
        tap_copy_run(from, (tap_run){TAP_FLOAT32, values + line * p->width, 0, 1}, count);
        if (++k == p->depth) {
            k = 0;
            segment++;
        }
    }
}

static void quantize_column(const tap_panels *p, const float *values, size_t lines, float *scale,
                            int8_t *steps) {
    *scale = tap_weight_scale(values, lines, p->width, p->kept_as, true);
    for (size_t line = 0; line < lines; line++) {
        const int step = tap_weight_step(values[line * p->width], *scale, p->kept_as);
        if (p->kept_as == TAP_INT8) {
            steps[line * p->width] = (int8_t)step;
        } else {
            int8_t *pair = &steps[line / 2 * p->width];
            *pair = (int8_t)(line % 2 ? step * 16 + *pair : step & 0xF);
        }
    }
}

static void pack_block(const tap_panels *p, const tap_tensor *source, size_t panel, size_t first,
                       size_t lines, void *block) {
    if (p->kept_as == TAP_FLOAT32) {
        read_lines(p, source, panel, first, lines, block);
        return;
    }
    float values[BLOCK_LINES * TAP_GEMM_MAX_COLUMNS];
    read_lines(p, source, panel, first, lines, values);
    if (p->kept_as == TAP_FLOAT16) {
        tap_kernels_scalar.narrow_to_halves(values, block, lines * p->width);
        return;
    }
    for (size_t column = 0; column < p->width; column++) {
        quantize_column(p, values + column, lines, (float *)block + column,
                        (int8_t *)block + scale_bytes(p) + column);
    }
}

void tap_pack_panels(const tap_panels *panels, const tap_tensor *source, size_t begin, size_t end,
                     void *packed) {
    char *block = (char *)packed + begin * tap_panel_bytes(panels);
    for (size_t panel = begin; panel < end; panel++) {
        for (size_t first = 0; first < line_count(panels); first += BLOCK_LINES) {
            const size_t lines = tap_min_size(BLOCK_LINES, line_count(panels) - first);
            pack_block(panels, source, panel, first, lines, block);
            block += block_bytes(panels, lines);
        }
    }
}

static void pack_all(const tap_packing *packing, const tap_tensor *source, void *packed) {
    tap_panels panels;
    memcpy(&panels, packing->numbers, sizeof panels);
    tap_pack_panels(&panels, source, 0, panels.matrices * tap_panel_count(&panels), packed);
}

tap_packing tap_panel_packing(const tap_panels *panels) {
    const size_t count = panels->matrices * tap_panel_count(panels);
    tap_packing packing = {pack_all, count * tap_panel_bytes(panels)};
    memcpy(packing.numbers, panels, sizeof *panels);
    return packing;
}

void tap_expand_panels(const tap_panels *panels, const tap_kernels *kernels, const void *packed,
                       size_t count, float *expanded) {
    if (panels->kept_as == TAP_FLOAT16) {
        kernels->widen_halves(packed, expanded, count * tap_panel_floats(panels));
        return;
    }
    tap_expand_kernel *expand =
        panels->kept_as == TAP_INT8 ? kernels->expand_int8 : kernels->expand_int4;
    const size_t scales = scale_bytes(panels);
    const size_t whole_block = block_bytes(panels, BLOCK_LINES);
    for (size_t panel = 0; panel < count; panel++) {
        const int8_t *block = (const int8_t *)packed + panel * tap_panel_bytes(panels);
        for (size_t first = 0; first < line_count(panels);
             first += BLOCK_LINES, block += whole_block) {
            const size_t lines = tap_min_size(BLOCK_LINES, line_count(panels) - first);
            expand(block + scales, (const float *)block, expanded, lines);
            expanded += lines * panels->width;
        }
    }
}
