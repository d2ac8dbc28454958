// The tensors that a QDQ model quantises, and what each would be if it did not.
//
// Nothing here depends on names in the float model. A weight's original is the constant there,
// with or without BatchNormalization folded in, that has as many elements and the nearest values.

#ifndef TAP_DEBUG_QUANTIZED_INVENTORY_H
#define TAP_DEBUG_QUANTIZED_INVENTORY_H

#include "debug/context.h"
#include "passes/widen.h"

typedef struct tap_item {
    const char *name;       // as the user knows it: before quantising, or as stored for a weight
    const char *result;     // the name of its dequantised form
    const tap_source *node; // that writes it or, for a weight or an input, reads it
    double step;            // the largest, if there are several
    // Of an activation:
    tap_pair pair;
    bool ends_at_clip; // an end of its range is a bound of one of the float model's Clip nodes
    double least;      // with `most`, the ends of its values where nothing is quantised
    double most;
    // Of a weight:
    const tap_tensor *rounded;  // NULL for an activation
    const tap_tensor *original; // NULL if the float model has no match
    size_t scale_count;
} tap_item;

typedef struct tap_inventory {
    const tap_graph *graph; // the model's, with the edits of the context's own overrides
    tap_item *items;        // in the graph's order
    size_t count;
    size_t unmatched_count; // weights without an original
} tap_inventory;

// Leaves `least` and `most` at 0. Without a float model, no weight has an original.
TAP_MUST_USE tap_status tap_take_inventory(const tap_debug_context *context, tap_arena *arena,
                                           tap_inventory *inventory);

// The least power of two by which an activation's range must grow to hold its values; 1 if it ends
// at a Clip.
double tap_range_needed(const tap_item *item);

#endif
