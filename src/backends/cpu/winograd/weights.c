// A filter's value at a point is the polynomial of its taps there, over the product of that point's
// distances from the others. At infinity it is the last tap.

#include "backends/cpu/winograd/weights.h"

#include <math.h>
#include <string.h>

typedef struct packing_key {
    tap_panels taps;
    tap_panels points;
    size_t form;
} packing_key;

_Static_assert(sizeof(packing_key) <= TAP_MAX_PACKING_KEY_BYTES, "the store must hold the key");

static double point_at(size_t index) {
    return index ? tap_winograd_points[(index - 1) / 2] * (index % 2 ? 1.0 : -1.0) : 0;
}

static double axis_factor(const tap_winograd_kernel *form, size_t point, size_t tap) {
    if (point == form->points - 1) {
        return tap == form->taps - 1;
    }
    double factor = pow(point_at(point), (double)tap);
    for (size_t other = 0; other < form->points - 1; other++) {
        factor /= other == point ? 1 : point_at(point) - point_at(other);
    }
    return factor;
}

// As [points][taps].
static void list_factors(const tap_winograd_kernel *form, float *factors) {
    for (size_t p = 0; p < tap_winograd_area(form, form->points); p++) {
        for (size_t t = 0; t < tap_winograd_area(form, form->taps); t++) {
            const double down =
                form->is_square ? axis_factor(form, p / form->points, t / form->taps) : 1;
            *factors++ = (float)(down * axis_factor(form, p % form->points, t % form->taps));
        }
    }
}

// One channel's taps are themselves a panel, so the GEMM kernel applies the factors. The parts are
// the input channels.
static void pack(const tap_packing *packing, const tap_tensor *source, void *packed) {
    const packing_key *r = packing->packing_key;
    const tap_kernels kernels = tap_kernels_for((tap_cpu_features)r->points.features);
    const tap_winograd_kernel *form = &kernels.winograd[r->form];
    const size_t taps = tap_winograd_area(form, form->taps);
    const size_t width = r->points.layout.nr;
    float factors[TAP_WINOGRAD_MAX_POINTS * TAP_WINOGRAD_MAX_TAPS];
    float lines[TAP_STAGED_K_STEPS * TAP_GEMM_MAX_NR];
    float *gains = (float *)((char *)packed + tap_panels_bytes(&r->points));
    memset(gains + packing->begin, 0, (packing->end - packing->begin) * sizeof *gains);
    list_factors(form, factors);
    tap_gemm_job job = {
        .rows = r->points.matrices,
        .segments = 1,
        .depth = taps,
        .a = factors,
        .a_row_bytes = taps * sizeof(float),
        .b = lines,
        .panel_bytes = taps * width * sizeof(float),
        .c_stride = r->points.count * r->points.k_steps * width,
        .epilogue = {.low = -INFINITY, .high = INFINITY},
    };
    for (size_t panel = 0; panel < r->points.count; panel++) {
        for (size_t first = packing->begin; first < packing->end;
             first += TAP_STAGED_K_STEPS / taps) {
            const size_t channels = tap_min_size(TAP_STAGED_K_STEPS / taps, packing->end - first);
            tap_read_runs(&r->taps, &kernels, source, panel, first * taps, channels * taps, lines);
            job.columns = channels * width;
            job.c = (float *)packed + (panel * r->points.k_steps + first) * width;
            kernels.floats.run(&job);
            for (size_t c = 0; c < channels; c++) {
                gains[first + c] +=
                    kernels.fold_row(TAP_FOLD_SQUARES, lines + c * taps * width, taps * width, 0);
            }
        }
    }
}

tap_status tap_pack_winograd(const tap_cpu *cpu, const tap_node *node,
                             const tap_winograd_kernel *form, tap_arena *arena,
                             tap_winograd_weights *weights) {
    const tap_environment *environment = cpu->base.environment;
    const tap_shape *shape = &tap_input(node, 1)->shape;
    const size_t filters = (size_t)shape->dims[0];
    const size_t run = tap_shape_span(shape, 1, shape->rank);
    const tap_rhs taps = {1, run, filters, 0, 1, run, TAP_ONE_TAP};
    const tap_rhs points = {tap_winograd_area(form, form->points), (size_t)shape->dims[1], filters,
                            TAP_ONE_TAP};
    const packing_key r = {tap_panels_for(cpu, &taps, 1, cpu->kernels.floats.panel, false),
                           tap_panels_for(cpu, &points, 1, cpu->kernels.floats.panel, false),
                           (size_t)(form - cpu->kernels.winograd)};
    const size_t bytes = tap_panels_bytes(&r.points);
    const tap_packing packing = {pack, bytes + r.points.k_steps * sizeof(float), &r, sizeof r,
                                 .parts = r.points.k_steps};
    const void *packed = NULL;
    TAP_TRY(tap_pack_constant(environment, node->inputs[1], &packing, arena, &packed));
    *weights = (tap_winograd_weights){r.taps, r.points, packed,
                                      (const float *)((const char *)packed + bytes)};
    return NULL;
}
