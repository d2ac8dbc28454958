// Weights in the form that a kernel wants, made once and shared by every plan and session.

#ifndef TAP_PLAN_WEIGHTS_H
#define TAP_PLAN_WEIGHTS_H

#include "graph/graph.h"

typedef struct tap_weight_store tap_weight_store;

typedef struct tap_packing tap_packing;

enum { TAP_MAX_PACKING_KEY_BYTES = 512, TAP_MAX_EXTRA_INPUTS = 3 };

// `source` and the extra inputs may have any alignment.
typedef void tap_packer(const tap_packing *packing, const tap_tensor *source, void *packed);

// Two packings with the same function, packing key and extra inputs must give the same bytes.
struct tap_packing {
    tap_packer *pack;
    size_t bytes;
    const void *packing_key; // compared as bytes, so it has no padding
    size_t packing_key_bytes;
    const tap_value *extra_inputs[TAP_MAX_EXTRA_INPUTS]; // other constants that it reads, or NULL
    // If it has several parts, threads share them: each call is to pack those from `begin` to
    // `end`.
    size_t parts;
    size_t begin;
    size_t end;
};

TAP_MUST_USE tap_status tap_weight_store_create(tap_weight_store **store);
void tap_weight_store_free(tap_weight_store *store);

// Whether all that a packing reads is weights, so that its result lives as long as the store.
bool tap_is_stored(const tap_value *constant, const tap_packing *packing);

// Packs a constant, from any thread. A weight is packed once, into the store, and its mapped pages
// are released; a value that one plan folded is packed into that plan's `arena`.
TAP_MUST_USE tap_status tap_store_packed(tap_weight_store *store, tap_threads *threads,
                                         const tap_value *constant, const tap_packing *packing,
                                         tap_arena *arena, const void **packed);

#endif
