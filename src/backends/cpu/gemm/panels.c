#include "backends/cpu/gemm/panels.h"

#include <string.h>

static size_t taps_of_phase(const tap_rhs *source, size_t axis) {
    return tap_divide_up(source->kernel[axis], source->phases[axis]);
}

static size_t panel_bytes(const tap_panels *p) {
    const tap_panel_layout *layout = &p->layout;
    switch (layout->format) {
    case TAP_PANELS_FLOATS:
        return p->k_steps * layout->nr * sizeof(float);
    case TAP_PANELS_F16:
    case TAP_PANELS_BF16:
        return p->k_steps * layout->nr * sizeof(uint16_t);
    case TAP_PANELS_CODES:
        return layout->nr *
               (TAP_CODES_ROWS * sizeof(int32_t) +
                p->segments * tap_round_up(p->k_steps / p->segments, layout->depth_step));
    case TAP_PANELS_UNITS:
        return p->k_steps / (layout->unit_blocks * TAP_BLOCK_DEPTH) * layout->unit_words *
               layout->nr * sizeof(uint32_t);
    default:
        return tap_divide_up(p->k_steps, TAP_BLOCK_DEPTH) *
                   tap_block_bytes(layout->nr, layout->format == TAP_PANELS_BLOCKS4 ? 4 : 8,
                                   p->has_zero_points) +
               tap_minimums_bytes(p);
    }
}

tap_panels tap_panels_for(const tap_cpu *cpu, const tap_rhs *source, size_t segments,
                          tap_panel_layout layout, bool has_zero_points) {
    tap_panels panels = {*source, segments, cpu->base.environment->isa.features, layout,
                         has_zero_points};
    panels.matrices = source->groups;
    panels.k_steps = source->depth;
    for (size_t axis = 0; axis < TAP_WINDOW_AXES; axis++) {
        panels.matrices *= source->phases[axis];
        panels.k_steps *= taps_of_phase(source, axis);
    }
    panels.count = tap_divide_up(source->columns, panels.layout.nr);
    panels.bytes = panel_bytes(&panels);
    panels.slice_steps = panels.k_steps;
    return panels;
}

void tap_slice_panels(const tap_cpu *cpu, tap_panels *panels) {
    enum { FEWEST_STEPS = 512 };
    const size_t fitting = cpu->l2_bytes / 5 / (TAP_GEMM_MAX_NR * sizeof(float));
    const size_t slices = tap_divide_up(panels->k_steps, tap_max_size(fitting, FEWEST_STEPS));
    const size_t unit =
        panels->segments > 1 ? panels->k_steps / panels->segments : TAP_STAGED_K_STEPS;
    if (panels->layout.format == TAP_PANELS_FLOATS && slices > 1) {
        panels->slice_steps = tap_min_size(
            tap_round_up(tap_divide_up(panels->k_steps, slices), unit), panels->k_steps);
    }
}

// Where one k step of a panel of floats or halves lies. The panel is counted across matrices.
static char *k_step_at(const tap_panels *panels, char *packed, size_t panel, size_t k) {
    const size_t size = panels->layout.format == TAP_PANELS_F16 ? sizeof(uint16_t) : sizeof(float);
    const size_t first = k - k % panels->slice_steps;
    const size_t place = panel % panels->count;
    return packed + (panel - place) * panels->bytes + tap_slice_offset(panels, first, place) +
           (k - first) * panels->layout.nr * size;
}

// The offset of the first element of one tap of a matrix, or SIZE_MAX if that tap is zero.
static size_t origin_of(const tap_rhs *source, size_t matrix, size_t tap) {
    size_t offset = 0;
    size_t stride = 1;
    for (size_t axis = TAP_WINDOW_AXES; axis-- > 0;) {
        const size_t taps = taps_of_phase(source, axis);
        const size_t place = matrix % source->phases[axis] + tap % taps * source->phases[axis];
        if (place >= source->kernel[axis]) {
            return SIZE_MAX;
        }
        offset += place * stride;
        stride *= source->kernel[axis];
        matrix /= source->phases[axis];
        tap /= taps;
    }
    return offset + matrix * source->group_stride;
}

