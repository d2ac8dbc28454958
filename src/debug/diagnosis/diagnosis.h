// Says what kind of fault a suspect has, and on what evidence.

#ifndef TAP_DEBUG_DIAGNOSIS_DIAGNOSIS_H
#define TAP_DEBUG_DIAGNOSIS_DIAGNOSIS_H

#include "debug/diagnosis/suspects.h"

// The culprit lives in the context's arena.
TAP_MUST_USE tap_status tap_diagnose(const tap_debug_context *context,
                                     tap_sample_analysis *analysis, const tap_suspect *suspect,
                                     tap_culprit *culprit);

// Whether the layer before the suspect has a part in its fault, by rounding what it is given.
bool tap_starts_earlier(tap_sample_analysis *analysis, const tap_suspect *suspect);

// The user's node that stands for a layer: the main one of those fused, or the later of a pair
// that the target did not fuse but could not be seen apart. NULL if there is none.
const tap_source *tap_main_source(const tap_record *record, const tap_layer_nodes *layer_nodes);

#endif
