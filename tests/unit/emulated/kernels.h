// The kernels of instruction sets that a machine may lack, built on emulated/simd.h.

#ifndef TAP_TESTS_EMULATED_KERNELS_H
#define TAP_TESTS_EMULATED_KERNELS_H

#include "kernels/kernels.h"

tap_kernels emulated_avx512vnni(void);
tap_kernels emulated_avxvnni(void);

#endif
