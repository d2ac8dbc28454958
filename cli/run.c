#include <stdlib.h>
#include <string.h>

#include "classes.h"
#include "job.h"
#include "os/stdio.h"
#include "summary.h"

// Nothing is shown or saved until every sample has run. Meanwhile what there is to say waits as
// text, which keeps a long list of samples cheap.
typedef struct runner {
    job work;
    tap_folder *folder;
    tap_results_format format;
    tap_dump *dump;
    FILE *report; // in memory: lines for a person, or the items of a JSON array
    char *text;
    size_t text_size;
    tap_strings *labels;
    json_t *outputs; // of the latest sample
} runner;

static tap_status report_sample(runner *r, size_t index, bool as_json) {
    job *work = &r->work;
    const size_t top = (size_t)work->given->top;
    TAP_TRY(top ? check_labels(work->model, work->session, r->labels) : NULL);
    if (!as_json) {
        say(r->report, "Outputs of %s for %s:\n",
            target_text(tap_session_describe(work->session)).chars, work->sample->label);
    }
    json_array_clear(r->outputs);
    for (size_t i = 0; i < tap_model_output_count(work->model); i++) {
        summary output;
        TAP_TRY(summarise(tap_model_output(work->model, i)->name,
                          tap_session_output(work->session, i), &output));
        json_t *classes = NULL;
        TAP_TRY(top ? rank_classes(output.tensor, top, r->labels, &classes) : NULL);
        json_t *entry = json_summary(&output);
        json_object_set_new(entry, "top", classes);
        TAP_CHECK_ALLOC(json_array_append_new(r->outputs, entry) == 0);
        if (!as_json) {
            print_summary(r->report, &output);
            print_classes(r->report, classes);
        }
    }
    if (!as_json) {
        return NULL;
    }
    fputs(index ? ",\n    " : "    ", r->report);
    return write_json_line(
        r->report,
        json_pack("{s:o, s:O}", "label", json_text(work->sample->label), "outputs", r->outputs));
}

static tap_status open_results(runner *r, const arguments *given) {
    if (given->native_files && !given->writes_as_net_run) {
        return tap_fail(TAP_INVALID,
                        "--native has no effect alone; add --output-format qnn-net-run");
    }
    if (given->writes_as_net_run && !given->output) {
        return tap_fail(TAP_INVALID, "--output-format has no effect alone; add -o DIR");
    }
    if (given->writes_as_net_run) {
        r->format = given->native_files ? TAP_RESULTS_NET_RUN_NATIVE : TAP_RESULTS_NET_RUN;
    }
    if (given->output) {
        TAP_TRY(tap_folder_create(given->output, &r->folder));
        tap_folder_spare(r->folder, r->work.samples);
    }
    return NULL;
}

static tap_status run_one(runner *r, size_t index, bool as_json) {
    TAP_TRY(read_sample(&r->work, index));
    TAP_TRY(run_sample(&r->work));
    if (r->dump) {
        TAP_TRY(tap_dump_end_run(r->dump));
    }
    if (r->folder) {
        TAP_TRY(tap_folder_write_results(r->folder, r->format, r->work.model, r->work.session,
                                         index, tap_samples_count(r->work.samples)));
    }
    return report_sample(r, index, as_json);
}

static tap_status print_results(const runner *r, bool as_json) {
    if (!as_json) {
        fputs(r->text, stdout);
        return NULL;
    }
    const tap_session_info *info = tap_session_describe(r->work.session);
    char *head = NULL;
    TAP_TRY(format_json(
        json_pack("{s:s, s:O, s:I, s:I, s:I, s:I, s:I, s:o}", "backend", info->backend, "outputs",
                  r->outputs, "plans_built", (json_int_t)info->plans_built, "plan_hits",
                  (json_int_t)info->plan_hits, "plans_evicted", (json_int_t)info->plans_evicted,
                  "plans_cached", (json_int_t)info->plans_cached, "plan_bytes",
                  (json_int_t)info->plan_bytes, "self_check", json_checks(&r->work)),
        &head));
    // The samples go in before the closing line.
    printf("%.*s,\n  \"samples\": [\n%s\n  ]\n}\n", (int)(strrchr(head, '\n') - head), head,
           r->text);
    free(head);
    return NULL;
}

static void report_dump(const runner *r, const char *filter, const char *folder) {
    const size_t count = tap_dump_tensor_count(r->dump);
    if (count) {
        say(stderr, "tensortap: dumped %zu tensor%s to '%s'\n", count, count == 1 ? "" : "s",
            folder);
    } else {
        say(stderr, "tensortap: no tensor matches '%s', so there is no manifest\n",
            filter ? filter : "*");
    }
    const tap_compilation *file = tap_model_compilation(r->work.model);
    const char *built = file ? file->dump_filter : "*";
    if (!built) {
        say(stderr, "tensortap: the file is not a debug build, so the dump lacks the tensors "
                    "inside its NPU graphs; for those, rebuild it with 'tensortap compile "
                    "--dump-intermediate-outputs'\n");
    } else if (strcmp(built, "*") != 0 && (!filter || strcmp(built, filter) != 0)) {
        say(stderr,
            "tensortap: inside its NPU graphs the file taps only '%s'; for more, rebuild it with "
            "'tensortap compile --dump-intermediate-outputs' and no filter\n",
            built);
    }
}

static tap_status run_all(runner *r, const arguments *given) {
    job *work = &r->work;
    const char *dump_folder = given->dump_folder ? given->dump_folder : "tensortap_dump";
    TAP_TRY(check_dump_flags(given));
    TAP_REQUIRE(given->top || !given->labels, "--labels has no effect alone; add --top K");
    TAP_TRY(given->labels ? tap_lines_load(given->labels, &r->labels) : NULL);
    r->report = tap_open_text_stream(&r->text, &r->text_size);
    TAP_CHECK_ALLOC(r->report && r->outputs);
    TAP_TRY(open_job(given->operands[0], given, work));
    tap_options options = work->settings.options;
    TAP_TRY(open_results(r, given));
    if (given->dumps) {
        TAP_TRY(tap_dump_create(dump_folder, &r->dump));
        tap_dump_spare(r->dump, work->samples);
        tap_dump_set_filter(r->dump, given->dump_filter);
        options.observer = tap_dump_observer(r->dump);
    }
    TAP_TRY(tap_session_create(work->model, &options, &work->session));
    for (size_t i = 0; i < tap_samples_count(work->samples); i++) {
        TAP_TRY(run_one(r, i, given->json));
    }
    TAP_CHECK_ALLOC(tap_flush_text_stream(r->report));
    warn_of_fallback(work);
    if (r->dump) {
        TAP_TRY(tap_dump_commit(r->dump, work->model_path, tap_session_describe(work->session)));
        report_dump(r, given->dump_filter, dump_folder);
    }
    if (r->folder) {
        TAP_TRY(tap_folder_commit(r->folder));
    }
    return print_results(r, given->json);
}

tap_status command_run(const arguments *given, exit_status *result) {
    *result = EXIT_FINE;
    runner r = {.outputs = json_array()};
    tap_status status = run_all(&r, given);
    close_job(&r.work);
    tap_dump_free(r.dump);
    tap_folder_free(r.folder);
    json_decref(r.outputs);
    tap_lines_free(r.labels);
    if (r.report) {
        tap_close_text_stream(r.report);
    }
    free(r.text);
    return status;
}
