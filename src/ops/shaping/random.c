// Tensors of random numbers. A node with a seed gives the same ones at every call.

#include "ops/shaping/random.h"

#include <math.h>
#include <stdatomic.h>
#include <string.h>

#include "base/map.h"
#include "base/numbers.h"
#include "ops/rules.h"
#include "os/clock.h"

typedef struct random_params {
    int64_t dtype;
    tap_ints shape;
    float seed; // NaN if there is none
    float mean;
    float scale;
    float low;
    float high;
} random_params;

// The `detail` of such an op.
typedef struct distribution {
    double (*draw)(const random_params *params, tap_dtype dtype, uint64_t *state);
} distribution;

// SplitMix64.
static uint64_t next_bits(uint64_t *state) {
    *state += 0x9E3779B97F4A7C15;
    uint64_t bits = *state;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return bits ^ bits >> 31;
}

// At least 0 and less than 1, with at most `digits` binary digits.
static double next_fraction(uint64_t *state, int digits) {
    return (double)(next_bits(state) >> (64 - digits)) / (double)((uint64_t)1 << digits);
}

static _Thread_local uint64_t shared_seed;

// The clock and the stack's address tell processes apart, and the counter tells calls apart.
uint64_t tap_fresh_seed(void) {
    static atomic_uint calls;
    uint64_t state = (uint64_t)tap_wall_nanoseconds();
    state = next_bits(&state) ^ (uintptr_t)&state;
    state = next_bits(&state) ^ atomic_fetch_add_explicit(&calls, 1, memory_order_relaxed);
    return next_bits(&state);
}

void tap_seed_random_ops(uint64_t seed) {
    shared_seed = next_bits(&seed);
}

static uint64_t first_state(const tap_node *node, float seed) {
    uint64_t state = 0;
    if (isnan(seed)) {
        state = shared_seed ^ tap_hash(node->name, strlen(node->name));
    } else {
        memcpy(&state, &seed, sizeof seed);
    }
    return next_bits(&state);
}

static int significant_digits(tap_dtype dtype) {
    switch (dtype) {
    case TAP_BFLOAT16:
        return 8;
    case TAP_FLOAT16:
        return 11;
    case TAP_FLOAT32:
        return 24;
    default:
        return 53;
    }
}

// The fraction has no more digits than the type holds, or it could round up to 1.
static double draw_uniform(const random_params *params, tap_dtype dtype, uint64_t *state) {
    const double width = (double)params->high - params->low;
    return params->low + width * next_fraction(state, significant_digits(dtype));
}

// The Box-Muller transform.
static double draw_normal(const random_params *params, tap_dtype dtype, uint64_t *state) {
    (void)dtype;
    const double radius = sqrt(-2 * log(1 - next_fraction(state, 53)));
    return params->mean + params->scale * radius * cos(2 * TAP_PI * next_fraction(state, 53));
}

static tap_status infer(const tap_node *node) {
    const random_params *params = node->params;
    tap_dtype dtype = TAP_FLOAT32;
    tap_shape shape;
    if (node->input_count) {
        TAP_TRY(params->dtype ? NULL : tap_require_floats(node, 0));
        dtype = tap_input(node, 0)->dtype;
        shape = tap_input(node, 0)->shape;
    } else {
        TAP_TRY(tap_read_shape_attribute(params->shape, &shape));
    }
    TAP_TRY(tap_read_float_type("dtype", params->dtype, &dtype));
    tap_declare(node, 0, dtype, &shape);
    return NULL;
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    const random_params *params = node->params;
    const distribution *kind = node->op->detail;
    const tap_tensor *y = tap_output(node, 0);
    const size_t count = tap_tensor_count(y);
    double *values = TAP_NEW(scratch, double, count);
    TAP_CHECK_ALLOC(values);
    uint64_t state = first_state(node, params->seed);
    for (size_t i = 0; i < count; i++) {
        values[i] = kind->draw(params, y->dtype, &state);
    }
    tap_set_doubles(y, values);
    return NULL;
}

#define NORMAL_FIELDS TAP_FIELD(random_params, mean), TAP_FIELD(random_params, scale)
#define UNIFORM_FIELDS TAP_FIELD(random_params, low), TAP_FIELD(random_params, high)

// The last arguments are the op's own fields.
#define RANDOM_OP(symbol, op_name, input_count, draw, ...)                                         \
    const tap_op tap_op_##symbol = {                                                               \
        .name = (op_name),                                                                         \
        .inputs = {input_count, input_count},                                                      \
        .flags = TAP_OP_NEVER_FOLD,                                                                \
        .fields = (const tap_field[]){TAP_FIELD(random_params, dtype),                             \
                                      TAP_FIELD(random_params, seed),                              \
                                      __VA_ARGS__,                                                 \
                                      {0}},                                                        \
        TAP_PARAMS(random_params, .seed = NAN, .scale = 1, .high = 1),                             \
        .infer = infer,                                                                            \
        .evaluate = evaluate,                                                                      \
        .detail = &(const distribution){draw},                                                     \
    }

RANDOM_OP(random_normal, "RandomNormal", 0, draw_normal, NORMAL_FIELDS,
          TAP_REQUIRED_FIELD(random_params, shape));
RANDOM_OP(random_uniform, "RandomUniform", 0, draw_uniform, UNIFORM_FIELDS,
          TAP_REQUIRED_FIELD(random_params, shape));
RANDOM_OP(random_normal_like, "RandomNormalLike", 1, draw_normal, NORMAL_FIELDS);
RANDOM_OP(random_uniform_like, "RandomUniformLike", 1, draw_uniform, UNIFORM_FIELDS);
