// The discrete Fourier transform of any length, in O(n log n).

#ifndef TAP_OPS_SIGNAL_FFT_H
#define TAP_OPS_SIGNAL_FFT_H

#include "base/arena.h"

typedef struct tap_complex {
    double real;
    double imaginary;
} tap_complex;

typedef struct tap_fft {
    size_t length;
    size_t padded;      // a power of two
    tap_complex *roots; // the first half of the `padded` roots of unity
    // These three are NULL if `length` is itself a power of two.
    tap_complex *chirp;
    tap_complex *filter; // the spectrum that convolves with the chirp's conjugate
    tap_complex *work;
} tap_fft;

// `length` is from 1 to TAP_MAX_ELEMENTS. The tables live in the arena.
TAP_MUST_USE tap_status tap_fft_prepare(size_t length, tap_arena *arena, tap_fft *fft);
// These transform `length` values in place.
void tap_fft_forward(const tap_fft *fft, tap_complex *values);
void tap_fft_inverse(const tap_fft *fft, tap_complex *values);

static inline tap_complex tap_conjugate(tap_complex z) {
    return (tap_complex){z.real, -z.imaginary};
}

#endif
