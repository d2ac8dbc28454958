// Quantises a graph with the encodings that AIMET found for it.

#ifndef TAP_QUANTIZER_WRITING_ENCODINGS_H
#define TAP_QUANTIZER_WRITING_ENCODINGS_H

#include "graph/graph.h"

// The graph must be as the user wrote it, since the file goes by its tensors' names.
TAP_MUST_USE tap_status tap_apply_encodings(tap_graph *graph, const char *path);

#endif
