#include "ops/rules.h"
#include "ops/shaping/movement.h"

enum { PADS = 1, VALUE, AXES };

static const char *const modes[] = {"constant", "reflect", "edge", "wrap", NULL};

typedef struct pad_params {
    int mode;
} pad_params;

static bool is_in_range(int64_t pad) {
    return pad >= -TAP_MAX_ELEMENTS && pad <= TAP_MAX_ELEMENTS;
}

static tap_status resolve(const tap_node *node, tap_padding *p) {
    const tap_shape *x = &tap_input(node, 0)->shape;
    const tap_tensor *axes = tap_optional_input(node, AXES);
    const size_t count = axes ? tap_tensor_count(axes) : (size_t)x->rank;
    const pad_params *params = node->params;
    *p = (tap_padding){.mode = params->mode, .shape = *x, .kept = *x};
    unsigned distinct = 0;
    TAP_TRY(tap_read_axes(axes, x->rank, &distinct));
    TAP_TRY(tap_require_count(node, PADS, 2 * count));
    for (size_t i = 0; i < count; i++) {
        int axis = 0;
        TAP_TRY(tap_axis_resolve(axes ? tap_int_at(axes, i) : (int64_t)i, x->rank, &axis));
        const int64_t size = x->dims[axis];
        const int64_t before = tap_int_at(tap_input(node, PADS), i);
        const int64_t after = tap_int_at(tap_input(node, PADS), count + i);
        TAP_REQUIRE(is_in_range(before) && is_in_range(after) && before + size + after >= 0,
                    "'%s' holds %lld and %lld, which are out of range for an axis of size %lld",
                    node->inputs[PADS]->name, (long long)before, (long long)after, (long long)size);
        p->shape.dims[axis] = before + size + after;
        p->kept.dims[axis] = tap_max(tap_min(before, 0) + size + tap_min(after, 0), 0);
        p->cropped[axis] = tap_max(-before, 0);
        p->added[axis] = tap_max(before, 0);
    }
    return tap_shape_check(&p->shape);
}

static tap_padding centred(const tap_shape *x, const tap_shape *y) {
    tap_padding p = {.mode = TAP_PAD_WITH_CONSTANT, .shape = *y, .kept = *x};
    for (int axis = 0; axis < x->rank; axis++) {
        p.kept.dims[axis] = tap_min(x->dims[axis], y->dims[axis]);
        p.cropped[axis] = (x->dims[axis] - p.kept.dims[axis]) / 2;
        p.added[axis] = (y->dims[axis] - p.kept.dims[axis]) / 2;
    }
    return p;
}

tap_padding tap_padding_of(const tap_node *node) {
    if (node->op == &tap_op_center_crop_pad) {
        return centred(&tap_input(node, 0)->shape, &tap_output(node, 0)->shape);
    }
    tap_padding p;
    tap_status_free(resolve(node, &p)); // it passed when the node was inferred
    return p;
}

static tap_status infer(const tap_node *node) {
    tap_padding p;
    TAP_TRY(resolve(node, &p));
    if (p.mode == TAP_PAD_WITH_CONSTANT) {
        TAP_TRY(tap_require_count(node, VALUE, 1));
    } else {
        TAP_REQUIRE(tap_shape_count(&p.kept) || !tap_shape_count(&p.shape),
                    "nothing of '%s' is left for mode '%s' to repeat; use mode 'constant'",
                    node->inputs[0]->name, modes[p.mode]);
    }
    tap_declare(node, 0, tap_input(node, 0)->dtype, &p.shape);
    return NULL;
}

static int64_t modulo(int64_t position, int64_t period) {
    return (position % period + period) % period;
}

int64_t tap_padding_source(int mode, int64_t position, int64_t size) {
    if (mode == TAP_PAD_BY_WRAPPING) {
        return modulo(position, size);
    }
    if (mode == TAP_PAD_WITH_EDGE || size == 1) {
        return tap_clamp(position, 0, size - 1);
    }
    const int64_t period = 2 * (size - 1);
    const int64_t phase = modulo(position, period);
    return phase < size ? phase : period - phase;
}

// Grows the filled part of the output to its full size, an axis at a time.
static void fill_borders(const tap_padding *p, tap_view filled) {
    tap_shape slab = p->kept;
    for (int axis = slab.rank - 1; axis >= 0; axis--) {
        const int64_t size = p->kept.dims[axis];
        const int64_t first = -p->added[axis];
        slab.dims[axis] = 1;
        for (int64_t at = first; at < first + p->shape.dims[axis]; at++) {
            if (at < 0 || at >= size) {
                tap_copy_view(&slab,
                              tap_view_advance(filled, axis, tap_padding_source(p->mode, at, size)),
                              tap_view_advance(filled, axis, at));
            }
        }
        slab.dims[axis] = p->shape.dims[axis];
        filled = tap_view_advance(filled, axis, first);
    }
}

tap_status tap_evaluate_padding(const tap_node *node, tap_arena *scratch) {
    (void)scratch;
    const tap_tensor *y = tap_output(node, 0);
    const tap_padding p = tap_padding_of(node);
    if (p.mode == TAP_PAD_WITH_CONSTANT) {
        tap_fill(y, tap_optional_input(node, VALUE));
    }
    if (!tap_shape_count(&p.kept)) {
        return NULL;
    }
    tap_view source = tap_tensor_view(tap_input(node, 0));
    tap_view target = tap_tensor_view(y);
    for (int axis = 0; axis < p.shape.rank; axis++) {
        source = tap_view_advance(source, axis, p.cropped[axis]);
        target = tap_view_advance(target, axis, p.added[axis]);
    }
    tap_copy_view(&p.kept, source, target);
    if (p.mode != TAP_PAD_WITH_CONSTANT) {
        fill_borders(&p, target);
    }
    return NULL;
}

const tap_op tap_op_pad = {
    .name = "Pad",
    .inputs = {2, 4},
    .flags = TAP_OP_SHRINKS,
    .shape_inputs = TAP_INPUT(PADS) | TAP_INPUT(AXES),
    .fields = (const tap_field[]){TAP_CHOICE_FIELD(pad_params, mode, modes), {0}},
    TAP_PARAMS(pad_params, 0),
    .infer = infer,
    .evaluate = tap_evaluate_padding,
};
