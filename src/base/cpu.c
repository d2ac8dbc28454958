#include "base/cpu.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/numbers.h"

#if defined(__x86_64__)
#include <cpuid.h>

static tap_cpu_features detect_features(void) {
    unsigned eax = 0;
    unsigned ebx = 0;
    unsigned ecx = 0;
    unsigned edx = 0;
    // The builtin also checks that the system saves the wide registers.
    const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                          __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
    return has_avx2 ? TAP_CPU_AVX2 : 0;
}
#elif defined(__aarch64__)
#include <sys/auxv.h>

static tap_cpu_features detect_features(void) {
    const unsigned long first = getauxval(AT_HWCAP);
    return (first & HWCAP_ASIMD ? TAP_CPU_NEON : 0U) |
           (first & HWCAP_ASIMDDP ? TAP_CPU_DOTPROD : 0U) |
           (first & HWCAP_FPHP && first & HWCAP_ASIMDHP ? TAP_CPU_FP16 : 0U) |
           (getauxval(AT_HWCAP2) & HWCAP2_I8MM ? TAP_CPU_I8MM : 0U);
}
#else
static tap_cpu_features detect_features(void) {
    return 0;
}
#endif

// Worst first.
static const tap_isa isas[] = {
    {"scalar", 0},
    {"avx2", TAP_CPU_AVX2},
    {"neon", TAP_CPU_NEON},
    {"dotprod", TAP_CPU_NEON | TAP_CPU_DOTPROD | TAP_CPU_FP16},
    {"i8mm", TAP_CPU_NEON | TAP_CPU_DOTPROD | TAP_CPU_FP16 | TAP_CPU_I8MM},
};

const char *tap_isa_name(size_t index) {
    const tap_cpu_features features = detect_features();
    for (const tap_isa *isa = isas; isa < isas + TAP_COUNT_OF(isas); isa++) {
        if (tap_has_features(features, isa->features) && index-- == 0) {
            return isa->name;
        }
    }
    return NULL;
}

tap_status tap_isa_choose(const char *name, tap_isa *isa) {
    const tap_cpu_features features = detect_features();
    name = name ? name : getenv("TENSORTAP_ISA");
    for (size_t i = TAP_COUNT_OF(isas); i-- > 0;) {
        if (tap_has_features(features, isas[i].features) &&
            (!name || !*name || strcmp(name, isas[i].name) == 0)) {
            *isa = isas[i];
            return NULL;
        }
    }
    char choices[64] = "";
    for (size_t i = 0; tap_isa_name(i); i++) {
        const char *separator = tap_isa_name(i + 1) ? ", " : " or ";
        const size_t used = strlen(choices);
        snprintf(choices + used, sizeof choices - used, "%s%s", i ? separator : "",
                 tap_isa_name(i));
    }
    return tap_fail(TAP_INVALID, "this CPU has no instruction set '%s'; choose %s", name, choices);
}

enum { LONGEST_FACT = 1024 };

// A file's first line, or "" if there is none.
static const char *cache_fact(const char *folder, int index, const char *name,
                              char text[LONGEST_FACT]) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/index%d/%s", folder, index, name);
    FILE *file = fopen(path, "re");
    if (!file) {
        return "";
    }
    const char *line = fgets(text, LONGEST_FACT, file);
    fclose(file);
    return line ? line : "";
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
    char text[LONGEST_FACT];
    for (int index = 0; index < MOST_CACHES; index++) {
        if (strtoul(cache_fact(folder, index, "level", text), NULL, 10) == 2) {
            const size_t kibibytes = strtoul(cache_fact(folder, index, "size", text), NULL, 10);
            const size_t cores = cores_in_mask(cache_fact(folder, index, "shared_cpu_map", text));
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

double tap_now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}
