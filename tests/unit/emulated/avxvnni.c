// clang-format off
#include "kernels.h"

#include "kernels/avx2/tile.h"
#include "kernels/avxvnni/tile.h"
#include "simd.h"
#include "kernels/vector/table.h"
#include "kernels/vector/vnni.h"
// clang-format on

tap_kernels emulated_avxvnni(void) {
    tap_kernels kernels = {VECTOR_KERNELS};
    add_vnni_kernels(&kernels);
    return kernels;
}
