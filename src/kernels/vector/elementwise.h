// Unary and binary kernels.

#ifndef TAP_KERNELS_VECTOR_ELEMENTWISE_H
#define TAP_KERNELS_VECTOR_ELEMENTWISE_H

#include "kernels/vector/maths.h"

// `result` is an expression in the vector `v` and the tap_unary_params `f`.
#define MAP(name, result)                                                                          \
    INLINE vec unary_##name(vec v, tap_unary_params f) {                                           \
        (void)f;                                                                                   \
        return (result);                                                                           \
    }                                                                                              \
    static void map_##name(const float *x, float *y, size_t count,                                 \
                           const tap_unary_params *given) {                                        \
        const tap_unary_params f = *given;                                                         \
        size_t i = 0;                                                                              \
        for (; i + (size_t)2 * LANES <= count; i += (size_t)2 * LANES) {                           \
            const vec first = unary_##name(vec_load(x + i), f);                                    \
            vec_store(y + i + LANES, unary_##name(vec_load(x + i + LANES), f));                    \
            vec_store(y + i, first);                                                               \
        }                                                                                          \
        for (; i < count; i += LANES) {                                                            \
            store_some(y + i, unary_##name(load_some(x + i, count - i), f), count - i);            \
        }                                                                                          \
    }

MAP(clamp, vec_clamp(v, f.alpha, f.beta))
MAP(affine, (v * f.alpha + f.beta))
MAP(quantize_by_dividing,
    vec_fma(vec_round(vec_steps(v, f.gamma, f.alpha, f.beta, false)), vec_set(f.gamma), vec_set(0)))
MAP(quantize_by_multiplying,
    vec_fma(vec_round(vec_steps(v, f.gamma, f.alpha, f.beta, true)), vec_set(f.gamma), vec_set(0)))
MAP(abs, vec_abs(v))
MAP(square, (v * v))
MAP(reciprocal, (1.0F / v))
MAP(sqrt, vec_sqrt(v))
MAP(leaky_relu, vec_if_less(v, vec_set(0), (v * f.alpha), v))
MAP(hard_sigmoid, vec_clamp(vec_fma(v, vec_set(f.alpha), vec_set(f.beta)), 0, 1))
MAP(hard_swish, (v * vec_clamp(vec_fma(v, vec_set(f.alpha), vec_set(f.beta)), 0, 1)))
MAP(sigmoid, vec_sigmoid(v))
MAP(swish, (v * vec_sigmoid(v * f.alpha)))
MAP(tanh, vec_tanh(v))
MAP(gelu, vec_gelu(v))
MAP(gelu_tanh, vec_gelu_tanh(v))
MAP(erf, vec_erf(v))
MAP(exp, vec_exp(v))

static void map_fake_quantize(const float *x, float *y, size_t count, const tap_unary_params *f) {
    (has_safe_inverse(f->gamma) ? map_quantize_by_multiplying : map_quantize_by_dividing)(x, y,
                                                                                          count, f);
}

INLINE vec load_operand(const float *row, size_t stride, size_t i, size_t count) {
    return stride ? load_some(row + i, count) : vec_set(*row);
}

INLINE void zip_strided(vec (*f)(vec, vec), tap_f32_operand a, size_t a_stride, tap_f32_operand b,
                        size_t b_stride, tap_f32_matrix y) {
    for (size_t row = 0; row < y.rows; row++) {
        const float *u = a.data + row * a.row_stride;
        const float *v = b.data + row * b.row_stride;
        float *line = y.data + row * y.stride;
        size_t i = 0;
        for (; i + LANES <= y.columns; i += LANES) {
            vec_store(line + i,
                      f(load_operand(u, a_stride, i, LANES), load_operand(v, b_stride, i, LANES)));
        }
        if (i < y.columns) {
            const size_t left = y.columns - i;
            store_some(line + i,
                       f(load_operand(u, a_stride, i, left), load_operand(v, b_stride, i, left)),
                       left);
        }
    }
}

// `result` is an expression in the vectors `u` and `v`.
#define ZIP(name, result)                                                                          \
    static inline vec binary_##name(vec u, vec v) {                                                \
        return (result);                                                                           \
    }                                                                                              \
    static void zip_##name(const tap_f32_operand *a, const tap_f32_operand *b,                     \
                           const tap_f32_matrix *y) {                                              \
        if (a->column_stride && b->column_stride) {                                                \
            zip_strided(binary_##name, *a, 1, *b, 1, *y);                                          \
        } else if (a->column_stride) {                                                             \
            zip_strided(binary_##name, *a, 1, *b, 0, *y);                                          \
        } else {                                                                                   \
            zip_strided(binary_##name, *a, 0, *b, b->column_stride, *y);                           \
        }                                                                                          \
    }

ZIP(add, (u + v))
ZIP(sub, (u - v))
ZIP(mul, (u * v))
ZIP(div, (u / v))
ZIP(max, vec_max_or_nan(u, v))
ZIP(min, vec_keep_nan(u, vec_min(u, v)))
ZIP(prelu, vec_if_less(u, vec_set(0), (u * v), u))

#endif
