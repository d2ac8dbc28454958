// Reads AIMET's files of encodings, in the formats 0.6.1, 1.0.0 and 2.x.

#ifndef TAP_QUANTIZER_WRITING_AIMET_H
#define TAP_QUANTIZER_WRITING_AIMET_H

#include "base/arena.h"

// One tensor's entry, in the same terms for every format.
typedef struct tap_aimet_entry {
    const char *name;
    tap_dtype dtype; // TAP_DTYPE_NONE if it stays in floats
    double *scales;
    size_t count;
    double *zero_points; // one, or one for each scale
    size_t zero_point_count;
    double *channel_scales; // in LPBQ, where `scales` are whole multiples of these
    size_t channel_count;
    int64_t block_size; // 0 if it has no blocks, or does not say
    bool has_axis;      // then its scales are in the tensor's own order, and not by output channel
    int64_t axis;
} tap_aimet_entry;

TAP_MUST_USE tap_status tap_read_aimet(const char *path, tap_arena *arena,
                                       tap_aimet_entry **entries, size_t *count);

#endif
