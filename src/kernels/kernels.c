#include "kernels/kernels.h"

tap_kernels tap_kernels_for(tap_isa isa) {
#if defined(__x86_64__)
    if (isa == TAP_ISA_AVX2) {
        return tap_kernels_avx2;
    }
#endif
    (void)isa;
    return tap_kernels_scalar;
}
