// Folders in the layout of ONNX's backend tests.

#ifndef TAP_IO_CASE_H
#define TAP_IO_CASE_H

#include "tensor/tensor.h"
#include "tensortap/tools.h"

// The paths of a case's test_data_set_N folders, in the order of N. There is at least one.
TAP_MUST_USE tap_status tap_case_data_sets(const char *folder, tap_arena *arena,
                                           const char ***paths, size_t *count);

// Fills in a sample's feeds and expected outputs. Tensors are matched by name, or by position when
// they have none.
TAP_MUST_USE tap_status tap_case_read(const tap_model *model, const char *data_set,
                                      tap_arena *arena, tap_sample *sample);

#endif
