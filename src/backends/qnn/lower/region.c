// Ops that place pixels: RoiAlign, AffineGrid, MaxUnpool and Col2Im.

#include <math.h>

#include "backends/qnn/builder/along.h"
#include "backends/qnn/builder/indices.h"
#include "backends/qnn/lower/lowering.h"
#include "ops/image/image.h"
#include "ops/layers/window.h"
#include "ops/shaping/places.h"

enum { REGIONS = 1, IMAGE_NUMBERS };

static const char *refuses_roi_align(const tap_node *node) {
    const tap_roi_params *params = node->params;
    return params->sampling_ratio > 0 ? NULL
                                      : "the size of each region decides how many samples it takes";
}

// Along one axis: the two pixels that each sample of each region lies between.
typedef struct samples {
    tap_expr *pixels[2];
    tap_expr *weights[2];
} samples;

// `axis` is 1 for the rows and 2 for the columns, and the results have three axes.
static samples place_samples(tap_qnn_builder *b, int axis, int64_t bins, int64_t size) {
    const tap_roi_params *params = b->node->params;
    const bool is_centred = params->coordinate_transformation_mode == TAP_ROI_HALF_PIXEL;
    tap_expr *corners = tap_operand(b, REGIONS);
    corners = tap_viewed(corners, (tap_shape){3, {corners->shape.dims[0], 1, 4}});
    tap_expr *low = tap_sliced(corners, 2, 2 - axis, 1);
    tap_expr *length = tap_minus(tap_sliced(corners, 2, 4 - axis, 1), low);
    length = tap_scaled(length, params->spatial_scale);
    length = is_centred ? length : tap_clamped(length, 1, INFINITY);
    const int64_t count = bins * params->sampling_ratio;
    float *shares = TAP_NEW(&b->node_scratch, float, (size_t)count);
    for (int64_t i = 0; shares && i < count; i++) {
        shares[i] = ((float)i + 0.5F) / (float)count;
    }
    tap_shape along = {3, {1, 1, 1}};
    along.dims[axis] = count;
    tap_expr *steps = tap_table(b, "shares", along, (tap_view){TAP_FLOAT32, shares, 0, {0, 1, 1}});
    tap_expr *start = tap_shifted(tap_scaled(low, params->spatial_scale), is_centred ? -0.5 : 0);
    tap_expr *at = tap_plus(start, tap_times(length, steps));
    tap_expr *inside = tap_smaller(tap_clamped(at, 0, INFINITY), tap_number(at, (double)size - 1));
    tap_expr *whole = tap_floored(inside);
    tap_expr *is_outside =
        tap_binary("ElementWiseOr", tap_below(at, -1), tap_above(at, (double)size));
    tap_expr *fraction = tap_minus(inside, whole);
    tap_expr *zero = tap_number(at, 0);
    tap_expr *pixel = tap_converted(whole, TAP_INT32);
    return (samples){
        {pixel, tap_smaller(tap_shifted(pixel, 1), tap_number(pixel, (double)size - 1))},
        {tap_chosen(is_outside, zero, tap_minus(tap_number(at, 1), fraction)),
         tap_chosen(is_outside, zero, fraction)}};
}

static tap_expr *roi_align(tap_expr *images) {
    tap_qnn_builder *b = images->builder;
    const tap_roi_params *params = b->node->params;
    const bool is_max = params->mode == TAP_ROI_MAX;
    const int64_t *x = images->shape.dims;
    const int64_t regions = tap_input(b->node, REGIONS)->shape.dims[0];
    const int64_t ratio = params->sampling_ratio;
    const samples rows = place_samples(b, 1, params->output_height, x[1]);
    const samples columns = place_samples(b, 2, params->output_width, x[2]);
    tap_expr *pixels = tap_viewed(images, (tap_shape){2, {x[0] * x[1] * x[2], x[3]}});
    tap_expr *first_rows = tap_scaled(
        tap_in_range(tap_viewed(tap_operand(b, IMAGE_NUMBERS), (tap_shape){3, {regions, 1, 1}}),
                     x[0]),
        (double)x[1]);
    tap_expr *y = NULL;
    for (int corner = 0; corner < 4; corner++) {
        tap_expr *starts = tap_scaled(tap_plus(first_rows, rows.pixels[corner / 2]), (double)x[2]);
        tap_expr *taken = tap_gathered(pixels, tap_plus(starts, columns.pixels[corner % 2]), 0);
        tap_expr *weights = tap_times(rows.weights[corner / 2], columns.weights[corner % 2]);
        tap_expr *term =
            tap_times(taken, tap_viewed(weights, (tap_shape){2, {taken->shape.dims[0], 1}}));
        y = !y ? term : is_max ? tap_larger(y, term) : tap_plus(y, term);
    }
    const char *pool = is_max ? "ReduceMax" : "ReduceMean";
    const int64_t lines = regions * params->output_height;
    y = tap_viewed(y, (tap_shape){4, {lines, ratio, params->output_width * ratio, x[3]}});
    y = tap_viewed(tap_reduced(pool, y, 1U << 1),
                   (tap_shape){4, {lines, params->output_width, ratio, x[3]}});
    return tap_reduced(pool, y, 1U << 2);
}

