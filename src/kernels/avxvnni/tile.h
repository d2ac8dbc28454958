// The sizes of AVX-VNNI's tiles, which its emulation in the tests shares. There are 16 registers.

#ifndef TAP_KERNELS_AVXVNNI_TILE_H
#define TAP_KERNELS_AVXVNNI_TILE_H

enum { CODES_MR = 6, CODES_VECTORS = 2, BLOCK_MR = 4, BLOCK_VECTORS = 2, BLOCK_DOTS = 4 };

#endif
