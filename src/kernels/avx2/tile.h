// The sizes of AVX2's tiles, which the emulation of AVX-VNNI in the tests shares.

#ifndef TAP_KERNELS_AVX2_TILE_H
#define TAP_KERNELS_AVX2_TILE_H

// 12 sums, 2 vectors of b and a broadcast of a fit in the 16 registers.
enum { LANES = 8, NR_VECTORS = 2, FLOAT_MR = 6, FLOAT_VECTORS = 2, NARROW_VECTORS = 1 };
enum { HAS_MASKS = 0 };

#endif
