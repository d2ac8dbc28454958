#include "debug/specimen.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "debug/report/files.h"
#include "debug/score.h"
#include "onnx/encode.h"

// A model in a temporary file, which a worker can open too. Starts zeroed.
typedef struct loaded {
    char *path;
    tap_model *model;
    tap_anatomy anatomy;
} loaded;

static tap_status load(tap_bytes file, tap_arena *arena, loaded *made) {
    const char *given = getenv("TMPDIR");
    const char *folder = given && *given ? given : P_tmpdir;
    char *path = tap_arena_format(arena, "%s/tensortap-XXXXXX", folder);
    TAP_CHECK_ALLOC(path);
    const int descriptor = mkstemp(path);
    if (descriptor < 0) {
        return tap_fail_errno("cannot write in '%s' (set TMPDIR)", folder);
    }
    made->path = path;
    const bool is_written = write(descriptor, file.data, file.size) == (ssize_t)file.size;
    if (close(descriptor) != 0 || !is_written) {
        return tap_fail_errno("cannot write '%s'", path);
    }
    TAP_TRY(tap_model_load(path, &made->model));
    return tap_anatomy_read(made->model, &made->anatomy);
}

static void unload(loaded *made) {
    tap_anatomy_release(&made->anatomy);
    tap_model_free(made->model);
    if (made->path) {
        unlink(made->path);
    }
}

static tap_sample sample_of(const tap_cutout *cutout) {
    return (tap_sample){"the reproducer", false, cutout->inputs, cutout->input_count};
}

static tap_status ask_reference(const loaded *draft, tap_specimen *specimen) {
    const tap_sample sample = sample_of(specimen->cutout);
    tap_oracle *oracle = NULL;
    TAP_TRY(tap_oracle_open(draft->model, &draft->anatomy, &(tap_oracle_options){.threads = 1},
                            &oracle));
    tap_status status = tap_oracle_run(oracle, &sample, NULL, NULL, &specimen->right);
    tap_oracle_close(oracle);
    return status;
}

static tap_status judge(const tap_lab *lab, const loaded *final, const tap_outcome *outcome,
                        tap_specimen *specimen) {
    if (outcome->breakdown) {
        specimen->breakdown = tap_arena_format(&specimen->arena, "%s", outcome->breakdown);
        TAP_CHECK_ALLOC(specimen->breakdown);
        return NULL;
    }
    return tap_score_outputs(&final->anatomy, &outcome->outputs, &specimen->right, lab->bound, NULL,
                             &specimen->error);
}

static tap_status ask_target(const tap_lab *lab, const loaded *final, tap_specimen *specimen,
                             size_t *builds) {
    const tap_sample sample = sample_of(specimen->cutout);
    tap_build build = {final->model, lab->options, &lab->settings};
    build.options.override_count = 0;
    build.options.no_fallback = false;
    tap_target *target = NULL;
    tap_outcome outcome = {0};
    TAP_TRY(tap_target_open(&build, &target));
    tap_status status = tap_target_run(target, &sample, &outcome);
    *builds += outcome.builds;
    status = status ? status : judge(lab, final, &outcome, specimen);
    tap_outcome_release(&outcome);
    tap_target_close(target);
    return status;
}

// Only a run tells the outputs' types and shapes, which a valid model must declare.
static tap_status try_both(const tap_lab *lab, tap_specimen *s, loaded *draft, loaded *final,
                           size_t *builds) {
    TAP_TRY(tap_write_cutout(lab->model, s->cutout, NULL, &s->arena, &s->file));
    TAP_TRY(load(s->file, &s->arena, draft));
    TAP_TRY(ask_reference(draft, s));
    TAP_TRY(tap_write_cutout(lab->model, s->cutout, &s->right.outputs, &s->arena, &s->file));
    TAP_TRY(load(s->file, &s->arena, final));
    return ask_target(lab, final, s, builds);
}

tap_status tap_specimen_try(const tap_lab *lab, tap_specimen *specimen, size_t *builds) {
    loaded draft = {0};
    loaded final = {0};
    tap_status status = try_both(lab, specimen, &draft, &final, builds);
    unload(&draft);
    unload(&final);
    return status;
}

void tap_specimen_release(tap_specimen *specimen) {
    tap_answers_release(&specimen->right);
    tap_arena_release(&specimen->arena);
}

// The case folder --------------------------------------------------------------------------------

typedef struct file_list {
    tap_arena *arena;
    tap_file *at;
    size_t count;
} file_list;

