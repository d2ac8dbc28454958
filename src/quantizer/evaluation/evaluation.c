#include "quantizer/evaluation/evaluation.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "base/sized.h"
#include "quantizer/evaluation/labels.h"
#include "quantizer/snr.h"

enum { TOP = 5 };

typedef struct owned_evaluation {
    tap_evaluation shown;
    tap_arena arena;
} owned_evaluation;

// One output's sums.
typedef struct tally {
    size_t original; // its index there
    double rows;
    double same_best;
    double among_best;
    double labelled;
    double right;
    double originally_right;
} tally;

typedef struct evaluator {
    tap_eval_options how;
    const tap_model *models[2]; // these two have the original second
    tap_session *sessions[2];
    tap_labels labels;
    tap_output_score *scores;
    tally *tallies;
    tap_arena *arena;
    tap_arena scratch; // of one sample
} evaluator;

static tap_status match_outputs(evaluator *e) {
    const size_t count = tap_model_output_count(e->models[0]);
    const size_t others = tap_model_output_count(e->models[1]);
    for (size_t i = 0; i < count; i++) {
        const char *name = tap_model_output(e->models[0], i)->name;
        size_t at = 0;
        while (at < others && strcmp(tap_model_output(e->models[1], at)->name, name) != 0) {
            at++;
        }
        TAP_REQUIRE(at < others || count == others,
                    "the original has no output '%s'; give the model that this one was made from",
                    name);
        e->tallies[i].original = at < others ? at : i;
        e->scores[i].name = name;
        TAP_TRY(tap_arena_keep(e->arena, &e->scores[i].name));
    }
    return NULL;
}

static bool has_input(const tap_model *model, const char *name) {
    size_t index = 0;
    tap_status status = tap_model_find_input(model, name, &index);
    return !tap_dismiss(&status, TAP_INVALID);
}

// Either model may have made a constant of one of the other's inputs.
static tap_status run(evaluator *e, size_t which, const tap_sample *sample) {
    tap_feed *feeds = NULL;
    size_t count = 0;
    for (size_t i = 0; i < sample->feed_count; i++) {
        if (has_input(e->models[which], sample->feeds[i].name)) {
            TAP_APPEND(&e->scratch, feeds, count, sample->feeds[i]);
        }
    }
    TAP_TRY_IN(tap_session_run(e->sessions[which], feeds, count), "%s%s", sample->label,
               which ? ", in the original" : "");
    return NULL;
}

// How many classes come before this one, by score and then by number.
static size_t rank_of(const double *scores, size_t count, size_t own) {
    size_t rank = isnan(scores[own]) ? count : 0;
    for (size_t i = 0; i < count; i++) {
        rank += scores[i] > scores[own] || (scores[i] == scores[own] && i < own);
    }
    return rank;
}

// `label` is negative if there is none.
static tap_status count_classes(evaluator *e, const tap_tensor *actual, const tap_tensor *right,
                                int64_t label, tally *sums) {
    int axis = right->shape.rank - 1;
    while (axis > 0 && right->shape.dims[axis] == 1) {
        axis--;
    }
    const size_t count = tap_tensor_count(right);
    const size_t classes = axis < 0 ? 1 : (size_t)right->shape.dims[axis];
    if (classes < 2 || !tap_dtype_is_float(right->dtype) || axis > 2 ||
        !tap_shape_equal(&actual->shape, &right->shape)) {
        return NULL;
    }
    const double *x = tap_tensor_doubles(actual, &e->scratch);
    const double *y = tap_tensor_doubles(right, &e->scratch);
    TAP_CHECK_ALLOC(x && y);
    for (size_t row = 0; row < count; row += classes) {
        size_t best = 0;
        for (size_t i = 1; i < classes; i++) {
            best = y[row + i] > y[row + best] ? i : best;
        }
        const size_t rank = rank_of(x + row, classes, best);
        sums->rows++;
        sums->same_best += rank == 0;
        sums->among_best += rank < TOP;
        if (count == classes && label >= 0 && label < (int64_t)classes) {
            sums->labelled++;
            sums->right += rank_of(x, classes, (size_t)label) == 0;
            sums->originally_right += best == (size_t)label;
        }
    }
    return NULL;
}

static tap_status note_sample(evaluator *e, tap_sample_score own, tap_output_score *score) {
    score->snr_db += own.snr_db;
    size_t at = score->worst_count;
    score->worst_count += at < TAP_WORST_SAMPLES;
    for (; at && own.snr_db < score->worst[at - 1].snr_db; at--) {
        if (at < TAP_WORST_SAMPLES) {
            score->worst[at] = score->worst[at - 1];
        }
    }
    if (at < TAP_WORST_SAMPLES) {
        TAP_TRY(tap_arena_keep(e->arena, &own.name));
        score->worst[at] = own;
    }
    return NULL;
}

