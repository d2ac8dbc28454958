// GroupNormalization and InstanceNormalization, in either layout. Each plane is measured in chunks
// that stay in the cache, the chunks of each group are combined, and a second pass rescales.

#include <math.h>

#include "backends/cpu/routine.h"
#include "ops/layers/normalization.h"

enum { SCALE = 1, BIAS };
enum { ROW_CHUNK = 4096, COLUMN_CHUNK = 64 };

// The tensor is [outer][plane][inner], where the channels are part of the first or are the last.
typedef struct group_norm {
    const tap_kernels *kernels;
    tap_lanes lanes;
    size_t channels;
    size_t chunk_size;
    size_t chunks; // of a plane
} group_norm;

typedef struct job {
    const tap_node *node;
    const group_norm *state;
    float *means;      // these three are [outer][chunks][inner]
    float *remainders; // what rounding took from each mean
    float *squares;    // about the rounded mean
    float *centres;    // these three are [batch][channels]
    float *gains;
    float *biases;
} job;

static size_t chunk_length(const group_norm *state, size_t chunk) {
    return tap_min_size(state->chunk_size, state->lanes.extent - chunk * state->chunk_size);
}

static tap_f32_matrix chunk_of(const group_norm *state, const tap_tensor *tensor, size_t item) {
    const tap_lanes lanes = state->lanes;
    const size_t chunk = item % state->chunks;
    const size_t first = item / state->chunks * lanes.extent + chunk * state->chunk_size;
    float *data = (float *)tensor->data + first * lanes.inner;
    const size_t length = chunk_length(state, chunk);
    return lanes.inner == 1 ? (tap_f32_matrix){data, length, 1, length}
                            : (tap_f32_matrix){data, lanes.inner, length, lanes.inner};
}

// Turns a sum about `origin` into a mean, and returns what rounding took from that.
static float finish_mean(float origin, size_t count, float *sum) {
    const double mean = origin + (double)*sum / (double)count;
    *sum = (float)mean;
    return (float)(mean - *sum);
}

// Means are summed about the first element, so that a large offset costs no accuracy.
static void measure(const void *context, size_t begin, size_t end, size_t worker) {
    (void)worker;
    const job *j = context;
    const tap_kernels *kernels = j->state->kernels;
    const size_t inner = j->state->lanes.inner;
    for (size_t item = begin; item < end; item++) {
        const tap_f32_matrix x = chunk_of(j->state, tap_input(j->node, 0), item);
        float *means = j->means + item * inner;
        if (inner == 1) {
            *means = kernels->fold_row(TAP_FOLD_SUM, x.data, x.columns, x.data[0]);
            j->remainders[item] = finish_mean(x.data[0], x.columns, means);
            j->squares[item] = kernels->fold_row(TAP_FOLD_SQUARES, x.data, x.columns, *means);
            continue;
        }
        kernels->fold_columns(TAP_FOLD_SUM, &x, x.data, means);
        for (size_t c = 0; c < inner; c++) {
            j->remainders[item * inner + c] = finish_mean(x.data[c], x.rows, &means[c]);
        }
        kernels->fold_columns(TAP_FOLD_SQUARES, &x, means, j->squares + item * inner);
    }
}

// The moments of `count` planes from `first`, which counts over the batch and the channels.
static tap_moments combine_planes(const job *j, size_t first, size_t count) {
    const group_norm *state = j->state;
    const tap_group_norm_params *params = j->node->params;
    const size_t inner = state->lanes.inner;
    const size_t start = first / inner * state->chunks * inner + first % inner;
    const size_t plane_stride = inner == 1 ? state->chunks : 1;
    // Sums are taken about one chunk's mean, so that a large offset costs no accuracy.
    const double origin = j->means[start];
    double sum = 0;
    double squares = 0;
    for (size_t chunk = 0; chunk < state->chunks; chunk++) {
        const double weight = (double)chunk_length(state, chunk);
        for (size_t plane = 0; plane < count; plane++) {
            const size_t at = start + chunk * inner + plane * plane_stride;
            const double offset = j->means[at] - origin;
            sum += weight * (offset + j->remainders[at]);
            squares += weight * offset * (offset + 2 * j->remainders[at]) + j->squares[at];
        }
    }
    const double size = (double)(count * state->lanes.extent);
    const double mean = sum / size;
    return (tap_moments){origin + mean, 1 / sqrt(squares / size - mean * mean + params->epsilon)};
}

