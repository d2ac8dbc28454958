// Finds the model's tensors in a dump of MNN's, which gives neither their names nor their layouts.

#ifndef TAP_DEBUG_DUMPS_MNN_H
#define TAP_DEBUG_DUMPS_MNN_H

#include "debug/dumps/foreign.h"

// Costs a bounded number of runs on the host, each linear in the number of tensors.
TAP_MUST_USE tap_status tap_recognize_mnn(tap_recognition *task, const char *manifest_path);

#endif
