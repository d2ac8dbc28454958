// How an expansion turns one node into several steps.

#ifndef TAP_FORMATS_ONNX_IMPORT_STEPS_H
#define TAP_FORMATS_ONNX_IMPORT_STEPS_H

#include "formats/onnx/import/proto.h"
#include "ops/op.h"

// The node is always the latest step. The first failure is remembered, and ends all further work.
typedef struct tap_expansion {
    tap_graph *graph;
    tap_node_proto *proto;
    tap_node *node;
    tap_status status;
} tap_expansion;

#define TAP_VALUES(...) (tap_value *[]){__VA_ARGS__}, TAP_COUNT_OF(((tap_value *[]){__VA_ARGS__}))

typedef struct tap_expansion_rule {
    const char *op;
    tap_status (*expand)(tap_expansion *e);
} tap_expansion_rule;

// Each list ends with a rule that has no op. The first is of the domain com.microsoft.
extern const tap_expansion_rule tap_fused_op_rules[];
extern const tap_expansion_rule tap_withdrawn_op_rules[];
// For an op of today's, in a form that only this old opset has.
void tap_expand_old_form(tap_expansion *e, int64_t opset);

// Remembers that memory ran out if the pointer is NULL, and returns it.
void *tap_expansion_checked(tap_expansion *e, void *allocated);
// Removes an attribute from the node. One that is absent, or of another kind, gives `absent`.
tap_attribute tap_take_attribute(tap_expansion *e, tap_attribute absent);
float tap_take_float(tap_expansion *e, const char *name, float absent);
int64_t tap_take_int(tap_expansion *e, const char *name, int64_t absent);
tap_floats tap_take_floats(tap_expansion *e, const char *name);
void tap_give_attribute(tap_expansion *e, tap_attribute attribute);
void tap_give_float(tap_expansion *e, const char *name, float value);
void tap_give_int(tap_expansion *e, const char *name, int64_t value);
tap_value *tap_step_number(tap_expansion *e, const char *role, double value);
tap_value *tap_step_constant(tap_expansion *e, const char *role, tap_dtype dtype,
                             const tap_shape *shape, const void *elements);
void tap_become(tap_expansion *e, const tap_op *op, tap_value **inputs, size_t count);
// Adds the node as it now is to the graph, which uses up its attributes. Gives its result.
tap_value *tap_finish_step(tap_expansion *e, const char *role);
tap_value *tap_add_step(tap_expansion *e, const char *role, const tap_op *op, tap_value **inputs,
                        size_t count);

#endif
