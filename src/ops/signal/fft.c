// Radix 2 for powers of two. Any other length becomes a convolution, by Bluestein's identity
// 2nk = n^2 + k^2 - (k - n)^2, and that is done with transforms of a power of two.

#include "ops/signal/fft.h"

#include <math.h>

#include "base/numbers.h"

static tap_complex multiply(tap_complex a, tap_complex b) {
    return (tap_complex){a.real * b.real - a.imaginary * b.imaginary,
                         a.real * b.imaginary + a.imaginary * b.real};
}

// The point `part / whole` of a turn clockwise round the unit circle.
static tap_complex turn(size_t part, size_t whole) {
    const double angle = -2 * TAP_PI * (double)part / (double)whole;
    return (tap_complex){cos(angle), sin(angle)};
}

static void reverse_index_bits(tap_complex *values, size_t count) {
    for (size_t i = 1, reversed = 0; i < count; i++) {
        size_t bit = count / 2;
        for (; reversed & bit; bit /= 2) {
            reversed ^= bit;
        }
        reversed |= bit;
        if (i < reversed) {
            const tap_complex kept = values[i];
            values[i] = values[reversed];
            values[reversed] = kept;
        }
    }
}

static void transform_padded(const tap_fft *fft, tap_complex *values) {
    reverse_index_bits(values, fft->padded);
    for (size_t half = 1; half < fft->padded; half *= 2) {
        const size_t step = fft->padded / (2 * half);
        for (tap_complex *block = values; block < values + fft->padded; block += 2 * half) {
            for (size_t k = 0; k < half; k++) {
                const tap_complex even = block[k];
                const tap_complex odd = multiply(block[half + k], fft->roots[k * step]);
                block[k] = (tap_complex){even.real + odd.real, even.imaginary + odd.imaginary};
                block[half + k] =
                    (tap_complex){even.real - odd.real, even.imaginary - odd.imaginary};
            }
        }
    }
}

static tap_status prepare_chirp(tap_fft *fft, tap_arena *arena) {
    fft->chirp = TAP_NEW(arena, tap_complex, fft->length);
    fft->filter = TAP_NEW(arena, tap_complex, fft->padded);
    fft->work = TAP_NEW(arena, tap_complex, fft->padded);
    TAP_CHECK_ALLOC(fft->chirp && fft->filter && fft->work);
    const tap_complex scale = {1 / (double)fft->padded, 0}; // for the inverse that follows it
    // The square is kept within one turn, where it loses no precision as an angle.
    size_t square = 0;
    for (size_t n = 0; n < fft->length; n++) {
        fft->chirp[n] = turn(square, 2 * fft->length);
        fft->filter[n] = multiply(tap_conjugate(fft->chirp[n]), scale);
        fft->filter[n ? fft->padded - n : 0] = fft->filter[n];
        square = (square + 2 * n + 1) % (2 * fft->length);
    }
    transform_padded(fft, fft->filter);
    return NULL;
}

tap_status tap_fft_prepare(size_t length, tap_arena *arena, tap_fft *fft) {
    const bool is_power_of_two = !(length & (length - 1));
    *fft = (tap_fft){.length = length, .padded = 1};
    while (fft->padded < (is_power_of_two ? length : 2 * length - 1)) {
        fft->padded *= 2;
    }
    fft->roots = TAP_NEW(arena, tap_complex, fft->padded / 2);
    TAP_CHECK_ALLOC(fft->roots);
    for (size_t k = 0; k < fft->padded / 2; k++) {
        fft->roots[k] = turn(k, fft->padded);
    }
    return is_power_of_two ? NULL : prepare_chirp(fft, arena);
}

void tap_fft_forward(const tap_fft *fft, tap_complex *values) {
    if (!fft->chirp) {
        transform_padded(fft, values);
        return;
    }
    tap_complex *work = fft->work;
    for (size_t n = 0; n < fft->padded; n++) {
        work[n] = n < fft->length ? multiply(values[n], fft->chirp[n]) : (tap_complex){0};
    }
    transform_padded(fft, work);
    // Between two conjugations, the forward transform is the inverse.
    for (size_t k = 0; k < fft->padded; k++) {
        work[k] = tap_conjugate(multiply(work[k], fft->filter[k]));
    }
    transform_padded(fft, work);
    for (size_t k = 0; k < fft->length; k++) {
        values[k] = multiply(tap_conjugate(work[k]), fft->chirp[k]);
    }
}

void tap_fft_inverse(const tap_fft *fft, tap_complex *values) {
    for (size_t k = 0; k < fft->length; k++) {
        values[k] = tap_conjugate(values[k]);
    }
    tap_fft_forward(fft, values);
    const double length = (double)fft->length;
    for (size_t n = 0; n < fft->length; n++) {
        values[n] = (tap_complex){values[n].real / length, -values[n].imaginary / length};
    }
}
