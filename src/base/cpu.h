// What the processor can do.

#ifndef TAP_BASE_CPU_H
#define TAP_BASE_CPU_H

#include "base/status.h"

// Each of Arm's levels includes those before it.
typedef enum tap_isa {
    TAP_ISA_SCALAR,
    TAP_ISA_AVX2,
    TAP_ISA_NEON,
    TAP_ISA_DOTPROD, // and FP16 arithmetic
    TAP_ISA_I8MM,
    TAP_ISA_COUNT,
} tap_isa;

const char *tap_isa_label(tap_isa isa);
// The level of that name. NULL means $TENSORTAP_ISA if that is set, else the best there is.
TAP_MUST_USE tap_status tap_isa_choose(const char *name, tap_isa *isa);

// The size of one core's second-level cache.
size_t tap_l2_cache_bytes(void);
// Seconds on a monotonic clock.
double tap_now(void);

#endif
