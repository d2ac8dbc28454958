// Runs each node with its op's plain evaluation: slow, and the standard that the others are held
// to.

#ifndef TAP_BACKENDS_REFERENCE_REFERENCE_H
#define TAP_BACKENDS_REFERENCE_REFERENCE_H

#include "plan/backend.h"

extern const tap_backend_type tap_reference_backend;

#endif
