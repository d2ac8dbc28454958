#include "backends/qnn/builder/sigmoids.h"

#include <math.h>

#include "backends/qnn/builder/algebra.h"
#include "backends/qnn/builder/exponential.h"

// In FP16 none of these functions changes below this.
#define LOWEST_NEEDED (-20.0)

// The clamp changes nothing, except that HTP cannot fuse the function with the product before it.
static tap_expr *separated(tap_expr *x) {
    return tap_is_avoided(x, TAP_SEPARATE_FROM_PRODUCT) ? tap_clamped(x, LOWEST_NEEDED, INFINITY)
                                                        : x;
}

// HTP's own op is within 1e-3, which is too rough for the small results of negative inputs. There,
// sigmoid(x) is exp(x) * sigmoid(-x).
tap_expr *tap_sigmoid(tap_expr *x) {
    if (!tap_is_avoided(x, TAP_REFINE_FUNCTION)) {
        return tap_unary("Sigmoid", separated(x));
    }
    return tap_times(tap_unary("Sigmoid", tap_magnitude(x)),
                     tap_unary("ElementWiseExp", tap_clamped(x, LOWEST_NEEDED, 0)));
}

tap_expr *tap_tanh(tap_expr *x) {
    return tap_unary("Tanh", separated(x));
}

// Far below zero, the logarithm of -gelu(x) is close to a polynomial.
tap_expr *tap_gelu(tap_expr *x) {
    if (!tap_is_avoided(x, TAP_REFINE_FUNCTION)) {
        return tap_unary("Gelu", separated(x));
    }
    const double edge = -1.75;
    tap_expr *depth = tap_shifted(tap_clamped(x, -6.5, edge), -edge);
    tap_expr *slope = tap_shifted(tap_scaled(depth, -0.5243), 1.6316);
    tap_expr *tail = tap_scaled(tap_exp(tap_times(depth, slope)), -0.07068);
    return tap_chosen(tap_below(x, edge), tail, tap_unary("Gelu", tap_clamped(x, edge, INFINITY)));
}
