// Only on Arm does the system have to be asked.

#include "os/cpu.h"

#if defined(__x86_64__)
#include <cpuid.h>

typedef struct leaf {
    unsigned eax;
    unsigned ebx;
    unsigned ecx;
    unsigned edx;
} leaf;

static leaf read_leaf(unsigned number, unsigned part) {
    leaf found = {0};
    __get_cpuid_count(number, part, &found.eax, &found.ebx, &found.ecx, &found.edx);
    return found;
}

// A bit for each kind of register that the system saves.
static unsigned saved_registers(void) {
    unsigned low = 0;
    unsigned high = 0;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}

tap_cpu_features tap_detect_cpu_features(void) {
    enum { YMM = 0x6, ZMM = 0xE6, AVX_VNNI_BIT = 1 << 4 };
    const leaf extended = read_leaf(7, 0);
    if (!tap_has_features(read_leaf(1, 0).ecx, bit_OSXSAVE | bit_FMA | bit_F16C) ||
        !(extended.ebx & bit_AVX2) || !tap_has_features(saved_registers(), YMM)) {
        return 0;
    }
    const bool has_avx512 =
        tap_has_features(saved_registers(), ZMM) &&
        tap_has_features(extended.ebx,
                         bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | (unsigned)bit_AVX512VL);
    return TAP_CPU_AVX2 |
           (extended.eax >= 1 && read_leaf(7, 1).eax & AVX_VNNI_BIT ? TAP_CPU_AVX_VNNI : 0U) |
           (has_avx512 ? TAP_CPU_AVX512 : 0U) |
           (has_avx512 && extended.ecx & bit_AVX512VNNI ? TAP_CPU_AVX512_VNNI : 0U);
}
#elif !defined(__aarch64__)
tap_cpu_features tap_detect_cpu_features(void) {
    return 0;
}
#endif
