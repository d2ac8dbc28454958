#include "quantizer/calibration.h"

#include <math.h>
#include <string.h>

#include "base/half.h"
#include "ops/elementwise/unary.h"
#include "ops/layers/normalization.h"
#include "quantizer/simulation/simulation.h"

// A float's bin is its sign, its exponent and its first four digits, so one pass serves any range.
enum { BIN_SHIFT = 19, BINS = 1 << (32 - BIN_SHIFT) };

// Other samples go further than those seen. In 16 bits that is provided for at little cost.
#define WIDE_HEADROOM 1.5
// In 8 bits, what is clipped counts this many times.
#define CLIPPING_WEIGHT 2
// A tensor of zeros needs a scale too.
#define LEAST_RANGE 1e-12
// A score this far below its row's largest has a share of 6e-6.
#define SOFTMAX_DEPTH 12

typedef struct range {
    double low;
    double high;
} range;

typedef struct statistics {
    double *counts;    // by bin, of values other than zero; NULL for a constant
    double least_peak; // of any row that a Softmax reads
} statistics;

tap_storage tap_encoding_for(double low, double high, bool is_wide, bool is_symmetric) {
    const tap_dtype dtype = is_wide ? TAP_UINT16 : TAP_UINT8;
    const double top = tap_dtype_highest(dtype);
    low = fmin(low, 0);
    high = fmax(high, 0);
    high = fmax(high, low + LEAST_RANGE);
    if (is_symmetric) {
        return (tap_storage){dtype, .scale = (float)(fmax(high, -low) / ((top - 1) / 2)),
                             .zero_point = (int32_t)(top + 1) / 2};
    }
    const double scale = (high - low) / top;
    return (tap_storage){dtype, .scale = (float)scale, .zero_point = (int32_t)rint(-low / scale)};
}

static tap_status observe(const tap_tensor *tensor, tap_encoded *own, double *counts) {
    const float *x = tensor->data;
    bool is_finite = true;
    float low = own->low;
    float high = own->high;
    for (size_t i = 0, count = tap_tensor_count(tensor); i < count; i++) {
        uint32_t bits = 0;
        memcpy(&bits, &x[i], sizeof bits);
        low = x[i] < low ? x[i] : low;
        high = x[i] > high ? x[i] : high;
        is_finite &= (bool)isfinite(x[i]);
        if (counts && x[i] != 0) {
            counts[bits >> BIN_SHIFT]++;
        }
    }
    own->low = low;
    own->high = high;
    TAP_REQUIRE(is_finite,
                "tensor '%s' holds a NaN or an infinity, which no encoding can; mend the model, "
                "or leave out the samples that cause it",
                own->value->name);
    return NULL;
}

static void observe_scores(const tap_node *softmax, const tap_tensor *scores, statistics *own) {
    const tap_norm_params *params = softmax->params;
    const int last = scores->shape.rank - 1;
    if (!tap_tensor_is_plain(scores) || tap_axis_from_start(params->axis, last + 1) != last) {
        own->least_peak = -INFINITY;
        return;
    }
    const size_t width = (size_t)scores->shape.dims[last];
    const float *x = scores->data;
    for (size_t row = 0, count = tap_tensor_count(scores); row < count; row += width) {
        float peak = x[row];
        for (size_t i = row; i < row + width; i++) {
            peak = x[i] > peak ? x[i] : peak;
        }
        own->least_peak = fmin(own->least_peak, peak);
    }
}

// `all` is by value id.
static tap_status gather(tap_quantizer *q, tap_simulation *s, statistics *all) {
    const tap_scheme *scheme = &q->scheme;
    for (size_t sample = 0; sample < q->fitted.count; sample++) {
        TAP_TRY(tap_simulate(s, &q->fitted, sample));
        for (size_t i = 0; i < scheme->tensor_count; i++) {
            const tap_value *value = scheme->tensors[i]->value;
            if (!tap_is_constant(value)) {
                TAP_TRY_IN(
                    observe(&s->values[value->id], scheme->tensors[i], all[value->id].counts),
                    "sample %zu", q->fitted.numbers[sample]);
            }
        }
        for (size_t i = 0; i < scheme->edge_count; i++) {
            const tap_edge *edge = scheme->edges[i];
            if (edge->reader && edge->reader->op == &tap_op_softmax) {
                observe_scores(edge->reader, &s->values[edge->reader->inputs[0]->id],
                               &all[edge->source->value->id]);
            }
        }
        tap_rest_sample(q, &q->fitted, sample);
    }
    return NULL;
}

