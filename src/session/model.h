// The model behind the public handle.

#ifndef TAP_SESSION_MODEL_H
#define TAP_SESSION_MODEL_H

#include "base/string_pool.h"
#include "formats/onnx/model.h"
#include "plan/runtime.h"

struct tap_model {
    tap_onnx_model source; // its graph is as the user wrote it
    tap_graph **folded;    // each of its graphs, with constants folded
    tap_graph **fused;     // and then with every portable pass
    tap_weight_store *weights;
    tap_map inputs_by_name;
    tap_string_pool *strings; // that other processes have sent about it
};

// Loads a model from contents that must outlive it.
TAP_MUST_USE tap_status tap_model_borrow(const tap_onnx_contents *contents, tap_model **model);

// The form of one of the source's graphs that the runtime's options call for.
const tap_graph *tap_model_graph(const tap_model *model, size_t index, const tap_runtime *runtime);

#endif
