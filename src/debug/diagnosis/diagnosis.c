#include "debug/diagnosis/diagnosis.h"

#include <math.h>
#include <string.h>

#include "backends/cpu/products.h"
#include "base/half.h"
#include "debug/diagnosis/pattern.h"
#include "debug/diagnosis/portrait.h"
#include "ops/quantized/linear.h"

// The share of the error that a diagnosis must explain.
#define MOST 0.85

typedef struct facts {
    const tap_debug_context *context;
    tap_sample_analysis *analysis;
    const tap_suspect *suspect;
    const tap_layer_metrics *measured;
    tap_pattern pattern;
    tap_metrics error;  // against what is right
    tap_metrics jitter; // what half a step in the inputs does to that
} facts;

typedef struct account {
    tap_fault_kind kind;
    const char *reason;
} account;

#define ACCOUNT(f, kind, ...) ((account){kind, tap_arena_format((f)->context->arena, __VA_ARGS__)})

static const char *type_name(const facts *f) {
    return tap_dtype_name(f->measured->record->tensor.storage.dtype);
}

static bool is_half(const facts *f) {
    return f->measured->record->tensor.storage.dtype == TAP_FLOAT16;
}

static bool rounds_activations(const facts *f) {
    bool may = false;
    for (size_t i = 0; i < f->suspect->layer_nodes.node_count; i++) {
        may |= tap_may_round_activations(f->suspect->layer_nodes.nodes[i]);
    }
    return may && f->context->rounds_activations;
}

// The least, over the layer's constants of real numbers, of the largest magnitude in each.
static double faintest_constant(const tap_layer_nodes *layer_nodes, const char **name) {
    double faintest = INFINITY;
    for (size_t n = 0; n < layer_nodes->node_count; n++) {
        const tap_node *node = layer_nodes->nodes[n];
        for (size_t i = 0; i < node->input_count; i++) {
            const bool is_real =
                tap_is_constant(node->inputs[i]) && tap_dtype_is_float(tap_input(node, i)->dtype);
            const double size = is_real ? tap_largest_magnitude(tap_input(node, i), false) : 0;
            if (size > 0 && size < faintest) {
                faintest = size;
                *name = node->inputs[i]->name;
            }
        }
    }
    return faintest;
}

// An input that has zeros where the reference has numbers too small for FP16, or NULL.
static const tap_layer_metrics *find_flushed_input(tap_sample_analysis *analysis,
                                                   const tap_suspect *suspect) {
    const tap_layer_nodes *layer_nodes = &suspect->layer_nodes;
    const bool magnifies = suspect->sign == TAP_SIGN_AMPLIFIES ||
                           suspect->measured->accumulated.mismatched ||
                           suspect->measured->own.mismatched;
    for (size_t i = 0; magnifies && i < layer_nodes->input_count; i++) {
        const tap_layer_metrics *input = tap_analysis_find(analysis, layer_nodes->inputs[i]->name);
        tap_tensor actual;
        if (!input || !input->reference || input->accumulated.mismatched ||
            input->record->tensor.storage.dtype != TAP_FLOAT16) {
            continue;
        }
        tap_status status = tap_record_values(input->record, &analysis->arena, &actual);
        for (size_t at = 0; !status && at < tap_tensor_count(&actual); at++) {
            const double right = fabs(tap_real_at(&input->reference->tensor, at));
            if (tap_real_at(&actual, at) == 0 && right > 0 && right < 0x1p-25) {
                return input;
            }
        }
        tap_status_free(status);
    }
    return NULL;
}

bool tap_starts_earlier(tap_sample_analysis *analysis, const tap_suspect *suspect) {
    return suspect->sign == TAP_SIGN_AMPLIFIES || find_flushed_input(analysis, suspect);
}