// What a Relu or a Clip lets through; everything for another node.
static range bounds_of(const tap_node *node) {
    if (node && node->op == &tap_op_clip) {
        return (range){tap_scalar_input(node, 1, -INFINITY), tap_scalar_input(node, 2, INFINITY)};
    }
    return (range){node && node->op == &tap_op_relu ? 0 : -INFINITY, INFINITY};
}

// Past this, a reader's result no longer changes.
static range useful_range(const tap_node *reader, const statistics *own) {
    const tap_op *op = reader ? reader->op : NULL;
    if (op == &tap_op_hard_sigmoid) {
        const tap_activation_params *p = reader->params;
        return p->alpha > 0 ? (range){-p->beta / p->alpha, (1 - p->beta) / p->alpha}
                            : bounds_of(NULL);
    }
    return op == &tap_op_hard_swish ? (range){-3, INFINITY}
           : op == &tap_op_gelu     ? (range){-5, INFINITY}
           : op == &tap_op_sigmoid  ? (range){-12, 12}
           : op == &tap_op_tanh     ? (range){-6, 6}
           : op == &tap_op_softmax  ? (range){own->least_peak - SOFTMAX_DEPTH, INFINITY}
                                    : bounds_of(reader);
}

static double clamp(double x, range to) {
    return fmin(fmax(x, to.low), to.high);
}

static double squared_error(const double *counts, range seen, range kept, bool is_symmetric) {
    const double step = tap_encoding_for(kept.low, kept.high, false, is_symmetric).scale;
    double sum = 0;
    for (uint32_t bin = 0; bin < BINS; bin++) {
        if (counts[bin] > 0) {
            const uint32_t bits = (2 * bin + 1) << (BIN_SHIFT - 1);
            float centre = 0;
            memcpy(&centre, &bits, sizeof centre);
            const double x = clamp(centre, seen);
            const double clipped = x - clamp(x, kept);
            sum += counts[bin] * (CLIPPING_WEIGHT * clipped * clipped + step * step / 12);
        }
    }
    return sum;
}

// Draws in each end in turn, as far as that lessens the error.
static range least_error_range(const double *counts, range seen, bool is_symmetric) {
    enum { ROUNDS = 4, STEPS = 40 };
    range best = seen;
    double least = squared_error(counts, seen, seen, is_symmetric);
    for (int round = 0; round < ROUNDS; round++) {
        for (int step = 0; step < STEPS; step++) {
            const double factor = pow(0.95, step);
            const range tried = round % 2 ? (range){factor * seen.low, best.high}
                                          : (range){best.low, factor * seen.high};
            const double error = squared_error(counts, seen, tried, is_symmetric);
            best = error < least ? tried : best;
            least = fmin(least, error);
        }
    }
    return best;
}

// HTP gives these ops' results only in these encodings.
static bool set_prescribed(tap_encoded *tensor) {
    const tap_op *op = tensor->writer ? tensor->writer->op : NULL;
    const bool is_tanh = op == &tap_op_tanh;
    if (!is_tanh && op != &tap_op_sigmoid && op != &tap_op_hard_sigmoid && op != &tap_op_softmax) {
        return false;
    }
    for (int is_wide = 0; is_wide < 2; is_wide++) {
        tensor->encodings[is_wide] = tap_encoding_for(0, 1, is_wide, false);
    }
    tensor->encodings[1].scale = op == &tap_op_sigmoid ? 0x1p-16F : tensor->encodings[1].scale;
    if (is_tanh) {
        tensor->encodings[0] = (tap_storage){TAP_UINT8, .scale = 0x1p-7F, .zero_point = 1 << 7};
        tensor->encodings[1] = (tap_storage){TAP_UINT16, .scale = 0x1p-15F, .zero_point = 1 << 15};
    }
    return is_tanh || !tensor->is_symmetric;
}

