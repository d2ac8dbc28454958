// Resize of the last two axes, in either layout and any mode. Each output line is a blend of input
// lines, resampled along its width.

#include "ops/image/resize.h"

#include "backends/cpu/routine.h"

// The tensors are [planes][height][width][channels]. In the ONNX layout there is one channel.
typedef struct resizing {
    tap_loop loop;
    tap_resize_axis height;
    tap_resize_axis width;
    size_t channels;
    const tap_blend *down; // by output position
    const tap_blend *across;
    size_t worker_bytes;
} resizing;

static void resize_lines(const void *context, size_t begin, size_t end, size_t worker) {
    const tap_work *work = context;
    const resizing *r = work->state;
    const tap_kernels *kernels = r->loop.kernels;
    const size_t x_line = (size_t)r->width.input * r->channels;
    const size_t y_line = (size_t)r->width.output * r->channels;
    float *blended = (float *)(work->workspace + worker * r->worker_bytes);
    for (size_t line = begin; line < end; line++) {
        const tap_blend *down = &r->down[line % (size_t)r->height.output];
        const float *plane = tap_floats_in(work->node, 0) +
                             line / (size_t)r->height.output * (size_t)r->height.input * x_line;
        const float *source = plane + down->first * x_line;
        if (down->count > 1 || down->weights[0] != 1) {
            kernels->resample(plane, down, 1, x_line, blended);
            source = blended;
        }
        kernels->resample(source, r->across, (size_t)r->width.output, r->channels,
                          tap_floats_out(work->node) + line * y_line);
    }
}

static tap_status list_blends(const tap_resize_params *params, const tap_resize_axis *axis,
                              tap_arena *arena, const tap_blend **list) {
    static const float whole = 1;
    tap_blend *blends = TAP_NEW(arena, tap_blend, (size_t)axis->output);
    TAP_CHECK_ALLOC(blends);
    *list = blends;
    if (params->mode == TAP_FILTER_NEAREST || tap_resize_keeps(axis)) {
        for (int64_t at = 0; at < axis->output; at++) {
            blends[at] = (tap_blend){(size_t)tap_resize_nearest(params, axis, at), 1, &whole};
        }
        return NULL;
    }
    tap_footprint *footprints = NULL;
    TAP_TRY(tap_resize_footprints(params, axis, arena, &footprints));
    for (int64_t at = 0; at < axis->output; at++) {
        const tap_footprint f = footprints[at];
        float *weights = TAP_NEW(arena, float, f.count);
        TAP_CHECK_ALLOC(weights);
        tap_store_doubles((tap_run){TAP_FLOAT32, weights, 0, 1}, f.count, f.weights);
        blends[at] = (tap_blend){f.first, f.count, weights};
    }
    return NULL;
}

// The batch and the channels must stay, so a tensor of rank 3 has a width only.
static int first_resized_axis(const tap_node *node) {
    return (int)tap_max(tap_input(node, 0)->shape.rank - 2, 2);
}

static bool accepts(const tap_node *node) {
    if (node->op != &tap_op_resize || !tap_is_tunable(node) || tap_input(node, 0)->shape.rank < 3) {
        return false;
    }
    const tap_resize_params *params = node->params;
    tap_resize_axis axes[TAP_MAX_RANK];
    tap_resize_axes_of(node, axes);
    bool suits = params->coordinate_transformation_mode != TAP_RESIZE_CROP;
    for (int axis = 0; axis < first_resized_axis(node); axis++) {
        suits &= tap_resize_keeps(&axes[axis]);
    }
    return suits;
}

static tap_status prepare(const tap_cpu *cpu, tap_arena *arena, tap_step *step) {
    const tap_node *node = step->node;
    const tap_tensor *y = tap_output(node, 0);
    const int last = y->shape.rank - 1;
    tap_resize_axis axes[TAP_MAX_RANK];
    TAP_TRY(tap_resize_measure(node, axes));
    const tap_resize_axis single = {1, 1, .scale = 1, .end = 1};
    resizing r = {
        .height = first_resized_axis(node) < last ? axes[last - 1] : single,
        .width = axes[last],
        .channels = y->storage.layout == TAP_LAYOUT_CHANNELS_LAST ? (size_t)y->shape.dims[1] : 1,
    };
    TAP_TRY(list_blends(node->params, &r.height, arena, &r.down));
    TAP_TRY(list_blends(node->params, &r.width, arena, &r.across));
    const size_t y_line = (size_t)r.width.output * r.channels;
    r.loop = (tap_loop){&cpu->kernels, resize_lines, tap_tensor_count(y) / y_line,
                        y_line / 2 + 4 * (size_t)r.width.output};
    r.worker_bytes =
        tap_round_up((size_t)r.width.input * r.channels * sizeof(float), TAP_DATA_ALIGNMENT);
    step->workspace_bytes = r.worker_bytes * tap_threads_count(cpu->base.environment->threads);
    return tap_step_loop(step, "resize", &r, sizeof r, arena);
}

const tap_routine tap_routine_resize = {
    .accepts = accepts,
    .layout = {.inputs = TAP_INPUT(0)},
    .prepare = prepare,
};
