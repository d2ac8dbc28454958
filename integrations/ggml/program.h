// A segment that has been prepared to run. It serves every segment whose graph builder has the same
// key.

#ifndef TAP_GGML_PROGRAM_H
#define TAP_GGML_PROGRAM_H

#include "segment.h"

typedef struct program program;

// `device` is a name for messages. It and any shared threads must outlive the program.
TAP_MUST_USE tap_status program_create(const char *device, const segment *s,
                                       const tap_options *options, program **made);
void program_free(program *p);

// Reads the segment's loads from ggml's memory, and returns once its stores are there.
TAP_MUST_USE tap_status program_run(program *p, const segment *s);

#endif
