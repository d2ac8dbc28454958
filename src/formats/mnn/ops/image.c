// The other ops on images and boxes.

#include "formats/mnn/data.h"

enum { BLOCK, ORDER };

static tap_status depth_to_space(tap_mnn_emitter *e, tap_mnn_op *op) {
    const tap_mnn_attributes how =
        WITH(AN_INT("blocksize", tap_table_int(op->params, BLOCK, 0)),
             A_STRING("mode", tap_table_byte(op->params, ORDER, 0) ? "CRD" : "DCR"));
    return tap_mnn_give_image(e, op, APPLY_WITH(e, depth_to_space, how, tap_mnn_image(e, op)));
}

static tap_status space_to_depth(tap_mnn_emitter *e, tap_mnn_op *op) {
    const int64_t block = tap_table_int(op->params, BLOCK, 0);
    tap_mnn_value *y =
        APPLY_WITH(e, space_to_depth, WITH(AN_INT("blocksize", block)), tap_mnn_image(e, op));
    if (tap_table_byte(op->params, ORDER, 0)) {
        tap_mnn_value *parts =
            JOINED(e, 0, NUMBERS(e, 0, block * block, -1), tap_mnn_sizes(e, y, 2, 4));
        tap_mnn_value *swapped =
            APPLY_WITH(e, transpose, WITH(SOME_INTS("perm", INTS(0, 2, 1, 3, 4))),
                       APPLY(e, reshape, y, parts));
        y = APPLY(e, reshape, swapped, APPLY(e, shape, y));
    }
    return tap_mnn_give_image(e, op, y);
}

static tap_status lrn(tap_mnn_emitter *e, tap_mnn_op *op) {
    enum { IS_SPATIAL, SIZE, ALPHA, BETA, BIAS };
    const int64_t size = tap_table_int(op->params, SIZE, 0);
    const float alpha = tap_table_float(op->params, ALPHA, 0);
    const float beta = tap_table_float(op->params, BETA, 0);
    const float bias = tap_table_float(op->params, BIAS, 1);
    tap_mnn_value *x = tap_mnn_image(e, op);
    if (!tap_table_int(op->params, IS_SPATIAL, 0)) {
        const tap_mnn_attributes how = WITH(AN_INT("size", size), A_FLOAT("alpha", alpha),
                                            A_FLOAT("beta", beta), A_FLOAT("bias", bias));
        return tap_mnn_give_image(e, op, APPLY_WITH(e, lrn, how, x));
    }
    const int64_t before = size / 2;
    const int64_t after = size - 1 - before;
    const tap_mnn_attributes window =
        WITH(SOME_INTS("kernel_shape", INTS(size, size)),
             SOME_INTS("pads", INTS(before, before, after, after)), AN_INT("count_include_pad", 1));
    tap_mnn_value *power = APPLY_WITH(e, average_pool, window, APPLY(e, mul, x, x));
    power =
        APPLY(e, add, APPLY(e, mul, power, tap_mnn_like(e, x, alpha)), tap_mnn_like(e, x, bias));
    return tap_mnn_give_image(e, op,
                              APPLY(e, mul, x, APPLY(e, pow, power, tap_mnn_like(e, x, -beta))));
}

static tap_status grid_sample(tap_mnn_emitter *e, tap_mnn_op *op) {
    enum { IS_NEAREST, BORDER, ALIGNS_CORNERS };
    static const char *const borders[] = {"zeros", "border", "reflection"};
    const size_t border = (size_t)tap_table_byte(op->params, BORDER, 0);
    if (border >= TAP_COUNT_OF(borders)) {
        return TAP_MNN_LACKS("border mode %zu", border);
    }
    const tap_mnn_attributes how =
        WITH(A_STRING("mode", tap_table_byte(op->params, IS_NEAREST, 0) ? "nearest" : "linear"),
             A_STRING("padding_mode", borders[border]),
             AN_INT("align_corners", tap_table_byte(op->params, ALIGNS_CORNERS, 0) != 0));
    return tap_mnn_give_image(
        e, op, APPLY_WITH(e, grid_sample, how, tap_mnn_image(e, op), op->inputs.at[1]));
}

// Without a third input, each region starts with the number of its image.
static tap_status roi_align(tap_mnn_emitter *e, tap_mnn_op *op) {
    enum { WIDTH, HEIGHT, SCALE, SAMPLES, IS_ALIGNED, IS_MEAN };
    const tap_table p = op->params;
    tap_mnn_value *regions = APPLY(e, flatten, op->inputs.at[1]);
    tap_mnn_value *images =
        op->inputs.count > 2 ? op->inputs.at[2] : tap_mnn_slice(e, regions, 1, 0, 1);
    const tap_mnn_attributes how =
        WITH(AN_INT("output_width", tap_table_int(p, WIDTH, 0)),
             AN_INT("output_height", tap_table_int(p, HEIGHT, 0)),
             A_FLOAT("spatial_scale", tap_table_float(p, SCALE, 0)),
             AN_INT("sampling_ratio", tap_max(tap_table_int(p, SAMPLES, 0), 0)),
             A_STRING("coordinate_transformation_mode",
                      tap_table_byte(p, IS_ALIGNED, 0) ? "half_pixel" : "output_half_pixel"),
             A_STRING("mode", tap_table_byte(p, IS_MEAN, 1) ? "avg" : "max"));
    return tap_mnn_give_image(e, op,
                              APPLY_WITH(e, roi_align, how, tap_mnn_image(e, op),
                                         tap_mnn_slice(e, regions, 1, -4, INT32_MAX),
                                         tap_mnn_list(e, images)));
}

static tap_status suppress(tap_mnn_emitter *e, tap_mnn_op *op) {
    tap_mnn_value *overlap =
        op->inputs.count > 3 ? op->inputs.at[3] : tap_mnn_number(e, TAP_FLOAT32, 0);
    tap_mnn_value *kept =
        APPLY(e, non_max_suppression, APPLY(e, reshape, op->inputs.at[0], NUMBERS(e, 1, -1, 4)),
              APPLY(e, reshape, op->inputs.at[1], NUMBERS(e, 1, 1, -1)),
              tap_mnn_list(e, op->inputs.at[2]), tap_mnn_flat(e, overlap),
              tap_mnn_flat(e, tap_mnn_input(op, 4)));
    kept = APPLY_WITH(e, gather, WITH(AN_INT("axis", 1)), kept, tap_mnn_number(e, TAP_INT64, 2));
    return tap_mnn_give(op, tap_mnn_cast(e, kept, TAP_INT32));
}

const tap_mnn_op_type tap_mnn_image_ops[] = {
    {109, "DepthToSpace", depth_to_space, 75, 1},
    {110, "SpaceToDepth", space_to_depth, 75, 1},
    {37, "LRN", lrn, 23, 1},
    {604, "GridSample", grid_sample, 91, 2},
    {143, "ROIAlign", roi_align, 57, 2},
    {42, "NonMaxSuppressionV2", suppress, 0, 3},
    {0},
};
