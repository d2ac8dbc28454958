#include "backends/cpu/panels.h"

#include <string.h>

#include "base/numbers.h"

_Static_assert(sizeof(tap_panels) <= sizeof(((tap_packing *)0)->numbers), "it is the store's key");

size_t tap_panel_count(const tap_panels *panels) {
    return tap_divide_up(panels->columns, panels->width);
}

size_t tap_panel_floats(const tap_panels *panels) {
    return panels->segments * panels->depth * panels->width;
}

static void pack_line(const char *source, size_t stride, size_t count, size_t width, float *line) {
    if (stride == 1) {
        memcpy(line, source, count * sizeof *line);
    } else {
        for (size_t i = 0; i < count; i++) {
            memcpy(line + i, source + i * stride * sizeof *line, sizeof *line);
        }
    }
    for (size_t i = count; i < width; i++) {
        line[i] = 0;
    }
}

void tap_pack_panels(const tap_panels *panels, const tap_tensor *source, size_t begin, size_t end,
                     float *packed) {
    const tap_panels p = *panels;
    const size_t per_matrix = tap_panel_count(panels);
    float *line = packed + begin * tap_panel_floats(panels);
    for (size_t panel = begin; panel < end; panel++) {
        const size_t column = panel % per_matrix * p.width;
        const size_t count = tap_min_size(p.width, p.columns - column);
        const size_t first =
            panel / per_matrix * p.segments * p.depth * p.columns + column * p.column_stride;
        for (size_t segment = 0; segment < p.segments; segment++) {
            for (size_t k = 0; k < p.depth; k++, line += p.width) {
                const size_t offset = first + segment * p.segment_stride + k * p.depth_stride;
                pack_line((const char *)source->data + offset * sizeof(float), p.column_stride,
                          count, p.width, line);
            }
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
    tap_packing packing = {pack_all, count * tap_panel_floats(panels) * sizeof(float)};
    memcpy(packing.numbers, panels, sizeof *panels);
    return packing;
}
