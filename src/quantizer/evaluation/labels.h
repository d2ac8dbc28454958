// The right class of each sample, from a file as docs/formats.md describes it.

#ifndef TAP_QUANTIZER_EVALUATION_LABELS_H
#define TAP_QUANTIZER_EVALUATION_LABELS_H

#include "base/map.h"
#include "tensortap/tools.h"

typedef struct tap_labels {
    const char *path;
    int64_t *classes; // by line
    size_t count;
    tap_map by_name; // empty unless the lines name their samples
} tap_labels;

TAP_MUST_USE tap_status tap_read_labels(const char *path, size_t sample_count, tap_arena *arena,
                                        tap_labels *labels);
TAP_MUST_USE tap_status tap_label_of(const tap_labels *labels, size_t index,
                                     const tap_sample *sample, int64_t *label);

#endif
