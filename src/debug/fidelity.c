#include "debug/fidelity.h"

#include <string.h>

#include "session/edits.h"

// Wide enough to clip nothing that a calibration could have missed.
#define OPEN_RANGE 4096.0

typedef const tap_port *port_getter(const tap_model *model, size_t index);

static bool shapes_agree(const tap_shape *a, const tap_shape *b) {
    bool agree = a->rank < 0 || b->rank < 0 || a->rank == b->rank;
    for (int axis = 0; agree && axis < a->rank && axis < b->rank; axis++) {
        agree = a->dims[axis] < 0 || b->dims[axis] < 0 || a->dims[axis] == b->dims[axis];
    }
    return agree;
}

static const tap_port *find_port(const tap_model *model, port_getter *get, const char *name) {
    size_t at = 0;
    while (get(model, at) && strcmp(get(model, at)->name, name) != 0) {
        at++;
    }
    return get(model, at);
}

static tap_status check_twins(const char *role, const tap_port *port, const tap_port *original) {
    const bool types_agree = port->dtype == original->dtype || !port->dtype || !original->dtype;
    TAP_REQUIRE(types_agree && shapes_agree(&port->shape, &original->shape),
                "%s '%s' is %s %s, but %s %s in the float model", role, port->name,
                tap_dtype_name(port->dtype), tap_shape_text(&port->shape).chars,
                tap_dtype_name(original->dtype), tap_shape_text(&original->shape).chars);
    return NULL;
}

static tap_status check_inputs(const tap_model *model, const tap_model *original) {
    for (size_t i = 0; i < tap_model_input_count(model); i++) {
        const tap_port *port = tap_model_input(model, i);
        const tap_port *twin = find_port(original, tap_model_input, port->name);
        TAP_REQUIRE(twin || port->default_value, "the float model has no input '%s'", port->name);
        TAP_TRY(twin ? check_twins("input", port, twin) : NULL);
    }
    for (size_t i = 0; i < tap_model_input_count(original); i++) {
        const tap_port *port = tap_model_input(original, i);
        TAP_REQUIRE(port->default_value || find_port(model, tap_model_input, port->name),
                    "only the float model has input '%s'", port->name);
    }
    return NULL;
}

// A quantiser may rename an output, which then goes by its place.
static tap_status check_outputs(const tap_model *model, const tap_model *original) {
    const size_t count = tap_model_output_count(original);
    TAP_REQUIRE(count == tap_model_output_count(model),
                "the count of outputs is %zu, but %zu in the float model",
                tap_model_output_count(model), count);
    for (size_t i = 0; i < count; i++) {
        const tap_port *port = tap_model_output(original, i);
        const tap_port *named = find_port(model, tap_model_output, port->name);
        const tap_port *placed = tap_model_output(model, i);
        TAP_REQUIRE(named || !find_port(original, tap_model_output, placed->name),
                    "only the float model has output '%s'", port->name);
        TAP_TRY(check_twins("output", named ? named : placed, port));
    }
    return NULL;
}

static tap_status check_interface(const tap_model *model, const tap_model *original) {
    TAP_REQUIRE(!tap_model_compilation(original), "this one is a compiled file");
    TAP_TRY(check_inputs(model, original));
    return check_outputs(model, original);
}

tap_status tap_check_float_model(const tap_model *model, const tap_model *original) {
    TAP_TRY_IN(check_interface(model, original),
               "give as the float model the one that the quantised model was made from");
    return NULL;
}

static tap_status open_oracle(const tap_bench *bench, const tap_model *model,
                              const tap_graph *graph, tap_oracle **oracle) {
    static const tap_anatomy no_anatomy = {0};
    const tap_oracle_options options = {
        .is_quick = true, .threads = bench->lab->options.threads, .graph = graph};
    return tap_oracle_open(model, &no_anatomy, &options, oracle);
}

