#include "session/check/check.h"

#include <string.h>

#include "base/half.h"
#include "base/numbers.h"
#include "os/memory.h"
#include "session/check/baseline.h"
#include "session/internal.h"

// An error up to this passes with no further test.
#define USUAL_BOUND 1e-2
// The factor by which the NPU may exceed the CPU's rounded run: it also rounds inside ops, and that
// run is only one sample of the rounding error.
#define ROUNDING_ALLOWANCE 4.0
// The NPU approximates some functions, with errors that do not cancel. That allows a larger factor,
// but only while the error is small.
#define APPROXIMATION_ALLOWANCE 16.0
#define SMALL_ERROR 2e-2
// An error up to this is accepted if rounded weights explain it. A run that must be mended is held
// to the ordinary bound.
#define LARGEST_ERROR_OF_WEIGHTS 5e-2
// A result that rounding alone takes further off than this is of no use, and is mended too.
#define LARGEST_ROUNDING 0.1
// No bound is higher, unless the model or the options quantise.
#define LARGEST_BOUND 0.25

// Each trial is a build. After this many, the nodes that have not been cleared all move.
enum { MOST_TRIALS = 100 };

typedef struct search {
    tap_check *check;
    tap_arena arena;
    tap_subject subject;
    tap_baseline *baseline;
    double *bounds; // these two for each judged tensor
    double *errors;
    tap_map extremes;
    tap_session *trial;
    const char **trial_mends;
    tap_results results; // of the latest run
    size_t trials;
} search;

// How a run did: its worst error as a multiple of that tensor's bound.
typedef struct score {
    double excess;
    double error;
    const char *tensor;
} score;

static score score_of(const search *s) {
    score worst = {0};
    for (size_t i = 0; i < s->subject.judged_count; i++) {
        if (s->errors[i] / s->bounds[i] > worst.excess) {
            worst = (score){s->errors[i] / s->bounds[i], s->errors[i], s->subject.judged[i]};
        }
    }
    return worst;
}

static score failure(const search *s) {
    return (score){INFINITY, INFINITY, s->subject.judged[0]};
}

static tap_status allow_for_rounding(search *s) {
    const bool is_quantized = s->subject.quantizes || s->check->options->weights;
    TAP_TRY(tap_baseline_round(s->baseline, false, s->bounds));
    for (size_t i = 0; i < s->subject.judged_count; i++) {
        const double rounded = s->bounds[i];
        const double allowed = ROUNDING_ALLOWANCE * rounded;
        s->bounds[i] = is_quantized                 ? allowed
                       : rounded > LARGEST_ROUNDING ? 0
                                                    : fmin(allowed, LARGEST_BOUND);
        s->bounds[i] = fmax(s->bounds[i], fmin(APPROXIMATION_ALLOWANCE * rounded, SMALL_ERROR));
        s->bounds[i] = fmax(s->bounds[i], USUAL_BOUND);
    }
    return NULL;
}

// Rounding the weights takes a copy of them, so it is tried last.
static tap_status blame_weights(search *s, score *whole) {
    double *rounded = TAP_NEW(&s->arena, double, s->subject.judged_count);
    TAP_CHECK_ALLOC(rounded);
    TAP_TRY(tap_baseline_round(s->baseline, true, rounded));
    bool explains = true;
    for (size_t i = 0; i < s->subject.judged_count; i++) {
        const double allowed = fmin(ROUNDING_ALLOWANCE * rounded[i], LARGEST_ERROR_OF_WEIGHTS);
        explains &= s->errors[i] <= fmax(allowed, s->bounds[i]);
    }
    whole->excess = explains ? 1 : whole->excess;
    return NULL;
}

static bool is_followed(const search *s, const char *name) {
    return tap_map_get_name(&s->subject.followed, name);
}

// A tap can change what the NPU computes, so a trial has the user's too.
static bool wants(void *user, const char *name) {
    const search *s = user;
    const tap_observer *theirs = &s->check->options->observer;
    return is_followed(s, name) ||
           (theirs->on_tensor && (!theirs->wants || theirs->wants(theirs->user, name)));
}

