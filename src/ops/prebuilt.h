// What a compiled file holds in place of the user's nodes: graphs that were built ahead of time,
// and the values that shape arithmetic gave then.

#ifndef TAP_OPS_PREBUILT_H
#define TAP_OPS_PREBUILT_H

#include "ops/op.h"
#include "os/mapping.h"
#include "tensor/interval.h"

// A tensor of a compiled file, and what produces it.
typedef struct tap_prebuilt_tensor {
    const char *name; // in the user's model
    const char *wire; // in the context binary
    tap_tensor form;  // has data only if shape arithmetic gave it
    size_t slot;      // its place among the node's inputs or outputs, unless it is a tap
    bool is_tap;      // it leaves the graph only to be seen
    bool is_guard;    // a tap that must be all zero, or an index was out of range
    bool is_adapted;  // while writing: the adapter on its side converts it
    bool is_helper;
    bool is_copy; // as in tap_value
    tap_layer layer;
    // For an input, as in tap_facts. Both are zero in a file that does not record them.
    tap_interval safe;
    bool is_only_moved;
} tap_prebuilt_tensor;

typedef struct tap_prebuilt_tensors {
    tap_prebuilt_tensor *at;
    size_t count;
    tap_bytes
        adapter; // while writing: a binary that converts them for other runtimes; may be empty
} tap_prebuilt_tensors;

// A node of a graph that the vendor's library has built, as a profile needs it.
typedef struct tap_built_layer {
    tap_timing timing; // with no time
    const char **ops;  // the names of the library's ops that it became
    size_t op_count;
    size_t reader; // the index of the one layer that reads its result, or 0
} tap_built_layer;

typedef struct tap_built_layers {
    tap_built_layer *at;
    size_t count;
} tap_built_layers;

// The parameters of an EPContext node. In another producer's file the tensors have only the name
// and form that the file declares, until the backend has read the rest from the binary.
typedef struct tap_prebuilt {
    const char *name; // of the graph
    tap_bytes binary; // empty if the graph is in another node's
    tap_origin origin;
    tap_prebuilt_tensors inputs;
    tap_prebuilt_tensors outputs; // taps too, in the order produced
    // Both are zero in a file that does not record them.
    tap_built_layers layers;
    bool uses_fp16;
    size_t weight_bytes; // while writing
} tap_prebuilt;

// What was decided ahead for one set of input shapes.
typedef struct tap_variant {
    tap_prebuilt *graphs; // in the order in which they run
    size_t graph_count;
    tap_prebuilt_tensors known; // the results of shape arithmetic
    tap_placement *placements;  // by source index; no backend for a node that is planned at run
    bool *is_exact;             // by source index: a later shape depends on it
} tap_variant;

// How an input is padded, or an output is cut back.
typedef struct tap_padded_port {
    uint8_t buckets[TAP_MAX_RANK]; // by axis: 1 more than the index of its bucket, or 0
    double filler;
} tap_padded_port;

enum { TAP_MAX_BUCKETS = 8 };

typedef struct tap_bucketing {
    tap_bucket *buckets; // each with its sizes in rising order
    size_t count;
    tap_padded_port *ports; // the model's inputs, and then its outputs
    size_t port_count;
} tap_bucketing;

// A model with EPContext nodes.
typedef struct tap_compiled {
    tap_compilation info;
    bool no_fusion;
    tap_dtype weights;
    tap_bucketing bucketing;
    const tap_feed *fixed; // while writing: the inputs whose values become their defaults
    size_t fixed_count;
    size_t most_embedded_bytes; // while writing: binaries that are larger in all go beside the file
    tap_variant *variants;      // one for each of the info's shapes
    tap_bytes *binaries;
    size_t binary_count;
} tap_compiled;

// Adds a node that gives a known value while planning, as the arithmetic that it replaces did. A
// constant would instead be folded at load, along with nodes that should run.
TAP_MUST_USE tap_status tap_add_known_node(tap_graph *graph, const tap_prebuilt_tensor *known,
                                           tap_value *output);
// A node with no inputs or outputs that taps will describe as `layer`. NULL if memory runs out.
tap_node *tap_layer_as_node(const tap_layer *layer, const tap_op *like, tap_arena *arena);

#endif
