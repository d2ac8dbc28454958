#include "report.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "print.h"

#define DEFAULT_FOLDER "tensortap_debug"

enum { TABLE_ROWS = 5, MOST_DEFAULT_FOLDERS = 9 };

static void print_progress(void *user, const char *text) {
    (void)user;
    say(stderr, "tensortap: %s\n", text);
}

tap_debug_options debug_settings(const arguments *given) {
    return (tap_debug_options){
        .size = sizeof(tap_debug_options),
        .max_error = fmax(given->max_error, 0),
        .max_memory = given->max_memory_mb > 0 ? (size_t)given->max_memory_mb << 20 : 0,
        .time_limit = fmax(given->time_limit, 0),
        .on_progress = print_progress,
    };
}

// The caller frees the list of inputs, even after a failure.
static tap_status list_inputs(const arguments *given, tap_report_place *place) {
    const char **inputs =
        (const char **)calloc(given->operand_count + given->source.item_count + 1, sizeof *inputs);
    *place = (tap_report_place){sizeof *place,   given->output, inputs, 0, given->source.input_list,
                                given->overrides};
    TAP_CHECK_ALLOC(inputs);
    for (size_t i = 0; i < given->operand_count; i++) {
        inputs[place->input_count++] = given->operands[i];
    }
    for (size_t i = 0; i < given->source.item_count; i++) {
        inputs[place->input_count++] = given->source.items[i];
    }
    if (given->float_model) {
        inputs[place->input_count++] = given->float_model;
    }
    return NULL;
}

tap_status check_report_folder(const arguments *given) {
    tap_report_place place;
    tap_status status = list_inputs(given, &place);
    status = status || !place.folder ? status : tap_report_check_place(&place);
    free((void *)place.inputs);
    return status;
}

// To debug the reproducer of the last report is natural, and must not destroy it.
static void choose_default_folder(tap_report_place *place, tap_text *name) {
    *name = (tap_text){DEFAULT_FOLDER};
    place->folder = name->chars;
    for (int next = 2; next <= MOST_DEFAULT_FOLDERS; next++) {
        tap_status clash = tap_report_check_place(place);
        if (!clash) {
            return;
        }
        tap_status_free(clash);
        snprintf(name->chars, sizeof name->chars, DEFAULT_FOLDER "_%d", next);
    }
}

// Layers that are worse than their number format explains come first, and then by own error.
static bool is_worse(const tap_layer_error *a, const tap_layer_error *b) {
    if (a->is_anomalous != b->is_anomalous) {
        return a->is_anomalous;
    }
    return a->own > b->own;
}

static size_t find_worst_layers(const tap_report *report, const tap_layer_error **worst) {
    size_t count = 0;
    for (size_t i = 0; i < report->layer_count; i++) {
        const tap_layer_error *layer = &report->layers[i];
        if (!(layer->own > 0)) {
            continue;
        }
        size_t at = count;
        for (; at > 0 && is_worse(layer, worst[at - 1]); at--) {
            worst[at] = worst[at - 1];
        }
        worst[at] = layer;
        count += count < TABLE_ROWS;
    }
    return count;
}

static void print_error(double error, int width) {
    if (isinf(error)) {
        printf("  %*s", width, "unbounded");
    } else {
        printf("  %*.1e", width, error);
    }
}

static void print_worst_layers(const tap_report *report) {
    const tap_layer_error *worst[TABLE_ROWS + 1]; // the last is the one that has dropped out
    const size_t count = find_worst_layers(report, worst);
    int name_width = widen(0, "Worst layers");
    int op_width = widen(0, "op");
    for (size_t i = 0; i < count; i++) {
        name_width = widen(name_width, worst[i]->layer.name);
        op_width = widen(op_width, worst[i]->layer.op);
    }
    if (count) {
        printf("\n%-*s  %-*s  %9s  %9s  %11s\n", name_width, "Worst layers", op_width, "op",
               "own error", "expected", "accumulated");
    }
    for (size_t i = 0; i < count; i++) {
        say_inline(stdout, worst[i]->layer.name, name_width);
        say(stdout, "  %-*s", op_width, worst[i]->layer.op);
        print_error(worst[i]->own, 9);
        print_error(worst[i]->expected, 9);
        print_error(worst[i]->accumulated, 11);
        putchar('\n');
    }
}

static tap_status print_report(const tap_report *report, const char *folder, bool as_json) {
    if (as_json) {
        char *text = NULL;
        TAP_TRY(tap_report_json(report, folder, &text));
        puts(text);
        free(text);
        return NULL;
    }
    TAP_TRY(tap_report_describe(report, folder, print_line, NULL));
    print_worst_layers(report);
    return NULL;
}

tap_status present_report(const arguments *given, const tap_report *report, exit_status *result) {
    const bool is_healthy = report->verdict == TAP_VERDICT_HEALTHY;
    *result = is_healthy ? EXIT_FINE : EXIT_MISMATCH;
    tap_report_place place;
    tap_text default_folder;
    tap_status status = list_inputs(given, &place);
    if (!status && !place.folder && (!is_healthy || report->fix)) {
        choose_default_folder(&place, &default_folder);
    }
    if (!status && place.folder) {
        status = tap_report_save(report, &place);
    }
    free((void *)place.inputs);
    if (!status) {
        return print_report(report, place.folder, given->json);
    }
    // The findings may have taken minutes, so people get them even if the files do not.
    tap_status_free(given->json ? NULL : print_report(report, NULL, false));
    return status;
}
