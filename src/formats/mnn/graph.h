// Translates the ops of the main graph or of a subgraph, in order.

#ifndef TAP_FORMATS_MNN_GRAPH_H
#define TAP_FORMATS_MNN_GRAPH_H

#include "formats/mnn/importer.h"

typedef struct tap_mnn_tensor {
    const char *name;     // unique in the model, and so not always the file's
    tap_mnn_value *value; // the latest; NULL until an op or the graph's user gives it one
    tap_table encoding;
    size_t writers; // still to come
    bool is_read;
} tap_mnn_tensor;

// Start with the members up to `path` set.
typedef struct tap_mnn_graph {
    tap_vector ops;
    tap_vector tensor_names;
    tap_vector descriptions;
    const char *path; // put in front of its ops' names
    tap_mnn_tensor *tensors;
    tap_map by_name; // the tensors, by the file's names
} tap_mnn_graph;

// Refuses a model that is past the limit. Tables can share their lists, so a small file could
// otherwise ask for any amount of work.
TAP_MUST_USE tap_status tap_mnn_count_work(tap_mnn_importer *importer, size_t amount);

// Lists the tensors.
TAP_MUST_USE tap_status tap_mnn_open_graph(tap_mnn_importer *importer, tap_mnn_graph *graph);
TAP_MUST_USE tap_status tap_mnn_find_tensor(const tap_mnn_graph *graph, int32_t index,
                                            tap_mnn_tensor **tensor);
// The tensors of Input ops must have their values by now.
TAP_MUST_USE tap_status tap_mnn_translate(tap_mnn_importer *importer, tap_mnn_graph *graph);

// Refuses a list of ops that has types with no translation, and names them all.
TAP_MUST_USE tap_status tap_mnn_check_types(tap_mnn_importer *importer, tap_vector ops);

// Adds a node to the model's list, and has new nodes stand for it.
TAP_MUST_USE tap_status tap_mnn_start_source(tap_mnn_importer *importer, const char *name,
                                             const char *op);

// The failure for a file that has been found to be damaged, in place of `status`; or else that.
TAP_MUST_USE tap_status tap_mnn_unless_damaged(const tap_mnn_importer *importer, tap_status status);

#endif