// Each point is a row of its coordinates, from the last axis to the first, and then 1.
static tap_expr *affine_grid(tap_expr *theta) {
    tap_qnn_builder *b = theta->builder;
    tap_shape points = tap_output(b->node, 0)->shape;
    const int spatial = --points.rank - 1;
    points.dims[0] = 1;
    const size_t count = tap_shape_count(&points);
    const size_t width = (size_t)spatial + 1;
    float *rows = TAP_NEW(&b->node_scratch, float, (count * width));
    int64_t index[TAP_MAX_RANK] = {0};
    for (float *row = rows; rows && row < rows + count * width; row += width) {
        for (int j = 0; j < spatial; j++) {
            row[j] = (float)tap_affine_grid_centre(b->node, index[spatial - j],
                                                   points.dims[spatial - j]);
        }
        row[spatial] = 1;
        tap_index_next(&points, index);
    }
    tap_expr *table = tap_table(b, "points", (tap_shape){3, {1, (int64_t)count, (int64_t)width}},
                                (tap_view){TAP_FLOAT32, rows, 0, {0, (int64_t)width, 1}});
    return tap_swapped(tap_matrix_product(theta, table, true), 1, 2);
}

static tap_expr *max_unpool(tap_expr *x) {
    const int64_t count = (int64_t)tap_tensor_count(tap_output(x->builder->node, 0));
    return tap_scattered(tap_repeated(x, (tap_shape){2, {count, 1}}, 0),
                         tap_in_range(tap_as_list(tap_operand(x->builder, 1)), count), x,
                         TAP_SCATTER_REPLACE);
}

// What lies in the padding is added to one more pixel, which is then cut off.
static tap_status lower_col2im(tap_qnn_builder *b, const tap_lowering *self) {
    (void)self;
    tap_shape image;
    tap_window window;
    TAP_TRY(tap_col2im_resolve(b->node, &image, &window));
    const size_t count = window.kernel_size * window.output_size;
    const int64_t pixels = (int64_t)window.input_size;
    const int64_t planes = image.dims[0] * image.dims[1];
    int64_t *places = TAP_NEW(&b->node_scratch, int64_t, count);
    TAP_CHECK_ALLOC(places);
    for (size_t block = 0; block < window.output_size; block++) {
        tap_window_sources(&window, block, places + block * window.kernel_size);
    }
    for (size_t i = 0; i < count; i++) {
        places[i] = places[i] < 0 ? pixels : places[i];
    }
    const tap_shape by_tap = {2, {(int64_t)window.kernel_size, (int64_t)window.output_size}};
    tap_expr *x = tap_viewed(tap_operand(b, 0), (tap_shape){2, {planes, (int64_t)count}});
    tap_expr *sums = tap_scattered(
        tap_repeated(x, (tap_shape){2, {pixels + 1, planes}}, 0),
        tap_table(b, "places", by_tap, (tap_view){TAP_INT64, places, 0, {1, by_tap.dims[0]}}),
        tap_swapped(x, 0, 1), TAP_SCATTER_ADD);
    return tap_emit_output(tap_swapped(tap_sliced(sums, 0, 0, pixels), 0, 1), 0);
}

TAP_LOWER_AS(roi_align)
TAP_LOWER_AS(affine_grid)
TAP_LOWER_AS(max_unpool)

const tap_lowering tap_region_lowerings[] = {
    {&tap_op_roi_align, NULL, lower_roi_align, refuses_roi_align, TAP_CHANNELS_LAST},
    {&tap_op_affine_grid, NULL, lower_affine_grid, .takes_any_rank = true},
    {&tap_op_max_unpool, NULL, lower_max_unpool, .takes_any_rank = true},
    {&tap_op_col2im, NULL, lower_col2im, .takes_any_rank = true},
    {0},
};
