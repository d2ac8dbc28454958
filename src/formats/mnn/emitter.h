// Makes ONNX nodes as nested expressions, and writes those that are needed to a builder.
//
// The first failure is remembered, and from then on every call gives a placeholder. So only
// tap_mnn_write needs checking.

#ifndef TAP_FORMATS_MNN_EMITTER_H
#define TAP_FORMATS_MNN_EMITTER_H

#include "formats/mnn/value.h"

enum { TAP_MNN_OPSET = 21 };

// Start with the members up to `builder` set.
typedef struct tap_mnn_emitter {
    tap_arena *lasting;   // the model's, for constants and names
    tap_builder *main;    // holds every constant
    tap_builder *builder; // of the graph or body being written

    tap_arena arena; // for as long as the import
    tap_arena scratch;
    tap_status status;
    tap_mnn_value placeholder;
    tap_map names;                   // of tensors: the last suffix that each was given
    const tap_source *const *source; // that new nodes stand for
    tap_translation translation;
    size_t node_count;
} tap_mnn_emitter;

// Remembers a failure unless there is one already. Returns the placeholder.
tap_mnn_value *tap_mnn_fail(tap_mnn_emitter *e, tap_status failure);

// `wanted`, or that with a suffix if `used` has it. NULL if memory runs out.
const char *tap_mnn_unique(tap_mnn_emitter *e, tap_map *used, const char *wanted);

// A value that no node gives.
tap_mnn_value *tap_mnn_variable(tap_mnn_emitter *e, tap_dtype dtype, const tap_shape *shape);
// It borrows the tensor's data, which must last as long as the model.
tap_mnn_value *tap_mnn_constant(tap_mnn_emitter *e, const tap_tensor *tensor);

// Sets `outputs`. Of a node with bodies, the caller sets their types and shapes.
void tap_mnn_add_node(tap_mnn_emitter *e, const tap_mnn_node *node, tap_mnn_value **outputs,
                      size_t output_count);
tap_mnn_value *tap_mnn_apply(tap_mnn_emitter *e, const tap_op *op, tap_mnn_attributes attributes,
                             tap_mnn_values inputs);

// Gives each of `values` its name, or a helper's if there are no `names`, copying any that has one
// already. Then writes the nodes that they need.
// A constant is written only once something reads it, or if `writes_constants`.
TAP_MUST_USE tap_status tap_mnn_write(tap_mnn_emitter *e, tap_mnn_value **values,
                                      const char *const *names, size_t count,
                                      bool writes_constants);

// clang-format off
#define LIST_OF(list, item, ...) \
    ((list){(item[]){__VA_ARGS__}, TAP_COUNT_OF(((item[]){__VA_ARGS__}))})
#define VALUES(...) LIST_OF(tap_mnn_values, tap_mnn_value *, __VA_ARGS__)
#define INTS(...) LIST_OF(tap_ints, int64_t, __VA_ARGS__)

#define WITH(...) LIST_OF(tap_mnn_attributes, tap_attribute, __VA_ARGS__)
#define AN_INT(name, x) {name, TAP_ATTRIBUTE_INT, {.integer = (x)}}
#define A_FLOAT(name, x) {name, TAP_ATTRIBUTE_FLOAT, {.real = (x)}}
#define A_STRING(name, x) {name, TAP_ATTRIBUTE_STRING, {.string = (x)}}
#define SOME_INTS(name, x) {name, TAP_ATTRIBUTE_INTS, {.ints = (x)}}

// APPLY(e, add, x, y), and APPLY_WITH(e, concat, WITH(AN_INT("axis", 0)), x, y).
#define APPLY_WITH(e, op, attributes, ...) \
    tap_mnn_apply(e, &tap_op_##op, attributes, VALUES(__VA_ARGS__))
#define APPLY(e, op, ...) APPLY_WITH(e, op, (tap_mnn_attributes){0}, __VA_ARGS__)
// clang-format on

#endif
