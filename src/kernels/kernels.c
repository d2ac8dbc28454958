#include "kernels/kernels.h"

tap_kernels tap_kernels_for(tap_isa isa) {
#if defined(__x86_64__)
    if (isa == TAP_ISA_AVX2) {
        return tap_kernels_avx2;
    }
#elif defined(__aarch64__)
    if (isa >= TAP_ISA_NEON) {
        tap_kernels kernels = tap_kernels_neon;
        if (isa >= TAP_ISA_DOTPROD) {
            tap_kernels_add_dotprod(&kernels);
        }
        if (isa >= TAP_ISA_I8MM) {
            tap_kernels_add_i8mm(&kernels);
        }
        return kernels;
    }
#endif
    (void)isa;
    return tap_kernels_scalar;
}
