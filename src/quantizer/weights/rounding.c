// With the moments' Cholesky factor L, a change u of a channel's bias and weights leaves the error
// |L'u - z|, where z is that channel's row of L. Weights are rounded from the last to the first,
// each making up for those after it, as in GPTQ. The bias comes last, and is not rounded.

#include "quantizer/weights/rounding.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/threads.h"

enum { TOP_CODE = 127, BLOCK = 32, MOST_SCALES = 48 };

// HTP adds the bias and the result's zero point to its sums, where they must fit 32 bits. These
// bound the bias in steps of the sums, and such a step in steps of the result.
#define MOST_BIAS 0x1p29F
#define LEAST_MULTIPLIER 0x1p-19F
// The multiply-adds that a layer may spend on trying scales.
#define SEARCH_BUDGET 2e9
// The scales that are tried lie within this share of the one that a channel's largest weight gives.
#define SEARCH_SPAN 0.2F
// What is added to each input's variance, as a share of their mean: this, and one over the rows
// that there are for each input.
#define DAMPING 0.1

tap_status tap_round_to_nearest(const tap_scheme *scheme, const tap_node *layer, tap_arena *arena,
                                tap_layer_codes *made) {
    const tap_channels channels = tap_channels_of(layer);
    const float *weights = tap_input(layer, 1)->data;
    const size_t count = tap_tensor_count(tap_input(layer, 1));
    const tap_tensor *bias = tap_input(layer, 2);
    *made = (tap_layer_codes){tap_arena_data(arena, count), TAP_NEW(arena, float, channels.count),
                              tap_arena_copy(arena, bias->data, tap_tensor_bytes(bias))};
    TAP_CHECK_ALLOC(made->codes && made->scales && made->bias);
    const tap_scheme_node *planned = &scheme->nodes[layer->id];
    const tap_storage *input = planned->edges->source->encodings;
    const tap_storage *result = planned->result->encodings;
    const float ratio = fmaxf(result[0].scale / input[0].scale, result[1].scale / input[1].scale);
    for (size_t i = 0; i < tap_tensor_count(bias); i++) {
        float *scale = &made->scales[i % channels.count];
        *scale = fmaxf(fmaxf(*scale, LEAST_MULTIPLIER * ratio),
                       fabsf(made->bias[i]) / input[1].scale / MOST_BIAS);
    }
    TAP_REQUIRE(channels.run > 0 && channels.count > 0, "weight '%s' is empty; mend the model",
                layer->inputs[1]->name);
    for (size_t first = 0; first < count; first += channels.run) {
        float peak = 0;
        for (size_t i = first; i < first + channels.run; i++) {
            TAP_REQUIRE(isfinite(weights[i]),
                        "weight '%s' holds a NaN or an infinity; mend the model",
                        layer->inputs[1]->name);
            peak = fabsf(weights[i]) > peak ? fabsf(weights[i]) : peak;
        }
        float *scale = &made->scales[first / channels.run % channels.count];
        *scale = fmaxf(*scale, peak / TOP_CODE);
    }
    for (size_t first = 0; first < count; first += channels.run) {
        const float scale = made->scales[first / channels.run % channels.count];
        for (size_t i = first; i < first + channels.run; i++) {
            made->codes[i] = (int8_t)rintf(weights[i] / scale);
        }
    }
    return NULL;
}

typedef struct ranked {
    float variance;
    size_t variable;
} ranked;

// One group of channels. Its variables are in the order of `ranks`.
typedef struct solver {
    const tap_layer_moments *m;
    size_t width; // 1 and the inputs
    ranked *ranks;
    float *factor;
    float *floors;
    const float *weights;
    const float *shifts;
    float *scales;  // these are by channel, and for the scales being tried
    float *changes; // before a variable is reached: what those after it have added to its term
    int8_t *codes;
    float *errors;
    float *least_errors;
    float *nearest_scales;
    size_t first; // the block of variables being rounded
    size_t end;
} solver;

static int by_variance(const void *a, const void *b) {
    const ranked *x = a;
    const ranked *y = b;
    return x->variance != y->variance ? (x->variance > y->variance) - (x->variance < y->variance)
                                      : (x->variable > y->variable) - (x->variable < y->variable);
}

// Inputs that vary most are rounded first, while there are most others to make up for them. Damping
// keeps a weight near its own value in directions of which the samples show little.
static tap_status factorize(solver *s, const float *sums) {
    const size_t width = s->width;
    const float rows = sums[0];
    double mean_variance = 0;
    s->ranks[0] = (ranked){0};
    for (size_t j = 1; j < width; j++) {
        const float *row = sums + j * width;
        s->ranks[j] = (ranked){fmaxf(row[j] - row[0] * row[0] / rows, 0), j};
        mean_variance += s->ranks[j].variance / (double)(width - 1);
    }
    qsort(s->ranks + 1, width - 1, sizeof *s->ranks, by_variance);
    for (size_t i = 0; i < tap_variable_count(s->m); i++) {
        const size_t a = i < width ? s->ranks[i].variable : i;
        for (size_t j = 0; j <= i && j < width; j++) {
            const size_t b = s->ranks[j].variable;
            s->factor[i * width + j] = sums[tap_max_size(a, b) * width + tap_min_size(a, b)];
        }
    }
    const double damping = (DAMPING + (double)width / rows) * mean_variance + 1e-12 * rows;
    for (size_t j = 1; j < width; j++) {
        s->floors[j] = (float)damping;
        s->factor[j * width + j] += s->floors[j];
    }
    return tap_factorize(s->m->multiplier,
                         &(tap_f32_matrix){s->factor, width, tap_variable_count(s->m), width},
                         s->floors);
}