tap_status tap_blend_open(const tap_bench *bench, const tap_treatment *treatments,
                          tap_blend *blend) {
    const tap_inventory *inventory = &bench->inventory;
    tap_overrides overrides = {0};
    for (size_t i = 0; i < inventory->count; i++) {
        const tap_item *item = &inventory->items[i];
        const bool is_open = treatments[i] == TAP_UNQUANTIZED;
        tap_override widening = {TAP_WIDEN, item->result};
        if (item->rounded) {
            // Even a rounded weight is made a constant, which the tuned kernels need.
            widening.values = is_open && item->original ? item->original : item->rounded;
        } else if (treatments[i] == TAP_QUANTIZED) {
            continue;
        } else if (is_open && !item->ends_at_clip) {
            widening.factor = OPEN_RANGE;
        }
        TAP_APPEND(&blend->arena, overrides.at, overrides.count, widening);
    }
    tap_edits edits;
    TAP_TRY(tap_edit_graph(inventory->graph, overrides.at, overrides.count, &blend->arena, &edits));
    return open_oracle(bench, bench->lab->model, edits.graph, &blend->oracle);
}

void tap_blend_close(tap_blend *blend) {
    tap_oracle_close(blend->oracle);
    tap_arena_release(&blend->arena);
    *blend = (tap_blend){0};
}

static tap_status note_extremes(void *user, const char *name, tap_tensor *tensor) {
    tap_item *item = tap_map_get_name(user, name);
    for (size_t i = 0, count = item ? tap_tensor_count(tensor) : 0; i < count; i++) {
        const double value = tap_real_at(tensor, i);
        item->least = value < item->least ? value : item->least;
        item->most = value > item->most ? value : item->most;
    }
    return NULL;
}

static tap_status find_extremes(tap_bench *bench, tap_blend *blend) {
    const tap_inventory *inventory = &bench->inventory;
    tap_treatment *none = TAP_NEW(&bench->arena, tap_treatment, inventory->count);
    TAP_CHECK_ALLOC(none);
    TAP_TRY(tap_blend_open(bench, none, blend));
    tap_map by_result = {0};
    for (tap_item *item = inventory->items; item != inventory->items + inventory->count; item++) {
        TAP_TRY(tap_map_put_name(&by_result, &bench->arena, item->result, item));
    }
    for (size_t i = 0; i < tap_samples_count(bench->lab->samples); i++) {
        const tap_sample *sample = NULL;
        TAP_TRY(tap_samples_read(bench->lab->samples, i, &sample));
        TAP_TRY(tap_oracle_run(blend->oracle, sample, note_extremes, &by_result, NULL));
    }
    return NULL;
}

tap_status tap_bench_open(tap_bench *bench) {
    const tap_model *original = bench->lab->settings.float_model;
    TAP_TRY_IN(open_oracle(bench, original, NULL, &bench->original), "the float model");
    TAP_TRY(tap_take_inventory(bench->lab, &bench->arena, &bench->inventory));
    tap_blend blend = {0};
    tap_status status = find_extremes(bench, &blend);
    tap_blend_close(&blend);
    return status;
}

void tap_bench_close(tap_bench *bench) {
    tap_oracle_close(bench->original);
    tap_arena_release(&bench->arena);
}

static void worsen(tap_fidelity *fidelity, double snr_db, double max_error, size_t sample) {
    fidelity->worst_sample = snr_db < fidelity->snr_db ? sample : fidelity->worst_sample;
    fidelity->snr_db = fmin(fidelity->snr_db, snr_db);
    fidelity->max_error = fmax(fidelity->max_error, max_error);
}