static tap_status add_file(file_list *files, const char *name, const void *bytes, size_t size) {
    const tap_file file = {name, tap_arena_copy(files->arena, bytes, size), size};
    TAP_CHECK_ALLOC(file.name && file.bytes);
    TAP_APPEND(files->arena, files->at, files->count, file);
    return NULL;
}

static tap_status add_tensor(file_list *files, const char *role, size_t index, tap_feed feed) {
    const char *name =
        tap_arena_format(files->arena, TAP_REPRODUCER_DATA "/%s_%zu.pb", role, index);
    tap_arena scratch = {0};
    const tap_message message = tap_encode_tensor(&scratch, feed.name, feed.tensor);
    tap_bytes bytes;
    tap_status status = tap_message_flatten(&message, &bytes);
    status = status ? status : add_file(files, name, bytes.data, bytes.size);
    tap_arena_release(&scratch);
    return status;
}

// The session has accepted these strings, so each is one of a few plain words.
static void write_flags(FILE *out, const tap_options *options, const char *soc) {
    const struct {
        const char *flag;
        const char *word;
        int number;
        bool is_set;
    } flags[] = {
        {"backend", options->backend},
        {"soc", soc},
        {"isa", options->isa},
        {"precision", options->precision == TAP_FLOAT16 ? "fp16" : NULL},
        {"weights", options->weights ? tap_dtype_name(options->weights) : NULL},
        {"htp-graph-finalization-optimization-mode",
         .number = options->htp_graph_finalization_optimization_mode},
        {"vtcm-mb", .number = options->vtcm_mb},
        {"hvx-threads", .number = options->hvx_threads},
        {"no-workarounds", .is_set = options->no_workarounds},
        {"no-fusion", .is_set = options->no_fusion},
    };
    for (size_t i = 0; i < TAP_COUNT_OF(flags); i++) {
        if (flags[i].word) {
            fprintf(out, " --%s %s", flags[i].flag, flags[i].word);
        } else if (flags[i].number) {
            fprintf(out, " --%s %d", flags[i].flag, flags[i].number);
        } else if (flags[i].is_set) {
            fprintf(out, " --%s", flags[i].flag);
        }
    }
}

static tap_status write_readme(FILE *out, const tap_options *options, const tap_specimen *specimen,
                               double max_error) {
    const bool is_qnn = options->backend && strcmp(options->backend, "qnn") == 0;
    tap_qnn_info qnn;
    TAP_TRY(is_qnn ? tap_qnn_probe(options, &qnn) : NULL);
    fputs(
        "A few nodes of a larger model, the inputs that they had there, and the outputs that ONNX\n"
        "defines. To see the fault, run this in this folder:\n\n    tensortap test .",
        out);
    write_flags(out, options, is_qnn ? qnn.soc : NULL);
    fprintf(out, " --max-error %g\n\n", max_error);
    if (specimen->breakdown) {
        fprintf(out, "The target breaks down: %s\n", specimen->breakdown);
    } else if (isfinite(specimen->error)) {
        fprintf(out, "The largest error is %.1e of the largest right value.\n", specimen->error);
    } else {
        fputs("An integer, a shape, a NaN or an infinity differs.\n", out);
    }
    fprintf(out, "\ntensortap: %s\n", tap_version());
    if (is_qnn) {
        fprintf(out, "SoC: %s\nQNN SDK: %s (API %s)\n", qnn.soc, qnn.build, qnn.api_version);
    }
    return NULL;
}

static tap_status add_readme(file_list *files, const tap_options *options,
                             const tap_specimen *specimen, double max_error) {
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    TAP_CHECK_ALLOC(out);
    tap_status status = write_readme(out, options, specimen, max_error);
    if (fclose(out) != 0 && !status) {
        status = tap_out_of_memory();
    }
    status = status ? status : add_file(files, TAP_REPRODUCER_README, text, size);
    free(text);
    return status;
}

tap_status tap_specimen_publish(const tap_lab *lab, const tap_specimen *specimen, double max_error,
                                tap_report *report) {
    file_list files = {lab->arena};
    TAP_TRY(add_file(&files, TAP_REPRODUCER_MODEL, specimen->file.data, specimen->file.size));
    for (size_t i = 0; i < specimen->cutout->input_count; i++) {
        TAP_TRY(add_tensor(&files, "input", i, specimen->cutout->inputs[i]));
    }
    for (size_t i = 0; i < specimen->right.outputs.count; i++) {
        const tap_record *output = specimen->right.outputs.records[i];
        TAP_TRY(add_tensor(&files, "output", i, (tap_feed){output->name, &output->tensor}));
    }
    TAP_TRY(add_readme(&files, &lab->options, specimen, max_error));
    report->reproducer = files.at;
    report->reproducer_count = files.count;
    return NULL;
}
