// The sizes of AVX-512's tiles, which its emulation in the tests shares.

#ifndef TAP_KERNELS_AVX512_TILE_H
#define TAP_KERNELS_AVX512_TILE_H

// 24 sums, 4 vectors of b and a broadcast of a fit in the 32 registers, and so do the 24 sums of
// 8 rows by 3. A panel is one vector wide, so little of a narrow matrix is padding.
enum { LANES = 16, NR_VECTORS = 1, FLOAT_MR = 6, FLOAT_VECTORS = 4, NARROW_VECTORS = 3 };
enum { HAS_MASKS = 1 };

// With VNNI. A tile of blocks needs both integer and float sums.
enum { CODES_MR = 6, CODES_VECTORS = 4, BLOCK_MR = 6, BLOCK_VECTORS = 2, BLOCK_DOTS = 12 };

#endif
