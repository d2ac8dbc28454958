// Names the faulty layers of one analysis, with no target to confirm them on.

#ifndef TAP_DEBUG_DUMPS_BLAME_H
#define TAP_DEBUG_DUMPS_BLAME_H

#include "debug/dumps/reader.h"
#include "debug/replay/analysis.h"

// Sets the report's culprits and its unverified fix. With `among`, only the layers that give those
// tensors are blamed. Sets `doubt` if a fault lies where the dump has too few tensors to place it.
TAP_MUST_USE tap_status tap_blame_from_dump(const tap_debug_context *context,
                                            const tap_dump_reader *dump_reader,
                                            tap_sample_analysis *analysis, const tap_map *among,
                                            tap_report *report, const char **doubt);

#endif
