#include <math.h>

#include "ops/image/resize.h"

enum { ROI = 1, SCALES, SIZES };

// A source this close to halfway between two pixels has missed it only by rounding.
static const double tie_margin = 1e-6;

// Opset 11 had no way to leave an input out, so an empty one counts as absent.
static const tap_tensor *given(const tap_node *node, size_t input) {
    const tap_tensor *tensor = tap_optional_input(node, input);
    return tensor && tap_tensor_count(tensor) ? tensor : NULL;
}

static tap_status set_output(tap_resize_axis *axis, double size) {
    TAP_REQUIRE(size >= 0 && size <= (double)TAP_MAX_ELEMENTS && (axis->input || size == 0),
                "an axis of size %lld cannot be resized to %g", (long long)axis->input, size);
    axis->output = (int64_t)size;
    return NULL;
}

static tap_status apply_scales(const tap_node *node, const tap_shape *listed,
                               tap_resize_axis *axes) {
    TAP_TRY(tap_require_count(node, SCALES, (size_t)listed->rank));
    for (int i = 0; i < listed->rank; i++) {
        tap_resize_axis *axis = &axes[listed->dims[i]];
        axis->scale = (float)tap_real_at(tap_input(node, SCALES), (size_t)i);
        TAP_REQUIRE(axis->scale > 0, "'%s' holds %g, but a scale must be positive",
                    node->inputs[SCALES]->name, (double)axis->scale);
        if (axis->scale != 1) {
            TAP_TRY(set_output(axis, floorf(axis->scale * (float)axis->input)));
        }
    }
    return NULL;
}

static tap_status apply_sizes(const tap_node *node, const tap_shape *listed,
                              tap_resize_axis *axes) {
    const tap_resize_params *params = node->params;
    TAP_TRY(tap_require_count(node, SIZES, (size_t)listed->rank));
    float least = INFINITY;
    float most = 0;
    for (int i = 0; i < listed->rank; i++) {
        tap_resize_axis *axis = &axes[listed->dims[i]];
        TAP_TRY_IN(set_output(axis, tap_real_at(tap_input(node, SIZES), (size_t)i)), "'%s'",
                   node->inputs[SIZES]->name);
        axis->scale = axis->input ? (float)axis->output / (float)axis->input : 1;
        least = fminf(least, axis->scale);
        most = fmaxf(most, axis->scale);
    }
    if (params->keep_aspect_ratio_policy == TAP_RESIZE_STRETCH) {
        return NULL;
    }
    for (int i = 0; i < listed->rank; i++) {
        tap_resize_axis *axis = &axes[listed->dims[i]];
        axis->scale = params->keep_aspect_ratio_policy == TAP_RESIZE_NOT_LARGER ? least : most;
        TAP_TRY(set_output(axis, roundf(axis->scale * (float)axis->input)));
    }
    return NULL;
}

static bool crops(const tap_node *node) {
    const tap_resize_params *params = node->params;
    return params->coordinate_transformation_mode == TAP_RESIZE_CROP && given(node, ROI);
}

tap_status tap_resize_measure(const tap_node *node, tap_resize_axis *axes) {
    const tap_resize_params *params = node->params;
    const tap_shape *shape = &tap_input(node, 0)->shape;
    for (int a = 0; a < shape->rank; a++) {
        axes[a] = (tap_resize_axis){shape->dims[a], shape->dims[a], .scale = 1, .end = 1};
    }
    tap_shape listed;
    TAP_TRY(tap_list_axes(params->axes, shape->rank, &listed));
    if (crops(node)) {
        TAP_TRY(tap_require_count(node, ROI, 2 * (size_t)listed.rank));
    }
    TAP_REQUIRE(!given(node, SCALES) != !given(node, SIZES),
                "it needs either scales or sizes, and not both");
    return given(node, SCALES) ? apply_scales(node, &listed, axes)
                               : apply_sizes(node, &listed, axes);
}

void tap_resize_axes_of(const tap_node *node, tap_resize_axis *axes) {
    tap_status_free(tap_resize_measure(node, axes));
}

tap_status tap_resize_resolve(const tap_node *node, tap_resize_axis *axes) {
    const tap_resize_params *params = node->params;
    TAP_TRY(tap_resize_measure(node, axes));
    if (!crops(node)) {
        return NULL;
    }
    tap_shape listed;
    TAP_TRY(tap_list_axes(params->axes, tap_input(node, 0)->shape.rank, &listed));
    for (size_t i = 0, count = (size_t)listed.rank; i < count; i++) {
        axes[listed.dims[i]].start = (float)tap_real_at(tap_input(node, ROI), i);
        axes[listed.dims[i]].end = (float)tap_real_at(tap_input(node, ROI), count + i);
    }
    return NULL;
}

bool tap_resize_keeps(const tap_resize_axis *axis) {
    return axis->scale == 1 && axis->input == axis->output && axis->start == 0 && axis->end == 1;
}

static float map_position(tap_resize_mapping mapping, const tap_resize_axis *axis, float x) {
    const float input = (float)axis->input;
    const float output = (float)axis->output;
    const float centred = (x + 0.5F) / axis->scale;
    switch (mapping) {
    case TAP_RESIZE_HALF_PIXEL_SYMMETRIC: {
        // ONNX Runtime finishes this one in double.
        const float offset = input / 2 * (1 - output / (axis->scale * input));
        return (float)(offset + (x + 0.5) / axis->scale - 0.5);
    }
    case TAP_RESIZE_PYTORCH_HALF_PIXEL:
        return output > 1 ? centred - 0.5F : 0;
    case TAP_RESIZE_ALIGN_CORNERS:
        return output > 1 ? x * (input - 1) / (output - 1) : 0;
    case TAP_RESIZE_ASYMMETRIC:
        return x / axis->scale;
    case TAP_RESIZE_TF_HALF_PIXEL:
        return centred;
    case TAP_RESIZE_CROP:
        if (output > 1) {
            return axis->start * (input - 1) +
                   x * (axis->end - axis->start) * (input - 1) / (output - 1);
        }
        return (axis->start + axis->end) / 2 * (input - 1);
    default:
        return centred - 0.5F;
    }
}

bool tap_resize_source(const tap_resize_params *params, const tap_resize_axis *axis,
                       int64_t position, float *source) {
    const tap_resize_mapping mapping = (tap_resize_mapping)params->coordinate_transformation_mode;
    *source = map_position(mapping, axis, (float)position);
    return mapping != TAP_RESIZE_CROP || (*source >= 0 && *source <= (float)(axis->input - 1));
}

static double round_source(tap_resize_rounding rounding, float scale, double source) {
    switch (rounding) {
    case TAP_RESIZE_PREFER_FLOOR:
        return ceil(source - 0.5 - tie_margin);
    case TAP_RESIZE_PREFER_CEIL:
        return floor(source + 0.5 + tie_margin);
    case TAP_RESIZE_FLOOR:
        return floor(source);
    case TAP_RESIZE_CEIL:
        return ceil(source);
    default:
        return scale < 1 ? ceil(source) : floor(source);
    }
}

int64_t tap_resize_nearest(const tap_resize_params *params, const tap_resize_axis *axis,
                           int64_t position) {
    if (tap_resize_keeps(axis)) {
        return position;
    }
    float source = 0;
    if (!tap_resize_source(params, axis, position, &source)) {
        return -1;
    }
    const double rounded =
        round_source((tap_resize_rounding)params->nearest_mode, axis->scale, source);
    return tap_clamp((int64_t)rounded, 0, axis->input - 1);
}
