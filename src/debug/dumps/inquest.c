// The debugger with no target: each execution of one dump, or of two, is surveyed in turn.

#include <math.h>
#include <string.h>

#include "base/sized.h"
#include "debug/dumps/blame.h"
#include "debug/dumps/parting.h"
#include "debug/ledger.h"
#include "debug/report/subject.h"
#include "debug/verdict.h"
#include "io/samples/samples.h"

// All that is about one dump. Each has a lab of its own, since two may differ in precision.
typedef struct side {
    tap_witness witness;
    tap_lab lab;
    tap_report *report;
    tap_survey survey;
    tap_testimony testimony;
    tap_ledger ledger;
    tap_testimony worst;        // of the ledger's worst survey, in which it lives
    const char *missing_output; // in any execution
} side;

typedef struct inquest {
    const tap_model *model;
    const tap_dump_source *source;
    tap_debug_options settings;
    tap_samples *samples;
    tap_samples *given; // only to be checked against those of a dump
    side sides[2];
    size_t side_count;
    tap_parting parting;
} inquest;

static tap_status check_feed(const tap_feed *given, const tap_sample *held, const char *dump) {
    const tap_tolerance exact = {0};
    tap_comparison comparison = {0};
    for (size_t i = 0; i < held->feed_count; i++) {
        if (strcmp(held->feeds[i].name, given->name) == 0) {
            TAP_TRY(tap_compare(given->tensor, held->feeds[i].tensor, &exact, &comparison));
        }
    }
    TAP_REQUIRE(comparison.passed,
                "input '%s' is not the one that '%s' was run on and holds; leave out -i and "
                "--input-list",
                given->name, dump);
    return NULL;
}

static tap_status check_inputs(inquest *in, const tap_dump_folder *dump) {
    TAP_TRY(tap_samples_create(in->model, in->source->inputs, &in->given));
    TAP_REQUIRE(tap_samples_count(in->given) == dump->count,
                "'%s' holds the inputs of its %zu executions, but %zu samples are given; leave out "
                "-i and --input-list",
                dump->path, dump->count, tap_samples_count(in->given));
    for (size_t i = 0; i < dump->count; i++) {
        const tap_sample *given = NULL;
        const tap_sample *held = NULL;
        TAP_TRY(tap_samples_read(in->given, i, &given));
        TAP_TRY(tap_samples_read(in->samples, i, &held));
        for (size_t f = 0; f < given->feed_count; f++) {
            TAP_TRY(check_feed(&given->feeds[f], held, dump->path));
        }
    }
    return NULL;
}

static tap_status open_samples(inquest *in) {
    for (size_t i = 0; i < in->side_count; i++) {
        const tap_dump_folder *own = &in->sides[i].witness.dump;
        if (in->sides[i].witness.holds_inputs) {
            TAP_TRY(tap_samples_of_dump(in->model, own, &in->samples));
            return in->source->checks_inputs ? check_inputs(in, own) : NULL;
        }
    }
    const tap_dump_folder *dump = &in->sides[0].witness.dump;
    tap_sample_source inputs;
    TAP_TRY(TAP_READ_SIZED(tap_sample_source, in->source->inputs, &inputs));
    TAP_REQUIRE(inputs.item_count || inputs.input_list || inputs.given_count,
                "'%s' does not hold the model's inputs%s; give those that were run with -i or "
                "--input-list",
                dump->path, dump->filter ? ", since it was filtered" : "");
    return tap_samples_create(in->model, &inputs, &in->samples);
}

static tap_status open_sides(inquest *in) {
    for (size_t i = 0; i < in->side_count; i++) {
        side *s = &in->sides[i];
        s->lab = (tap_lab){in->model, .settings = in->settings};
        s->witness.has_native_files = in->source->has_native_files;
        s->witness.threads = in->source->threads;
        TAP_TRY(tap_report_create(&s->report, &s->lab.arena));
        TAP_TRY(tap_lab_open(&s->lab));
        TAP_TRY(tap_witness_open(in->model, i ? in->source->other : in->source->path, &s->witness));
    }
    TAP_TRY(open_samples(in));
    in->sides[0].lab.samples = in->sides[1].lab.samples = in->samples;
    return NULL;
}

