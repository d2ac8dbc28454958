// DepthToSpace and SpaceToDepth. Each undoes the other, between a "deep" tensor of shape
// [N, C * size * size, H, W] and a "wide" one of shape [N, C, H * size, W * size].

#include "ops/rules.h"
#include "ops/shaping/movement.h"
#include "ops/shaping/strided_copy.h"

// The square of a larger block is past the limit of a dimension.
enum { LARGEST_BLOCK = 1 << 18 };

static const char *const modes[] = {"DCR", "CRD", NULL};

static tap_status infer(const tap_node *node) {
    const tap_depth_to_space_params *params = node->params;
    const int64_t size = params->blocksize;
    TAP_TRY(tap_require_rank(node, 0, 4, 4));
    TAP_REQUIRE(size > 0 && size <= LARGEST_BLOCK, "attribute 'blocksize' must be from 1 to %d",
                LARGEST_BLOCK);
    const tap_tensor *x = tap_input(node, 0);
    const int64_t *dims = x->shape.dims;
    const bool widens = node->op == &tap_op_depth_to_space;
    TAP_REQUIRE(widens ? dims[1] % (size * size) == 0 : dims[2] % size == 0 && dims[3] % size == 0,
                "'%s' has shape %s, which does not divide into blocks of %lldx%lld",
                node->inputs[0]->name, tap_shape_text(&x->shape).chars, (long long)size,
                (long long)size);
    tap_shape shape = x->shape;
    if (widens) {
        shape.dims[1] /= size * size;
    } else {
        TAP_REQUIRE(!__builtin_mul_overflow(dims[1], size * size, &shape.dims[1]),
                    "'%s' has too many channels for this 'blocksize'", node->inputs[0]->name);
    }
    for (int axis = 2; axis < 4; axis++) {
        shape.dims[axis] = widens ? dims[axis] * size : dims[axis] / size;
    }
    tap_declare(node, 0, x->dtype, &shape);
    return NULL;
}

tap_strided_copy tap_depth_space_copy(const tap_node *node) {
    const tap_depth_to_space_params *params = node->params;
    const bool widens = node->op == &tap_op_depth_to_space;
    const tap_tensor *deep = widens ? tap_input(node, 0) : tap_output(node, 0);
    const tap_tensor *wide = widens ? tap_output(node, 0) : tap_input(node, 0);
    const int64_t size = params->blocksize;
    const int64_t channels = wide->shape.dims[1];
    const int64_t *dims = deep->shape.dims;

    // Both are seen as [N, C, H, row in block, column in block, W].
    const tap_shape shape = {6, {dims[0], channels, dims[2], size, size, dims[3]}};
    const tap_view deep_axes = tap_tensor_view(deep);
    const tap_view wide_axes = tap_tensor_view(wide);
    const int64_t *d = deep_axes.strides;
    const int64_t *w = wide_axes.strides;
    const int64_t per_channel = d[1] * (params->mode == TAP_DEPTH_FIRST ? 1 : size * size);
    const int64_t per_column = d[1] * (params->mode == TAP_DEPTH_FIRST ? channels : 1);
    const tap_view deep_view = {
        .strides = {d[0], per_channel, d[2], size * per_column, per_column, d[3]},
    };
    const tap_view wide_view = {.strides = {w[0], w[1], size * w[2], w[2], w[3], size * w[3]}};
    return widens ? (tap_strided_copy){deep, wide, shape, deep_view, wide_view}
                  : (tap_strided_copy){wide, deep, shape, wide_view, deep_view};
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    (void)scratch;
    const tap_strided_copy strided_copy = tap_depth_space_copy(node);
    tap_strided_copy_run(&strided_copy);
    return NULL;
}

static const tap_field fields[] = {
    TAP_REQUIRED_FIELD(tap_depth_to_space_params, blocksize),
    TAP_CHOICE_FIELD(tap_depth_to_space_params, mode, modes),
    {0},
};

#define BLOCK_MOVE                                                                                 \
    .inputs = {1, 1}, .fields = fields, TAP_PARAMS(tap_depth_to_space_params, 0), .infer = infer,  \
    .evaluate = evaluate

const tap_op tap_op_depth_to_space = {.name = "DepthToSpace", BLOCK_MOVE};
const tap_op tap_op_space_to_depth = {.name = "SpaceToDepth", BLOCK_MOVE};
