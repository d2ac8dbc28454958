// Temporary files that have no name, so that none is left behind however the process ends.

#ifndef TAP_BASE_TEMPORARY_H
#define TAP_BASE_TEMPORARY_H

#include "base/status.h"

// $TMPDIR, else /tmp.
const char *tap_temporary_folder(void);
// Makes an empty file there, which lasts while it is open or mapped.
TAP_MUST_USE tap_status tap_open_temporary(int *descriptor);
// The failure to make or write one, as errno describes it.
TAP_FAILURE tap_status tap_fail_temporary(void);

#endif
