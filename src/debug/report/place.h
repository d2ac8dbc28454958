// Keeps a report from harming the files that it was made from; see tap_report_check_place.

#ifndef TAP_DEBUG_REPORT_PLACE_H
#define TAP_DEBUG_REPORT_PLACE_H

#include "tensortap/tools.h"

// Whether the overrides are the fix of an older report in the same folder.
bool tap_was_given_own_fix(const tap_report_place *place);

#endif
