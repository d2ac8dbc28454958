#include "quantizer/weights/moments.h"

#include <math.h>

#include "base/threads.h"

// The sums of a layer with more inputs would take over 150 MB.
enum { MOST_INPUTS = 6144, MOST_ROWS = 24576, CHUNK = 256 };
// Rows that are a power of two apart would share a set of the cache.
enum { PITCH = CHUNK + 16 };

static size_t depth_of(const tap_node *layer) {
    const tap_shape *shape = &tap_input(layer, 1)->shape;
    return tap_shape_span(shape, 1, shape->rank);
}

bool tap_can_fit_weights(const tap_node *layer) {
    return layer->op != &tap_op_conv_transpose && depth_of(layer) <= MOST_INPUTS;
}

tap_status tap_moments_open(tap_layer_moments *m, size_t sample_count, tap_arena *arena) {
    const tap_node *layer = m->layer;
    const bool has_groups = layer->op == &tap_op_conv && tap_can_fit_weights(layer);
    m->groups = has_groups ? (size_t)((const tap_window_params *)layer->params)->group : 1;
    m->inputs = tap_can_fit_weights(layer) ? depth_of(layer) : 0;
    m->results = tap_tensor_count(tap_input(layer, 2)) / m->groups;
    m->rows_per_sample = tap_divide_up(MOST_ROWS, sample_count);
    const size_t variables = m->groups * tap_variable_count(m);
    m->sums = TAP_NEW(arena, float, variables *(1 + m->inputs));
    m->shifts = TAP_NEW(arena, float, m->groups * m->inputs);
    m->pending = TAP_NEW(arena, float, variables *PITCH);
    m->sources = TAP_NEW(arena, int64_t, CHUNK * m->inputs);
    TAP_CHECK_ALLOC(m->sums && m->shifts && m->pending && m->sources);
    return NULL;
}

// A dense tensor as [batch][channel][position].
typedef struct planes {
    const float *data;
    size_t channels;
    size_t positions;
    size_t channel_stride;
    size_t position_stride;
} planes;

static planes planes_of(const tap_tensor *tensor) {
    const size_t channels = (size_t)tensor->shape.dims[1];
    const size_t positions = tap_shape_span(&tensor->shape, 2, tensor->shape.rank);
    return tensor->storage.layout == TAP_LAYOUT_CHANNELS_LAST
               ? (planes){tensor->data, channels, positions, 1, channels}
               : (planes){tensor->data, channels, positions, positions, 1};
}

static size_t offset_of(const planes *p, size_t batch, size_t position) {
    return batch * p->channels * p->positions + position * p->position_stride;
}

// Some rows of one sample.
typedef struct gathering {
    const tap_layer_moments *m;
    planes x;
    planes y;
    planes wanted;
    size_t taps;
    size_t count;
    size_t y_offsets[CHUNK];
    size_t wanted_offsets[CHUNK];
} gathering;

// The items are the variables of all groups.
static void gather(const void *context, size_t begin, size_t end, size_t worker) {
    (void)worker;
    const gathering *g = context;
    const tap_layer_moments *m = g->m;
    for (size_t item = begin; item < end; item++) {
        const size_t group = item / tap_variable_count(m);
        const size_t variable = item % tap_variable_count(m);
        float *values = m->pending + item * PITCH + m->pending_count;
        if (variable > m->inputs) {
            const size_t channel = group * m->results + variable - 1 - m->inputs;
            const float *y = g->y.data + channel * g->y.channel_stride;
            const float *wanted = g->wanted.data + channel * g->wanted.channel_stride;
            for (size_t i = 0; i < g->count; i++) {
                values[i] = wanted[g->wanted_offsets[i]] - y[g->y_offsets[i]];
            }
        } else if (variable) {
            const size_t input = group * m->inputs + variable - 1;
            const float *x = g->x.data + input / g->taps * g->x.channel_stride;
            const int64_t *sources = m->sources + input % g->taps;
            for (size_t i = 0; i < g->count; i++) {
                values[i] = sources[i * g->taps] < 0 ? 0 : x[sources[i * g->taps]];
            }
        } else {
            for (size_t i = 0; i < g->count; i++) {
                values[i] = 1;
            }
        }
    }
}

