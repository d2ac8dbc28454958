// Portable passes that spell integer ops in the QDQ form, which is the one that has lowerings. They
// run before a session cuts its graph into stages.

#ifndef TAP_BACKENDS_QNN_PASSES_UNFOLD_H
#define TAP_BACKENDS_QNN_PASSES_UNFOLD_H

#include "rewrite/pass.h"

// It ends with NULL.
extern const tap_pass *const tap_qnn_portable_passes[];

#endif
