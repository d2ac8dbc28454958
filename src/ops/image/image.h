// Pieces that the ops which resample or crop images share.

#ifndef TAP_OPS_IMAGE_IMAGE_H
#define TAP_OPS_IMAGE_IMAGE_H

#include "ops/rules.h"

typedef enum tap_filter {
    TAP_FILTER_NEAREST,
    TAP_FILTER_LINEAR,
    TAP_FILTER_CUBIC,
} tap_filter;

extern const char *const tap_filter_names[];

enum { TAP_SAMPLE_ZEROS, TAP_SAMPLE_BORDER, TAP_SAMPLE_REFLECTION };

typedef struct tap_grid_sample_params {
    int mode;         // a tap_filter
    int padding_mode; // what lies outside the image
    int64_t align_corners;
} tap_grid_sample_params;

enum { TAP_ROI_AVERAGE, TAP_ROI_MAX };
enum { TAP_ROI_HALF_PIXEL, TAP_ROI_OUTPUT_HALF_PIXEL };

typedef struct tap_roi_params {
    float spatial_scale;
    tap_ints pooled_shape; // MaxRoiPool's; the rest are RoiAlign's
    int mode;
    int coordinate_transformation_mode;
    int64_t output_height;
    int64_t output_width;
    int64_t sampling_ratio;
} tap_roi_params;

// The distance from which a linear or cubic filter gives no weight.
static inline int tap_filter_radius(int filter) {
    return filter == TAP_FILTER_CUBIC ? 2 : 1;
}

// The weight that a linear or cubic filter gives a pixel. `a` is the free parameter of Keys's
// cubic.
double tap_filter_weight(int filter, double distance, double a);

// Where a pixel's centre lies for an AffineGrid, on an axis that runs from -1 to 1.
double tap_affine_grid_centre(const tap_node *node, int64_t index, int64_t size);

// The elements of a tensor [batch, channels, ...], widened into the arena with the channels of each
// pixel side by side. NULL if memory runs out.
double *tap_load_pixels(const tap_tensor *images, tap_arena *arena);
// Sets the channels of one pixel, which is counted through the whole batch.
void tap_store_pixel(const tap_tensor *images, size_t pixel, const double *channels);

#endif