static tap_status evaluate_sample(evaluator *e, tap_samples *samples, size_t index) {
    const tap_sample *sample = NULL;
    int64_t label = -1;
    tap_arena_reset(&e->scratch);
    TAP_TRY(tap_samples_read(samples, index, &sample));
    TAP_REQUIRE(!sample->is_random,
                "random inputs say nothing of a model's accuracy; give real ones with -i");
    TAP_TRY(e->how.labels ? tap_label_of(&e->labels, index, sample, &label) : NULL);
    TAP_TRY(run(e, 1, sample));
    TAP_TRY(run(e, 0, sample));
    double labelled = 0;
    for (size_t i = 0; i < tap_model_output_count(e->models[0]); i++) {
        const tap_tensor *actual = tap_session_output(e->sessions[0], i);
        const tap_tensor *right = tap_session_output(e->sessions[1], e->tallies[i].original);
        double noise = 0;
        labelled -= e->tallies[i].labelled;
        TAP_TRY(tap_relative_noise(actual, right, &noise));
        TAP_TRY(note_sample(e, (tap_sample_score){index, sample->name, tap_noise_to_snr_db(noise)},
                            &e->scores[i]));
        TAP_TRY(count_classes(e, actual, right, label, &e->tallies[i]));
        labelled += e->tallies[i].labelled;
    }
    TAP_REQUIRE(
        label < 0 || labelled > 0,
        "'%s' gives '%s' the class %lld, and no output is one row of scores with that class; "
        "count classes from 0",
        e->how.labels, sample->name, (long long)label);
    return NULL;
}

static double share(double part, double whole) {
    return whole > 0 ? part / whole : NAN;
}

static tap_status summarize(evaluator *e, tap_evaluation *made) {
    for (size_t i = 0; i < made->output_count; i++) {
        const tally *sums = &e->tallies[i];
        e->scores[i].snr_db /= (double)made->sample_count;
        e->scores[i].top1_agreement = share(sums->same_best, sums->rows);
        e->scores[i].top5_agreement = share(sums->among_best, sums->rows);
        e->scores[i].accuracy = share(sums->right, sums->labelled);
        e->scores[i].original_accuracy = share(sums->originally_right, sums->labelled);
    }
    for (size_t i = 0; i < tap_model_node_count(e->models[0]); i++) {
        const tap_placement placed = tap_session_placement(e->sessions[0], i);
        const char *mend = tap_session_mend(e->sessions[0], i);
        if ((placed.is_fallback || mend) && !made->fallback_count++) {
            made->fallback = tap_arena_format(e->arena, "'%s', because %s",
                                              tap_model_node(e->models[0], i)->name,
                                              mend ? mend : placed.reason);
            TAP_CHECK_ALLOC(made->fallback);
        }
    }
    made->target = *tap_session_describe(e->sessions[0]);
    TAP_TRY(tap_arena_keep(e->arena, &made->target.backend));
    TAP_TRY(tap_arena_keep(e->arena, &made->target.isa));
    return tap_arena_keep(e->arena, &made->target.soc);
}

static tap_status evaluate(evaluator *e, const tap_options *given, tap_samples *samples,
                           const size_t *numbers, tap_evaluation *made) {
    tap_options options;
    TAP_TRY(TAP_READ_SIZED(tap_options, given, &options));
    options.size = sizeof options;
    options.keep_storage = false;
    const tap_options on_cpu = {sizeof on_cpu, .threads = options.device ? 0 : options.threads};
    made->output_count = tap_model_output_count(e->models[0]);
    made->outputs = e->scores = TAP_NEW(e->arena, tap_output_score, made->output_count);
    e->tallies = TAP_NEW(e->arena, tally, made->output_count);
    TAP_CHECK_ALLOC(e->scores && e->tallies);
    TAP_TRY(match_outputs(e));
    TAP_TRY(e->how.labels ? tap_read_labels(e->how.labels, made->sample_count, e->arena, &e->labels)
                          : NULL);
    TAP_TRY(tap_session_create(e->models[0], &options, &e->sessions[0]));
    TAP_TRY(tap_session_create(e->models[1], &on_cpu, &e->sessions[1]));
    for (size_t i = 0; i < made->sample_count; i++) {
        tap_text text;
        snprintf(text.chars, sizeof text.chars, "running sample %zu of %zu", i + 1,
                 made->sample_count);
        if (e->how.on_progress) {
            e->how.on_progress(e->how.user, text.chars);
        }
        TAP_TRY(evaluate_sample(e, samples, numbers ? numbers[i] : i));
    }
    return summarize(e, made);
}

tap_status tap_evaluate_some(const tap_model *model, const tap_options *options,
                             tap_samples *samples, const tap_eval_options *settings,
                             const size_t *numbers, size_t count, tap_evaluation **evaluation) {
    evaluator e = {0};
    TAP_TRY(TAP_READ_SIZED(tap_eval_options, settings, &e.how));
    TAP_REQUIRE(e.how.original, "evaluating needs the original model; add --against FILE");
    owned_evaluation *made = calloc(1, sizeof *made);
    TAP_CHECK_ALLOC(made);
    made->shown.sample_count = count;
    e.models[0] = model;
    e.models[1] = e.how.original;
    e.arena = &made->arena;
    tap_status status = evaluate(&e, options, samples, numbers, &made->shown);
    tap_session_free(e.sessions[0]);
    tap_session_free(e.sessions[1]);
    tap_arena_release(&e.scratch);
    if (status) {
        tap_evaluation_free(&made->shown);
        return status;
    }
    *evaluation = &made->shown;
    return NULL;
}

tap_status tap_evaluate(const tap_model *model, const tap_options *options, tap_samples *samples,
                        const tap_eval_options *settings, tap_evaluation **evaluation) {
    return tap_evaluate_some(model, options, samples, settings, NULL, tap_samples_count(samples),
                             evaluation);
}

void tap_evaluation_free(tap_evaluation *evaluation) {
    if (evaluation) {
        tap_arena_release(&((owned_evaluation *)evaluation)->arena);
        free(evaluation);
    }
}

double tap_lowest_snr_db(const tap_evaluation *evaluation) {
    double lowest = INFINITY;
    for (size_t i = 0; i < evaluation->output_count; i++) {
        lowest = fmin(lowest, evaluation->outputs[i].snr_db);
    }
    return lowest;
}
