// Unary and binary kernels.

#ifndef TAP_KERNELS_VECTOR_ELEMENTWISE_H
#define TAP_KERNELS_VECTOR_ELEMENTWISE_H

#include "kernels/vector/maths.h"

// `result` is an expression in the vector `v`, `alpha` and `beta`.
#define MAP(name, result)                                                                          \
    static void map_##name(const float *x, float *y, size_t count, float alpha, float beta) {      \
        (void)alpha;                                                                               \
        (void)beta;                                                                                \
        for (size_t i = 0; i < count; i += LANES) {                                                \
            const vec v = load_some(x + i, count - i);                                             \
            store_some(y + i, (result), count - i);                                                \
        }                                                                                          \
    }

MAP(clamp, vec_clamp(v, alpha, beta))
MAP(leaky_relu, vec_if_less(v, vec_set(0), (v * alpha), v))
MAP(hard_sigmoid, vec_clamp(vec_fma(v, vec_set(alpha), vec_set(beta)), 0, 1))
MAP(hard_swish, (v * vec_clamp(vec_fma(v, vec_set(1.0F / 6), vec_set(0.5F)), 0, 1)))
MAP(sigmoid, vec_sigmoid(v))
MAP(tanh, vec_tanh(v))
MAP(gelu, vec_gelu(v))
MAP(gelu_tanh, vec_gelu_tanh(v))
MAP(erf, vec_erf(v))
MAP(exp, vec_exp(v))
MAP(sqrt, vec_sqrt(v))

// `result` is an expression in the vectors `u` and `v`.
#define ZIP(name, result)                                                                          \
    static void zip_##name(const float *a, size_t a_stride, const float *b, size_t b_stride,       \
                           float *y, size_t count) {                                               \
        for (size_t i = 0; i < count; i += LANES) {                                                \
            const vec u = a_stride ? load_some(a + i, count - i) : vec_set(*a);                    \
            const vec v = b_stride ? load_some(b + i, count - i) : vec_set(*b);                    \
            store_some(y + i, (result), count - i);                                                \
        }                                                                                          \
    }

ZIP(add, (u + v))
ZIP(sub, (u - v))
ZIP(mul, (u * v))
ZIP(div, (u / v))

#endif
