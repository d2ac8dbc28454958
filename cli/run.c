#include <math.h>
#include <stdlib.h>

#include "job.h"
#include "print.h"

// Nothing is shown or saved until every sample has run.
typedef struct runner {
    job work;
    tap_folder *folder;
    tap_dump *dump;
    json_t *samples;
} runner;

static json_t *summarise_values(const char *name, const tap_tensor *tensor, const double *values) {
    double low = NAN;
    double high = NAN;
    double total = 0;
    json_int_t finite = 0;
    for (size_t i = 0; i < tap_tensor_count(tensor); i++) {
        if (isfinite(values[i])) {
            low = fmin(low, values[i]);
            high = fmax(high, values[i]);
            total += values[i];
            finite++;
        }
    }
    return json_pack("{s:o, s:o, s:s, s:o, s:o, s:o, s:I}", "name", json_text(name), "shape",
                     json_shape(tap_tensor_shape(tensor)), "dtype",
                     tap_dtype_name(tap_tensor_dtype(tensor)), "min", json_measure(low), "max",
                     json_measure(high), "mean",
                     json_measure(finite ? total / (double)finite : NAN), "non_finite",
                     (json_int_t)tap_tensor_count(tensor) - finite);
}

static tap_status summarise(const char *name, const tap_tensor *tensor, json_t *outputs) {
    tap_tensor *wide = NULL;
    TRY(tap_tensor_create(TAP_FLOAT64, tap_tensor_shape(tensor), &wide));
    tap_status status = tap_tensor_copy(tensor, wide);
    if (!status &&
        json_array_append_new(outputs, summarise_values(name, tensor, tap_tensor_data(wide)))) {
        status = fail(TAP_OUT_OF_MEMORY, "out of memory");
    }
    tap_tensor_free(wide);
    return status;
}

static tap_status run_one(runner *r, size_t index) {
    job *work = &r->work;
    TRY(read_sample(work, index));
    TRY(run_sample(work));
    if (r->dump) {
        TRY(tap_dump_end_run(r->dump));
    }
    json_t *sample = json_pack("{s:o, s:[]}", "label", json_text(work->sample->label), "outputs");
    CHECK_ALLOC(json_array_append_new(r->samples, sample) == 0);
    char subfolder[32];
    snprintf(subfolder, sizeof subfolder, "sample_%zu", index);
    for (size_t i = 0; i < tap_model_output_count(work->model); i++) {
        const char *name = tap_model_output(work->model, i)->name;
        const tap_tensor *output = tap_session_output(work->session, i);
        TRY(summarise(name, output, json_object_get(sample, "outputs")));
        if (r->folder) {
            const bool is_alone = tap_samples_count(work->samples) == 1;
            TRY(tap_folder_write_npy(r->folder, is_alone ? NULL : subfolder, name, output));
        }
    }
    return NULL;
}

static void print_output(const json_t *output) {
    tap_shape shape = {0};
    const json_t *dims = json_object_get(output, "shape");
    for (; (size_t)shape.rank < json_array_size(dims); shape.rank++) {
        shape.dims[shape.rank] = json_integer_value(json_array_get(dims, (size_t)shape.rank));
    }
    say(stdout, "  %s: %s %s", json_string_value(json_object_get(output, "name")),
        json_string_value(json_object_get(output, "dtype")), tap_shape_text(&shape).chars);
    static const char *const figures[] = {"min", "max", "mean"};
    for (size_t i = 0; i < 3; i++) {
        const json_t *figure = json_object_get(output, figures[i]);
        if (json_is_real(figure)) {
            printf(", %s %.6g", figures[i], json_real_value(figure));
        }
    }
    const json_int_t non_finite = json_integer_value(json_object_get(output, "non_finite"));
    if (non_finite) {
        printf(", %lld NaN or infinite", (long long)non_finite);
    }
    putchar('\n');
}

static tap_status print_results(const runner *r, const arguments *given) {
    const tap_session_info *info = tap_session_describe(r->work.session);
    const size_t count = json_array_size(r->samples);
    if (given->json) {
        return print_json(
            json_pack("{s:s, s:O, s:O, s:I, s:I, s:I, s:I, s:I}", "backend", info->backend,
                      "outputs", json_object_get(json_array_get(r->samples, count - 1), "outputs"),
                      "samples", r->samples, "plans_built", (json_int_t)info->plans_built,
                      "plan_hits", (json_int_t)info->plan_hits, "plans_evicted",
                      (json_int_t)info->plans_evicted, "plans_cached",
                      (json_int_t)info->plans_cached, "plan_bytes", (json_int_t)info->plan_bytes));
    }
    for (size_t s = 0; s < count; s++) {
        const json_t *sample = json_array_get(r->samples, s);
        const json_t *outputs = json_object_get(sample, "outputs");
        say(stdout, "Outputs of %s for %s:\n", target_text(info).chars,
            json_string_value(json_object_get(sample, "label")));
        for (size_t i = 0; i < json_array_size(outputs); i++) {
            print_output(json_array_get(outputs, i));
        }
    }
    return NULL;
}

static tap_status run_all(runner *r, const arguments *given) {
    job *work = &r->work;
    const char *dump_folder = given->dump_folder ? given->dump_folder : "tensortap_dump";
    if (given->dump_folder && !given->dumps) {
        return fail(TAP_INVALID, "--dump-dir has no effect alone; add --dump-intermediate-outputs");
    }
    CHECK_ALLOC(r->samples);
    TRY(open_job(given->operands[0], given, work));
    tap_options options = given->options;
    if (given->output_folder) {
        TRY(tap_folder_create(given->output_folder, &r->folder));
    }
    if (given->dumps) {
        TRY(tap_dump_create(dump_folder, &r->dump));
        options.observer = tap_dump_observer(r->dump);
    }
    TRY(tap_session_create(work->model, &options, &work->session));
    for (size_t i = 0; i < tap_samples_count(work->samples); i++) {
        TRY(run_one(r, i));
    }
    warn_of_fallback(work);
    if (r->dump) {
        TRY(tap_dump_commit(r->dump, work->model_path, tap_session_describe(work->session)));
        say(stderr, "tensortap: dumped every tensor to '%s'\n", dump_folder);
    }
    if (r->folder) {
        TRY(tap_folder_commit(r->folder));
    }
    return print_results(r, given);
}

tap_status command_run(const arguments *given, exit_status *result) {
    *result = EXIT_FINE;
    runner r = {.samples = json_array()};
    tap_status status = run_all(&r, given);
    close_job(&r.work);
    tap_dump_free(r.dump);
    tap_folder_free(r.folder);
    json_decref(r.samples);
    return status;
}
