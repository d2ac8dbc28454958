// Comparisons, and And, Or and Xor of bools and of bits.

#include "ops/elementwise/binary.h"

#define COMPARISON(symbol, op_name, relation)                                                      \
    static double symbol##_floats(double a, double b) {                                            \
        return a relation b;                                                                       \
    }                                                                                              \
    static int64_t symbol##_ints(int64_t a, int64_t b) {                                           \
        return a relation b;                                                                       \
    }                                                                                              \
    static int64_t symbol##_uint64(int64_t a, int64_t b) {                                         \
        return symbol##_ints(a ^ INT64_MIN, b ^ INT64_MIN);                                        \
    }                                                                                              \
    TAP_BINARY_OP(symbol, op_name, 2, 2, .real = symbol##_floats, .integer = symbol##_ints,        \
                  .uint64 = symbol##_uint64, .gives_bool = true)

COMPARISON(equal, "Equal", ==);
COMPARISON(greater, "Greater", >);
COMPARISON(greater_or_equal, "GreaterOrEqual", >=);
COMPARISON(less, "Less", <);
COMPARISON(less_or_equal, "LessOrEqual", <=);

static int64_t both(int64_t a, int64_t b) {
    return a & b;
}

static int64_t either(int64_t a, int64_t b) {
    return a | b;
}

static int64_t exactly_one(int64_t a, int64_t b) {
    return a ^ b;
}

TAP_BINARY_OP(logical_and, "And", 2, 2, .integer = both);
TAP_BINARY_OP(logical_or, "Or", 2, 2, .integer = either);
TAP_BINARY_OP(logical_xor, "Xor", 2, 2, .integer = exactly_one);
TAP_BINARY_OP(bitwise_and, "BitwiseAnd", 2, 2, .integer = both);
TAP_BINARY_OP(bitwise_or, "BitwiseOr", 2, 2, .integer = either);
TAP_BINARY_OP(bitwise_xor, "BitwiseXor", 2, 2, .integer = exactly_one);
