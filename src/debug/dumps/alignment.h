// One run on the host that lines its tensors up with the nameless ones of a dump.
//
// Each tensor that is recognised takes the host's place, so errors do not build up, and whatever a
// sound layer gave is recognised by its values however wrong its inputs were.

#ifndef TAP_DEBUG_DUMPS_ALIGNMENT_H
#define TAP_DEBUG_DUMPS_ALIGNMENT_H

#include "debug/dumps/foreign.h"

#define TAP_UNPAIRED SIZE_MAX

enum { TAP_LAYOUT_COUNT = 2 };

// A tensor of the dump.
typedef struct tap_dump_tensor {
    tap_tensor tensor; // in its stored shape
    tap_tensor fingerprint;
} tap_dump_tensor;

// A tensor of the host's.
typedef struct tap_reference_tensor {
    const tap_value *value;
    tap_dtype dtype;
    tap_shape shape;
    tap_tensor fingerprints[TAP_LAYOUT_COUNT]; // if it were stored in each layout
    size_t dump_tensor;                        // or TAP_UNPAIRED
} tap_reference_tensor;

typedef struct tap_pairing {
    size_t reference_tensor; // or TAP_UNPAIRED
    tap_layout layout;
    bool is_guess; // it holds whatever the values are
} tap_pairing;

// Starts zeroed.
typedef struct tap_alignment {
    tap_arena arena;
    tap_pairing *pairings;                   // by dump tensor
    tap_reference_tensor *reference_tensors; // in the order of the run
    size_t reference_tensor_count;
    double score; // grows with the number of pairings by value, and with their closeness
} tap_alignment;

// Sets the fingerprint of a dump tensor from its elements.
TAP_MUST_USE tap_status tap_fingerprint_dump_tensor(tap_dump_tensor *dump_tensor, tap_arena *arena);
// Whether the type and the shape of a dump's tensor allow the pairing.
bool tap_pairing_fits(const tap_tensor *dumped, const tap_reference_tensor *reference_tensor,
                      tap_layout layout);
// As tap_misfit, but NaN if the type or the shape rules the pairing out.
double tap_pairing_misfit(const tap_dump_tensor *dump_tensor,
                          const tap_reference_tensor *reference_tensor, tap_layout layout);
// The dump tensor's data, as the tensor that it is paired with.
tap_tensor tap_paired_tensor(const tap_dump_tensor *dump_tensor,
                             const tap_reference_tensor *reference_tensor, tap_layout layout);

// Keeps the guesses among `given`, which has one pairing for each dump tensor, and pairs the other
// dump tensors by value. It replaces what the alignment held.
TAP_MUST_USE tap_status tap_align(const tap_recognition *task, const tap_dump_tensor *dump_tensors,
                                  size_t count, const tap_pairing *given, tap_alignment *alignment);

#endif
