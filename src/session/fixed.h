// Inputs that the options make constants.

#ifndef TAP_SESSION_FIXED_H
#define TAP_SESSION_FIXED_H

#include "session/model.h"

// Checks them, and replaces the options' list by a copy in `arena`, in which each tensor is plain.
TAP_MUST_USE tap_status tap_keep_fixed(const tap_model *model, tap_options *options,
                                       tap_arena *arena);
// NULL unless the input is fixed.
const tap_tensor *tap_fixed_value(const tap_options *options, const char *input);
// Copies one of the model's graphs into `arena`, and folds it with those constants in place of the
// inputs, which stay in its list.
TAP_MUST_USE tap_status tap_fold_fixed(const tap_graph *graph, const tap_options *options,
                                       tap_arena *arena, tap_graph **folded);

#endif