static tap_status on_tensor(void *user, const tap_event *event) {
    search *s = user;
    return is_followed(s, event->name) ? tap_trace_add(&s->results.followed, event) : NULL;
}

static void set_mend(const char **mends, const tap_node *node, const char *reason) {
    for (size_t i = 0; i < node->origin.count; i++) {
        const char **mend = &mends[node->origin.sources[i]->index];
        *mend = *mend ? *mend : reason;
    }
}

static bool is_moved(const search *s, const tap_node *node) {
    return s->check->mends[node->origin.sources[0]->index];
}

// Runs the model with the mends so far, and with all but the first `count` nodes on the CPU.
static tap_status try_first(search *s, size_t count, score *result) {
    tap_check *check = s->check;
    if (!s->trial) {
        tap_options options = *check->options;
        options.no_fallback = options.profiles = false;
        options.observer =
            (tap_observer){s, on_tensor, wants, NULL,
                           !options.observer.on_tensor || options.observer.skips_helpers};
        TAP_TRY(tap_session_create_trial(check->model, check->graph, &options, &s->trial));
    }
    memcpy((void *)s->trial_mends, (const void *)check->mends,
           tap_model_node_count(check->model) * sizeof *check->mends);
    for (size_t i = count; i < s->subject.node_count; i++) {
        set_mend(s->trial_mends, s->subject.nodes[i], "it is not on trial");
    }
    tap_session_set_mends(s->trial, s->trial_mends);
    tap_results_release(&s->results);
    s->trials++;
    check->builds += count != 0;
    tap_status status = tap_session_repeat(s->trial, check->feeds, check->feed_count, check->seed);
    // The CPU has run this input, so it is a value from the NPU that is refused.
    if (tap_dismiss(&status, TAP_INVALID)) {
        *result = failure(s);
        return NULL;
    }
    TAP_TRY(status);
    TAP_TRY(tap_trace_add_outputs(&s->results.outputs, check->model, s->trial));
    TAP_TRY(tap_baseline_compare(s->baseline, &s->results, s->errors));
    *result = score_of(s);
    return NULL;
}

// A reason of NULL is a failure to make it.
static tap_status move(search *s, const tap_node *node, const char *reason) {
    TAP_CHECK_ALLOC(reason);
    set_mend(s->check->mends, node, reason);
    s->check->first_moved = s->check->first_moved ? s->check->first_moved : node;
    return NULL;
}

static bool must_stop(const search *s) {
    return s->check->options->no_fallback && s->check->first_moved;
}

// Finds the tensor that uses the largest share of its type's range, and returns that share.
static double fullness(const search *s, tap_value *const *values, size_t count, double most,
                       const tap_value **fullest) {
    for (size_t i = 0; i < count; i++) {
        const tap_extremes *found =
            values[i] ? tap_map_get_name(&s->extremes, values[i]->name) : NULL;
        const double limit =
            found && tap_dtype_is_float(found->dtype) ? TAP_LARGEST_HALF : INT32_MAX + 1.0;
        // FP16's own lowest is a mask.
        const double low = found && found->range.low < -limit ? -found->range.low : 0;
        const double share = found ? fmax(found->range.high, low) / limit : 0;
        *fullest = share > most ? values[i] : *fullest;
        most = fmax(most, share);
    }
    return most;
}

static double fullness_of(const search *s, const tap_node *node, const tap_value **fullest) {
    return fullness(s, node->outputs, node->output_count,
                    fullness(s, node->inputs, node->input_count, 0, fullest), fullest);
}

// The first guess: moves the nodes whose tensors overflow. If any does, it also moves those that
// come near, which could overflow on the next input.
static tap_status move_overflows(search *s) {
    const tap_value *fullest = NULL;
    double most = 0;
    for (size_t i = 0; i < s->subject.node_count; i++) {
        most = fmax(most, fullness_of(s, s->subject.nodes[i], &fullest));
    }
    const double least = s->check->options->no_fallback ? 1 : 0.5;
    for (size_t i = 0; most > 1 && i < s->subject.node_count; i++) {
        const tap_node *node = s->subject.nodes[i];
        const double share = fullness_of(s, node, &fullest);
        if (fullest && share > least) {
            const tap_extremes *found = tap_map_get_name(&s->extremes, fullest->name);
            TAP_TRY(
                move(s, node,
                     tap_arena_format(s->check->arena,
                                      "the self-check found that '%s' reaches %.3g, which is %s "
                                      "the range of %s",
                                      fullest->name, tap_interval_peak(found->range),
                                      share > 1 ? "past" : "near the end of",
                                      tap_dtype_is_float(found->dtype) ? "FP16" : "int32")));
        }
    }
    return NULL;
}

