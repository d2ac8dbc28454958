// GroupNormalization, and InstanceNormalization, where each channel is a group.

#include "ops/layers/normalization.h"

enum { SCALE = 1, BIAS };

int64_t tap_norm_group_count(const tap_node *node) {
    const tap_group_norm_params *params = node->params;
    return node->op == &tap_op_group_norm ? params->num_groups : tap_input(node, 0)->shape.dims[1];
}

static tap_status infer(const tap_node *node) {
    TAP_TRY(tap_require_rank(node, 0, 2, TAP_MAX_RANK));
    const int64_t channels = tap_input(node, 0)->shape.dims[1];
    const int64_t groups = tap_norm_group_count(node);
    TAP_REQUIRE(groups == channels || (groups > 0 && channels % groups == 0),
                "the %lld channels of '%s' do not divide into %lld groups", (long long)channels,
                node->inputs[0]->name, (long long)groups);
    // Opset 18 has a scale for each group, and later ones have a scale for each channel.
    const bool is_per_group = tap_tensor_count(tap_input(node, SCALE)) == (size_t)groups;
    TAP_TRY(tap_require_count(node, SCALE, (size_t)(is_per_group ? groups : channels)));
    TAP_TRY(tap_require_count(node, BIAS, tap_tensor_count(tap_input(node, SCALE))));
    return tap_infer_same(node);
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    const tap_group_norm_params *params = node->params;
    const tap_tensor *x = tap_input(node, 0);
    const size_t image_size = tap_shape_span(&x->shape, 1, x->shape.rank);
    const size_t group_size = image_size / (size_t)tap_norm_group_count(node);
    const size_t scales = tap_tensor_count(tap_input(node, SCALE));
    const size_t scaled_size = image_size / scales;
    const size_t count = tap_tensor_count(x);
    double *values = tap_tensor_doubles(x, scratch);
    TAP_CHECK_ALLOC(values);
    for (size_t first = 0; first < count; first += group_size) {
        tap_standardise(values + first, group_size, 1, true, params->epsilon);
    }
    for (size_t part = 0; part < count / scaled_size; part++) {
        const double scale = tap_real_at(tap_input(node, SCALE), part % scales);
        const double bias = tap_real_at(tap_input(node, BIAS), part % scales);
        for (size_t i = part * scaled_size; i < (part + 1) * scaled_size; i++) {
            values[i] = values[i] * scale + bias;
        }
    }
    tap_set_doubles(tap_output(node, 0), values);
    return NULL;
}

static const tap_field group_fields[] = {
    TAP_FIELD(tap_group_norm_params, epsilon),
    TAP_REQUIRED_FIELD(tap_group_norm_params, num_groups),
    TAP_IGNORED_FIELD("stash_type"),
    {0},
};

#define GROUP_NORM                                                                                 \
    .inputs = {3, 3}, TAP_PARAMS(tap_group_norm_params, .epsilon = 1e-5F), .infer = infer,         \
    .evaluate = evaluate

const tap_op tap_op_group_norm = {
    .name = "GroupNormalization",
    .fields = group_fields,
    GROUP_NORM,
};
const tap_op tap_op_instance_norm = {
    .name = "InstanceNormalization",
    .fields = (const tap_field[]){TAP_FIELD(tap_group_norm_params, epsilon), {0}},
    GROUP_NORM,
};
