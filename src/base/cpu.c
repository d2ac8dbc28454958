#include "base/cpu.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

static bool has_avx2(void) {
#if defined(__x86_64__)
    unsigned eax = 0;
    unsigned ebx = 0;
    unsigned ecx = 0;
    unsigned edx = 0;
    // The builtin also checks that the system saves the wide registers.
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
           __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
#else
    return false;
#endif
}

static bool is_supported(tap_isa isa) {
    return isa == TAP_ISA_SCALAR || (isa == TAP_ISA_AVX2 && has_avx2());
}

const char *tap_isa_label(tap_isa isa) {
    static const char *const labels[TAP_ISA_COUNT] = {"scalar", "avx2"};
    return labels[isa];
}

const char *tap_isa_name(size_t index) {
    for (tap_isa isa = 0; isa < TAP_ISA_COUNT; isa++) {
        if (is_supported(isa) && index-- == 0) {
            return tap_isa_label(isa);
        }
    }
    return NULL;
}

tap_status tap_isa_choose(const char *name, tap_isa *isa) {
    name = name ? name : getenv("TENSORTAP_ISA");
    for (tap_isa level = TAP_ISA_COUNT; level-- > 0;) {
        if (is_supported(level) && (!name || !*name || strcmp(name, tap_isa_label(level)) == 0)) {
            *isa = level;
            return NULL;
        }
    }
    return tap_fail(TAP_INVALID, "this CPU has no instruction set '%s'; choose scalar%s", name,
                    has_avx2() ? " or avx2" : "");
}

size_t tap_l2_cache_bytes(void) {
    const long bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
    return bytes > 0 ? (size_t)bytes : (size_t)256 << 10;
}

double tap_now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}
