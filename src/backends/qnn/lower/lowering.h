// How one of our ops becomes QNN ops.

#ifndef TAP_BACKENDS_QNN_LOWER_LOWERING_H
#define TAP_BACKENDS_QNN_LOWER_LOWERING_H

#include "backends/qnn/builder/expr.h"
#include "passes/layout.h"

typedef struct tap_lowering tap_lowering;

struct tap_lowering {
    const tap_op *op;
    const char *type; // the QNN op, for a `lower` that several share
    tap_status (*lower)(tap_qnn_builder *builder, const tap_lowering *self);
    const char *(*refuses)(const tap_node *node); // why not, or NULL; may itself be NULL
    tap_layout_rule layout;
    bool takes_any_type; // otherwise the first input must be a float
    bool takes_any_rank; // otherwise no tensor may have more than four axes
    bool reads_weights;  // its constant inputs never reach the library as they are
    bool gives_several;  // otherwise the node may have only one output
    bool drops_empty_inputs;
};

// For the records of lowerings.
#define TAP_MOVES_ANYTHING .takes_any_type = true, .takes_any_rank = true
#define TAP_IN_EITHER_LAYOUT .layout = {.inputs = TAP_INPUT(0)}
#define TAP_CHANNELS_LAST .layout = {.inputs = TAP_INPUT(0), .is_required = true}

// Each family's list ends with an entry that has no op.
#define TAP_FAMILY(name) extern const tap_lowering tap_##name##_lowerings[];
#include "backends/qnn/lower/families.h"
#undef TAP_FAMILY

// NULL if there is none.
const tap_lowering *tap_find_lowering(const tap_op *op);
// Why the node cannot be lowered, or NULL.
const char *tap_refuse_lowering(const tap_node *node);

#endif
