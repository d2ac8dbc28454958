// A message in a file, between two processes of one version on one machine.
//
// Each call carries a value in the parcel's direction: it writes what its argument holds, or reads
// into it. One function thus describes both ends of a message, and they cannot disagree. After a
// failure the calls do nothing but read zeroes, so it is enough to check at the end.

#ifndef TAP_DEBUG_TARGET_PARCEL_H
#define TAP_DEBUG_TARGET_PARCEL_H

#include <stdio.h>

#include "tensor/tensor.h"

typedef struct tap_parcel {
    FILE *stream;
    bool is_reading;
    tap_arena *arena; // holds what is read; may be changed between calls
    int error;        // the first errno
} tap_parcel;

// Replaces the message in `file`.
tap_parcel tap_parcel_writer(int file);
tap_parcel tap_parcel_reader(int file, tap_arena *arena);
// Returns the first errno, or 0.
int tap_parcel_close(tap_parcel *parcel);
// Records an errno, unless there is one already.
void tap_parcel_fail(tap_parcel *parcel, int error);

// Pointers in these bytes mean nothing to the reader until they have been carried in turn.
void tap_carry_bytes(tap_parcel *parcel, void *bytes, size_t size);
#define TAP_CARRY(parcel, value) tap_carry_bytes(parcel, &(value), sizeof(value))

// Carries `count`, and returns the array whose items are to be carried next: `items` for a writer,
// and zeroed room for a reader.
void *tap_carry_array(tap_parcel *parcel, const void *items, size_t *count, size_t size);
// These two may be NULL. A tensor keeps its storage, unless that has strides.
void tap_carry_string(tap_parcel *parcel, const char **string);
void tap_carry_tensor(tap_parcel *parcel, const tap_tensor **tensor);

#endif
