// Recognises the tensors in MNN's QNN dump of an MNN file, whose names hold their numbers in it.

#ifndef TAP_DEBUG_DUMPS_NUMBERED_H
#define TAP_DEBUG_DUMPS_NUMBERED_H

#include "debug/dumps/foreign.h"

TAP_MUST_USE tap_status tap_recognize_numbered(tap_recognition *task, const char *manifest_path);

#endif
