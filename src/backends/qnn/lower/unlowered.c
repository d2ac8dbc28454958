#include "backends/qnn/lower/unlowered.h"

#include "ops/quantized/integer_product.h"
#include "ops/quantized/qlinear.h"

#define OPS(...)                                                                                   \
    (const tap_op *const[]) {                                                                      \
        __VA_ARGS__, NULL                                                                          \
    }

static const struct {
    const char *reason;
    const tap_op *const *ops;
} groups[] = {
    {"it works on bits, which HTP cannot",
     OPS(&tap_op_bit_cast, &tap_op_bit_shift, &tap_op_bitwise_and, &tap_op_bitwise_not,
         &tap_op_bitwise_or, &tap_op_bitwise_xor, &tap_op_pack, &tap_op_unpack,
         &tap_op_quantize_blocks)},
    {"its table stays packed on the CPU, and would be several times as large on the NPU",
     OPS(&tap_op_dequantize_packed, &tap_op_gather_block_quantized)},
    {"it needs more digits than FP16 has",
     OPS(&tap_op_det, &tap_op_tan, &tap_op_max_roi_pool, &tap_op_deform_conv, &tap_op_rotary_tables,
         &tap_op_mel_weight_matrix)},
    {"HTP has no random numbers", OPS(&tap_op_random_normal, &tap_op_random_normal_like,
                                      &tap_op_random_uniform, &tap_op_random_uniform_like)},
    {"its result follows from shapes, and is too large to keep in a plan",
     OPS(&tap_op_blackman_window, &tap_op_hamming_window, &tap_op_hann_window,
         &tap_op_constant_of_shape, &tap_op_range)},
};

bool tap_is_unfolded_for_qnn(const tap_op *op) {
    const tap_node node = {op};
    return tap_is_qlinear(&node) || tap_summing_op(&node) || op == &tap_op_dynamic_quantize_linear;
}

const char *tap_why_not_lowered(const tap_op *op) {
    if (tap_is_unfolded_for_qnn(op)) {
        return "its weights or its encodings are not constant, or its codes are used as integers";
    }
    for (size_t i = 0; i < TAP_COUNT_OF(groups); i++) {
        for (const tap_op *const *listed = groups[i].ops; *listed; listed++) {
            if (*listed == op) {
                return groups[i].reason;
            }
        }
    }
    return "its op has no QNN lowering";
}