void tap_fidelity_add(tap_fidelity *fidelity, const tap_trace *outputs, const tap_trace *right,
                      size_t sample) {
    bool has_floats = false;
    for (size_t i = 0; i < right->count; i++) {
        has_floats |= tap_dtype_is_float(right->records[i]->tensor.dtype);
    }
    for (size_t i = 0; i < right->count; i++) {
        const tap_record *expected = right->records[i];
        const tap_record *actual = tap_trace_find(outputs, expected->name);
        actual = actual || i >= outputs->count ? actual : outputs->records[i];
        if (has_floats && !tap_dtype_is_float(expected->tensor.dtype)) {
            continue;
        }
        tap_metrics metrics = {.mismatched = !actual};
        if (actual) {
            tap_metrics_add(&metrics, &actual->tensor, &expected->tensor, true);
        }
        if (metrics.mismatched) {
            worsen(fidelity, -INFINITY, INFINITY, sample);
        } else {
            worsen(fidelity, tap_metrics_snr_db(&metrics), tap_metrics_max_error(&metrics), sample);
        }
    }
}

tap_status tap_answer_sample(const tap_bench *bench, tap_oracle *oracle, size_t sample,
                             tap_answers *answers) {
    const tap_sample *inputs = NULL;
    TAP_TRY(tap_samples_read(bench->lab->samples, sample, &inputs));
    TAP_TRY_IN(tap_oracle_run(oracle, inputs, NULL, NULL, answers), "the %s model",
               oracle == bench->original ? "float" : "quantised");
    return NULL;
}

static tap_status add_against(const tap_bench *bench, const tap_trace *outputs, tap_oracle *right,
                              size_t sample, tap_fidelity *fidelity) {
    tap_answers answers = {0};
    tap_status status = tap_answer_sample(bench, right, sample, &answers);
    if (!status) {
        tap_fidelity_add(fidelity, outputs, &answers.outputs, sample);
    }
    tap_answers_release(&answers);
    return status;
}

tap_status tap_measure_blend(const tap_bench *bench, const tap_treatment *treatments,
                             tap_oracle *right, tap_fidelity *fidelity) {
    tap_blend blend = {0};
    *fidelity = TAP_PERFECT;
    tap_status status = tap_blend_open(bench, treatments, &blend);
    for (size_t i = 0; i < tap_samples_count(bench->lab->samples) && !status; i++) {
        tap_answers answers = {0};
        status = tap_answer_sample(bench, blend.oracle, i, &answers);
        status = status ? status : add_against(bench, &answers.outputs, right, i, fidelity);
        tap_answers_release(&answers);
    }
    tap_blend_close(&blend);
    return status;
}

static tap_status add_outcome(const tap_bench *bench, const tap_outcome *outcome, tap_oracle *other,
                              size_t sample, tap_target_fidelity *result) {
    if (outcome->breakdown) {
        worsen(&result->to_original, -INFINITY, INFINITY, sample);
        worsen(&result->to_other, -INFINITY, INFINITY, sample);
        return NULL;
    }
    result->partitions = outcome->info.partitions;
    result->crossing_bytes = outcome->info.crossing_bytes;
    TAP_TRY(add_against(bench, &outcome->outputs, bench->original, sample, &result->to_original));
    return other ? add_against(bench, &outcome->outputs, other, sample, &result->to_other) : NULL;
}

tap_status tap_measure_target(const tap_bench *bench, const tap_trial *trial, tap_oracle *other,
                              tap_target_fidelity *result) {
    const tap_lab *lab = bench->lab;
    tap_arena scratch = {0};
    tap_target *target = NULL;
    bool is_broken = false;
    *result = (tap_target_fidelity){TAP_PERFECT, TAP_PERFECT};
    tap_status status = tap_trial_open(lab, trial, &scratch, &target);
    for (size_t i = 0; i < tap_samples_count(lab->samples) && !status && !is_broken; i++) {
        tap_outcome outcome = {0};
        status = tap_trial_step(lab, trial, target, i, &outcome);
        status = status ? status : add_outcome(bench, &outcome, other, i, result);
        is_broken = outcome.breakdown != NULL;
        tap_outcome_release(&outcome);
    }
    tap_target_close(target);
    tap_arena_release(&scratch);
    return status;
}