void tap_read_k_steps(const tap_panels *panels, const tap_tensor *source, size_t panel,
                      size_t first, size_t count, float *k_steps) {
    const tap_rhs *from = &panels->source;
    const size_t column = panel % panels->count * panels->layout.nr;
    const size_t columns = tap_min_size(panels->layout.nr, from->columns - column);
    size_t origin = 0;
    for (size_t i = 0, k = first % from->depth; i < count; i++, k++, k_steps += panels->layout.nr) {
        if (i == 0 || k == from->depth) {
            origin = origin_of(from, panel / panels->count, (first + i) / from->depth);
            k %= from->depth;
        }
        if (origin == SIZE_MAX || columns < panels->layout.nr) {
            memset(k_steps, 0, panels->layout.nr * sizeof *k_steps);
        }
        if (origin != SIZE_MAX) {
            tap_run run = tap_tensor_run(source, origin + k * from->depth_stride +
                                                     column * from->column_stride);
            run.stride = (int64_t)from->column_stride;
            tap_copy_run(run, (tap_run){TAP_FLOAT32, k_steps, 0, 1}, columns);
        }
    }
}

// The k steps lie in one slice.
static void store_k_steps(const tap_panels *panels, const tap_kernels *kernels,
                          const float *k_steps, size_t count, char *place) {
    if (panels->layout.format == TAP_PANELS_F16) {
        kernels->narrow_to_f16(k_steps, (uint16_t *)place, count * panels->layout.nr);
    } else {
        memcpy(place, k_steps, count * panels->layout.nr * sizeof *k_steps);
    }
}

void tap_read_runs(const tap_panels *panels, const tap_kernels *kernels, const tap_tensor *source,
                   size_t panel, size_t first, size_t count, float *k_steps) {
    const tap_rhs *from = &panels->source;
    const size_t column = panel % panels->count * panels->layout.nr;
    const size_t columns = tap_min_size(panels->layout.nr, from->columns - column);
    const size_t corner = panel / panels->count * from->group_stride + column * from->column_stride;
    float runs[TAP_GEMM_MAX_NR][TAP_STAGED_K_STEPS];
    for (size_t c = 0; c < panels->layout.nr; c++) {
        if (c < columns) {
            tap_copy_run(tap_tensor_run(source, corner + c * from->column_stride + first),
                         (tap_run){TAP_FLOAT32, runs[c], 0, 1}, count);
        } else {
            memset(runs[c], 0, sizeof runs[c]);
        }
    }
    kernels->transpose((const float *)runs, TAP_STAGED_K_STEPS, k_steps, panels->layout.nr,
                       panels->layout.nr, count);
}

static void pack_by_transposing(const tap_panels *panels, const tap_kernels *kernels,
                                const tap_tensor *source, size_t panel, char *packed) {
    enum { MOST_LISTED_TAPS = 64 };
    const tap_rhs *from = &panels->source;
    const size_t taps = panels->k_steps / from->depth;
    const size_t step_bytes = panels->bytes / panels->k_steps;
    const bool lists_taps = taps <= MOST_LISTED_TAPS && panels->segments > 1;
    char *tap_starts[MOST_LISTED_TAPS];
    for (size_t tap = 0; lists_taps && tap < taps; tap++) {
        tap_starts[tap] = k_step_at(panels, packed, panel, tap * from->depth);
    }
    float k_steps[TAP_STAGED_K_STEPS * TAP_GEMM_MAX_NR];
    size_t tap = 0;
    size_t k = 0;
    for (size_t first = 0; first < panels->k_steps; first += TAP_STAGED_K_STEPS) {
        const size_t count = tap_min_size(TAP_STAGED_K_STEPS, panels->k_steps - first);
        tap_read_runs(panels, kernels, source, panel, first, count, k_steps);
        if (taps == 1) {
            store_k_steps(panels, kernels, k_steps, count, k_step_at(panels, packed, panel, first));
            continue;
        }
        for (size_t i = 0; i < count; i++) {
            store_k_steps(panels, kernels, k_steps + i * panels->layout.nr, 1,
                          lists_taps ? tap_starts[tap] + k * step_bytes
                                     : k_step_at(panels, packed, panel, tap * from->depth + k));
            if (++tap == taps) {
                tap = 0;
                k++;
            }
        }
    }
}

