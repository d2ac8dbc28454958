// Packs the right-hand matrices of a GEMM into panels as wide as the kernel's tile.

#ifndef TAP_BACKENDS_CPU_PANELS_H
#define TAP_BACKENDS_CPU_PANELS_H

#include "kernels/kernels.h"
#include "plan/weights.h"

// Where the elements lie in the source, whose matrices follow one another. A panel has one line of
// `width` columns for each step of each segment's depth, with zeros past the matrix's last column.
//
// Its lines are kept as float32, float16, int8 or int4. The integers come in blocks of 32 lines,
// each after one float scale per column.
typedef struct tap_panels {
    size_t matrices;
    size_t segments;
    size_t depth;
    size_t columns;
    size_t segment_stride;
    size_t depth_stride;
    size_t column_stride;
    uint32_t width;
    tap_dtype kept_as;
} tap_panels;

// The panels of one matrix.
size_t tap_panel_count(const tap_panels *panels);
// The size of one panel: as the kernel reads it, and as it is kept.
size_t tap_panel_floats(const tap_panels *panels);
size_t tap_panel_bytes(const tap_panels *panels);

// Packs the panels from `begin` up to `end`, counting across matrices, into their places in
// `packed`. The source may have any float type and alignment.
void tap_pack_panels(const tap_panels *panels, const tap_tensor *source, size_t begin, size_t end,
                     void *packed);
// The same for all panels, in the form that the weight store takes.
tap_packing tap_panel_packing(const tap_panels *panels);

// Turns `count` panels that are not kept as float32 into ones that are.
void tap_expand_panels(const tap_panels *panels, const tap_kernels *kernels, const void *packed,
                       size_t count, float *expanded);

#endif
