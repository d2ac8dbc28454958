// The model behind the public handle.

#ifndef TAP_SESSION_MODEL_H
#define TAP_SESSION_MODEL_H

#include "onnx/model.h"
#include "plan/weights.h"

struct tap_model {
    tap_onnx_model source; // its graph is as the user wrote it
    tap_graph *folded;     // with constants folded
    tap_graph *fused;      // and then with every portable pass
    tap_weight_store *weights;
    tap_map inputs_by_name;
};

#endif