// For floats whose rows run across the panels. A few rows are read from end to end at a time.
static void pack_by_copying(const tap_panels *panels, const tap_tensor *source, size_t matrix,
                            size_t begin, size_t end, char *packed) {
    enum { BAND_K_STEPS = 8, PIECE_BYTES = 16 };
    const tap_rhs *from = &panels->source;
    const size_t k_step_bytes = panels->layout.nr * sizeof(float);
    const size_t row_bytes = from->depth_stride * sizeof(float);
    const char *rows = (const char *)source->data + matrix * from->group_stride * sizeof(float);
    for (size_t first = 0; first < panels->k_steps; first += BAND_K_STEPS) {
        const size_t count = tap_min_size(BAND_K_STEPS, panels->k_steps - first);
        const size_t stride = tap_slice_bytes(panels, first - first % panels->slice_steps);
        char *k_steps = k_step_at(panels, packed, matrix * panels->count + begin, first);
        for (size_t panel = begin; panel < end; panel++, k_steps += stride) {
            for (size_t k = 0; k < count; k++) {
                const char *k_step = rows + (first + k) * row_bytes + panel * k_step_bytes;
                for (size_t i = 0; i < k_step_bytes; i += PIECE_BYTES) {
                    memcpy(k_steps + k * k_step_bytes + i, k_step + i, PIECE_BYTES);
                }
            }
        }
    }
}

static void pack_by_k_steps(const tap_panels *panels, const tap_kernels *kernels,
                            const tap_tensor *source, size_t panel, char *packed) {
    float k_steps[TAP_STAGED_K_STEPS * TAP_GEMM_MAX_NR];
    for (size_t first = 0, count = 0; first < panels->k_steps; first += count) {
        const size_t in_slice = panels->slice_steps - first % panels->slice_steps;
        count = tap_min_size(tap_min_size(TAP_STAGED_K_STEPS, in_slice), panels->k_steps - first);
        tap_read_k_steps(panels, source, panel, first, count, k_steps);
        store_k_steps(panels, kernels, k_steps, count, k_step_at(panels, packed, panel, first));
    }
}

void tap_pack_floats(const tap_panels *panels, const tap_tensor *source, size_t begin, size_t end,
                     void *packed) {
    const tap_kernels kernels = tap_kernels_for((tap_cpu_features)panels->features);
    const tap_rhs *from = &panels->source;
    const size_t taps = panels->k_steps / from->depth;
    const bool has_phases = panels->matrices > from->groups;
    const bool can_copy = from->column_stride == 1 && taps == 1 && !has_phases &&
                          source->dtype == TAP_FLOAT32 &&
                          panels->layout.format == TAP_PANELS_FLOATS && panels->layout.nr % 4 == 0;
    const size_t whole = from->columns / panels->layout.nr;
    for (size_t panel = begin; panel < end;) {
        const size_t place = panel % panels->count;
        if (can_copy && place < whole) {
            const size_t count = tap_min_size(whole - place, end - panel);
            pack_by_copying(panels, source, panel / panels->count, place, place + count, packed);
            panel += count;
        } else if (from->depth_stride == taps && !has_phases) {
            pack_by_transposing(panels, &kernels, source, panel++, packed);
        } else {
            pack_by_k_steps(panels, &kernels, source, panel++, packed);
        }
    }
}

void tap_pack_all_floats(const tap_packing *packing, const tap_tensor *source, void *packed) {
    const tap_panels *panels = packing->packing_key;
    tap_pack_floats(panels, source, packing->begin, packing->end, packed);
}

void tap_expand_panels(const tap_panels *panels, const tap_kernels *kernels, const void *packed,
                       size_t count, float *expanded) {
    const size_t floats = panels->k_steps * panels->layout.nr;
    const bool is_f16 = panels->layout.format == TAP_PANELS_F16;
    if (is_f16 || panels->layout.format == TAP_PANELS_BF16) {
        (is_f16 ? kernels->widen_f16 : kernels->widen_bf16)(packed, expanded, count * floats);
        return;
    }
    tap_expand_kernel *expand = panels->layout.format == TAP_PANELS_BLOCKS4
                                    ? kernels->expand_blocks4
                                    : kernels->expand_blocks8;
    for (size_t i = 0; i < count; i++) {
        const char *panel = (const char *)packed + i * panels->bytes;
        const void *minimums = panel + panels->bytes - tap_minimums_bytes(panels);
        expand(panel, panels->has_zero_points, panels->layout.has_minimums ? minimums : NULL,
               expanded + i * floats, panels->k_steps);
    }
}