static void locate(gathering *g, const tap_window *window, size_t row) {
    const size_t batch = row / g->y.positions;
    const size_t position = row % g->y.positions;
    int64_t *sources = g->m->sources + g->count * g->taps;
    g->y_offsets[g->count] = offset_of(&g->y, batch, position);
    g->wanted_offsets[g->count++] = offset_of(&g->wanted, batch, position);
    if (window) {
        tap_window_sources(window, position, sources);
    }
    for (size_t tap = 0; g->m->inputs && tap < g->taps; tap++) {
        const int64_t source = window ? sources[tap] : 0;
        sources[tap] = source < 0 ? -1 : (int64_t)offset_of(&g->x, batch, (size_t)source);
    }
}

tap_status tap_moments_add(tap_layer_moments *m, const tap_tensor *x, const tap_tensor *y,
                           const tap_tensor *wanted) {
    // A selection may have kept other elements.
    if (!tap_shape_equal(&y->shape, &wanted->shape)) {
        return NULL;
    }
    const bool has_window = m->layer->op == &tap_op_conv && m->inputs;
    const tap_shape *filter = &tap_input(m->layer, 1)->shape;
    tap_window window = {.kernel_size = 1};
    const tap_ints kernel = {filter->dims + 2, (size_t)filter->rank - 2};
    TAP_TRY(has_window ? tap_window_resolve(m->layer->params, &x->shape, kernel, &window) : NULL);
    gathering g = {m, planes_of(x), planes_of(y), planes_of(wanted), window.kernel_size};
    const size_t all = tap_tensor_count(y) / g.y.channels;
    const size_t count = tap_min_size(all, m->rows_per_sample);
    for (size_t i = 0; i < count; i++) {
        // One row from each of `count` equal runs, at a place that does not repeat.
        const double place =
            fmod(TAP_GOLDEN_SECTION * (double)(m->rows + m->pending_count + g.count), 1);
        const size_t first = i * all / count;
        const size_t length = (i + 1) * all / count - first;
        locate(&g, has_window ? &window : NULL, first + (size_t)(place * (double)length));
        if (m->pending_count + g.count == CHUNK || i + 1 == count) {
            tap_parallel_for(m->multiplier->threads, m->groups * tap_variable_count(m), 4 * g.count,
                             gather, &g);
            m->pending_count += g.count;
            g.count = 0;
            TAP_TRY(m->pending_count == CHUNK ? tap_moments_flush(m) : NULL);
        }
    }
    return NULL;
}

// The first rows set the shift to their mean.
static void shift(float *values, size_t count, bool is_first, float *by) {
    for (size_t i = 0; is_first && i < count; i++) {
        *by += values[i] / (float)count;
    }
    const float amount = *by;
    for (size_t i = 0; i < count; i++) {
        values[i] -= amount;
    }
}

tap_status tap_moments_flush(tap_layer_moments *m) {
    const size_t variables = tap_variable_count(m);
    const size_t width = 1 + m->inputs;
    for (size_t group = 0; group < m->groups; group++) {
        float *values = m->pending + group * variables * PITCH;
        for (size_t i = 0; i < m->inputs; i++) {
            shift(values + (1 + i) * PITCH, m->pending_count, !m->rows,
                  &m->shifts[group * m->inputs + i]);
        }
        const tap_f32_matrix sums = {m->sums + group * variables * width, width, variables, width};
        TAP_TRY(tap_multiply_add(
            m->multiplier,
            &(tap_matrix_product){
                sums, values, PITCH, {values, 1, PITCH}, m->pending_count, 1, .is_lower = true}));
    }
    m->rows += m->pending_count;
    m->pending_count = 0;
    return NULL;
}
