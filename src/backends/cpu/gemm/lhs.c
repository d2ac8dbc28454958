#include "backends/cpu/gemm/lhs.h"

#include <string.h>

#include "backends/cpu/products.h"

// A kernel may read a little past a segment's depth.
enum { SLACK_BYTES = TAP_DATA_ALIGNMENT };

typedef struct conversion_work {
    const tap_kernels *kernels;
    const tap_tensor *x;
    char *staged;
    size_t element_bytes;
    tap_quant_params from; // for codes that are moved to another range
    tap_quant_params to;
} conversion_work;

static size_t row_length(const tap_tensor *x) {
    return (size_t)x->shape.dims[x->shape.rank - 1];
}

static size_t blocks_in_row(const tap_tensor *x) {
    return tap_divide_up(row_length(x), TAP_BLOCK_DEPTH);
}

tap_lhs tap_lhs_for(const tap_node *node, tap_lhs_conversion conversion,
                    const tap_gemm_kernel *kernel, size_t depth) {
    const tap_tensor *x = tap_input(node, 0);
    size_t count = tap_tensor_count(x);
    tap_lhs lhs = {conversion, tap_dtype_bytes(kernel->lhs, 1)};
    if (tap_gives_blocks(conversion)) {
        lhs.element_bytes = sizeof(tap_block);
        count = count / row_length(x) * blocks_in_row(x);
    } else {
        lhs.zeros_bytes = tap_round_up(depth * lhs.element_bytes, SLACK_BYTES) + SLACK_BYTES;
    }
    const size_t staged = conversion == TAP_LHS_AS_IS ? 0 : count * lhs.element_bytes;
    lhs.bytes = lhs.zeros_bytes + tap_round_up(staged, SLACK_BYTES) + SLACK_BYTES;
    return lhs;
}

static void convert_to_f16(const void *context, size_t begin, size_t end, size_t worker) {
    (void)worker;
    const conversion_work *work = context;
    work->kernels->narrow_to_f16((const float *)work->x->data + begin,
                                 (uint16_t *)work->staged + begin, end - begin);
}

static void encode_pair(const tap_kernels *kernels, const float *x, size_t length, tap_block *y) {
    enum { AT_ONCE = 8 };
    tap_block rows[2][AT_ONCE];
    for (size_t k = 0; k < length;
         k += (size_t)AT_ONCE * TAP_BLOCK_DEPTH, y += (size_t)2 * AT_ONCE) {
        const size_t count = tap_min_size((size_t)AT_ONCE * TAP_BLOCK_DEPTH, length - k);
        kernels->encode_blocks(x + k, rows[0], count);
        kernels->encode_blocks(x + length + k, rows[1], count);
        kernels->blocks4.pair(rows[0], rows[1], tap_divide_up(count, TAP_BLOCK_DEPTH), y);
    }
}

// Its items are pairs of rows.
static void convert_to_blocks(const void *context, size_t begin, size_t end, size_t worker) {
    (void)worker;
    const conversion_work *work = context;
    const size_t length = row_length(work->x);
    const size_t rows = tap_min_size(2 * end, tap_tensor_count(work->x) / length);
    for (size_t row = 2 * begin; row < rows; row++) {
        const float *x = (const float *)work->x->data + row * length;
        tap_block *y = (tap_block *)work->staged + row * blocks_in_row(work->x);
        if (work->kernels->blocks4.pair && row + 1 < rows) {
            encode_pair(work->kernels, x, length, y);
            row++;
        } else {
            work->kernels->encode_blocks(x, y, length);
        }
    }
}

// Its items are blocks, of which rows are whole.
static void convert_to_summed_blocks(const void *context, size_t begin, size_t end, size_t worker) {
    (void)worker;
    const conversion_work *work = context;
    tap_block *blocks = (tap_block *)work->staged;
    work->kernels->encode_blocks((const float *)work->x->data + begin * TAP_BLOCK_DEPTH,
                                 blocks + begin, (end - begin) * TAP_BLOCK_DEPTH);
    for (tap_block *block = blocks + begin; block < blocks + end; block++) {
        int32_t first_half = 0;
        for (size_t i = 0; i < TAP_BLOCK_DEPTH / 2; i++) {
            first_half += block->codes[i];
        }
        block->half_sums[0] = block->scale * (float)first_half;
        block->half_sums[1] = block->scale * (block->sum - (float)first_half);
        block->sum *= block->scale;
    }
}

