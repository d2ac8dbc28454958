#include "os/cpu.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/numbers.h"
#include "os/cores.h"

#if defined(__x86_64__)
#include <cpuid.h>

tap_cpu_features tap_detect_cpu_features(void) {
    unsigned eax = 0;
    unsigned ebx = 0;
    unsigned ecx = 0;
    unsigned edx = 0;
    // The builtin also checks that the system saves the wide registers.
    const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                          __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
    if (!has_avx2) {
        return 0;
    }
    enum { AVX_VNNI_BIT = 1 << 4 };
    const bool has_avx_vnni =
        __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) && (eax & AVX_VNNI_BIT);
    const bool has_avx512 =
        __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
    return TAP_CPU_AVX2 | (has_avx_vnni ? TAP_CPU_AVX_VNNI : 0U) |
           (has_avx512 ? TAP_CPU_AVX512 : 0U) |
           (has_avx512 && __builtin_cpu_supports("avx512vnni") ? TAP_CPU_AVX512_VNNI : 0U);
}
#elif defined(__aarch64__)
#include <sys/auxv.h>

tap_cpu_features tap_detect_cpu_features(void) {
    const unsigned long first = getauxval(AT_HWCAP);
    return (first & HWCAP_ASIMD ? TAP_CPU_NEON : 0U) |
           (first & HWCAP_ASIMDDP ? TAP_CPU_DOTPROD : 0U) |
           (first & HWCAP_FPHP && first & HWCAP_ASIMDHP ? TAP_CPU_FP16 : 0U) |
           (getauxval(AT_HWCAP2) & HWCAP2_I8MM ? TAP_CPU_I8MM : 0U);
}
#else
tap_cpu_features tap_detect_cpu_features(void) {
    return 0;
}
#endif

static const char *cache_fact(const char *folder, int index, const char *name, tap_text *text) {
    return tap_read_system_fact(text, "%s/index%d/%s", folder, index, name);
}

// The mask is in hexadecimal, with a comma after every eight digits.
static size_t cores_in_mask(const char *mask) {
    size_t count = 0;
    for (; *mask; mask++) {
        const char digit[] = {*mask, '\0'};
        count += (size_t)__builtin_popcountl(strtoul(digit, NULL, 16));
    }
    return count;
}

// One core's share of the cache, from a folder like Linux's cpu0/cache, or 0 if it does not say.
static size_t listed_l2_bytes(const char *folder) {
    enum { MOST_CACHES = 8 };
    tap_text text;
    for (int index = 0; index < MOST_CACHES; index++) {
        if (strtoul(cache_fact(folder, index, "level", &text), NULL, 10) == 2) {
            const size_t kibibytes = strtoul(cache_fact(folder, index, "size", &text), NULL, 10);
            const size_t cores = cores_in_mask(cache_fact(folder, index, "shared_cpu_map", &text));
            return (kibibytes << 10) / tap_max_size(cores, 1);
        }
    }
    return 0;
}

size_t tap_l2_cache_bytes(void) {
    const long known = sysconf(_SC_LEVEL2_CACHE_SIZE);
    if (known > 0) {
        return (size_t)known;
    }
    // On Arm only the kernel knows, and only if the firmware told it.
    const size_t listed = listed_l2_bytes("/sys/devices/system/cpu/cpu0/cache");
    return listed ? listed : (size_t)256 << 10;
}
