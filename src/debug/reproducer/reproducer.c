// Tries the layer alone, then with each layer just before it, and then with ever more of them.

#include "debug/reproducer/reproducer.h"

#include <math.h>

#include "debug/reproducer/case_files.h"
#include "debug/verdict.h"
#include "session/model.h"

enum { MOST_NEIGHBOURS = 3, DEEPEST = 16 };

typedef struct search {
    tap_scene scene;
    tap_report *report;
    tap_arena arena;
    tap_value_list results;
    tap_value_list opened;
    bool seeks_breakdown;
    bool needs_finite_answers;
    double max_error; // that a reproducer must miss
    bool is_found;
} search;

static tap_status check_finite(const tap_tensor *tensor, tap_arena *arena, bool *is_finite) {
    tap_tensor plain;
    TAP_TRY(tap_tensor_as_plain(tensor, arena, &plain));
    const size_t count = tap_tensor_count(&plain);
    for (size_t i = 0; i < count && *is_finite; i++) {
        *is_finite = isfinite(tap_real_at(&plain, i));
    }
    return NULL;
}

static tap_status judge(search *s, tap_specimen *specimen) {
    s->is_found = s->seeks_breakdown ? specimen->breakdown != NULL : specimen->error > s->max_error;
    // If even ONNX makes an infinity of these inputs, the harm was done before them.
    if (s->is_found && s->needs_finite_answers) {
        TAP_TRY(check_finite(&specimen->right.outputs.records[0]->tensor, &specimen->arena,
                             &s->is_found));
    }
    return s->is_found ? tap_specimen_publish(s->scene.lab, specimen, s->max_error, s->report)
                       : NULL;
}

static tap_status try_cutout(search *s, const tap_cutout *cutout) {
    const tap_lab *lab = s->scene.lab;
    tap_specimen specimen = {cutout};
    tap_lab_announce(lab, "trying a reproducer");
    tap_status status = tap_specimen_try(lab, &specimen, &s->report->search_builds);
    status = status ? status : judge(s, &specimen);
    tap_specimen_release(&specimen);
    return status;
}

static tap_status open_values(search *s, tap_value_list values) {
    for (size_t i = 0; i < values.count; i++) {
        TAP_APPEND(&s->arena, s->opened.at, s->opened.count, values.at[i]);
    }
    return NULL;
}

static tap_status compute_fixed_values(search *s, tap_value_list fixed) {
    tap_cutout arithmetic;
    TAP_TRY(tap_cut_out(&s->scene, fixed, (tap_value_list){0}, &s->arena, &arithmetic));
    tap_specimen specimen = {&arithmetic};
    tap_status status = tap_specimen_solve(s->scene.lab, &specimen);
    for (size_t i = 0; i < specimen.right.outputs.count && !status; i++) {
        const tap_record *record = specimen.right.outputs.records[i];
        status = tap_trace_add(&s->scene.computed,
                               &(tap_event){record->name, false, &record->tensor, record->layer});
    }
    tap_specimen_release(&specimen);
    return status;
}

// Shape arithmetic would bring in tensors that only lend their shapes, so it becomes constants.
static tap_status cut(search *s, tap_cutout *cutout) {
    TAP_TRY(tap_cut_out(&s->scene, s->results, s->opened, &s->arena, cutout));
    if (!cutout->reads_shapes) {
        return NULL;
    }
    TAP_TRY(compute_fixed_values(s, cutout->fixed));
    return tap_cut_out(&s->scene, s->results, s->opened, &s->arena, cutout);
}

static tap_status try_each_neighbour(search *s, tap_value_list edges) {
    for (size_t i = 0; i < tap_min_size(edges.count, MOST_NEIGHBOURS) && !s->is_found; i++) {
        tap_cutout cutout;
        TAP_TRY(open_values(s, (tap_value_list){&edges.at[i], 1}));
        TAP_TRY(cut(s, &cutout));
        s->opened.count--;
        TAP_TRY(try_cutout(s, &cutout));
    }
    return NULL;
}

static tap_status grow(search *s) {
    tap_cutout cutout;
    TAP_TRY(cut(s, &cutout));
    TAP_TRY(try_cutout(s, &cutout));
    if (cutout.edges.count > 1) {
        TAP_TRY(try_each_neighbour(s, cutout.edges));
    }
    for (size_t depth = 1; depth <= DEEPEST && cutout.edges.count && !s->is_found; depth++) {
        TAP_TRY(open_values(s, cutout.edges));
        TAP_TRY(cut(s, &cutout));
        const bool is_power_of_two = (depth & (depth - 1)) == 0;
        if (is_power_of_two || !cutout.edges.count) {
            TAP_TRY(try_cutout(s, &cutout));
        }
    }
    TAP_REQUIRE(s->is_found, "it does not fail alone, or with the layers just before it");
    return NULL;
}