static const tap_shape *shape_of(const search *s, const tap_value *value) {
    static const tap_shape none = {-1};
    const tap_extremes *found = value ? tap_map_get_name(&s->extremes, value->name) : NULL;
    return found ? &found->shape : tap_is_constant(value) ? &value->tensor.shape : &none;
}

static bool are_alike(const search *s, const tap_node *a, const tap_node *b) {
    bool are = a->op == b->op && a->input_count == b->input_count &&
               tap_shape_equal(shape_of(s, a->outputs[0]), shape_of(s, b->outputs[0]));
    for (size_t i = 0; are && i < a->input_count; i++) {
        are = tap_shape_equal(shape_of(s, a->inputs[i]), shape_of(s, b->inputs[i]));
    }
    return are;
}

// A large model repeats its layers. Once two like nodes have failed, the later ones go with them.
static tap_status move_culprit(search *s, size_t index, score with_it) {
    enum { MANY_NODES = 64 };
    const tap_node *const *nodes = s->subject.nodes;
    bool repeats = false;
    for (size_t i = 0; s->subject.node_count > MANY_NODES && i < index; i++) {
        repeats |= is_moved(s, nodes[i]) && are_alike(s, nodes[i], nodes[index]);
    }
    tap_arena *arena = s->check->arena;
    TAP_TRY(move(
        s, nodes[index],
        isfinite(with_it.error)
            ? tap_arena_format(arena,
                               "the self-check found that on the NPU it puts '%s' off by %.1e",
                               with_it.tensor, with_it.error)
            : tap_arena_format(arena, "the self-check found that on the NPU it makes '%s' wrong",
                               with_it.tensor)));
    for (size_t i = index + 1; repeats && i < s->subject.node_count; i++) {
        if (are_alike(s, nodes[i], nodes[index])) {
            TAP_TRY(move(s, nodes[i], "the self-check found nodes like it wrong on the NPU"));
        }
    }
    return NULL;
}

// The model is right with its first `cleared` nodes on the NPU, and wrong with its first `failed`.
typedef struct bracket {
    size_t cleared;
    size_t failed;
    score at_cleared;
    score at_failed;
} bracket;

// Faults come in runs, so the node after the last culprit is tried first.
static tap_status narrow(search *s, bracket *b) {
    for (bool is_first = b->cleared; b->cleared + 1 < b->failed && s->trials < MOST_TRIALS;
         is_first = false) {
        const size_t middle = b->cleared + (is_first ? 1 : (b->failed - b->cleared) / 2);
        score result = b->at_cleared;
        TAP_TRY(is_first && is_moved(s, s->subject.nodes[b->cleared])
                    ? NULL
                    : try_first(s, middle, &result));
        *(result.excess > 1 ? &b->failed : &b->cleared) = middle;
        *(result.excess > 1 ? &b->at_failed : &b->at_cleared) = result;
    }
    return NULL;
}

// If the error only creeps past its bound, and no single node doubles it, it is accepted as
// rounding.
static bool allow_for_creep(search *s, bracket *b) {
    if (!(b->at_failed.excess < 2 * b->at_cleared.excess) ||
        2 * b->at_failed.error > LARGEST_BOUND) {
        return false;
    }
    for (size_t i = 0; i < s->subject.judged_count; i++) {
        s->bounds[i] = fmax(s->bounds[i], fmin(2 * s->bounds[i], LARGEST_BOUND));
    }
    b->at_cleared = b->at_failed;
    b->at_cleared.excess /= 2;
    return true;
}

