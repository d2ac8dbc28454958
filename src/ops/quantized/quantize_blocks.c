// QuantizeBlocks: floats as the bytes of GGUF's Q8_0 or Q4_0, rounded as llama.cpp rounds a cache.

#include <math.h>
#include <string.h>

#include "base/half.h"
#include "ops/rules.h"
#include "quant/gguf.h"

enum { BLOCK = 32 };

typedef struct blocks_params {
    int64_t bits;
} blocks_params;

static size_t block_bytes(const tap_node *node) {
    return tap_gguf_block_bytes((size_t)((const blocks_params *)node->params)->bits);
}

static tap_status infer(const tap_node *node) {
    const blocks_params *params = node->params;
    TAP_REQUIRE(params->bits == 4 || params->bits == 8, "attribute 'bits' must be 4 or 8");
    TAP_TRY(tap_require_floats(node, 0));
    TAP_TRY(tap_require_rank(node, 0, 1, TAP_MAX_RANK));
    tap_shape shape = tap_input(node, 0)->shape;
    int64_t *last = &shape.dims[shape.rank - 1];
    TAP_REQUIRE(*last % BLOCK == 0, "the last size of '%s' is %lld, but must be a multiple of %d",
                node->inputs[0]->name, (long long)*last, BLOCK);
    *last = *last / BLOCK * (int64_t)block_bytes(node);
    tap_declare(node, 0, TAP_UINT8, &shape);
    return NULL;
}

// A NaN becomes the scale, so that it is not lost.
static float extreme_of(const float *x) {
    float extreme = 0;
    for (size_t i = 0; i < BLOCK; i++) {
        extreme = fabsf(x[i]) > fabsf(extreme) || isnan(x[i]) ? x[i] : extreme;
    }
    return extreme;
}

// With 4 bits the extreme is -8 steps, whatever its sign. Values that came from FP16 often lie on a
// tie, so the arithmetic is that of ggml's kernels for x86, to the bit.
static void quantize_block(const float *x, bool has_bytes, uint8_t *block) {
    const float extreme = extreme_of(x);
    const float scale = has_bytes ? fabsf(extreme) / INT8_MAX : extreme / -8;
    const float inverse = has_bytes ? INT8_MAX / fabsf(extreme) : 1 / scale;
    const uint16_t half = tap_half_from_real(scale);
    memcpy(block, &half, sizeof half);
    uint8_t *codes = memset(block + sizeof half, 0, has_bytes ? BLOCK : BLOCK / 2);
    for (size_t i = 0; i < BLOCK; i++) {
        const float steps = isnormal(scale) ? x[i] * inverse : 0;
        if (has_bytes) {
            codes[i] = (uint8_t)lrintf(steps);
        } else {
            codes[i % 16] |= (uint8_t)(tap_min((int64_t)(steps + 8.5F), 15) << (i / 16 * 4));
        }
    }
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    (void)scratch;
    const tap_tensor *x = tap_input(node, 0);
    const bool has_bytes = ((const blocks_params *)node->params)->bits == 8;
    uint8_t *block = tap_output(node, 0)->data;
    for (size_t i = 0, count = tap_tensor_count(x); i < count;
         i += BLOCK, block += block_bytes(node)) {
        float reals[BLOCK];
        tap_copy_run(tap_tensor_run(x, i), (tap_run){TAP_FLOAT32, reals, 0, 1}, BLOCK);
        quantize_block(reals, has_bytes, block);
    }
    return NULL;
}

static const tap_field fields[] = {
    TAP_REQUIRED_FIELD(blocks_params, bits),
    {0},
};

const tap_op tap_op_quantize_blocks = {
    .name = "QuantizeBlocks",
    .domain = TAP_DOMAIN,
    .inputs = {1, 1},
    .fields = fields,
    TAP_PARAMS(blocks_params, 0),
    .infer = infer,
    .evaluate = evaluate,
};