// Has the search end at `value`, or at the end of the conversions that follow it.
static tap_status add_result(search *s, const tap_value *value, bool is_quantized) {
    const tap_value *last =
        is_quantized ? tap_after_quantization(s->scene.lab->model, value) : value;
    TAP_APPEND(&s->arena, s->results.at, s->results.count, last);
    return open_values(s, (tap_value_list){&value, 1});
}

// Consumes `status`. A report without a reproducer is still a report.
static tap_status finish(search *s, const char *node, tap_status status) {
    tap_arena_release(&s->arena);
    tap_trace_release(&s->scene.computed);
    if (!status || tap_status_code(status) == TAP_OUT_OF_MEMORY) {
        return status;
    }
    tap_status noted = tap_report_note(s->scene.lab, s->report, "'%s' has no reproducer: %s", node,
                                       tap_status_message(status));
    tap_status_free(status);
    return noted;
}

static bool is_in_main_graph(const tap_model *model, const tap_value *value) {
    TAP_EACH_NODE (node, model->source.graph) {
        if (node == value->producer) {
            return true;
        }
    }
    return false;
}

#define INSIDE_A_BODY "it is inside the body of an If, Loop or Scan"

// A layer may spoil the outputs while its own error is within their bound.
static tap_status choose_bound(const tap_lab *lab, const tap_suspect *suspect, double *max_error) {
    const tap_tolerance any = {.uses_max_error = true, .max_error = INFINITY};
    tap_comparison own;
    TAP_TRY(tap_compare(&suspect->actual, &suspect->right, &any, &own));
    *max_error = lab->bound;
    if (own.passed && own.max_error > 0 && own.max_error < 2 * lab->bound) {
        const double unit = pow(10, floor(log10(own.max_error / 2)));
        *max_error = floor(own.max_error / 2 / unit) * unit;
    }
    return NULL;
}

static tap_status reproduce_suspect(search *s, size_t sample, const tap_suspect *suspect) {
    const tap_lab *lab = s->scene.lab;
    const tap_record *record = suspect->finding->record;
    const tap_value *value = tap_map_get_name(&lab->anatomy.values, record->name);
    TAP_REQUIRE(value && is_in_main_graph(lab->model, value), INSIDE_A_BODY);
    const tap_tensor *stored = &record->tensor;
    TAP_TRY(add_result(s, value, stored->storage.scale != 0 || !tap_dtype_is_float(stored->dtype)));
    const tap_record *reference = suspect->finding->reference;
    s->needs_finite_answers = reference != NULL;
    TAP_TRY(reference ? check_finite(&reference->tensor, &s->arena, &s->needs_finite_answers)
                      : NULL);
    TAP_TRY(choose_bound(lab, suspect, &s->max_error));
    TAP_TRY(tap_samples_read(lab->samples, sample, &s->scene.sample));
    return grow(s);
}

tap_status tap_make_reproducer(const tap_lab *lab, tap_survey *survey, const tap_suspect *suspect,
                               tap_report *report) {
    search s = {{lab, &survey->outcome.taps}, report};
    tap_status status = reproduce_suspect(&s, survey->sample, suspect);
    return finish(&s, suspect->finding->record->layer.name, status);
}

static tap_status keep_tensor(void *trace, const char *name, tap_tensor *tensor) {
    return tap_trace_add(trace, &(tap_event){name, false, tensor, {.backend = "reference"}});
}

static tap_status reproduce_crash(search *s, const tap_source *source, size_t sample,
                                  tap_trace *trace) {
    const tap_lab *lab = s->scene.lab;
    const tap_node *last = NULL;
    TAP_EACH_NODE (node, lab->model->source.graph) {
        last = node->origin.count && node->origin.sources[0] == source ? node : last;
    }
    TAP_REQUIRE(last, INSIDE_A_BODY);
    for (size_t i = 0; i < last->output_count; i++) {
        TAP_TRY(last->outputs[i]->is_helper ? NULL : add_result(s, last->outputs[i], true));
    }
    TAP_TRY(tap_samples_read(lab->samples, sample, &s->scene.sample));
    TAP_TRY(tap_oracle_run(lab->reference, s->scene.sample, keep_tensor, trace, NULL));
    return grow(s);
}

tap_status tap_make_crash_reproducer(const tap_lab *lab, const tap_source *node, size_t sample,
                                     tap_report *report) {
    // The lab has no bound until the target has run. Any that suits 16 bits will show a crash.
    const double max_error = lab->bound > 0 ? lab->bound : 1e-2;
    tap_trace trace = {0};
    search s = {{lab, &trace}, report, .seeks_breakdown = true, .max_error = max_error};
    tap_status status = reproduce_crash(&s, node, sample, &trace);
    tap_trace_release(&trace);
    return finish(&s, node->name, status);
}
