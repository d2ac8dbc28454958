// Resize's record, and its nearest mode, which moves elements without reading their values.

#include "ops/image/resize.h"

#include <string.h>

static tap_status infer(const tap_node *node) {
    const tap_tensor *x = tap_input(node, 0);
    TAP_TRY(tap_require_rank(node, 0, 1, TAP_MAX_RANK));
    TAP_REQUIRE(tap_dtype_bits(x->dtype) >= 8, "'%s' is %s; cast it to a wider type",
                node->inputs[0]->name, tap_dtype_name(x->dtype));
    tap_resize_axis axes[TAP_MAX_RANK];
    TAP_TRY(tap_resize_measure(node, axes));
    tap_shape shape = x->shape;
    for (int a = 0; a < shape.rank; a++) {
        shape.dims[a] = axes[a].output;
    }
    tap_declare(node, 0, x->dtype, &shape);
    return NULL;
}

typedef struct picker {
    int64_t *sources[TAP_MAX_RANK]; // by axis and output position; -1 outside a crop
    const tap_shape *input;
    const tap_shape *output;
    size_t element_bytes;
    char outside[sizeof(double)]; // one element
} picker;

static inline void pick_elements(const picker *p, const char *from, char *to, size_t bytes) {
    const int last = p->output->rank - 1;
    const int64_t *sources = p->sources[last];
    for (size_t i = 0, count = (size_t)p->output->dims[last]; i < count; i++) {
        memcpy(to + i * bytes, sources[i] < 0 ? p->outside : from + (size_t)sources[i] * bytes,
               bytes);
    }
}

// Fills the part of the output that spans `axis` and those after it.
static void pick(const picker *p, int axis, const char *from, char *to) {
    const size_t bytes = p->element_bytes;
    const int rank = p->output->rank;
    if (axis == rank - 1) {
        // With a constant size, the usual type's copy is one instruction.
        if (bytes == sizeof(float)) {
            pick_elements(p, from, to, sizeof(float));
        } else {
            pick_elements(p, from, to, bytes);
        }
        return;
    }
    const size_t from_step = tap_shape_span(p->input, axis + 1, rank) * bytes;
    const size_t to_step = tap_shape_span(p->output, axis + 1, rank) * bytes;
    const int64_t *sources = p->sources[axis];
    for (int64_t i = 0; i < p->output->dims[axis]; i++, to += to_step) {
        if (i && sources[i] == sources[i - 1]) {
            memcpy(to, to - to_step, to_step);
        } else if (sources[i] >= 0) {
            pick(p, axis + 1, from + (size_t)sources[i] * from_step, to);
        } else {
            for (size_t offset = 0; offset < to_step; offset += bytes) {
                memcpy(to + offset, p->outside, bytes);
            }
        }
    }
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    const tap_resize_params *params = node->params;
    const tap_tensor *x = tap_input(node, 0);
    const tap_tensor *y = tap_output(node, 0);
    tap_resize_axis axes[TAP_MAX_RANK];
    TAP_TRY(tap_resize_resolve(node, axes));
    if (params->mode != TAP_FILTER_NEAREST) {
        return tap_resize_interpolate(node, axes, scratch);
    }
    picker p = {
        .input = &x->shape, .output = &y->shape, .element_bytes = tap_dtype_bytes(x->dtype, 1)};
    const double outside = params->extrapolation_value;
    tap_store_doubles((tap_run){x->dtype, p.outside, 0, 1}, 1, &outside);
    for (int a = 0; a < y->shape.rank; a++) {
        p.sources[a] = TAP_NEW(scratch, int64_t, (size_t)axes[a].output);
        TAP_CHECK_ALLOC(p.sources[a]);
        for (int64_t position = 0; position < axes[a].output; position++) {
            p.sources[a][position] = tap_resize_nearest(params, &axes[a], position);
        }
    }
    pick(&p, 0, x->data, y->data);
    return NULL;
}

static const char *const mappings[] = {
    "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
    "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize", NULL,
};
static const char *const roundings[] = {
    "round_prefer_floor", "round_prefer_ceil", "floor", "ceil", "ceil_if_shrinking", NULL,
};
static const char *const aspects[] = {"stretch", "not_larger", "not_smaller", NULL};

static const tap_field fields[] = {
    TAP_CHOICE_FIELD(tap_resize_params, mode, tap_filter_names),
    TAP_CHOICE_FIELD(tap_resize_params, coordinate_transformation_mode, mappings),
    TAP_CHOICE_FIELD(tap_resize_params, nearest_mode, roundings),
    TAP_CHOICE_FIELD(tap_resize_params, keep_aspect_ratio_policy, aspects),
    TAP_FIELD(tap_resize_params, antialias),
    TAP_FIELD(tap_resize_params, exclude_outside),
    TAP_FIELD(tap_resize_params, cubic_coeff_a),
    TAP_FIELD(tap_resize_params, extrapolation_value),
    TAP_FIELD(tap_resize_params, axes),
    {0},
};

const tap_op tap_op_resize = {
    .name = "Resize",
    .inputs = {1, 4},
    .shape_inputs = TAP_INPUT(2) | TAP_INPUT(3),
    .fields = fields,
    TAP_PARAMS(tap_resize_params, .cubic_coeff_a = -0.75F),
    .infer = infer,
    .evaluate = evaluate,
};
