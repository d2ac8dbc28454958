// RoiAlign and MaxRoiPool, which divide each region of interest into bins and pool those.
// Coordinates are float32, as in ONNX Runtime, since their rounding decides what a bin covers.

#include <math.h>

#include "ops/image/image.h"

// Along one axis of one bin. Only a region far larger than any image needs more.
enum { MOST_SAMPLES = 1 << 14 };

// One axis of a region.
typedef struct region_axis {
    int64_t size;  // of the image
    size_t stride; // of the image, in elements
    float start;
    float bin_size;
    int64_t samples; // in each bin
} region_axis;

typedef struct region {
    const double *image;
    size_t channels;
    region_axis y;
    region_axis x;
} region;

// How the two ops differ.
typedef struct pooling {
    size_t columns; // of the regions: the last four are the corners
    tap_status (*divide)(const tap_roi_params *params, float low, float high, int64_t bins,
                         region_axis *axis);
    void (*pool)(const tap_roi_params *params, const region *r, int64_t row, int64_t column,
                 double *result);
} pooling;

static void fill(double *values, size_t count, double value) {
    for (size_t i = 0; i < count; i++) {
        values[i] = value;
    }
}

static tap_status divide_exactly(const tap_roi_params *params, float low, float high, int64_t bins,
                                 region_axis *axis) {
    const bool is_centred = params->coordinate_transformation_mode == TAP_ROI_HALF_PIXEL;
    const float shift = is_centred ? 0.5F : 0;
    axis->start = low - shift;
    const float length = high - shift - axis->start;
    axis->bin_size = (is_centred ? length : fmaxf(length, 1)) / (float)bins;
    const float samples =
        params->sampling_ratio > 0 ? (float)params->sampling_ratio : ceilf(axis->bin_size);
    if (samples > MOST_SAMPLES) {
        return tap_fail(TAP_UNSUPPORTED,
                        "a bin needs %g samples along an axis, past the limit of %d",
                        (double)samples, MOST_SAMPLES);
    }
    axis->samples = (int64_t)fmaxf(samples, 0);
    return NULL;
}

// The two pixels that a sample lies between.
typedef struct sample {
    size_t offsets[2];
    double weights[2];
} sample;

// Returns false if the sample is more than a pixel outside the image, where it counts as zero.
static bool place_sample(const region_axis *axis, int64_t bin, int64_t index, sample *s) {
    const float at = axis->start + (float)bin * axis->bin_size +
                     ((float)index + 0.5F) * axis->bin_size / (float)axis->samples;
    if (!(at >= -1 && at <= (float)axis->size)) {
        return false;
    }
    const double inside = fmin(fmax(at, 0), (double)(axis->size - 1));
    const int64_t low = (int64_t)inside;
    const int64_t high = tap_min(low + 1, axis->size - 1);
    const double fraction = inside - (double)low;
    *s = (sample){{(size_t)low * axis->stride, (size_t)high * axis->stride},
                  {1 - fraction, fraction}};
    return true;
}

// ONNX's maximum is over the four weighted corners, and not over their sum.
static void take_sample(const region *r, const sample *y, const sample *x, bool is_max,
                        double *result) {
    for (size_t corner = 0; corner < 4; corner++) {
        const double *pixel = r->image + y->offsets[corner / 2] + x->offsets[corner % 2];
        const double weight = y->weights[corner / 2] * x->weights[corner % 2];
        for (size_t c = 0; c < r->channels; c++) {
            result[c] = is_max ? fmax(result[c], weight * pixel[c]) : result[c] + weight * pixel[c];
        }
    }
}

static void pool_samples(const tap_roi_params *params, const region *r, int64_t row, int64_t column,
                         double *result) {
    const bool is_max = params->mode == TAP_ROI_MAX;
    const int64_t count = r->y.samples * r->x.samples;
    fill(result, r->channels, is_max && count ? -INFINITY : 0);
    int64_t taken = 0;
    for (int64_t i = 0; i < r->y.samples; i++) {
        sample y;
        if (!place_sample(&r->y, row, i, &y)) {
            continue;
        }
        for (int64_t j = 0; j < r->x.samples; j++) {
            sample x;
            if (place_sample(&r->x, column, j, &x)) {
                take_sample(r, &y, &x, is_max, result);
                taken++;
            }
        }
    }
    for (size_t c = 0; count && c < r->channels; c++) {
        if (!is_max) {
            result[c] /= (double)count;
        } else if (taken < count) {
            result[c] = fmax(result[c], 0);
        }
    }
}

static tap_status divide_whole_pixels(const tap_roi_params *params, float low, float high,
                                      int64_t bins, region_axis *axis) {
    (void)params;
    axis->start = roundf(low);
    axis->bin_size = fmaxf(roundf(high) - axis->start + 1, 1) / (float)bins;
    return NULL;
}

// The offset of the pixel this far into the region, held to the image.
static size_t pixel_offset(const region_axis *axis, float distance) {
    return (size_t)fmin(fmax(axis->start + distance, 0), (double)axis->size) * axis->stride;
}

static void pool_pixels(const tap_roi_params *params, const region *r, int64_t row, int64_t column,
                        double *result) {
    (void)params;
    const size_t top = pixel_offset(&r->y, floorf((float)row * r->y.bin_size));
    const size_t bottom = pixel_offset(&r->y, ceilf((float)(row + 1) * r->y.bin_size));
    const size_t left = pixel_offset(&r->x, floorf((float)column * r->x.bin_size));
    const size_t right = pixel_offset(&r->x, ceilf((float)(column + 1) * r->x.bin_size));
    fill(result, r->channels, top < bottom && left < right ? -INFINITY : 0);
    for (size_t y = top; y < bottom; y += r->y.stride) {
        for (size_t x = left; x < right; x += r->x.stride) {
            for (size_t c = 0; c < r->channels; c++) {
                result[c] = fmax(result[c], r->image[y + x + c]);
            }
        }
    }
}

