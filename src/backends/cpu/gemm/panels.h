// The RHS matrices of a product, packed into the panels that kernels/gemm.h describes.

#ifndef TAP_BACKENDS_CPU_GEMM_PANELS_H
#define TAP_BACKENDS_CPU_GEMM_PANELS_H

#include "backends/cpu/routine.h"
#include "ops/layers/window.h"
#include "plan/weights.h"
#include "quant/blocks.h"

// Where the matrices' elements lie in their tensor. A matrix has `depth` k steps for each tap of a
// kernel, and the taps of one element are neighbours.
//
// Along an axis with several phases, as in a transposed convolution, each phase has a matrix of its
// own with every so-many-th tap. Taps past the end of the kernel are zero.
typedef struct tap_rhs {
    size_t groups; // each has a matrix for every phase
    size_t depth;
    size_t columns;
    size_t group_stride;
    size_t depth_stride;
    size_t column_stride;
    size_t kernel[TAP_WINDOW_AXES];
    size_t phases[TAP_WINDOW_AXES];
} tap_rhs;

// In an initialiser: no kernel to speak of.
#define TAP_ONE_TAP .kernel = {1, 1, 1}, .phases = {1, 1, 1}

// It serves as a packing's packing key, so every member is a whole word.
typedef struct tap_panels {
    tap_rhs source;
    size_t segments; // into which the kernel's jobs cut the k steps
    size_t features; // of the kernels that help to pack
    tap_panel_layout layout;
    size_t has_zero_points;
    // Set by tap_panels_for.
    size_t matrices;
    size_t k_steps; // of a matrix
    size_t count;   // of one matrix's panels
    size_t bytes;   // of one panel
    // A deep matrix of floats is stored in slices of this many k steps, and a last one of the rest.
    // Each slice has its own, shorter panels. Any other matrix is one slice.
    size_t slice_steps;
} tap_panels;

tap_panels tap_panels_for(const tap_cpu *cpu, const tap_rhs *source, size_t segments,
                          tap_panel_layout layout, bool has_zero_points);

// Cuts the matrices into slices if a tile's panels would crowd the cache. A slice is a part of the
// only segment, or whole segments.
void tap_slice_panels(const tap_cpu *cpu, tap_panels *panels);

// The k steps of the slice that starts with k step `first`.
static inline size_t tap_slice_length(const tap_panels *panels, size_t first) {
    return tap_min_size(panels->slice_steps, panels->k_steps - first);
}

// The bytes of one panel of that slice.
static inline size_t tap_slice_bytes(const tap_panels *panels, size_t first) {
    return panels->slice_steps == panels->k_steps
               ? panels->bytes
               : tap_slice_length(panels, first) * panels->layout.nr * sizeof(float);
}

// Where that panel starts in its matrix.
static inline size_t tap_slice_offset(const tap_panels *panels, size_t first, size_t panel) {
    return first * panels->count * panels->layout.nr * sizeof(float) +
           panel * tap_slice_bytes(panels, first);
}

// Of one panel.
static inline size_t tap_minimums_bytes(const tap_panels *panels) {
    return panels->layout.has_minimums * tap_divide_up(panels->k_steps, TAP_BLOCK_DEPTH) *
           panels->layout.nr * sizeof(float);
}

static inline size_t tap_panels_bytes(const tap_panels *panels) {
    return panels->matrices * panels->count * panels->bytes;
}

// Reads `count` k steps from `first` of a panel, which is counted across matrices, as floats.
// The source may have any type and alignment.
void tap_read_k_steps(const tap_panels *panels, const tap_tensor *source, size_t panel,
                      size_t first, size_t count, float *k_steps);

// The same but quicker, for at most TAP_STAGED_K_STEPS, from a source whose columns are each one
// run. The k steps come in the order of that run, in which the taps run fastest.
enum { TAP_STAGED_K_STEPS = 64 };
void tap_read_runs(const tap_panels *panels, const tap_kernels *kernels, const tap_tensor *source,
                   size_t panel, size_t first, size_t count, float *k_steps);

// Packs the panels from `begin` up to `end`, as FP32 or FP16, into their places in `packed`.
void tap_pack_floats(const tap_panels *panels, const tap_tensor *source, size_t begin, size_t end,
                     void *packed);

// These are packing functions whose packing key is a tap_panels, and whose parts are the panels.

void tap_pack_all_floats(const tap_packing *packing, const tap_tensor *source, void *packed);
// Its extra inputs are the scales, the zero points and the bias of the sums.
void tap_pack_codes(const tap_packing *packing, const tap_tensor *source, void *packed);

// The packing key of tap_pack_blocks. The matrix is described without its tensors, which are the
// source and the first two extra inputs: its scales and its zero points.
typedef struct tap_blocks_key {
    tap_panels panels;
    const tap_block_format *format;
    size_t rows;
    size_t block_size;
    size_t bits;
    size_t layout[TAP_COUNT_OF(((tap_block_matrix *)0)->layout)];
} tap_blocks_key;

// The matrix's blocks must be multiples of TAP_BLOCK_DEPTH, with whole zero points.
tap_blocks_key tap_blocks_key_for(const tap_panels *panels, const tap_block_matrix *matrix);
void tap_pack_blocks(const tap_packing *packing, const tap_tensor *source, void *packed);

// Turns `count` panels of FP16 or blocks into panels of floats.
void tap_expand_panels(const tap_panels *panels, const tap_kernels *kernels, const void *packed,
                       size_t count, float *expanded);

#endif
