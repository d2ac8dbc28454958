// Packs 8-bit weights for the kernel that sums codes exactly. Unsigned ones are moved down by 128,
// along with their zero points.

#include <string.h>

#include "backends/cpu/gemm/panels.h"

enum { SCALES, ZERO_POINTS, SUM_BIAS };

// An extra input's number for one column of the whole result.
static double extra_input_at(const tap_packing *packing, size_t which, size_t column,
                             double absent) {
    const tap_value *value = packing->extra_inputs[which];
    if (!value) {
        return absent;
    }
    return tap_real_at(&value->tensor, tap_tensor_count(&value->tensor) > 1 ? column : 0);
}

typedef struct packer {
    const tap_panels *panels;
    size_t padded_depth; // of a segment
    uint8_t flip;
} packer;

// Writes one k step of `count` columns, and adds it to their sums.
static void pack_step(const packer *p, const uint8_t *codes, size_t count, int8_t *restrict step,
                      int32_t *restrict sums) {
    const size_t stride = p->panels->source.column_stride;
    const size_t kr = p->panels->layout.kr;
    const uint8_t flip = p->flip;
    for (size_t c = 0; c < count; c++) {
        const int8_t code = (int8_t)(codes[c * stride] ^ flip);
        step[c * kr] = code;
        sums[c] += code;
    }
}

static void pack_panel(const packer *p, const uint8_t *codes, size_t count, int8_t *panel,
                       int32_t *sums) {
    const tap_rhs *from = &p->panels->source;
    const size_t kr = p->panels->layout.kr;
    const size_t group_bytes = kr * p->panels->layout.nr;
    const size_t taps = p->panels->k_steps / from->depth;
    const size_t merged = taps / p->panels->segments;
    for (size_t tap = 0; tap < taps; tap++) {
        const size_t first = tap / merged * p->padded_depth + tap % merged * from->depth;
        int8_t *group = panel + first / kr * group_bytes;
        for (size_t k = 0, place = first % kr; k < from->depth; k++) {
            pack_step(p, codes + tap + k * from->depth_stride, count, group + place, sums);
            if (++place == kr) {
                place = 0;
                group += group_bytes;
            }
        }
    }
}

void tap_pack_codes(const tap_packing *packing, const tap_tensor *source, void *packed) {
    const tap_panels *panels = packing->packing_key;
    const tap_rhs *from = &panels->source;
    const size_t width = panels->layout.nr;
    const packer p = {panels,
                      tap_round_up(panels->k_steps / panels->segments, panels->layout.depth_step),
                      source->dtype == TAP_UINT8 ? 128 : 0};
    for (size_t panel = packing->begin; panel < packing->end; panel++) {
        int32_t *header = memset((char *)packed + panel * panels->bytes, 0, panels->bytes);
        const size_t matrix = panel / panels->count;
        const size_t first = panel % panels->count * width;
        const size_t count = tap_min_size(width, from->columns - first);
        int32_t *sums = header + TAP_CODES_SUM * width;
        pack_panel(&p,
                   (const uint8_t *)source->data + matrix * from->group_stride +
                       first * from->column_stride,
                   count, (int8_t *)(header + TAP_CODES_ROWS * width), sums);
        for (size_t c = 0; c < count; c++) {
            const size_t column = matrix * from->columns + first + c;
            const int32_t zero = (int32_t)extra_input_at(packing, ZERO_POINTS, column, 0) - p.flip;
            const float scale = (float)extra_input_at(packing, SCALES, column, 1);
            memcpy(&header[TAP_CODES_SCALE * width + c], &scale, sizeof scale);
            header[TAP_CODES_ZERO_POINT * width + c] = zero;
            sums[c] -= zero * (int32_t)panels->k_steps;
            header[TAP_CODES_OFFSET * width + c] =
                (int32_t)extra_input_at(packing, SUM_BIAS, column, 0);
        }
    }
}