static tap_status survey_side(side *s, size_t sample) {
    tap_outcome *outcome = &s->survey.outcome;
    tap_survey_release(&s->survey);
    s->survey.sample = sample;
    TAP_TRY(tap_witness_recall(&s->witness, &s->lab, sample, outcome, &s->testimony));
    s->missing_output = s->missing_output ? s->missing_output : s->testimony.missing_output;
    // The replays use as many threads as the target had, which means nothing on this machine.
    outcome->info.threads = s->witness.threads;
    TAP_TRY_IN(tap_survey_take(&s->lab, &s->survey), "'%s'", s->witness.dump.path);
    outcome->info.threads = s->witness.dump.target.threads;
    return NULL;
}

static tap_status look_at(inquest *in, size_t sample) {
    side *first = &in->sides[0];
    side *second = &in->sides[1];
    tap_lab_announce(&first->lab, "execution %zu of %zu", first->ledger.sample_count + 1,
                     first->witness.dump.count);
    for (side *s = first; s < first + in->side_count; s++) {
        TAP_TRY(survey_side(s, sample));
    }
    if (in->side_count == 2) {
        const tap_lab *const labs[] = {&first->lab, &second->lab};
        tap_survey *const surveys[] = {&first->survey, &second->survey};
        TAP_TRY_IN(tap_parting_add(&in->parting, labs, surveys), "'%s' and '%s'", in->source->path,
                   in->source->other);
    }
    for (side *s = first; s < first + in->side_count; s++) {
        TAP_TRY(tap_ledger_add(&s->ledger, &s->lab, &s->survey, &s->survey.outcome.outputs));
        s->worst = s->ledger.worst.sample == sample ? s->testimony : s->worst;
    }
    return NULL;
}

static tap_status look_at_all(inquest *in) {
    const side *last = &in->sides[in->side_count - 1];
    for (size_t sample = 0; sample < tap_samples_count(in->samples); sample++) {
        if (tap_witness_find(&in->sides[0].witness, sample) &&
            tap_witness_find(&last->witness, sample)) {
            TAP_TRY(look_at(in, sample));
        }
    }
    TAP_REQUIRE(last->ledger.sample_count,
                "no execution of '%s' can be compared: execution N needs sample N of the inputs, "
                "counting from 0, and must be in every dump",
                last->witness.dump.path);
    return NULL;
}

static tap_status note_limits(const side *s, const side *chosen) {
    const tap_lab *lab = &chosen->lab;
    tap_report *report = chosen->report;
    const tap_dump_folder *dump = &s->witness.dump;
    if (s->worst.account) {
        TAP_TRY(tap_report_note(lab, report, "%s", s->worst.account));
    }
    if (dump->filter) {
        TAP_TRY(tap_report_note(lab, report, "'%s' holds only the tensors that match '%s'",
                                dump->path, dump->filter));
    }
    if (dump->is_of_compiled_file) {
        TAP_TRY(tap_report_note(lab, report,
                                "'%s' is from a compiled file, so only its nodes' names show that "
                                "it is of this model",
                                dump->path));
    }
    if (s->ledger.sample_count < dump->count) {
        TAP_TRY(tap_report_note(lab, report,
                                "only %zu of the %zu executions in '%s' were compared; the others "
                                "have no inputs or no counterpart",
                                s->ledger.sample_count, dump->count, dump->path));
    }
    return NULL;
}

static tap_status note_conversions(const inquest *in, const side *chosen) {
    const tap_sample *sample = NULL;
    TAP_TRY(tap_samples_read(in->samples, chosen->ledger.worst.sample, &sample));
    return sample->notice ? tap_report_note(&chosen->lab, chosen->report, "%s", sample->notice)
                          : NULL;
}

static tap_status note_parting(const inquest *in, const side *chosen) {
    const tap_parting *p = &in->parting;
    const char *wrong = in->sides[p->wrong].witness.dump.path;
    const char *other = in->sides[!p->wrong].witness.dump.path;
    if (p->tensor) {
        TAP_TRY(tap_report_note(
            &chosen->lab, chosen->report,
            "the dumps first part at '%s' in execution %zu, by %.1e; '%s' is %s there: it is %.1e "
            "from its replay, and '%s' is %.1e",
            p->tensor, p->sample, p->difference, wrong,
            p->is_faulty_there ? "the wrong one" : "further from the reference", p->own[p->wrong],
            other, p->own[!p->wrong]));
    }
    return tap_report_note(&chosen->lab, chosen->report, "the figures are those of '%s'",
                           chosen->witness.dump.path);
}