static tap_status bisect(search *s, score whole) {
    const size_t count = s->subject.node_count;
    bracket b = {0};
    // An error that the CPU's own kernels cause cannot be mended by moving nodes to the CPU.
    TAP_TRY(try_first(s, 0, &b.at_cleared));
    for (size_t i = 0; b.at_cleared.excess > 1 && i < s->subject.judged_count; i++) {
        s->bounds[i] = fmax(s->bounds[i], 2 * s->errors[i]);
    }
    TAP_TRY(b.at_cleared.excess > 1 ? try_first(s, count, &whole) : NULL);
    while (whole.excess > 1 && b.cleared < count && !must_stop(s)) {
        b.failed = count;
        b.at_failed = whole;
        TAP_TRY(narrow(s, &b));
        if (s->trials >= MOST_TRIALS) {
            break;
        }
        if (allow_for_creep(s, &b)) {
            whole.excess /= 2;
        } else {
            TAP_TRY(move_culprit(s, b.cleared, b.at_failed));
            TAP_TRY(must_stop(s) ? NULL : try_first(s, count, &whole));
        }
        b.cleared = b.failed;
    }
    for (size_t i = b.cleared; whole.excess > 1 && !must_stop(s) && i < count; i++) {
        TAP_TRY(
            move(s, s->subject.nodes[i], "the self-check ran out of trials before it cleared it"));
    }
    return NULL;
}

static tap_status judge_run(search *s, score *result) {
    const tap_check *check = s->check;
    if (!check->outputs) {
        *result = failure(s);
        return allow_for_rounding(s);
    }
    for (size_t i = 0; i < tap_model_output_count(check->model); i++) {
        const tap_value *output = check->outputs[i];
        TAP_TRY(
            tap_trace_add(&s->results.outputs, &(tap_event){output->name, false, &output->tensor}));
    }
    for (size_t i = 0; i < s->subject.judged_count; i++) {
        s->bounds[i] = USUAL_BOUND;
    }
    TAP_TRY(tap_baseline_compare(s->baseline, &s->results, s->errors));
    TAP_TRY(score_of(s).excess > 1 ? allow_for_rounding(s) : NULL);
    *result = score_of(s);
    return NULL;
}

static tap_status examine(search *s) {
    tap_check *check = s->check;
    TAP_TRY(tap_read_subject(check->graph, check->placements, &s->arena, &s->subject));
    s->bounds = TAP_NEW(&s->arena, double, s->subject.judged_count);
    s->errors = TAP_NEW(&s->arena, double, s->subject.judged_count);
    s->trial_mends = TAP_NEW(&s->arena, const char *, tap_model_node_count(check->model));
    TAP_CHECK_ALLOC(s->bounds && s->errors && s->trial_mends);
    TAP_TRY(tap_baseline_open(check, &s->subject, &s->baseline));
    score whole;
    TAP_TRY(judge_run(s, &whole));
    // The run did not tap its comparisons and selections, so the only fault may be one that
    // rounding tipped the other way.
    if (whole.excess > 1 && check->outputs && s->subject.followed.count) {
        TAP_TRY(try_first(s, s->subject.node_count, &whole));
    }
    if (whole.excess > 1 && whole.error <= LARGEST_ERROR_OF_WEIGHTS) {
        TAP_TRY(blame_weights(s, &whole));
    }
    if (whole.excess <= 1) {
        return NULL;
    }
    TAP_TRY(tap_baseline_measure_layers(s->baseline, &s->arena, &s->extremes));
    TAP_TRY(move_overflows(s));
    if (check->first_moved && !must_stop(s)) {
        TAP_TRY(try_first(s, s->subject.node_count, &whole));
    }
    return whole.excess > 1 && !must_stop(s) ? bisect(s, whole) : NULL;
}

tap_status tap_check_run(tap_check *check) {
    search s = {check, .results = tap_blank_results()};
    tap_status status = examine(&s);
    tap_session_free(s.trial);
    tap_baseline_close(s.baseline);
    tap_results_release(&s.results);
    tap_arena_release(&s.arena);
    tap_memory_trim(); // the CPU's run had its own copy of the weights
    return status;
}