// Diagnoses overflow and underflow. `reason` stays NULL if the fault is neither.
static account account_by_range(const facts *f) {
    const tap_layer_metrics *measured = f->measured;
    const double highest = tap_dtype_highest(TAP_FLOAT16);
    const char *constant = "";
    if (f->pattern.out_of_range > 0.5) {
        return ACCOUNT(f, TAP_FAULT_OVERFLOW, "its results reach %.3g, which %s cannot hold",
                       f->error.largest_expected, type_name(f));
    }
    if (is_half(f) && measured->largest_inside > highest) {
        return ACCOUNT(f, TAP_FAULT_OVERFLOW,
                       "a value inside it reaches %.3g, which %s cannot hold",
                       measured->largest_inside, type_name(f));
    }
    const double faintest = faintest_constant(&f->suspect->layer_nodes, &constant);
    if (is_half(f) && faintest < TAP_SMALLEST_NORMAL_HALF &&
        f->suspect->sign == TAP_SIGN_ROUNDING) {
        return ACCOUNT(f, TAP_FAULT_UNDERFLOW,
                       "'%s' reaches only %.3g, of which float16 keeps few bits or none", constant,
                       faintest);
    }
    if (f->suspect->sign == TAP_SIGN_ROUNDING) {
        return ACCOUNT(f, TAP_FAULT_PRECISION, "rounding its %s alone causes the error",
                       rounds_activations(f) ? "activations to 8 bits" : "weights");
    }
    if (is_half(f) && f->error.largest_expected < 4 * TAP_SMALLEST_NORMAL_HALF) {
        return ACCOUNT(f, TAP_FAULT_UNDERFLOW,
                       "its results reach only %.3g, of which float16 keeps few bits or none",
                       f->error.largest_expected);
    }
    return (account){0};
}

// An encoding fault is a gain or an offset that explains nearly all the error, and leaves the
// values of about the right magnitude.
static bool is_miscoded(const facts *f, double explained) {
    const tap_metrics *error = &f->error;
    const double growth = fmax(error->actual_energy / error->expected_energy, 1);
    const double rounding =
        fmax(f->measured->expected.error_energy, 0x1p-24 * error->expected_energy);
    return explained > MOST && growth < 1e6 &&
           (1 - explained) * error->error_energy <= 25 * growth * rounding;
}

static account account_by_pattern(const facts *f) {
    const tap_pattern *p = &f->pattern;
    if (p->blown_up > MOST) {
        return ACCOUNT(f, TAP_FAULT_OVERFLOW,
                       "its largest results leave the range of %s on the way", type_name(f));
    }
    if (p->is_dead) {
        return ACCOUNT(f, TAP_FAULT_DEAD_INPUT, "its output does not vary with its input");
    }
    if (p->is_reordered) {
        return ACCOUNT(f, TAP_FAULT_LAYOUT, "it gives the right values in another order");
    }
    // A layer whose results need no rounding only moves data, so it cannot underflow.
    if (p->flushed > MOST && f->measured->expected.error_energy > 0) {
        return ACCOUNT(f, TAP_FAULT_UNDERFLOW, "some results are flushed to zero");
    }
    if (p->clipped > MOST && p->clipped >= p->affine) {
        return ACCOUNT(f, TAP_FAULT_SATURATION, "%.2g%% of its results are clipped to %.4g..%.4g",
                       100.0 * (double)p->clipped_count / (double)p->count, p->low, p->high);
    }
    if (is_miscoded(f, p->affine)) {
        return ACCOUNT(f, TAP_FAULT_ENCODING, "it gives %.4g times the right values, plus %.3g",
                       p->gain, p->shift);
    }
    if (is_miscoded(f, p->affine_by_channel)) {
        return ACCOUNT(f, TAP_FAULT_ENCODING,
                       "each channel is off by a gain or a shift of its own");
    }
    if (p->is_coarse) {
        return ACCOUNT(f, TAP_FAULT_PRECISION, "its results take far fewer values than %s has",
                       type_name(f));
    }
    return (account){0};
}

static tap_status measure_jitter(void *user, tap_layer_metrics *measured,
                                 const tap_tensor *replayed, const tap_tensor *actual) {
    (void)actual;
    facts *f = user;
    if (measured == f->measured) {
        tap_metrics_add(&f->jitter, replayed, &f->suspect->right, true);
    }
    return NULL;
}

