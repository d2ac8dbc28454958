#include "os/cpu.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/numbers.h"
#include "os/cores.h"

#if defined(__aarch64__)
#include <sys/auxv.h>

tap_cpu_features tap_detect_cpu_features(void) {
    enum { I8MM_BIT = 1 << 13 }; // older C libraries have no name for it
    const unsigned long first = getauxval(AT_HWCAP);
    return (first & HWCAP_ASIMD ? TAP_CPU_NEON : 0U) |
           (first & HWCAP_ASIMDDP ? TAP_CPU_DOTPROD : 0U) |
           (first & HWCAP_FPHP && first & HWCAP_ASIMDHP ? TAP_CPU_FP16 : 0U) |
           (getauxval(AT_HWCAP2) & I8MM_BIT ? TAP_CPU_I8MM : 0U);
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
#if defined(__GLIBC__)
    const long known = sysconf(_SC_LEVEL2_CACHE_SIZE);
    if (known > 0) {
        return (size_t)known;
    }
#endif
    // On Arm only the kernel knows, and only if the firmware told it.
    const size_t listed = listed_l2_bytes("/sys/devices/system/cpu/cpu0/cache");
    return listed ? listed : (size_t)256 << 10;
}
