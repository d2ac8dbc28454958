// Makes segments of ggml's graph, by applying each node's rule.

#ifndef TAP_GGML_TRANSLATE_H
#define TAP_GGML_TRANSLATE_H

#include "segment.h"

// Takes as many nodes from `first` as it can. It borrows the graph's tensors.
TAP_MUST_USE tap_status segment_create(const struct ggml_cgraph *graph, int first, bool is_npu,
                                       segment **made);
void segment_free(segment *s);

#endif