static void convert_to_codes(const void *context, size_t begin, size_t end, size_t worker) {
    (void)worker;
    const conversion_work *work = context;
    if (work->x->dtype == TAP_FLOAT32) {
        work->kernels->encode((const float *)work->x->data + begin,
                              work->staged + begin * work->element_bytes, end - begin, &work->to);
        return;
    }
    float steps[4 * TAP_CHUNK];
    for (; begin < end; begin += TAP_COUNT_OF(steps)) {
        const size_t count = tap_min_size(TAP_COUNT_OF(steps), end - begin);
        work->kernels->decode((const char *)work->x->data + begin, steps, count, &work->from);
        work->kernels->encode(steps, work->staged + begin * work->element_bytes, count, &work->to);
    }
}

static void fill_zeros(const tap_lhs *lhs, int32_t zero_point, char *room) {
    if (lhs->element_bytes == sizeof(int16_t)) {
        for (size_t i = 0; i < lhs->zeros_bytes / sizeof(int16_t); i++) {
            ((int16_t *)room)[i] = (int16_t)zero_point;
        }
    } else {
        memset(room, zero_point, lhs->zeros_bytes);
    }
}

static void prepare_codes(const tap_node *node, conversion_work *work, tap_threads *threads,
                          tap_lhs_data *data) {
    const tap_gemm_kernel *kernel = &work->kernels->codes;
    const tap_tensor *x = work->x;
    const bool is_real = x->dtype == TAP_FLOAT32;
    const tap_tensor *zero_point = tap_optional_input(node, TAP_INTEGER_A_ZERO_POINT);
    const tap_dtype given = !is_real ? x->dtype : zero_point ? zero_point->dtype : TAP_UINT8;
    const float zero = zero_point ? (float)tap_int_at(zero_point, 0) : 0;
    const float low = kernel->lhs == TAP_UINT8 ? 0 : INT8_MIN;
    data->scale = (float)tap_scalar_input(node, TAP_INTEGER_A_SCALE, 1);
    work->from = (tap_quant_params){given, 1, zero};
    work->to =
        (tap_quant_params){kernel->lhs, is_real ? data->scale : 1,
                           zero + low - (float)tap_dtype_lowest(given), low, low + UINT8_MAX};
    data->zero_point = (int32_t)work->to.zero_point;
    const tap_shape stored = tap_shape_stored(&x->shape, x->storage.layout);
    // With whole steps along the last axis, nothing past the tensor's end is read.
    if (x->dtype == kernel->lhs && tap_product_op(node) == &tap_op_integer_matmul &&
        (size_t)stored.dims[stored.rank - 1] % kernel->panel.depth_step == 0) {
        data->elements = x->data;
        return;
    }
    tap_parallel_for(threads, tap_tensor_count(x), 1, convert_to_codes, work);
}

tap_lhs_data tap_convert_lhs(const tap_lhs *lhs, const tap_kernels *kernels, const tap_node *node,
                             tap_threads *threads, char *room) {
    const tap_tensor *x = tap_input(node, 0);
    conversion_work work = {kernels, x, room + lhs->zeros_bytes, lhs->element_bytes};
    tap_lhs_data data = {.elements = work.staged, .zeros = room};
    switch (lhs->conversion) {
    case TAP_LHS_AS_IS:
        data.elements = x->data;
        break;
    case TAP_LHS_TO_SUMMED_BLOCKS:
        tap_parallel_for(threads, tap_tensor_count(x) / TAP_BLOCK_DEPTH, TAP_BLOCK_DEPTH,
                         convert_to_summed_blocks, &work);
        break;
    case TAP_LHS_TO_F16:
        tap_parallel_for(threads, tap_tensor_count(x), 1, convert_to_f16, &work);
        break;
    case TAP_LHS_TO_CODES:
        prepare_codes(node, &work, threads, &data);
        break;
    case TAP_LHS_TO_BLOCKS:
        tap_parallel_for(threads, tap_divide_up(tap_tensor_count(x) / row_length(x), 2),
                         2 * row_length(x), convert_to_blocks, &work);
        break;
    }
    fill_zeros(lhs, data.zero_point, room);
    return data;
}
