// Finds out whether a device's fault shows on the host's emulator too.

#ifndef TAP_DEBUG_SEARCH_EMULATOR_H
#define TAP_DEBUG_SEARCH_EMULATOR_H

#include "debug/context.h"

// Does nothing unless the report is of a faulty NPU in a device. Adds a note.
TAP_MUST_USE tap_status tap_ask_emulator(const tap_debug_context *context, tap_report *report);

#endif
