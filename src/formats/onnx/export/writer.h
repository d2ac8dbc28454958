// Writes new ONNX models out of parts of a loaded one.
//
//     tap_writer writer = tap_writer_start(source);
//     tap_write_graph(&writer, &excerpt, &graph);
//     tap_write_model(&writer, graph, "tensortap", &model);
//     tap_message_flatten(&model, &bytes);
//     tap_writer_finish(&writer);

#ifndef TAP_FORMATS_ONNX_EXPORT_WRITER_H
#define TAP_FORMATS_ONNX_EXPORT_WRITER_H

#include "formats/onnx/export/encode.h"
#include "formats/onnx/model.h"

// It must not move once it has been used.
typedef struct tap_writer {
    const tap_onnx_model *source;
    tap_onnx_files files; // its arena holds every message, until the writer finishes
    int64_t opset;        // of the nodes copied so far; 0 before the first
    bool has_bodies;      // which may call the source's functions
    size_t graph_count;
    tap_map weights; // the first graph's, by name
} tap_writer;

// New nodes that stand in for some of the source's.
typedef struct tap_insertion {
    tap_strings inputs;
    tap_strings outputs;
    tap_message fields; // of a GraphProto: the nodes in order, and anything private to them
    bool is_needed;     // even if nothing reads its outputs
} tap_insertion;

// Chooses nodes by their edges: those that lead from the inputs, constants and insertions to the
// outputs are copied, in their order, with the weights that they read. Tensors go by the names that
// taps give them. Nodes inside bodies cannot be chosen alone.
typedef struct tap_excerpt {
    const tap_port *inputs; // a default value is written too
    size_t input_count;
    const tap_port *outputs;
    size_t output_count;
    const tap_feed *constants; // plain
    size_t constant_count;
    bool keeps_constants; // that nothing reads
    const tap_insertion *insertions;
    size_t insertion_count;
} tap_excerpt;

tap_writer tap_writer_start(const tap_onnx_model *source);
void tap_writer_finish(tap_writer *writer);

// Makes a GraphProto. In any but the writer's first, a weight that the first holds is only named.
TAP_MUST_USE tap_status tap_write_graph(tap_writer *writer, const tap_excerpt *excerpt,
                                        tap_message *graph);
// Makes a ModelProto around the first graph. More fields may be added to it.
TAP_MUST_USE tap_status tap_write_model(tap_writer *writer, tap_message graph, const char *producer,
                                        tap_message *model);

#endif
