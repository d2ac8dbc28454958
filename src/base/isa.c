#include "base/isa.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

// Worst first.
static const tap_isa isas[] = {
    {"scalar", 0},
    {"avx2", TAP_CPU_AVX2},
    {"avxvnni", TAP_CPU_AVX2 | TAP_CPU_AVX_VNNI},
    {"avx512", TAP_CPU_AVX2 | TAP_CPU_AVX512},
    {"avx512vnni", TAP_CPU_AVX2 | TAP_CPU_AVX512 | TAP_CPU_AVX512_VNNI},
    {"neon", TAP_CPU_NEON},
    {"dotprod", TAP_CPU_NEON | TAP_CPU_DOTPROD | TAP_CPU_FP16},
    {"i8mm", TAP_CPU_NEON | TAP_CPU_DOTPROD | TAP_CPU_FP16 | TAP_CPU_I8MM},
};

const char *tap_isa_name(size_t index) {
    const tap_cpu_features features = tap_detect_cpu_features();
    for (const tap_isa *isa = isas; isa < isas + TAP_COUNT_OF(isas); isa++) {
        if (tap_has_features(features, isa->features) && index-- == 0) {
            return isa->name;
        }
    }
    return NULL;
}

tap_status tap_isa_choose(const char *name, tap_isa *isa) {
    const tap_cpu_features features = tap_detect_cpu_features();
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
