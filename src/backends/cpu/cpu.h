// The tuned CPU backend. It runs every op: one with no tuned routine uses its plain evaluation.

#ifndef TAP_BACKENDS_CPU_CPU_H
#define TAP_BACKENDS_CPU_CPU_H

#include "plan/backend.h"

extern const tap_backend_type tap_cpu_backend;

#endif
