// An op is one record: its attributes, its shape rule, and a plain evaluation that serves as both
// fallback and oracle. Ops have the form of the newest opset; src/onnx upgrades older ones.

#ifndef TAP_OPS_OP_H
#define TAP_OPS_OP_H

#include "base/numbers.h"
#include "graph/graph.h"
#include "ops/attribute.h"

typedef enum tap_op_flags {
    // May be shape arithmetic: if its output is small then so are its inputs and its cost.
    TAP_OP_CHEAP = 1 << 0,
    // May be shape arithmetic, but only if its first input is known to be small.
    TAP_OP_SHRINKS = 1 << 1,
    // Reads the shape of its input and never the data.
    TAP_OP_READS_SHAPE = 1 << 2,
    // Its output is the bytes of its first input.
    TAP_OP_VIEW = 1 << 3,
    // The size of its output is known only from the data, all of which its shape rule may read.
    TAP_OP_DYNAMIC = 1 << 4,
    // Stays in the graph even when its inputs are constant.
    TAP_OP_NEVER_FOLD = 1 << 5,
    // Its `evaluate` takes tensors in any dense storage, on which its meaning may depend.
    TAP_OP_AS_STORED = 1 << 6,
    // Attention that may be given earlier keys and values, whose number does not size output 0.
    TAP_OP_KEEPS_CACHE = 1 << 7,
    // It makes or reads a sequence or an optional; see ops/containers/container.h.
    TAP_OP_CONTAINER = 1 << 8,
} tap_op_flags;

typedef struct tap_arity {
    size_t least; // none of these may be left out
    size_t most;  // TAP_ANY_NUMBER: as many as there are, none left out
} tap_arity;

// `count` outputs from `output` that are the inputs from `input` with some elements changed. Each
// may be given its input's memory, if their shapes are the same.
typedef struct tap_updates {
    size_t count;
    size_t input;
    size_t output;
} tap_updates;

// The domain of our own ops. Its version rises with any change to what one of them means.
#define TAP_DOMAIN "tensortap"
enum { TAP_DOMAIN_VERSION = 1 };

#define TAP_ANY_NUMBER SIZE_MAX
#define TAP_INPUT(index) (1U << (index))

struct tap_op {
    const char *name;
    const char *domain; // NULL for ONNX's own
    tap_arity inputs;
    tap_arity outputs; // zeroed for exactly one
    unsigned flags;
    unsigned shape_inputs; // TAP_INPUT bits: the inputs whose values decide an output's shape
    unsigned type_inputs;  // likewise: those of which only the shape rule reads anything, the type
    tap_updates updates;

    const tap_field *fields;
    const void *defaults; // the parameters before any attribute is read
    size_t params_size;
    const char *bodies[2]; // the names of its graph attributes

    // Sets each output's type and shape, and refuses whatever `evaluate` could not safely take.
    // Only inputs in `shape_inputs` are sure to have data.
    tap_status (*infer)(const tap_node *node);
    // Fills the outputs. Tensors are plain, at any alignment, and not all outputs are empty.
    // What it takes from `scratch` is freed after it returns.
    tap_status (*evaluate)(const tap_node *node, tap_arena *scratch);
    // Optional: twice the multiply-adds of an inferred node by the direct method, whichever method
    // runs. Reads no data but that of `shape_inputs`.
    double (*flops)(const tap_node *node);
    // Optional: what to call a node's op in dumps, profiles and messages, in place of `name`.
    const char *(*label)(const tap_node *node);
    const void *detail; // for functions that a family of ops shares
};

// Whether a set of TAP_INPUT bits holds an input.
static inline bool tap_has_input(unsigned bits, size_t input) {
    return input < 32 && (bits & TAP_INPUT(input));
}

// In a record: the struct of parameters, with its defaults as initialisers.
#define TAP_PARAMS(type, ...)                                                                      \
    .params_size = sizeof(type), .defaults = &(const type) {                                       \
        __VA_ARGS__                                                                                \
    }

#define TAP_OP(name) extern const tap_op tap_op_##name;
#include "ops/list.h"
#undef TAP_OP

// Changes how a tensor is stored, and adds leading axes of size 1 up to the rank that its
// parameter, an int, gives. Only backends make these.
extern const tap_op tap_op_convert;

// NULL if there is none. `domain` is "" for ONNX's own.
const tap_op *tap_op_find(const char *domain, const char *name);
// The registered ops in turn; NULL past the last.
const tap_op *tap_op_at(size_t index);

// Whether it is NonZero, NonMaxSuppression or the like, whose data decides how much of it is kept.
static inline bool tap_is_selection(const tap_node *node) {
    return (node->op->flags & (TAP_OP_DYNAMIC | TAP_OP_CONTAINER)) == TAP_OP_DYNAMIC &&
           !node->body_count;
}

static inline const char *tap_node_op_name(const tap_node *node) {
    return node->op->label ? node->op->label(node) : node->op->name;
}

// For an input that the op's arity lets be left out, but its other inputs do not.
TAP_MUST_USE tap_status tap_require_input(const tap_node *node, size_t input);

#define TAP_IS_ONE_OF(op, ...) tap_op_is_listed(op, (const tap_op *const[]){__VA_ARGS__, NULL})

// `list` ends with NULL.
static inline bool tap_op_is_listed(const tap_op *op, const tap_op *const *list) {
    while (*list && *list != op) {
        list++;
    }
    return *list;
}

// These name the node in a failure.

// Refuses a wrong number of inputs or outputs.
TAP_MUST_USE tap_status tap_node_check_arity(const tap_node *node);
// Leaves the outputs plain, of a size within the limits, and without data.
TAP_MUST_USE tap_status tap_node_infer(const tap_node *node);
// Evaluates into outputs that have data, then resets `scratch`.
TAP_MUST_USE tap_status tap_node_evaluate(const tap_node *node, tap_arena *scratch);
// Evaluates an inferred node whose inputs are constant or empty, and makes its outputs constants of
// `kind` with data in `arena`. A view shares its input's data and kind. The node stays in its
// graph.
TAP_MUST_USE tap_status tap_node_fold(const tap_node *node, tap_value_kind kind, tap_arena *arena,
                                      tap_arena *scratch);
// Puts "node '<name>' (<op>)" in front of a failure, and passes success through.
TAP_MUST_USE tap_status tap_node_blame(const tap_node *node, tap_status status);

// Whether the node may be evaluated ahead of time, and all that it reads is constant.
bool tap_node_is_foldable(const tap_node *node);
bool tap_node_has_empty_outputs(const tap_node *node);
bool tap_node_has_small_floats(const tap_node *node);

#endif
