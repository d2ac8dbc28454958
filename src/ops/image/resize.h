// The geometry of Resize: how large its output is, and where each position of that falls in the
// input. Where ONNX leaves the precision open it is float32, as in ONNX Runtime, because the last
// bit can decide a size or a nearest pixel.

#ifndef TAP_OPS_IMAGE_RESIZE_H
#define TAP_OPS_IMAGE_RESIZE_H

#include "ops/image/image.h"

typedef enum tap_resize_mapping {
    TAP_RESIZE_HALF_PIXEL,
    TAP_RESIZE_HALF_PIXEL_SYMMETRIC,
    TAP_RESIZE_PYTORCH_HALF_PIXEL,
    TAP_RESIZE_ALIGN_CORNERS,
    TAP_RESIZE_ASYMMETRIC,
    TAP_RESIZE_TF_HALF_PIXEL,
    TAP_RESIZE_CROP,
} tap_resize_mapping;

typedef enum tap_resize_rounding {
    TAP_RESIZE_PREFER_FLOOR,
    TAP_RESIZE_PREFER_CEIL,
    TAP_RESIZE_FLOOR,
    TAP_RESIZE_CEIL,
    TAP_RESIZE_CEIL_IF_SHRINKING, // else floor: the way of opset 10
} tap_resize_rounding;

typedef enum tap_resize_aspect {
    TAP_RESIZE_STRETCH,
    TAP_RESIZE_NOT_LARGER,
    TAP_RESIZE_NOT_SMALLER,
} tap_resize_aspect;

typedef struct tap_resize_params {
    int mode;                           // a tap_filter
    int coordinate_transformation_mode; // a tap_resize_mapping
    int nearest_mode;                   // a tap_resize_rounding
    int keep_aspect_ratio_policy;       // a tap_resize_aspect
    int64_t antialias;
    int64_t exclude_outside;
    float cubic_coeff_a;
    float extrapolation_value;
    tap_ints axes;
} tap_resize_params;

typedef struct tap_resize_axis {
    int64_t input;
    int64_t output;
    float scale;
    float start; // of the crop, as a fraction of the input
    float end;
} tap_resize_axis;

// These fill in one entry of `axes` for each axis of the node's first input.

// All but the crop, which is left whole. Reads only what a shape rule may.
TAP_MUST_USE tap_status tap_resize_measure(const tap_node *node, tap_resize_axis *axes);
// The same for a node that has been inferred, so that it cannot fail.
void tap_resize_axes_of(const tap_node *node, tap_resize_axis *axes);
// The crop too.
TAP_MUST_USE tap_status tap_resize_resolve(const tap_node *node, tap_resize_axis *axes);

bool tap_resize_keeps(const tap_resize_axis *axis);
// Where an output position falls along the input. Returns false if a crop puts it outside.
bool tap_resize_source(const tap_resize_params *params, const tap_resize_axis *axis,
                       int64_t position, float *source);
// The input position that nearest mode reads, or -1 if a crop puts it outside.
int64_t tap_resize_nearest(const tap_resize_params *params, const tap_resize_axis *axis,
                           int64_t position);

// The neighbouring input positions that one output position weighs; none if it is outside a crop.
typedef struct tap_footprint {
    size_t first;
    size_t count;
    double *weights;
} tap_footprint;

// For the linear and cubic modes: the footprint of each output position, in the arena.
TAP_MUST_USE tap_status tap_resize_footprints(const tap_resize_params *params,
                                              const tap_resize_axis *axis, tap_arena *arena,
                                              tap_footprint **footprints);
// The same weights as a matrix [output, input].
TAP_MUST_USE tap_status tap_resize_matrix(const tap_resize_params *params,
                                          const tap_resize_axis *axis, tap_arena *arena,
                                          double **matrix);

// Evaluates the linear and cubic modes.
TAP_MUST_USE tap_status tap_resize_interpolate(const tap_node *node, const tap_resize_axis *axes,
                                               tap_arena *scratch);

#endif
