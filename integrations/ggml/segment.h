// A run of ggml's nodes as one graph of ours.
//
// ggml's nodes read and write memory, and ours pass values. So the latest write to each root tensor
// is remembered, and a read is a view of that, or else an input. A segment ends before a read that
// is neither, which a Llama graph with flash attention never has.

#ifndef TAP_GGML_SEGMENT_H
#define TAP_GGML_SEGMENT_H

#include "view.h"

typedef struct load {
    binding source;
    expr *input;
    struct load *next; // in the segment
    struct load *next_of_root;
} load;

typedef enum store_kind {
    STORE_COPY,
    STORE_IN_PLACE, // the value is an input that the session can update where it lies
    STORE_ROWS,     // the value is float32 rows, for binding_store_rows
} store_kind;

// What one node writes.
typedef struct store {
    operand value;
    store_kind kind;
    const struct ggml_tensor *indices; // for rows; or NULL
    // Set by the segment.
    binding target;
    bool follows_another; // to the same root
    struct store *next;
} store;

// What a segment has done with one root tensor.
typedef struct root {
    store *latest;
    load *loads;
    bool is_made_here;
    bool escapes;
} root;

typedef struct segment {
    graph_builder graph_builder;
    int first; // of the nodes
    int end;
    bool is_npu;
    int64_t tokens;   // the size of the axes that are padded; 0 for none
    size_t npu_bytes; // of the matrices that it multiplies by; 0 on the CPU
    load *loads;
    store *stores; // in order; once it is made, only those that something outside will read
    tap_map roots;
    bool is_blocked; // the node being built needs what only running the earlier ones can give
} segment;

// NULL if the segment has not touched the tensor's root.
root *segment_find_root(const segment *s, const binding *b);
// The same, but one that is missing is added. NULL if memory runs out.
root *segment_root_of(segment *s, const binding *b);

// The axis along which a tensor is best read padded, if it is among `axes`, which has a bit each.
int segment_token_axis(const segment *s, binding b, unsigned axes);
// A tensor as it is by now, padded along `token_axis` alone.
expr *segment_read(segment *s, binding b, int token_axis);
// The same, in float32.
expr *segment_read_floats(segment *s, binding b, int token_axis);
// Whether a node of the segment has written to the tensor's root.
bool segment_has_written(const segment *s, binding b);

// SET_ROWS, on a matrix of the rows' type and with int64 indices.
expr *scatter_rows(expr *matrix, expr *indices, expr *rows);

#endif
