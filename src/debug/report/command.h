// Writes the words of command lines, ready to paste into a shell. Each starts with a space.

#ifndef TAP_DEBUG_REPORT_COMMAND_H
#define TAP_DEBUG_REPORT_COMMAND_H

#include <stdio.h>

#include "tensortap/tools.h"

// Quotes it if need be.
void tap_write_word(FILE *out, const char *word);
// The flags that choose this target, but for the overrides and where the libraries are.
void tap_write_target_flags(FILE *out, const tap_options *options);
// Those that give these inputs, if they are files.
void tap_write_input_flags(FILE *out, const tap_sample_source *source);

#endif
