// A message in a file, between two processes of one version on one machine.
//
// Each call passes a value in the wire's direction: it writes what its argument holds, or reads
// into it. One function thus describes both ends of a message, and they cannot disagree. After a
// failure the calls do nothing but read zeroes, so it is enough to check at the end.

#ifndef TAP_DEBUG_WIRE_H
#define TAP_DEBUG_WIRE_H

#include <stdio.h>

#include "tensor/tensor.h"

typedef struct tap_wire {
    FILE *stream;
    bool is_reading;
    tap_arena *arena; // holds what is read; may be changed between calls
    int error;        // the first errno
} tap_wire;

// Replaces the message in `file`.
tap_wire tap_wire_writer(int file);
tap_wire tap_wire_reader(int file, tap_arena *arena);
// Returns the first errno, or 0.
int tap_wire_close(tap_wire *wire);
// Records an errno, unless there is one already.
void tap_wire_fail(tap_wire *wire, int error);

// Pointers in these bytes mean nothing to the reader until they have been passed in turn.
void tap_wire_bytes(tap_wire *wire, void *bytes, size_t size);
#define TAP_WIRE(wire, value) tap_wire_bytes(wire, &(value), sizeof(value))

// Passes `count`, and returns the array whose items are to be passed next: `items` for a writer,
// and zeroed room for a reader.
void *tap_wire_array(tap_wire *wire, const void *items, size_t *count, size_t size);
// These two may be NULL. A tensor keeps its storage, unless that has strides.
void tap_wire_string(tap_wire *wire, const char **string);
void tap_wire_tensor(tap_wire *wire, const tap_tensor **tensor);

#endif
