// What the processor can do.

#ifndef TAP_OS_CPU_H
#define TAP_OS_CPU_H

#include "base/status.h"

// As `uname -m` gives it.
#if defined(__x86_64__)
#define TAP_PROCESSOR_NAME "x86_64"
#elif defined(__aarch64__)
#define TAP_PROCESSOR_NAME "aarch64"
#else
#define TAP_PROCESSOR_NAME "unknown"
#endif

typedef enum tap_cpu_feature {
    TAP_CPU_AVX2 = 1 << 0, // with FMA and F16C
    TAP_CPU_AVX_VNNI = 1 << 1,
    TAP_CPU_AVX512 = 1 << 2, // F, BW, DQ and VL
    TAP_CPU_AVX512_VNNI = 1 << 3,
    TAP_CPU_NEON = 1 << 8,
    TAP_CPU_DOTPROD = 1 << 9,
    TAP_CPU_FP16 = 1 << 10, // arithmetic, not only conversion
    TAP_CPU_I8MM = 1 << 11,
} tap_cpu_feature;

typedef unsigned tap_cpu_features;

static inline bool tap_has_features(tap_cpu_features features, tap_cpu_features wanted) {
    return (features & wanted) == wanted;
}

tap_cpu_features tap_detect_cpu_features(void);

// The size of one core's second-level cache.
size_t tap_l2_cache_bytes(void);

#endif
