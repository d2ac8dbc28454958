// Writes a graph, or a part of one, as standard ONNX.
//
//     tap_exporter exporter = {source};
//     tap_exporter_open(&exporter, graph);
//     tap_export_graph(&exporter, &selection, &message);
//     model = tap_export_model(&exporter, message, "tensortap");
//     tap_message_flatten(&model, &bytes);
//     tap_exporter_close(&exporter);
//
// The opset is the source's, or 21 if that is older, since ops have the newest form. Functions stay
// inlined.

#ifndef TAP_FORMATS_ONNX_EXPORT_EXPORTER_H
#define TAP_FORMATS_ONNX_EXPORT_EXPORTER_H

#include "formats/onnx/export/state.h"

// New nodes that take the place of some of the graph's.
typedef struct tap_insertion {
    tap_strings inputs;
    tap_strings outputs;
    tap_message fields; // of a GraphProto: the nodes in order, and anything private to them
} tap_insertion;

// Chooses nodes of the main graph by their edges: those that lead from the inputs, constants and
// insertions to the outputs and insertions. Tensors go by the names that taps give them.
typedef struct tap_selection {
    const tap_port *inputs; // a default value is written too
    size_t input_count;
    const tap_port *outputs;
    size_t output_count;
    const tap_feed *constants; // plain; each takes the place of the value of its name
    size_t constant_count;
    bool keeps_constants; // even those that nothing reads
    const tap_insertion *insertions;
    size_t insertion_count;
} tap_selection;

// `graph` is the source's, or one that portable passes have made of it. Close the exporter even
// after a failure.
TAP_MUST_USE tap_status tap_exporter_open(tap_exporter *exporter, const tap_graph *graph);
void tap_exporter_close(tap_exporter *exporter);

// Makes a GraphProto. In any but the exporter's first, a weight that the first holds is only named.
TAP_MUST_USE tap_status tap_export_graph(tap_exporter *exporter, const tap_selection *selection,
                                         tap_message *graph);
// Makes a ModelProto around the first graph. More fields may be added to it.
tap_message tap_export_model(tap_exporter *exporter, tap_message graph, const char *producer);

// All those steps, giving a file in `arena`.
TAP_MUST_USE tap_status tap_export_file(const tap_onnx_model *source, const tap_graph *graph,
                                        const tap_selection *selection, tap_arena *arena,
                                        tap_bytes *file);

#endif
