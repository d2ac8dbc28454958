// How near a quantised model comes to its float original: on the host with any choice of its
// tensors quantised, and on the target.

#ifndef TAP_DEBUG_QUANTIZED_FIDELITY_H
#define TAP_DEBUG_QUANTIZED_FIDELITY_H

#include <math.h>

#include "debug/quantized/inventory.h"
#include "debug/search/trial.h"

// Of the worst part of the worst output in the worst sample. Integer outputs count only if there
// are no others.
typedef struct tap_fidelity {
    double snr_db;
    double max_error;
    size_t worst_sample;
    size_t worst_output;
    double part_peak; // if that part is far smaller than its output; otherwise 0
} tap_fidelity;

// The two models side by side. Start with `context` set. It must be closed even after a failure.
typedef struct tap_model_pair {
    const tap_debug_context *context;
    tap_arena arena;
    tap_inventory inventory;
    tap_replayer *original; // the float model
} tap_model_pair;

// Takes the inventory, with each activation's extremes over all samples. The float model has passed
// tap_check_float_model.
TAP_MUST_USE tap_status tap_model_pair_open(tap_model_pair *models);
void tap_model_pair_close(tap_model_pair *models);

// The model on the host, with only some of the inventory's items quantised. Starts zeroed.
typedef struct tap_mixed_model {
    tap_arena arena;
    tap_replayer *replayer;
} tap_mixed_model;

typedef enum tap_treatment {
    TAP_UNQUANTIZED, // a weight with no original stays rounded
    TAP_CLAMPED,     // to its range, but not rounded
    TAP_QUANTIZED,
} tap_treatment;

// `treatments` has an entry for each item. Close the mixed model even after a failure.
TAP_MUST_USE tap_status tap_mixed_model_open(const tap_model_pair *models,
                                             const tap_treatment *treatments,
                                             tap_mixed_model *mixed);
void tap_mixed_model_close(tap_mixed_model *mixed);

// Adds one sample's outputs to a fidelity that started as TAP_PERFECT.
TAP_MUST_USE tap_status tap_fidelity_add(tap_fidelity *fidelity, const tap_trace *outputs,
                                         const tap_trace *right, size_t sample);
#define TAP_PERFECT ((tap_fidelity){INFINITY})

// Release the answers even after a failure.
TAP_MUST_USE tap_status tap_answer_sample(const tap_model_pair *models, tap_replayer *replayer,
                                          size_t sample, tap_expected_outputs *answers);
// Measures a mixed model against another replayer, over every sample.
TAP_MUST_USE tap_status tap_measure_mixed_model(const tap_model_pair *models,
                                                const tap_treatment *treatments,
                                                tap_replayer *right, tap_fidelity *fidelity);

// The target's fidelity over every sample. After a target failure it is the worst possible.
typedef struct tap_target_fidelity {
    tap_fidelity to_original;
    tap_fidelity to_other;
    size_t partitions;
    size_t crossing_bytes;
} tap_target_fidelity;

// Measures the trial's target against the float model, and against `other` unless that is NULL.
TAP_MUST_USE tap_status tap_measure_target(const tap_model_pair *models, const tap_trial *trial,
                                           tap_replayer *other, tap_target_fidelity *result);

#endif
