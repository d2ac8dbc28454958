// Packs the right-hand matrices of a GEMM into panels as wide as the kernel's tile.

#ifndef TAP_BACKENDS_CPU_PANELS_H
#define TAP_BACKENDS_CPU_PANELS_H

#include "plan/weights.h"

// Where the elements lie in the source. Its matrices follow one another, and each becomes
// [panels][segments][depth][width], with zeros past its last column.
typedef struct tap_panels {
    size_t matrices;
    size_t segments;
    size_t depth;
    size_t columns;
    size_t segment_stride;
    size_t depth_stride;
    size_t column_stride;
    size_t width;
} tap_panels;

// The panels of one matrix, and the floats in one panel.
size_t tap_panel_count(const tap_panels *panels);
size_t tap_panel_floats(const tap_panels *panels);

// Packs the panels from `begin` up to `end`, counting across matrices, into their places in
// `packed`. The source may have any alignment.
void tap_pack_panels(const tap_panels *panels, const tap_tensor *source, size_t begin, size_t end,
                     float *packed);
// The same for all panels, in the form that the weight store takes.
tap_packing tap_panel_packing(const tap_panels *panels);

#endif
