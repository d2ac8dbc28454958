#include "tensor/small_floats.h"

#include <math.h>

typedef struct format {
    int mantissa_bits;
    int bias;
    unsigned sign;     // its bit, or 0
    unsigned nan;      // if that is the sign alone, there is no negative zero
    unsigned overflow; // the bits of what a larger magnitude becomes
} format;

static const format formats[] = {
    [TAP_FLOAT8E4M3FN] = {3, 7, 0x80, 0x7F, 0x7F}, [TAP_FLOAT8E4M3FNUZ] = {3, 8, 0x80, 0x80, 0x80},
    [TAP_FLOAT8E5M2] = {2, 15, 0x80, 0x7E, 0x7C},  [TAP_FLOAT8E5M2FNUZ] = {2, 16, 0x80, 0x80, 0x80},
    [TAP_FLOAT4E2M1] = {1, 1, 0x8, 0x8, 0x7},      [TAP_FLOAT8E8M0] = {0, 127, 0, 0xFF, 0xFF},
};

double tap_small_float_value(tap_dtype dtype, unsigned bits) {
    const format *f = &formats[dtype];
    const unsigned magnitude = bits & ~f->sign;
    const int exponent = (int)(magnitude >> f->mantissa_bits);
    const unsigned one = 1U << f->mantissa_bits;
    const bool is_normal = exponent || !f->sign;
    double value = ldexp((magnitude & (one - 1)) + (is_normal ? one : 0),
                         exponent + !is_normal - f->bias - f->mantissa_bits);
    if (value > tap_dtype_highest(dtype) || (bits == f->nan && dtype != TAP_FLOAT4E2M1)) {
        value = magnitude == f->overflow && f->overflow != f->nan ? INFINITY : NAN;
    }
    return bits & f->sign ? -value : value;
}

unsigned tap_small_float_bits(tap_dtype dtype, double value) {
    const format *f = &formats[dtype];
    const unsigned sign = signbit(value) ? f->sign : 0;
    if (isnan(value) || (!f->sign && value < 0)) {
        return f->nan | sign;
    }
    const double size = fmin(fabs(value), 4 * tap_dtype_highest(dtype));
    const int least = (f->sign != 0) - f->bias;
    const int exponent = size < ldexp(1, least) ? least : ilogb(size);
    const double steps = rint(ldexp(size, f->mantissa_bits - exponent));
    if (ldexp(steps, exponent - f->mantissa_bits) > tap_dtype_highest(dtype)) {
        return f->overflow | sign;
    }
    // The leading one of a normal number's steps carries into its exponent.
    const int bits = ((exponent + f->bias - 1) * (1 << f->mantissa_bits)) + (int)steps;
    const bool lacks_negative_zero = f->nan == f->sign && f->overflow == f->nan;
    return bits > 0 ? (unsigned)bits | sign : lacks_negative_zero ? 0 : sign;
}
