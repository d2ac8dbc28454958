#include <stdlib.h>
#include <string.h>

#include "job.h"
#include "print.h"

static const char *const verdicts[] = {
    [TAP_VERDICT_HEALTHY] = "healthy",
    [TAP_VERDICT_INCONCLUSIVE] = "inconclusive",
};

static json_t *json_layer(const tap_layer_error *error) {
    json_t *sources = json_array();
    for (size_t i = 0; i < error->layer.source_count; i++) {
        json_array_append_new(sources, json_text(error->layer.sources[i]->name));
    }
    return json_pack("{s:o, s:s, s:o, s:o, s:s, s:o, s:o, s:o, s:o, s:I, s:I}", "node",
                     json_text(error->layer.name), "op", error->layer.op, "tensor",
                     json_text(error->tensor), "sources", sources, "backend", error->layer.backend,
                     "shape", json_shape(&error->shape), "max_error",
                     json_measure(error->max_error), "snr_db", json_measure(error->snr_db),
                     "cosine", json_measure(error->cosine), "masked", (json_int_t)error->masked,
                     "mismatched", (json_int_t)error->mismatched);
}

static json_t *json_report(const tap_report *report) {
    json_t *layers = json_array();
    for (size_t i = 0; i < report->layer_count; i++) {
        json_array_append_new(layers, json_layer(&report->layers[i]));
    }
    json_t *outputs = json_array();
    for (size_t i = 0; i < report->output_count; i++) {
        const tap_output_error *output = &report->outputs[i];
        json_array_append_new(outputs,
                              json_pack("{s:o, s:b, s:o, s:I}", "name", json_text(output->name),
                                        "passed", output->comparison.passed, "max_error",
                                        json_measure(output->comparison.max_error), "worst_sample",
                                        (json_int_t)output->worst_sample));
    }
    return json_pack("{s:s, s:[], s:n, s:I, s:s, s:f, s:I, s:o, s:o}", "verdict",
                     verdicts[report->verdict], "culprits", "fix", "target_builds",
                     (json_int_t)report->target_builds, "backend", report->target.backend,
                     "max_error_bound", report->max_error, "fallback_nodes",
                     (json_int_t)report->fallback_count, "outputs", outputs, "layers", layers);
}

static void print_layers(const tap_report *report) {
    int width = widen(0, "tensor");
    int op_width = widen(0, "op");
    for (size_t i = 0; i < report->layer_count; i++) {
        width = widen(width, report->layers[i].tensor);
        op_width = widen(op_width, report->layers[i].layer.op);
    }
    printf("%-*s  %-*s  %-4s  %9s  %6s  %8s\n", width, "tensor", op_width, "op", "on", "max error",
           "SNR dB", "cosine");
    for (size_t i = 0; i < report->layer_count; i++) {
        const tap_layer_error *e = &report->layers[i];
        say(stdout, "%-*s  %-*s  %-4s  %9.2e  %6.1f  %8.6f", width, e->tensor, op_width,
            e->layer.op, e->layer.backend, e->max_error, e->snr_db, e->cosine);
        if (e->masked) {
            printf("  %zu masked", e->masked);
        }
        if (e->mismatched) {
            printf("  %zu NOT COMPARABLE (NaN, infinity or shape)", e->mismatched);
        }
        putchar('\n');
    }
}

static void print_verdict(const tap_report *report) {
    printf("\nAccumulated error of %s against the reference, in %zu layers.\n",
           target_text(&report->target).chars, report->layer_count);
    if (report->fallback_count) {
        printf("%zu nodes ran on the CPU instead, which shows nothing about the NPU.\n",
               report->fallback_count);
    }
    for (size_t i = 0; i < report->output_count; i++) {
        const tap_output_error *output = &report->outputs[i];
        if (output->comparison.passed) {
            say(stdout, "Output '%s': max error %.2e, within %.2g.\n", output->name,
                output->comparison.max_error, report->max_error);
        } else {
            say(stdout, "Output '%s', sample %zu: %s.\n", output->name, output->worst_sample,
                output->comparison.reason.chars);
        }
    }
    printf("Verdict: %s%s.\n", verdicts[report->verdict],
           report->verdict == TAP_VERDICT_HEALTHY
               ? ""
               : "; look in the table for where the error jumps");
}

static tap_status save(tap_folder *folder, const tap_report *report) {
    char *text = NULL;
    TRY(format_json(json_report(report), &text));
    tap_status status = tap_folder_write(folder, "debug.json", text, strlen(text));
    free(text);
    return status ? status : tap_folder_commit(folder);
}

static tap_status debug(job *work, const arguments *given, tap_folder **folder,
                        tap_report **report) {
    TRY(open_job(given->operands[0], given, work));
    TRY(read_sample(work, 0));
    if (given->output) {
        TRY(tap_folder_create(given->output, folder));
    }
    TRY(tap_debug(work->model, &given->options, work->samples, given->max_error, report));
    if (*folder) {
        TRY(save(*folder, *report));
    }
    if (given->json) {
        return print_json(json_report(*report));
    }
    print_layers(*report);
    print_verdict(*report);
    return NULL;
}

tap_status command_debug(const arguments *given, exit_status *result) {
    job work = {0};
    tap_folder *folder = NULL;
    tap_report *report = NULL;
    tap_status status = debug(&work, given, &folder, &report);
    *result = report && report->verdict == TAP_VERDICT_HEALTHY ? EXIT_FINE : EXIT_MISMATCH;
    tap_report_free(report);
    tap_folder_free(folder);
    close_job(&work);
    return status;
}
