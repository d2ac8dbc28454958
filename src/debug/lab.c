#include "debug/lab.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/sized.h"
#include "debug/weights.h"

tap_status tap_read_debug_options(const tap_debug_options *given, tap_debug_options *settings) {
    enum { DEFAULT_TIME_LIMIT = 600 };
    TAP_TRY(TAP_READ_SIZED(tap_debug_options, given, settings));
    settings->time_limit = settings->time_limit > 0 ? settings->time_limit : DEFAULT_TIME_LIMIT;
    return NULL;
}

tap_status tap_lab_open(tap_lab *lab) {
    TAP_REQUIRE(!tap_model_compilation(lab->model),
                "a compiled file has no nodes to replay; give the model that it came from");
    TAP_TRY(tap_anatomy_read(lab->model, &lab->anatomy));
    const tap_oracle_options plain = {.threads = 1,
                                      .overrides = lab->options.overrides,
                                      .override_count = lab->options.override_count};
    TAP_TRY(tap_oracle_open(lab->model, &lab->anatomy, &plain, &lab->reference));
    lab->judge = lab->reference;
    return NULL;
}

// The bits of the coarsest type that the target held any of the model's real numbers in.
static size_t fewest_bits(const tap_outcome *outcome) {
    size_t fewest = outcome->info.precision ? tap_dtype_bits(outcome->info.precision) : 32;
    for (size_t i = 0; i < outcome->taps.count; i++) {
        const tap_tensor *tensor = &outcome->taps.records[i]->tensor;
        if (tap_dtype_is_float(tensor->dtype)) {
            fewest = tap_min_size(fewest, tap_dtype_bits(tensor->storage.dtype));
        }
    }
    return outcome->info.weights ? tap_min_size(fewest, 8) : fewest;
}

tap_status tap_lab_calibrate(tap_lab *lab, const tap_outcome *outcome) {
    if (lab->exact) {
        return NULL;
    }
    const size_t quantized = lab->anatomy.quantized_bits;
    const size_t bits = tap_min_size(fewest_bits(outcome), quantized ? quantized : 32);
    const double usual = bits > 16 ? 1e-3 : bits > 8 ? 1e-2 : 5e-2;
    lab->bound = lab->settings.max_error > 0 ? lab->settings.max_error : usual;
    lab->threshold = fmin(lab->bound, fmin(usual, 1e-2)) * 0.8;
    const tap_session_info *info = &outcome->info;
    const bool doubts_kernels = info->precision == TAP_FLOAT32 && !info->weights;
    tap_oracle_options options = {.is_quick = !doubts_kernels,
                                  .threads = info->threads,
                                  .overrides = lab->options.overrides,
                                  .override_count = lab->options.override_count};
    TAP_TRY(tap_oracle_open(lab->model, &lab->anatomy, &options, &lab->exact));
    lab->judge = lab->exact;
    TAP_TRY(tap_round_weights(lab->model, outcome, &lab->weights, &options.graph));
    if (!options.graph) {
        lab->faithful = lab->exact;
        return NULL;
    }
    return tap_oracle_open(lab->model, &lab->anatomy, &options, &lab->faithful);
}

void tap_lab_close(tap_lab *lab) {
    if (lab->faithful != lab->exact) {
        tap_oracle_close(lab->faithful);
    }
    tap_oracle_close(lab->exact);
    tap_oracle_close(lab->reference);
    tap_arena_release(&lab->weights);
    tap_anatomy_release(&lab->anatomy);
}

void tap_lab_announce(const tap_lab *lab, const char *format, ...) {
    if (lab->settings.on_progress) {
        tap_text text;
        va_list list;
        va_start(list, format);
        vsnprintf(text.chars, sizeof text.chars, format, list);
        va_end(list);
        lab->settings.on_progress(lab->settings.user, text.chars);
    }
}
