#include "os/cpu.h"

#include "base/numbers.h"
#include "os/win32.h"

#if defined(__aarch64__)
// Windows names few features, but publishes the processor's own registers.
static uint64_t read_register(const char *name) {
    uint64_t value = 0;
    DWORD size = sizeof value;
    RegGetValueA(HKEY_LOCAL_MACHINE, "HARDWARE\\DESCRIPTION\\System\\CentralProcessor\\0", name,
                 RRF_RT_REG_QWORD, NULL, &value, &size);
    return value;
}

tap_cpu_features tap_detect_cpu_features(void) {
    enum { DOT_PRODUCT = 43, HALF_AT = 20, I8MM_AT = 52, FIELD = 0xF };
    const uint64_t features = read_register("CP 4020");     // ID_AA64PFR0_EL1
    const uint64_t instructions = read_register("CP 4031"); // ID_AA64ISAR1_EL1
    return TAP_CPU_NEON | (IsProcessorFeaturePresent(DOT_PRODUCT) ? TAP_CPU_DOTPROD : 0U) |
           ((features >> HALF_AT & FIELD) == 1 ? TAP_CPU_FP16 : 0U) |
           (instructions >> I8MM_AT & FIELD ? TAP_CPU_I8MM : 0U);
}
#endif

size_t tap_l2_cache_bytes(void) {
    SYSTEM_LOGICAL_PROCESSOR_INFORMATION facts[512];
    DWORD size = sizeof facts;
    const size_t count = GetLogicalProcessorInformation(facts, &size) ? size / sizeof *facts : 0;
    for (size_t i = 0; i < count; i++) {
        if (facts[i].Relationship == RelationCache && facts[i].Cache.Level == 2 &&
            facts[i].Cache.Size) {
            return facts[i].Cache.Size /
                   tap_max_size((size_t)__builtin_popcountll(facts[i].ProcessorMask), 1);
        }
    }
    return (size_t)256 << 10;
}
