#include "backends/qnn/builder/lpbq.h"

#include <math.h>

enum { LARGEST_MULTIPLE = 16 };

// HTP accepts other blocks and depths, and gives garbage. Before architecture 73 it is 24 steps
// off.
static bool is_right_on_htp(const tap_qnn_builder *b, const tap_qnn_scales *scales, size_t blocks) {
    const size_t block = scales->block;
    const size_t depth = block * blocks;
    return b->device->soc.arch >= 73 && scales->bits == 4 && !scales->offsets && block >= 16 &&
           block <= 256 && (block & (block - 1)) == 0 && depth > 32 && depth % 32 == 0;
}

static bool find_multiples(const float *values, size_t count, float unit, uint8_t *multiples) {
    for (size_t i = 0; i < count; i++) {
        const float multiple = rintf(values[i] / unit);
        if (!(multiple >= 1 && fabsf(values[i] / unit - multiple) <= 1e-5F * multiple)) {
            return false;
        }
        multiples[i] = (uint8_t)multiple;
    }
    return true;
}

// Returns 0 if there is none.
static float find_unit(const float *values, size_t count, uint8_t *multiples) {
    float largest = 0;
    for (size_t i = 0; i < count; i++) {
        largest = fmaxf(largest, values[i]);
    }
    for (int parts = LARGEST_MULTIPLE; parts > 0; parts--) {
        const float unit = largest / (float)parts;
        if (isnormal(unit) && find_multiples(values, count, unit, multiples)) {
            return unit;
        }
    }
    return 0;
}

tap_status tap_qnn_find_lpbq(tap_qnn_builder *builder, const tap_shape *filter,
                             tap_qnn_scales *scales) {
    const size_t channels = (size_t)filter->dims[scales->channel_axis];
    const bool is_convolution = filter->rank > 2;
    const size_t blocks = scales->count / channels;
    if (!is_convolution || !is_right_on_htp(builder, scales, blocks)) {
        return NULL;
    }
    uint8_t *multiples = TAP_NEW(&builder->node_scratch, uint8_t, scales->count);
    float *units = TAP_NEW(&builder->node_scratch, float, channels);
    TAP_CHECK_ALLOC(multiples && units);
    for (size_t i = 0; i < channels; i++) {
        units[i] = find_unit(scales->values + i * blocks, blocks, multiples + i * blocks);
        if (units[i] == 0) {
            return NULL;
        }
    }
    scales->multiples = multiples;
    scales->channel_values = units;
    return NULL;
}