// HTP multiplies the two bytes of a code apart, and is most exact if the zero point has no low one.
static tap_storage with_round_zero_point(range kept) {
    const int32_t nearest = tap_encoding_for(kept.low, kept.high, true, false).zero_point;
    const int32_t zero_point =
        (int32_t)tap_min((int64_t)tap_round_up((size_t)nearest, 256), UINT16_MAX - UINT8_MAX);
    const double scale =
        fmax(fmax(kept.high / (UINT16_MAX - zero_point), -kept.low / fmax(zero_point, 1)),
             LEAST_RANGE / UINT16_MAX);
    return (tap_storage){TAP_UINT16, .scale = (float)scale, .zero_point = zero_point};
}

static void choose_encodings(tap_encoded *tensor, const statistics *own, range useful) {
    const range bounds = bounds_of(tensor->value->producer);
    const range seen = {fmin(clamp(tensor->low, useful), 0), fmax(clamp(tensor->high, useful), 0)};
    range narrow = seen;
    range wide = seen;
    if (own->counts) {
        const range fp16 = {fmin(seen.low, -TAP_LARGEST_HALF), fmax(seen.high, TAP_LARGEST_HALF)};
        narrow = least_error_range(own->counts, seen, tensor->is_symmetric);
        wide.low = clamp(clamp(clamp(WIDE_HEADROOM * seen.low, fp16), useful), bounds);
        wide.high = clamp(clamp(clamp(WIDE_HEADROOM * seen.high, fp16), useful), bounds);
    }
    tensor->encodings[0] = tap_encoding_for(narrow.low, narrow.high, false, tensor->is_symmetric);
    // A clamp is implied only by an encoding that ends where it does.
    const bool is_free =
        own->counts && !tensor->is_symmetric && bounds.low == -INFINITY && bounds.high == INFINITY;
    tensor->encodings[1] = is_free
                               ? with_round_zero_point(wide)
                               : tap_encoding_for(wide.low, wide.high, true, tensor->is_symmetric);
}

static tap_status calibrate(tap_quantizer *q, tap_simulation *s) {
    const tap_scheme *scheme = &q->scheme;
    tap_arena *scratch = &s->stepper.arena;
    statistics *all = TAP_NEW(scratch, statistics, q->graph->value_count);
    range *useful = TAP_NEW(scratch, range, q->graph->value_count);
    TAP_CHECK_ALLOC(all && useful);
    for (size_t i = 0; i < scheme->tensor_count; i++) {
        const tap_value *value = scheme->tensors[i]->value;
        all[value->id].least_peak = INFINITY;
        if (tap_is_constant(value)) {
            TAP_TRY(observe(&value->tensor, scheme->tensors[i], NULL));
        } else {
            all[value->id].counts = TAP_NEW(scratch, double, BINS);
            TAP_CHECK_ALLOC(all[value->id].counts);
        }
    }
    TAP_TRY(gather(q, s, all));
    for (size_t i = 0; i < scheme->edge_count; i++) {
        const size_t id = scheme->edges[i]->source->value->id;
        const range own = useful_range(scheme->edges[i]->reader, &all[id]);
        useful[id] = (range){fmin(useful[id].low, own.low), fmax(useful[id].high, own.high)};
    }
    for (size_t i = 0; i < scheme->tensor_count; i++) {
        const size_t id = scheme->tensors[i]->value->id;
        if (!set_prescribed(scheme->tensors[i])) {
            choose_encodings(scheme->tensors[i], &all[id], useful[id]);
        }
    }
    return NULL;
}

tap_status tap_calibrate(tap_quantizer *q) {
    return tap_with_exact_simulation(q, calibrate);
}
