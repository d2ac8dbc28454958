// The instruction sets that users choose between.

#ifndef TAP_BASE_ISA_H
#define TAP_BASE_ISA_H

#include "base/status.h"
#include "os/cpu.h"

// A set of features that users can ask for by name.
typedef struct tap_isa {
    const char *name;
    tap_cpu_features features;
} tap_isa;

// NULL means $TENSORTAP_ISA if that is set, else the best that this processor has.
TAP_MUST_USE tap_status tap_isa_choose(const char *name, tap_isa *isa);

#endif
