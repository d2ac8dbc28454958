// The pictures of a suspect's tensor that a report shows.

#ifndef TAP_DEBUG_DIAGNOSIS_PORTRAIT_H
#define TAP_DEBUG_DIAGNOSIS_PORTRAIT_H

#include "debug/diagnosis/pattern.h"
#include "debug/diagnosis/suspects.h"

TAP_MUST_USE tap_status tap_paint_portrait(const tap_suspect *suspect, const tap_pattern *pattern,
                                           tap_arena *arena, const tap_portrait **portrait);

#endif
