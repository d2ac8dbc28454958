// The parts of a scheme; see scheme.h.

#ifndef TAP_QUANTIZER_SCHEME_TYPES_H
#define TAP_QUANTIZER_SCHEME_TYPES_H

#include "ops/op.h"

typedef enum tap_role {
    TAP_ROLE_FLOAT,       // it stays as it is
    TAP_ROLE_FIXED_POINT, // it has a width
    TAP_ROLE_MOVE,        // it picks among its first input's elements, and keeps their encoding
    TAP_ROLE_CLAMP,       // the encoding of its result implies it
    TAP_ROLE_TAIL,        // it stays in floats, and is not simulated: see docs/quantizing.md
} tap_role;

// Activations and other tensors with one encoding.
typedef struct tap_encoded {
    const tap_value *value;
    const tap_node *writer; // NULL if that has no width: it is then as wide as its widest reader
    size_t elements;        // that count towards the wide share
    bool is_symmetric;
    bool is_stored_wide;
    bool is_ever_wide;
    tap_storage encodings[2]; // narrow, and wide
    float low;                // of the samples
    float high;
    double noise; // its edges' together
} tap_encoded;

// One node's reading of one such tensor, perhaps after moves.
typedef struct tap_edge {
    tap_encoded *source;    // NULL if the operand is not quantised
    const tap_node *reader; // NULL if it has no width, and so takes the tensor as stored
    bool is_always_narrow;
    double noise; // over the signal, in the judged tensors, if only this edge were narrow
} tap_edge;

// A tensor by which the model is judged.
typedef struct tap_judged {
    const tap_value *value;
    tap_edge edge;
} tap_judged;

typedef struct tap_scheme_node {
    const tap_node *node; // NULL for an id that is no longer used
    tap_role role;
    bool stays_in_floats; // and computes on activations
    bool is_wide;
    tap_edge *edges;           // by input
    const tap_encoded *result; // if it has a width
    float *gains;              // by channel, or NULL: see gains.h
    size_t magnified_elements;
} tap_scheme_node;

typedef struct tap_scheme {
    tap_scheme_node *nodes; // by node id
    size_t node_count;
    tap_encoded **sources; // by value id: the tensor whose encoding it has, or NULL
    tap_encoded **tensors; // in the order of the graph
    size_t tensor_count;
    tap_edge **edges; // likewise; only those that have a source
    size_t edge_count;
    tap_judged *judged;
    size_t judged_count;
    size_t elements; // of all activations, quantised or not
    size_t float_elements;
} tap_scheme;

// What one value was like in a few samples.
typedef struct tap_sighting {
    tap_dtype dtype;
    tap_shape shape;
    double first; // of its elements
    double peak;  // its largest magnitude, leaving out masks
} tap_sighting;

#endif
