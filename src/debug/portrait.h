// The pictures of a suspect's tensor that a report shows.

#ifndef TAP_DEBUG_PORTRAIT_H
#define TAP_DEBUG_PORTRAIT_H

#include "debug/pattern.h"
#include "debug/suspects.h"

TAP_MUST_USE tap_status tap_paint_portrait(const tap_suspect *suspect, const tap_pattern *pattern,
                                           tap_arena *arena, const tap_portrait **portrait);

#endif
