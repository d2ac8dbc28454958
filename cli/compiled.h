// Showing what a compiled file records.

#ifndef TAP_CLI_COMPILED_H
#define TAP_CLI_COMPILED_H

#include "print.h"

// Null for a model that is not compiled.
json_t *json_compilation(const tap_model *model);
// These print nothing for one.
void print_compilation(const tap_model *model);
void print_compiled_tensors(const tap_model *model);

#endif