static tap_status declare_bins(const tap_node *node, int64_t height, int64_t width) {
    const pooling *kind = node->op->detail;
    const tap_tensor *x = tap_input(node, 0);
    const tap_shape *regions = &tap_input(node, 1)->shape;
    TAP_TRY(tap_require_rank(node, 0, 4, 4));
    TAP_REQUIRE(x->shape.dims[2] && x->shape.dims[3], "'%s' has no pixels to pool",
                node->inputs[0]->name);
    TAP_REQUIRE(regions->rank == 2 && regions->dims[1] == (int64_t)kind->columns,
                "'%s' has shape %s but needs a row of %zu for each region", node->inputs[1]->name,
                tap_shape_text(regions).chars, kind->columns);
    TAP_TRY(tap_require_count(node, 2, (size_t)regions->dims[0]));
    TAP_REQUIRE(height > 0 && width > 0, "the output's height and width must be positive");
    tap_declare(node, 0, x->dtype,
                &(tap_shape){4, {regions->dims[0], x->shape.dims[1], height, width}});
    return NULL;
}

static tap_status infer_align(const tap_node *node) {
    const tap_roi_params *params = node->params;
    return declare_bins(node, params->output_height, params->output_width);
}

static tap_status infer_max_pool(const tap_node *node) {
    const tap_ints bins = ((const tap_roi_params *)node->params)->pooled_shape;
    TAP_REQUIRE(bins.count == 2, "'pooled_shape' has %zu values but needs 2", bins.count);
    return declare_bins(node, bins.at[0], bins.at[1]);
}

static tap_status read_region(const tap_node *node, const double *pixels, size_t index, region *r) {
    const pooling *kind = node->op->detail;
    const tap_roi_params *params = node->params;
    const int64_t *x = tap_input(node, 0)->shape.dims;
    const int64_t *y = tap_output(node, 0)->shape.dims;
    // Without an input of their own, the images' numbers are the regions' first column.
    const tap_value *numbers = node->inputs[node->input_count - 1];
    const double image =
        tap_real_at(&numbers->tensor, node->input_count > 2 ? index : index * kind->columns);
    TAP_REQUIRE(image >= 0 && image < (double)x[0], "'%s' names image %g of a batch of %lld",
                numbers->name, image, (long long)x[0]);
    *r = (region){
        .image = pixels + (size_t)image * (size_t)(x[1] * x[2] * x[3]),
        .channels = (size_t)x[1],
        .y = {.size = x[2], .stride = (size_t)(x[1] * x[3])},
        .x = {.size = x[3], .stride = (size_t)x[1]},
    };
    float corners[4];
    for (size_t i = 0; i < 4; i++) {
        corners[i] = (float)tap_real_at(tap_input(node, 1), (index + 1) * kind->columns - 4 + i) *
                     params->spatial_scale;
    }
    TAP_TRY(kind->divide(params, corners[0], corners[2], y[3], &r->x));
    return kind->divide(params, corners[1], corners[3], y[2], &r->y);
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    const pooling *kind = node->op->detail;
    const tap_tensor *y = tap_output(node, 0);
    const double *pixels = tap_load_pixels(tap_input(node, 0), scratch);
    double *result = TAP_NEW(scratch, double, (size_t)y->shape.dims[1]);
    TAP_CHECK_ALLOC(pixels && result);
    size_t bin = 0;
    for (size_t index = 0; index < (size_t)y->shape.dims[0]; index++) {
        region r;
        TAP_TRY_IN(read_region(node, pixels, index, &r), "region %zu of '%s'", index,
                   node->inputs[1]->name);
        for (int64_t row = 0; row < y->shape.dims[2]; row++) {
            for (int64_t column = 0; column < y->shape.dims[3]; column++) {
                kind->pool(node->params, &r, row, column, result);
                tap_store_pixel(y, bin++, result);
            }
        }
    }
    return NULL;
}

static const char *const modes[] = {"avg", "max", NULL};
static const char *const mappings[] = {"half_pixel", "output_half_pixel", NULL};

static const tap_field align_fields[] = {
    TAP_FIELD(tap_roi_params, spatial_scale),
    TAP_CHOICE_FIELD(tap_roi_params, mode, modes),
    TAP_CHOICE_FIELD(tap_roi_params, coordinate_transformation_mode, mappings),
    TAP_FIELD(tap_roi_params, output_height),
    TAP_FIELD(tap_roi_params, output_width),
    TAP_FIELD(tap_roi_params, sampling_ratio),
    {0},
};

const tap_op tap_op_roi_align = {
    .name = "RoiAlign",
    .inputs = {3, 3},
    .fields = align_fields,
    TAP_PARAMS(tap_roi_params, .spatial_scale = 1, .output_height = 1, .output_width = 1),
    .infer = infer_align,
    .evaluate = evaluate,
    .detail = &(const pooling){4, divide_exactly, pool_samples},
};

static const tap_field max_pool_fields[] = {
    TAP_FIELD(tap_roi_params, spatial_scale),
    TAP_REQUIRED_FIELD(tap_roi_params, pooled_shape),
    {0},
};

const tap_op tap_op_max_roi_pool = {
    .name = "MaxRoiPool",
    .inputs = {2, 2},
    .fields = max_pool_fields,
    TAP_PARAMS(tap_roi_params, .spatial_scale = 1),
    .infer = infer_max_pool,
    .evaluate = evaluate,
    .detail = &(const pooling){5, divide_whole_pixels, pool_pixels},
};