static void combine(const void *context, size_t begin, size_t end, size_t worker) {
    (void)worker;
    const job *j = context;
    const size_t channels = j->state->channels;
    const size_t group_size = channels / (size_t)tap_norm_group_count(j->node);
    const size_t channels_per_scale = channels / tap_tensor_count(tap_input(j->node, SCALE));
    for (size_t first = begin * group_size; first < end * group_size; first += group_size) {
        const tap_moments moments = combine_planes(j, first, group_size);
        for (size_t plane = first; plane < first + group_size; plane++) {
            const size_t at = plane % channels / channels_per_scale;
            const double gain = moments.inverse_deviation * tap_floats_in(j->node, SCALE)[at];
            j->centres[plane] = (float)moments.mean;
            j->gains[plane] = (float)gain;
            j->biases[plane] = (float)(tap_floats_in(j->node, BIAS)[at] +
                                       (j->centres[plane] - moments.mean) * gain);
        }
    }
}

static void rescale(const void *context, size_t begin, size_t end, size_t worker) {
    (void)worker;
    const job *j = context;
    const size_t inner = j->state->lanes.inner;
    for (size_t item = begin; item < end; item++) {
        const size_t plane = item / j->state->chunks * inner;
        const tap_rescaling r = {j->centres + plane, j->gains + plane, j->biases + plane,
                                 inner > 1};
        const tap_f32_matrix y = chunk_of(j->state, tap_output(j->node, 0), item);
        j->state->kernels->rescale(chunk_of(j->state, tap_input(j->node, 0), item).data, &r, &y);
    }
}

static tap_status run(const tap_step *step, tap_environment *environment, void *workspace) {
    const group_norm *state = step->state;
    const size_t planes = state->lanes.outer * state->lanes.inner;
    job j = {step->node, state, workspace};
    j.remainders = j.means + planes * state->chunks;
    j.squares = j.remainders + planes * state->chunks;
    j.centres = j.squares + planes * state->chunks;
    j.gains = j.centres + planes;
    j.biases = j.gains + planes;
    const size_t items = state->lanes.outer * state->chunks;
    const size_t cost = chunk_length(state, 0) * state->lanes.inner / 2 + 32;
    const size_t groups = planes / state->channels * (size_t)tap_norm_group_count(step->node);
    tap_parallel_for(environment->threads, items, cost, measure, &j);
    tap_parallel_for(environment->threads, groups, planes / groups * (4 * state->chunks + 32),
                     combine, &j);
    tap_parallel_for(environment->threads, items, cost, rescale, &j);
    return NULL;
}

static bool accepts(const tap_node *node) {
    return (node->op == &tap_op_group_norm || node->op == &tap_op_instance_norm) &&
           tap_is_tunable(node) && tap_is_tunable_type(tap_input(node, SCALE)->dtype) &&
           tap_is_tunable_type(tap_input(node, BIAS)->dtype);
}

static tap_status prepare(const tap_cpu *cpu, tap_arena *arena, tap_step *step) {
    const tap_tensor *x = tap_input(step->node, 0);
    const size_t channels = (size_t)x->shape.dims[1];
    const size_t plane = tap_shape_span(&x->shape, 2, x->shape.rank);
    const size_t planes = tap_tensor_count(x) / plane;
    const size_t inner = x->storage.layout == TAP_LAYOUT_CHANNELS_LAST || plane == 1 ? channels : 1;
    const size_t chunk_size = inner == 1 ? ROW_CHUNK : COLUMN_CHUNK;
    group_norm *state = TAP_NEW(arena, group_norm, 1);
    TAP_CHECK_ALLOC(state);
    *state = (group_norm){&cpu->kernels,
                          {planes / inner, plane, inner},
                          channels,
                          chunk_size,
                          tap_divide_up(plane, chunk_size)};
    *step = (tap_step){step->node, "group_norm", run, state,
                       planes * (3 * state->chunks + 3) * sizeof(float)};
    return NULL;
}

const tap_routine tap_routine_group_norm = {
    .accepts = accepts,
    .layout = {.inputs = TAP_INPUT(0)},
    .prepare = prepare,
};
