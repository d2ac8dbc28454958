// Packs 8-bit weights for the kernel that sums codes exactly. Unsigned ones are moved down by 128,
// along with their zero points.

#include <string.h>

#include "backends/cpu/gemm/panels.h"

enum { SCALES, ZERO_POINTS, SUM_BIAS };

// A companion's number for one column of the whole result.
static double companion_at(const tap_packing *packing, size_t which, size_t column, double absent) {
    const tap_value *value = packing->companions[which];
    if (!value) {
        return absent;
    }
    return tap_real_at(&value->tensor, tap_tensor_count(&value->tensor) > 1 ? column : 0);
}

typedef struct packer {
    const tap_panels *panels;
    size_t group;
    size_t padded_depth; // of a segment
    uint8_t flip;
} packer;

// Writes `count` codes, `stride` apart, from line `first` of a column. Returns their sum.
static int32_t pack_run(const packer *p, const uint8_t *codes, size_t stride, size_t first,
                        size_t count, int8_t *column) {
    const size_t group = p->group;
    const size_t step = group * p->panels->layout.nr;
    const uint8_t flip = p->flip;
    int8_t *lines = column + first / group * step;
    int32_t sum = 0;
    for (size_t i = 0, place = first % group; i < count; i++) {
        const int8_t code = (int8_t)(codes[i * stride] ^ flip);
        lines[place] = code;
        sum += code;
        if (++place == group) {
            place = 0;
            lines += step;
        }
    }
    return sum;
}

static int32_t pack_column(const packer *p, const uint8_t *codes, int8_t *column) {
    const tap_right *from = &p->panels->source;
    const size_t taps = p->panels->lines / from->depth;
    const size_t merged = taps / p->panels->segments;
    int32_t sum = 0;
    for (size_t tap = 0; tap < taps; tap++) {
        const size_t first = tap / merged * p->padded_depth + tap % merged * from->depth;
        sum += pack_run(p, codes + tap, from->depth_stride, first, from->depth, column);
    }
    return sum;
}

void tap_pack_codes(const tap_packing *packing, const tap_tensor *source, void *packed) {
    const tap_panels *panels = packing->recipe;
    const tap_right *from = &panels->source;
    const size_t width = panels->layout.nr;
    const packer p = {panels, panels->layout.kr,
                      tap_round_up(panels->lines / panels->segments, panels->layout.depth_step),
                      source->dtype == TAP_UINT8 ? 128 : 0};
    for (size_t panel = 0; panel < panels->matrices * panels->count; panel++) {
        int32_t *header = memset((char *)packed + panel * panels->bytes, 0, panels->bytes);
        const size_t matrix = panel / panels->count;
        const size_t first = panel % panels->count * width;
        for (size_t c = 0; c < width && first + c < from->columns; c++) {
            const size_t column = matrix * from->columns + first + c;
            const uint8_t *codes = (const uint8_t *)source->data + matrix * from->group_stride +
                                   (first + c) * from->column_stride;
            const int32_t sum =
                pack_column(&p, codes, (int8_t *)(header + TAP_CODES_ROWS * width) + c * p.group);
            const int32_t zero = (int32_t)companion_at(packing, ZERO_POINTS, column, 0) - p.flip;
            const float scale = (float)companion_at(packing, SCALES, column, 1);
            memcpy(&header[TAP_CODES_SCALE * width + c], &scale, sizeof scale);
            header[TAP_CODES_ZERO_POINT * width + c] = zero;
            header[TAP_CODES_SUM * width + c] = sum - zero * (int32_t)panels->lines;
            header[TAP_CODES_OFFSET * width + c] =
                (int32_t)companion_at(packing, SUM_BIAS, column, 0);
        }
    }
}
