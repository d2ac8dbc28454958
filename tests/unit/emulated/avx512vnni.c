// clang-format off
#include "kernels.h"

#include "kernels/avx512/tile.h"
#include "simd.h"
#include "kernels/vector/table.h"
#include "kernels/vector/vnni.h"
// clang-format on

tap_kernels emulated_avx512vnni(void) {
    tap_kernels kernels = {VECTOR_KERNELS};
    add_vnni_kernels(&kernels);
    return kernels;
}
