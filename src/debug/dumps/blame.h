// Names the faulty layers of one survey, with no target to confirm them on.

#ifndef TAP_DEBUG_DUMPS_BLAME_H
#define TAP_DEBUG_DUMPS_BLAME_H

#include "debug/dumps/witness.h"
#include "debug/survey.h"

// Sets the report's culprits and its unverified fix. With `among`, only the layers that give those
// tensors are blamed. Sets `doubt` if a fault lies where the dump has too few tensors to place it.
TAP_MUST_USE tap_status tap_blame_from_dump(const tap_lab *lab, const tap_witness *witness,
                                            tap_survey *survey, const tap_map *among,
                                            tap_report *report, const char **doubt);

#endif
