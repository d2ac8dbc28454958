#include <math.h>
#include <string.h>

#include "ops/image/image.h"

// The pixels along one axis that a point weighs. Those in zero padding are left out.
typedef struct neighbours {
    size_t offsets[4]; // in elements
    double weights[4];
    size_t count;
} neighbours;

static tap_status infer(const tap_node *node) {
    const tap_tensor *x = tap_input(node, 0);
    const tap_shape *grid = &tap_input(node, 1)->shape;
    const int rank = x->shape.rank;
    TAP_TRY(tap_require_rank(node, 0, 3, TAP_MAX_RANK));
    TAP_REQUIRE(grid->rank == rank && grid->dims[0] == x->shape.dims[0] &&
                    grid->dims[rank - 1] == rank - 2,
                "'%s' has shape %s, which is not a grid for an input of shape %s",
                node->inputs[1]->name, tap_shape_text(grid).chars, tap_shape_text(&x->shape).chars);
    tap_shape shape = x->shape;
    for (int axis = 2; axis < rank; axis++) {
        shape.dims[axis] = grid->dims[axis - 1];
        TAP_REQUIRE(x->shape.dims[axis], "'%s' has no pixels to sample", node->inputs[0]->name);
    }
    tap_declare(node, 0, x->dtype, &shape);
    return NULL;
}

// Turns a coordinate that runs from -1 to 1 into pixels, in the precision of the grid, since that
// decides which pixel is nearest.
static double locate(const tap_grid_sample_params *params, double coordinate, int64_t size,
                     bool is_double) {
    double at = 0;
    if (is_double) {
        const double shifted = coordinate + 1;
        at = params->align_corners ? shifted / 2 * (double)(size - 1)
                                   : (shifted * (double)size - 1) / 2;
    } else {
        const float shifted = (float)coordinate + 1;
        at = params->align_corners ? shifted / 2 * (float)(size - 1)
                                   : (shifted * (float)size - 1) / 2;
    }
    const double far = 0x1p52; // keeps an infinity or a NaN from becoming an index
    return fmin(fmax(at, -far), far);
}

// The pixel that stands in for one that may be in the padding, or -1 for a zero.
static int64_t stand_in(const tap_grid_sample_params *params, int64_t index, int64_t size) {
    if (index >= 0 && index < size) {
        return index;
    }
    if (params->padding_mode == TAP_SAMPLE_ZEROS) {
        return -1;
    }
    if (params->padding_mode == TAP_SAMPLE_BORDER || size == 1) {
        return tap_clamp(index, 0, size - 1);
    }
    // The mirror lies on the last pixel's centre if corners are aligned, and else on its edge.
    const int64_t period = params->align_corners ? 2 * (size - 1) : 2 * size;
    const int64_t phase = (index % period + period) % period;
    return phase < size ? phase : period - phase - !params->align_corners;
}

static neighbours find_neighbours(const tap_grid_sample_params *params, double at, int64_t size,
                                  size_t stride) {
    const bool is_nearest = params->mode == TAP_FILTER_NEAREST;
    const int radius = tap_filter_radius(params->mode);
    const int64_t first = is_nearest ? (int64_t)rint(at) : (int64_t)floor(at) - radius + 1;
    const int64_t end = first + (is_nearest ? 1 : 2 * radius);
    neighbours found = {0};
    for (int64_t index = first; index < end; index++) {
        const int64_t pixel = stand_in(params, index, size);
        if (pixel >= 0) {
            found.offsets[found.count] = (size_t)pixel * stride;
            found.weights[found.count++] =
                is_nearest ? 1 : tap_filter_weight(params->mode, (double)index - at, -0.75);
        }
    }
    return found;
}

// Adds each pixel that the remaining `count` axes reach from `corner` into `totals`.
static void accumulate(const neighbours *axes, size_t count, const double *corner, double weight,
                       size_t channels, double *totals) {
    if (!count) {
        for (size_t c = 0; c < channels; c++) {
            totals[c] += weight * corner[c];
        }
        return;
    }
    for (size_t i = 0; i < axes->count; i++) {
        accumulate(axes + 1, count - 1, corner + axes->offsets[i], weight * axes->weights[i],
                   channels, totals);
    }
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    const tap_shape *x = &tap_input(node, 0)->shape;
    const tap_tensor *y = tap_output(node, 0);
    const bool is_double = tap_input(node, 1)->dtype == TAP_FLOAT64;
    const tap_lanes lanes = tap_lanes_of(&y->shape, 1, 2);
    const size_t channels = lanes.extent;
    const size_t spatial = (size_t)x->rank - 2;
    const double *pixels = tap_load_pixels(tap_input(node, 0), scratch);
    const double *grid = tap_tensor_doubles(tap_input(node, 1), scratch);
    double *totals = TAP_NEW(scratch, double, channels);
    TAP_CHECK_ALLOC(pixels && grid && totals);
    for (size_t point = 0; point < lanes.outer * lanes.inner; point++) {
        neighbours axes[TAP_MAX_RANK];
        size_t stride = channels;
        // A point lists its coordinates from the last axis to the first.
        for (size_t i = 0; i < spatial; i++) {
            const int64_t size = x->dims[(size_t)x->rank - 1 - i];
            const double at = locate(node->params, *grid++, size, is_double);
            axes[i] = find_neighbours(node->params, at, size, stride);
            stride *= (size_t)size;
        }
        memset(totals, 0, channels * sizeof *totals);
        accumulate(axes, spatial, pixels + point / lanes.inner * stride, 1, channels, totals);
        tap_store_pixel(y, point, totals);
    }
    return NULL;
}

static const char *const paddings[] = {"zeros", "border", "reflection", NULL};

static const tap_field fields[] = {
    TAP_CHOICE_FIELD(tap_grid_sample_params, mode, tap_filter_names),
    TAP_CHOICE_FIELD(tap_grid_sample_params, padding_mode, paddings),
    TAP_FIELD(tap_grid_sample_params, align_corners),
    {0},
};

const tap_op tap_op_grid_sample = {
    .name = "GridSample",
    .inputs = {2, 2},
    .fields = fields,
    TAP_PARAMS(tap_grid_sample_params, .mode = TAP_FILTER_LINEAR),
    .infer = infer,
    .evaluate = evaluate,
};