static tap_status explain(facts *f, account *result) {
    const tap_suspect *suspect = f->suspect;
    *result = account_by_range(f);
    if (result->reason) {
        return NULL;
    }
    const tap_layer_metrics *flushed = find_flushed_input(f->analysis, suspect);
    if (flushed) {
        *result = ACCOUNT(f, TAP_FAULT_UNDERFLOW,
                          "values of its input '%s' are too small for float16, and arrive as zero",
                          flushed->record->name);
        return NULL;
    }
    *result = suspect->sign == TAP_SIGN_AMPLIFIES ? *result : account_by_pattern(f);
    if (result->reason) {
        return NULL;
    }
    TAP_TRY(tap_replay(f->context, f->context->exact, f->analysis, true, measure_jitter, f));
    if (suspect->sign == TAP_SIGN_AMPLIFIES ||
        (!f->error.mismatched && f->error.error_energy <= 4 * f->jitter.error_energy)) {
        *result = ACCOUNT(f, TAP_FAULT_PRECISION, "at these values it magnifies rounding error");
    } else {
        *result =
            ACCOUNT(f, TAP_FAULT_WRONG_OP, "the backend computes something other than ONNX's op");
    }
    return NULL;
}

static const char *tell_evidence(const facts *f, const char *reason) {
    const tap_suspect *suspect = f->suspect;
    const size_t worst = f->pattern.worst;
    return tap_arena_format(
        f->context->arena,
        "%s; %zu of the %zu values of '%s' are wrong, most of all that at [%s], which is %.6g and "
        "should be %.6g",
        reason, tap_max_size(f->pattern.wrong, 1), f->pattern.count, f->measured->record->name,
        tap_position_text(&suspect->right.shape, worst).chars, tap_real_at(&suspect->actual, worst),
        tap_real_at(&suspect->right, worst));
}

const tap_source *tap_main_source(const tap_record *record, const tap_layer_nodes *layer_nodes) {
    for (size_t i = 0; i < record->layer.source_count; i++) {
        if (strcmp(record->layer.sources[i]->name, record->layer.name) == 0) {
            return record->layer.sources[i];
        }
    }
    for (size_t i = layer_nodes->node_count; i-- > 0;) {
        const tap_node *node = layer_nodes->nodes[i];
        if (node->origin.count && (i == 0 || !tap_is_qdq(node))) {
            return node->origin.sources[0];
        }
    }
    return NULL;
}

static tap_status name_nodes(const facts *f, tap_culprit *culprit) {
    const tap_layer_nodes *layer_nodes = &f->suspect->layer_nodes;
    const tap_source **with = NULL;
    culprit->node = tap_main_source(f->measured->record, layer_nodes);
    TAP_REQUIRE(culprit->node, "no node of the model gives '%s'", f->measured->record->name);
    for (size_t i = 0; i < layer_nodes->node_count; i++) {
        const tap_origin *origin = &layer_nodes->nodes[i]->origin;
        if (origin->count && origin->sources[0] != culprit->node) {
            TAP_APPEND(f->context->arena, with, culprit->with_count, origin->sources[0]);
        }
    }
    culprit->with = with;
    return NULL;
}

tap_status tap_diagnose(const tap_debug_context *context, tap_sample_analysis *analysis,
                        const tap_suspect *suspect, tap_culprit *culprit) {
    facts f = {context, analysis, suspect, suspect->measured};
    const tap_record *record = f.measured->record;
    *culprit = (tap_culprit){.tensor = tap_arena_format(context->arena, "%s", record->name),
                             .sample = analysis->sample,
                             .effect = suspect->effect};
    TAP_TRY(name_nodes(&f, culprit));
    if (!tap_shape_equal(&suspect->actual.shape, &suspect->right.shape)) {
        culprit->kind = TAP_FAULT_WRONG_OP;
        culprit->evidence =
            tap_arena_format(context->arena, "'%s' has shape %s and should have %s", record->name,
                             tap_shape_text(&suspect->actual.shape).chars,
                             tap_shape_text(&suspect->right.shape).chars);
        TAP_CHECK_ALLOC(culprit->tensor && culprit->evidence);
        return NULL;
    }
    account found = {0};
    tap_metrics_add(&f.error, &suspect->actual, &suspect->right, true);
    TAP_TRY(tap_find_pattern(&suspect->actual, &suspect->right, &record->tensor,
                             tap_metrics_rms(&f.measured->expected), &analysis->arena, &f.pattern));
    TAP_TRY(explain(&f, &found));
    TAP_CHECK_ALLOC(culprit->tensor && found.reason);
    culprit->kind = found.kind;
    culprit->evidence = tell_evidence(&f, found.reason);
    TAP_CHECK_ALLOC(culprit->evidence);
    return tap_paint_portrait(suspect, &f.pattern, context->arena, &culprit->portrait);
}
