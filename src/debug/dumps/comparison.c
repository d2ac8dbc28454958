// The debugger with no target: analyses each execution of one dump, or of two, in turn.

#include <math.h>
#include <string.h>

#include "base/sized.h"
#include "debug/dumps/blame.h"
#include "debug/dumps/divergence.h"
#include "debug/replay/summary.h"
#include "debug/report/subject.h"
#include "debug/verdict.h"
#include "io/samples/samples.h"

// The state for one dump. Each has its own context, since two dumps may differ in precision.
typedef struct side {
    tap_dump_reader dump_reader;
    tap_debug_context context;
    tap_report *report;
    tap_sample_analysis analysis;
    tap_match_quality match_quality;
    tap_summary summary;
    tap_match_quality worst;    // of the summary's worst analysis, in which it lives
    const char *missing_output; // in any execution
} side;

typedef struct dump_comparison {
    const tap_model *model;
    const tap_dump_source *source;
    tap_debug_options settings;
    tap_samples *samples;
    tap_samples *given; // only to be checked against those of a dump
    side sides[2];
    size_t side_count;
    tap_divergence divergence;
} dump_comparison;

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

static tap_status check_inputs(dump_comparison *in, const tap_dump_folder *dump) {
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

static tap_status open_samples(dump_comparison *in) {
    for (size_t i = 0; i < in->side_count; i++) {
        const tap_dump_folder *own = &in->sides[i].dump_reader.dump;
        if (in->sides[i].dump_reader.holds_inputs) {
            TAP_TRY(tap_samples_of_dump(in->model, own, &in->samples));
            return in->source->checks_inputs ? check_inputs(in, own) : NULL;
        }
    }
    const tap_dump_folder *dump = &in->sides[0].dump_reader.dump;
    tap_sample_source inputs;
    TAP_TRY(TAP_READ_SIZED(tap_sample_source, in->source->inputs, &inputs));
    TAP_REQUIRE(inputs.item_count || inputs.input_list || inputs.given_count,
                "'%s' does not hold the model's inputs%s; give those that were run with -i or "
                "--input-list",
                dump->path, dump->filter ? ", since it was filtered" : "");
    return tap_samples_create(in->model, &inputs, &in->samples);
}

static tap_status open_sides(dump_comparison *in) {
    for (size_t i = 0; i < in->side_count; i++) {
        side *s = &in->sides[i];
        s->context = (tap_debug_context){in->model, .settings = in->settings};
        s->dump_reader.has_native_files = in->source->has_native_files;
        s->dump_reader.threads = in->source->threads;
        TAP_TRY(tap_report_create(&s->report, &s->context.arena));
        TAP_TRY(tap_debug_context_open(&s->context));
        TAP_TRY(tap_dump_reader_open(in->model, i ? in->source->other : in->source->path,
                                     &s->dump_reader));
    }
    TAP_TRY(open_samples(in));
    in->sides[0].context.samples = in->sides[1].context.samples = in->samples;
    return NULL;
}

static tap_status analyze_side(side *s, size_t sample) {
    tap_outcome *outcome = &s->analysis.outcome;
    tap_analysis_release(&s->analysis);
    s->analysis.sample = sample;
    TAP_TRY(tap_dump_reader_read(&s->dump_reader, &s->context, sample, outcome, &s->match_quality));
    s->missing_output = s->missing_output ? s->missing_output : s->match_quality.missing_output;
    // A dump's thread count describes another machine, so the replays do not use it.
    outcome->info.threads = s->dump_reader.threads;
    TAP_TRY_IN(tap_analyze_sample(&s->context, &s->analysis), "'%s'", s->dump_reader.dump.path);
    outcome->info.threads = s->dump_reader.dump.target.threads;
    return NULL;
}

static tap_status look_at(dump_comparison *in, size_t sample) {
    side *first = &in->sides[0];
    side *second = &in->sides[1];
    tap_debug_announce(&first->context, "execution %zu of %zu", first->summary.sample_count + 1,
                       first->dump_reader.dump.count);
    for (side *s = first; s < first + in->side_count; s++) {
        TAP_TRY(analyze_side(s, sample));
    }
    if (in->side_count == 2) {
        const tap_debug_context *const contexts[] = {&first->context, &second->context};
        tap_sample_analysis *const analyses[] = {&first->analysis, &second->analysis};
        TAP_TRY_IN(tap_divergence_add(&in->divergence, contexts, analyses), "'%s' and '%s'",
                   in->source->path, in->source->other);
    }
    for (side *s = first; s < first + in->side_count; s++) {
        TAP_TRY(
            tap_summary_add(&s->summary, &s->context, &s->analysis, &s->analysis.outcome.outputs));
        s->worst = s->summary.worst.sample == sample ? s->match_quality : s->worst;
    }
    return NULL;
}

static tap_status look_at_all(dump_comparison *in) {
    const side *last = &in->sides[in->side_count - 1];
    for (size_t sample = 0; sample < tap_samples_count(in->samples); sample++) {
        if (tap_dump_reader_find(&in->sides[0].dump_reader, sample) &&
            tap_dump_reader_find(&last->dump_reader, sample)) {
            TAP_TRY(look_at(in, sample));
        }
    }
    TAP_REQUIRE(last->summary.sample_count,
                "no execution of '%s' can be compared: execution N needs sample N of the inputs, "
                "counting from 0, and must be in every dump",
                last->dump_reader.dump.path);
    return NULL;
}

static tap_status note_limits(const side *s, const side *chosen) {
    const tap_debug_context *context = &chosen->context;
    tap_report *report = chosen->report;
    const tap_dump_folder *dump = &s->dump_reader.dump;
    if (s->worst.account) {
        TAP_TRY(tap_report_note(context, report, "%s", s->worst.account));
    }
    if (dump->filter) {
        TAP_TRY(tap_report_note(context, report, "'%s' holds only the tensors that match '%s'",
                                dump->path, dump->filter));
    }
    if (dump->is_of_compiled_file) {
        TAP_TRY(tap_report_note(context, report,
                                "'%s' is from a compiled file, so only its nodes' names show that "
                                "it is of this model",
                                dump->path));
    }
    if (s->summary.sample_count < dump->count) {
        TAP_TRY(tap_report_note(context, report,
                                "only %zu of the %zu executions in '%s' were compared; the others "
                                "have no inputs or no counterpart",
                                s->summary.sample_count, dump->count, dump->path));
    }
    return NULL;
}

static tap_status note_conversions(const dump_comparison *in, const side *chosen) {
    const tap_sample *sample = NULL;
    TAP_TRY(tap_samples_read(in->samples, chosen->summary.worst.sample, &sample));
    return sample->notice ? tap_report_note(&chosen->context, chosen->report, "%s", sample->notice)
                          : NULL;
}

static tap_status note_divergence(const dump_comparison *in, const side *chosen) {
    const tap_divergence *p = &in->divergence;
    const char *wrong = in->sides[p->wrong].dump_reader.dump.path;
    const char *other = in->sides[!p->wrong].dump_reader.dump.path;
    if (p->tensor) {
        TAP_TRY(tap_report_note(
            &chosen->context, chosen->report,
            "the dumps first part at '%s' in execution %zu, by %.1e; '%s' is %s there: it is %.1e "
            "from its replay, and '%s' is %.1e",
            p->tensor, p->sample, p->difference, wrong,
            p->is_faulty_there ? "the wrong one" : "further from the reference", p->own[p->wrong],
            other, p->own[!p->wrong]));
    }
    return tap_report_note(&chosen->context, chosen->report, "the figures are those of '%s'",
                           chosen->dump_reader.dump.path);
}

// Two dumps that agree are healthy, even if they share a fault. The error that is held to the bound
// is then their distance from each other.
static tap_status conclude_agreement(const dump_comparison *in, const side *s) {
    tap_report *report = s->report;
    const double error = report->error;
    report->verdict = TAP_VERDICT_HEALTHY;
    report->reason = in->divergence.differs_at_all ? "the dumps' outputs agree within the bound"
                                                   : "the dumps are identical";
    if (error <= report->bound) {
        return NULL;
    }
    report->error = in->divergence.distance;
    report->bound = report->usual_bound = in->divergence.bound;
    report->first_bad_sample = SIZE_MAX;
    report->output_count = 0;
    for (size_t i = 0; i < report->sample_count; i++) {
        s->summary.samples[i].error = NAN;
    }
    return tap_report_note(&s->context, report,
                           "that error is between the dumps, and both differ from the reference by "
                           "more than the bound; compare one alone to see why");
}

static tap_status conclude(const dump_comparison *in, side *s) {
    const bool is_pair = in->side_count == 2;
    const side *other = &in->sides[is_pair && s == in->sides];
    const char *missing = s->missing_output ? s->missing_output : other->missing_output;
    const char *doubt = s->worst.doubt ? s->worst.doubt : other->worst.doubt;
    if (is_pair && in->divergence.distance <= in->divergence.bound && !missing && !doubt) {
        return conclude_agreement(in, s);
    }
    if (s->summary.error > s->context.bound && !doubt) {
        const tap_map *among = is_pair ? &in->divergence.differing : NULL;
        TAP_TRY(tap_blame_from_dump(&s->context, &s->dump_reader, &s->summary.worst, among,
                                    s->report, &doubt));
    }
    if (missing && !doubt) {
        doubt = tap_arena_format(s->context.arena,
                                 "the output '%s' was not dumped, so the layers that lead to it "
                                 "cannot all be cleared; dump every tensor",
                                 missing);
        TAP_CHECK_ALLOC(doubt);
    }
    return tap_conclude(&s->context, &s->summary.worst, doubt, s->report);
}

// Picks the dump that is wrong at the first divergence, unless only the other has bad outputs.
static side *choose_side(dump_comparison *in) {
    side *wrong = &in->sides[in->divergence.wrong];
    side *other = &in->sides[!in->divergence.wrong];
    const bool spoils_only_other = in->side_count == 2 &&
                                   wrong->summary.error <= wrong->context.bound &&
                                   other->summary.error > other->context.bound;
    return spoils_only_other ? other : wrong;
}

static tap_status inquire(dump_comparison *in, tap_report **report) {
    TAP_TRY(open_sides(in));
    TAP_TRY(look_at_all(in));
    side *chosen = choose_side(in);
    TAP_TRY(tap_summary_report(&chosen->summary, &chosen->context, chosen->report));
    const tap_session_info *info = &chosen->report->target;
    const bool is_npu = strcmp(info->backend, "qnn") == 0;
    const tap_options target = {.backend = info->backend,
                                .soc = info->soc,
                                .precision = is_npu ? TAP_DTYPE_NONE : info->precision,
                                .weights = info->weights};
    TAP_TRY(tap_name_subject(&chosen->context, &target, chosen->report));
    TAP_TRY(in->side_count == 2 ? note_divergence(in, chosen) : NULL);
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
    dump_comparison in = {model, &own, .side_count = own.other ? 2 : 1};
    TAP_TRY(tap_read_debug_options(settings, &in.settings));
    tap_status status = inquire(&in, report);
    tap_samples_free(in.samples);
    tap_samples_free(in.given);
    for (side *s = in.sides; s < in.sides + in.side_count; s++) {
        tap_analysis_release(&s->analysis);
        tap_summary_release(&s->summary);
        tap_dump_reader_close(&s->dump_reader);
        tap_debug_context_close(&s->context);
        tap_report_free(s->report);
    }
    tap_arena_release(&in.divergence.arena);
    return status;
}