// Two dumps that agree are healthy, even if they share a fault. So what is held to the bound then
// is how far they are from each other.
static tap_status conclude_agreement(const inquest *in, const side *s) {
    tap_report *report = s->report;
    const double error = report->error;
    report->verdict = TAP_VERDICT_HEALTHY;
    report->reason = in->parting.differs_at_all ? "the dumps' outputs agree within the bound"
                                                : "the dumps are identical";
    if (error <= report->bound) {
        return NULL;
    }
    report->error = in->parting.distance;
    report->bound = report->usual_bound = in->parting.bound;
    report->first_bad_sample = SIZE_MAX;
    report->output_count = 0;
    for (size_t i = 0; i < report->sample_count; i++) {
        s->ledger.samples[i].error = NAN;
    }
    return tap_report_note(&s->lab, report,
                           "that error is between the dumps, and both differ from the reference by "
                           "more than the bound; compare one alone to see why");
}

static tap_status conclude(const inquest *in, side *s) {
    const bool is_pair = in->side_count == 2;
    const side *other = &in->sides[is_pair && s == in->sides];
    const char *missing = s->missing_output ? s->missing_output : other->missing_output;
    const char *doubt = s->worst.doubt ? s->worst.doubt : other->worst.doubt;
    if (is_pair && in->parting.distance <= in->parting.bound && !missing && !doubt) {
        return conclude_agreement(in, s);
    }
    if (s->ledger.error > s->lab.bound && !doubt) {
        const tap_map *among = is_pair ? &in->parting.differing : NULL;
        TAP_TRY(
            tap_blame_from_dump(&s->lab, &s->witness, &s->ledger.worst, among, s->report, &doubt));
    }
    if (missing && !doubt) {
        doubt = tap_arena_format(s->lab.arena,
                                 "the output '%s' was not dumped, so the layers that lead to it "
                                 "cannot all be cleared; dump every tensor",
                                 missing);
        TAP_CHECK_ALLOC(doubt);
    }
    return tap_conclude(&s->lab, &s->ledger.worst, doubt, s->report);
}

// The dump that is wrong where they part, unless only the other's outputs are spoiled.
static side *choose_side(inquest *in) {
    side *wrong = &in->sides[in->parting.wrong];
    side *other = &in->sides[!in->parting.wrong];
    const bool spoils_only_other = in->side_count == 2 && wrong->ledger.error <= wrong->lab.bound &&
                                   other->ledger.error > other->lab.bound;
    return spoils_only_other ? other : wrong;
}

static tap_status inquire(inquest *in, tap_report **report) {
    TAP_TRY(open_sides(in));
    TAP_TRY(look_at_all(in));
    side *chosen = choose_side(in);
    TAP_TRY(tap_ledger_report(&chosen->ledger, &chosen->lab, chosen->report));
    const tap_session_info *info = &chosen->report->target;
    const bool is_npu = strcmp(info->backend, "qnn") == 0;
    const tap_options target = {.backend = info->backend,
                                .soc = info->soc,
                                .precision = is_npu ? TAP_DTYPE_NONE : info->precision,
                                .weights = info->weights};
    TAP_TRY(tap_name_subject(&chosen->lab, &target, chosen->report));
    TAP_TRY(in->side_count == 2 ? note_parting(in, chosen) : NULL);
    for (size_t i = 0; i < in->side_count; i++) {
        TAP_TRY(note_limits(&in->sides[i], chosen));
    }
    TAP_TRY(conclude(in, chosen));
    TAP_TRY(note_conversions(in, chosen));
    *report = chosen->report;
    chosen->report = NULL;
    return NULL;
}

tap_status tap_compare_dumps(const tap_model *model, const tap_dump_source *source,
                             const tap_debug_options *settings, tap_report **report) {
    tap_dump_source own;
    TAP_TRY(TAP_READ_SIZED(tap_dump_source, source, &own));
    TAP_REQUIRE(own.path, "set the path of the dump to compare");
    inquest in = {model, &own, .side_count = own.other ? 2 : 1};
    TAP_TRY(tap_read_debug_options(settings, &in.settings));
    tap_status status = inquire(&in, report);
    tap_samples_free(in.samples);
    tap_samples_free(in.given);
    for (side *s = in.sides; s < in.sides + in.side_count; s++) {
        tap_survey_release(&s->survey);
        tap_ledger_release(&s->ledger);
        tap_witness_close(&s->witness);
        tap_lab_close(&s->lab);
        tap_report_free(s->report);
    }
    tap_arena_release(&in.parting.arena);
    return status;
}
