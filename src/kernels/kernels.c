#include "kernels/kernels.h"

tap_kernels tap_kernels_for(tap_cpu_features features) {
    tap_kernels kernels = tap_kernels_scalar;
#if defined(__x86_64__)
    if (features & TAP_CPU_AVX2) {
        kernels = tap_kernels_avx2;
    }
    if (features & TAP_CPU_AVX_VNNI) {
        tap_kernels_add_avxvnni(&kernels);
    }
    if (features & TAP_CPU_AVX512) {
        tap_kernels_add_avx512(&kernels);
    }
    if (features & TAP_CPU_AVX512_VNNI) {
        tap_kernels_add_avx512vnni(&kernels);
    }
#elif defined(__aarch64__)
    if (features & TAP_CPU_NEON) {
        kernels = tap_kernels_neon;
    }
    if (tap_has_features(features, TAP_CPU_DOTPROD | TAP_CPU_FP16)) {
        tap_kernels_add_dotprod(&kernels);
    }
    if (tap_has_features(features, TAP_CPU_DOTPROD | TAP_CPU_I8MM)) {
        tap_kernels_add_i8mm(&kernels);
    }
#endif
    (void)features;
    return kernels;
}