static void round_block(const void *context, size_t begin, size_t end, size_t worker) {
    (void)worker;
    const solver *s = context;
    for (size_t channel = begin; channel < end; channel++) {
        const float *z = s->factor + (s->width + channel) * s->width;
        const float scale = s->scales[channel];
        float *changes = s->changes + channel * s->width;
        for (size_t j = s->end; j-- > s->first;) {
            const float *row = s->factor + j * s->width;
            const float wanted = (z[j] - changes[j]) / row[j];
            changes[j] = wanted;
            if (j) {
                const size_t at = channel * (s->width - 1) + s->ranks[j].variable - 1;
                const float code = rintf((s->weights[at] + wanted) / scale);
                s->codes[at] = (int8_t)(code > TOP_CODE    ? TOP_CODE
                                        : code > -TOP_CODE ? code
                                                           : -TOP_CODE);
                changes[j] = (float)s->codes[at] * scale - s->weights[at];
            }
            const float change = changes[j];
            s->errors[channel] += (change - wanted) * row[j] * (change - wanted) * row[j];
            for (size_t k = s->first; k < j; k++) {
                changes[k] += change * row[k];
            }
        }
    }
}

static tap_status round_all(solver *s) {
    const size_t width = s->width;
    const size_t channels = s->m->results;
    memset(s->changes, 0, channels * width * sizeof *s->changes);
    memset(s->errors, 0, channels * sizeof *s->errors);
    for (s->end = width; s->end; s->end = s->first) {
        s->first = s->end - tap_min_size(s->end, BLOCK);
        const tap_f32_matrix block = {s->changes + s->first, width, channels, s->end - s->first};
        const tap_f32_operand below = {s->factor + s->end * width + s->first, width, 1};
        TAP_TRY(tap_multiply_add(
            s->m->multiplier,
            &(tap_matrix_product){block, s->changes + s->end, width, below, width - s->end, 1}));
        tap_parallel_for(s->m->multiplier->threads, channels, (size_t)BLOCK * BLOCK, round_block,
                         s);
    }
    return NULL;
}

// `own` and `bias` start at the group's first channel.
static void keep_better(const solver *s, const float *bias, tap_layer_codes own) {
    const size_t inputs = s->width - 1;
    for (size_t channel = 0; channel < s->m->results; channel++) {
        if (!(s->errors[channel] < s->least_errors[channel])) {
            continue;
        }
        const float *changes = s->changes + channel * s->width;
        double shift = changes[0];
        for (size_t j = 1; j < s->width; j++) {
            shift -= (double)changes[j] * s->shifts[s->ranks[j].variable - 1];
        }
        s->least_errors[channel] = s->errors[channel];
        own.bias[channel] = (float)(bias[channel] + shift);
        own.scales[channel] = s->scales[channel];
        memcpy(own.codes + channel * inputs, s->codes + channel * inputs, inputs);
    }
}

// A filter of few weights may fit some scale much better than the one that its largest gives.
static tap_status solve(solver *s, size_t group, const tap_layer_codes *all) {
    const tap_layer_moments *m = s->m;
    const size_t first = group * m->results;
    const tap_layer_codes own = {all->codes + first * m->inputs, all->scales + first,
                                 all->bias + first};
    s->weights = (const float *)tap_input(m->layer, 1)->data + first * m->inputs;
    s->shifts = m->shifts + group * m->inputs;
    TAP_TRY(factorize(s, m->sums + group * tap_variable_count(m) * s->width));
    const double work = (double)(m->groups * m->results * s->width) * (double)(s->width + 200);
    const size_t tries = (size_t)fmin(fmax(SEARCH_BUDGET / work, 1), MOST_SCALES);
    for (size_t channel = 0; channel < m->results; channel++) {
        s->least_errors[channel] = INFINITY;
        s->nearest_scales[channel] = own.scales[channel];
    }
    for (size_t i = 0; i < tries; i++) {
        const float stretch = 1 + (i % 4 == 3 ? -1.0F : 1) * SEARCH_SPAN * (float)i / (float)tries;
        for (size_t channel = 0; channel < m->results; channel++) {
            s->scales[channel] = s->nearest_scales[channel] * stretch;
        }
        TAP_TRY(round_all(s));
        keep_better(s, (const float *)tap_input(m->layer, 2)->data + first, own);
    }
    return NULL;
}

static tap_status solve_all(const tap_layer_moments *m, tap_layer_codes *own, tap_arena *arena) {
    const size_t width = 1 + m->inputs;
    solver s = {m,
                width,
                TAP_NEW(arena, ranked, width),
                TAP_NEW(arena, float, tap_variable_count(m) * width),
                TAP_NEW(arena, float, width),
                .scales = TAP_NEW(arena, float, 4 * m->results),
                .changes = TAP_NEW(arena, float, m->results *width),
                .codes = TAP_NEW(arena, int8_t, m->results * width)};
    TAP_CHECK_ALLOC(s.ranks && s.factor && s.floors && s.scales && s.changes && s.codes);
    s.errors = s.scales + m->results;
    s.least_errors = s.errors + m->results;
    s.nearest_scales = s.least_errors + m->results;
    for (size_t group = 0; group < m->groups; group++) {
        TAP_TRY(solve(&s, group, own));
    }
    return NULL;
}

tap_status tap_round_to_fit(const tap_layer_moments *moments, tap_layer_codes *own) {
    for (size_t i = 0; moments->rows && !moments->inputs && i < moments->results; i++) {
        own->bias[i] += moments->sums[1 + i] / moments->sums[0];
    }
    tap_arena scratch = {0};
    tap_status status = moments->rows && moments->inputs ? solve_all(moments, own, &scratch) : NULL;
    tap_arena_release(&scratch);
    return status;
}
