// Small steps from term to term. One that would change nothing adds no node.

#ifndef TAP_GGML_TERMS_H
#define TAP_GGML_TERMS_H

#include "draft.h"

#define SHAPE(...) ((tap_shape){(int)TAP_COUNT_OF(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})

// Room in the draft for the elements of a float32 constant. NULL if memory runs out.
float *term_room(draft *d, int64_t count);
// A constant that broadcasts with `like`, of its type: float32 or int64.
term *term_number(const term *like, double value);
term *term_filled(draft *d, tap_shape shape, float value);

// A node whose result is like its first input.
term *term_like_first(recipe node);
// `b` broadcasts to `a`, or `a` to `b`, along each axis.
term *term_binary(const char *op, term *a, term *b);
term *term_scaled(term *x, float factor);
term *term_cast(term *x, tap_dtype dtype);
// Float32 values, from a term that holds a ggml type.
term *term_floats(term *x, enum ggml_type type);

term *term_reshaped(term *x, tap_shape shape);
term *term_transposed(term *x, const int64_t *order);
term *term_part(term *x, int axis, int64_t first, int64_t count);
term *term_joined(term *a, term *b, int axis);
term *term_expanded(term *x, tap_shape shape);

// How an axis grows from "abc".
typedef enum stretch {
    STRETCH_CYCLE, // abcabc
    STRETCH_EACH,  // aabbcc
    STRETCH_LAST,  // abcccc
} stretch;

term *term_stretched(term *x, int axis, int64_t size, stretch how);
// Repeats `x` as ggml's element-wise ops do, but only where broadcasting to `shape` would not.
term *term_cycled(term *x, const tap_shape *shape);

#endif
