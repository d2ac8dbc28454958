// Patches: the only way in which a pass changes a node's op or inputs.
//
// Each takes the name of its rewrite, a string literal, for messages and for the log. A patch may
// be declined because the log's limit is reached, which is no failure and leaves the graph as it
// was.

#ifndef TAP_REWRITE_PATCH_H
#define TAP_REWRITE_PATCH_H

#include "graph/edit.h"
#include "rewrite/pass.h"

// A node, but for its outputs.
typedef struct tap_node_spec {
    const tap_op *op;
    const void *params; // must live as long as the graph
    const char *name;   // NULL for that of the node that is being patched
    tap_value *const *inputs;
    size_t input_count;
} tap_node_spec;

// Adds a node that does part of the work of `root`, in front of it and with its name and origin.
// It has an output "<root>/<role>" for each role. Only a later patch of `root` may read those.
TAP_MUST_USE tap_status tap_patch_add_parts(const tap_rewriter *rewriter, tap_node *root,
                                            const tap_node_spec *part, tap_strings roles,
                                            tap_value **outputs);

TAP_MUST_USE static inline tap_status tap_patch_add_part(const tap_rewriter *rewriter,
                                                         tap_node *root, const tap_node_spec *part,
                                                         const char *role, tap_value **output) {
    return tap_patch_add_parts(rewriter, root, part, (tap_strings){&role, 1}, output);
}

// Turns `root` into `replacement`, which must give outputs of the same types and shapes. Nodes that
// this leaves unused are removed, and `root` then stands for their source nodes too.
TAP_MUST_USE tap_status tap_patch_node(const tap_rewriter *rewriter, const char *rewrite,
                                       tap_node *root, const tap_node_spec *replacement);

// Has `root` read `value`, which holds the same elements as the input that it replaces.
TAP_MUST_USE tap_status tap_patch_input(const tap_rewriter *rewriter, const char *rewrite,
                                        tap_node *root, size_t input, tap_value *value);

// Removes `root`, and makes its only output a constant of `kind` with this data.
TAP_MUST_USE tap_status tap_patch_constant(const tap_rewriter *rewriter, const char *rewrite,
                                           tap_node *root, const void *data, tap_value_kind kind);

// Removes an Identity, and has the producer of its input write its output instead. Any other reader
// of that input must come before the Identity, and then reads the output too.
TAP_MUST_USE tap_status tap_elide_identity(tap_graph *graph, tap_node *identity);

#endif
