// The GEMM kernels against plain loops, on panels that are packed as gemm.h describes them.

#include <math.h>
#include <string.h>

#include "base/half.h"
#include "kernel_support.h"

// Between rows and between panels, so that no kernel can take a size for a stride.
enum { GAP_BYTES = 16, GAP_FLOATS = 3 };

// Which integers the operands hold. The extremes would make a narrow sum saturate or wrap.
typedef enum filling { RANDOM, LOW_BY_LOW, LOW_BY_HIGH, HIGH_BY_LOW, HIGH_BY_HIGH } filling;

typedef struct shape {
    size_t rows;
    size_t columns;
    size_t segments;
    size_t depth;
} shape;

typedef struct product {
    const tap_gemm_kernel *kernel;
    filling filling;
    tap_gemm_job job;
    void **indirection; // [rows][segments], even if the job has dense rows
    char *panels;       // what job.b points at
    double *sums;       // [rows][columns]
    double tolerance;   // 0 if the sums are exact as floats
} product;

// Makes the operands and the sums of a product whose sizes are set.
typedef void product_maker(product *p);

static int32_t left_code(const product *p, int32_t low, int32_t high) {
    if (p->filling == RANDOM) {
        return random_int(low, high);
    }
    return p->filling == LOW_BY_LOW || p->filling == LOW_BY_HIGH ? low : high;
}

static int32_t right_code(const product *p, int32_t low, int32_t high) {
    if (p->filling == RANDOM) {
        return random_int(low, high);
    }
    return p->filling == LOW_BY_LOW || p->filling == HIGH_BY_LOW ? low : high;
}

static void allocate_left(product *p, size_t piece_bytes) {
    tap_gemm_job *job = &p->job;
    const size_t count = job->rows * job->segments;
    p->indirection = input_bytes(count * sizeof *p->indirection);
    if (job->segments > 1 || random_bool()) {
        for (size_t i = 0; i < count; i++) {
            p->indirection[i] = input_bytes(piece_bytes);
        }
        job->indirection = (const void *const *)p->indirection;
        return;
    }
    job->a_row_bytes = piece_bytes + GAP_BYTES;
    char *a = input_bytes(job->rows * job->a_row_bytes - GAP_BYTES);
    for (size_t i = 0; i < count; i++) {
        p->indirection[i] = a + i * job->a_row_bytes;
    }
    job->a = a;
}

static void allocate_panels(product *p, size_t bytes) {
    const size_t count = tap_divide_up(p->job.columns, p->kernel->panel.nr);
    p->job.panel_bytes = bytes + GAP_BYTES;
    p->panels = input_bytes(count * p->job.panel_bytes - GAP_BYTES);
    for (size_t i = 0; i < count; i++) {
        memset(p->panels + i * p->job.panel_bytes, 0, bytes);
    }
    p->job.b = p->panels;
}

static void *panel_for(const product *p, size_t column) {
    return p->panels + column / p->kernel->panel.nr * p->job.panel_bytes;
}

static void set_real(const product *p, void *data, size_t i, float value) {
    if (p->kernel->lhs == TAP_FLOAT16) {
        ((uint16_t *)data)[i] = tap_half_from_real(value);
    } else {
        ((float *)data)[i] = value;
    }
}

// For `floats` and `f16`: packs a[rows][lines] and b[lines][columns].
static void pack_reals(product *p, const float *a, const float *b) {
    const tap_gemm_job *job = &p->job;
    const size_t size = p->kernel->lhs == TAP_FLOAT16 ? sizeof(uint16_t) : sizeof(float);
    const size_t width = p->kernel->panel.nr;
    const size_t lines = job->segments * job->depth;
    if (!width) {
        fail_msg("the kernel has no columns");
        return;
    }
    allocate_left(p, job->depth * size);
    allocate_panels(p, lines * width * size);
    for (size_t i = 0; i < job->rows * lines; i++) {
        set_real(p, p->indirection[i / job->depth], i % job->depth, a[i]);
    }
    for (size_t column = 0; column < job->columns; column++) {
        for (size_t line = 0; line < lines; line++) {
            const float value = b[line * job->columns + column];
            set_real(p, panel_for(p, column), line * width + column % width, value);
            for (size_t row = 0; row < job->rows; row++) {
                p->sums[row * job->columns + column] += (double)a[row * lines + line] * value;
            }
        }
    }
}

static void make_floats(product *p) {
    const size_t lines = p->job.segments * p->job.depth;
    float *a = random_floats(p->job.rows * lines);
    // Long sums are scaled down, so that one absolute tolerance serves all.
    for (size_t i = 0; lines > 18 && i < p->job.rows * lines; i++) {
        a[i] *= 18 / (float)lines;
    }
    pack_reals(p, a, random_floats(lines * p->job.columns));
    p->tolerance = 2e-6;
}

// FP16 holds every whole number up to 2048, which is a run of these products but not one more.
static void make_f16(product *p) {
    _Static_assert(TAP_HALF_RUN * 7 * 9 <= 2048, "a run must be exact");
    const size_t lines = p->job.segments * p->job.depth;
    float *a = output_floats(p->job.rows * lines);
    float *b = output_floats(lines * p->job.columns);
    for (size_t i = 0; i < p->job.rows * lines; i++) {
        a[i] = (float)left_code(p, -7, 7) / 4;
    }
    for (size_t i = 0; i < lines * p->job.columns; i++) {
        b[i] = (float)right_code(p, -9, 9) / 16;
    }
    pack_reals(p, a, b);
}

static void make_not_finite(product *p) {
    const size_t lines = p->job.segments * p->job.depth;
    float *a = output_floats(p->job.rows * lines);
    float *b = output_floats(lines * p->job.columns);
    const float special[] = {NAN, INFINITY, 1, -INFINITY};
    for (size_t i = 0; i < p->job.rows * lines; i++) {
        a[i] = i % lines == lines - 1 ? special[i / lines % TAP_COUNT_OF(special)] : 1;
    }
    for (size_t i = 0; i < lines * p->job.columns; i++) {
        b[i] = (float)random_int(-1, 1);
    }
    pack_reals(p, a, b);
}

static int32_t lowest_left_code(const product *p) {
    return p->kernel->lhs == TAP_UINT8 ? 0 : INT8_MIN;
}

// Returns the codes as [rows][segments * depth]. The padding is left as it is, which is not zero.
static const int32_t *make_left_codes(product *p, size_t padded) {
    const tap_gemm_job *job = &p->job;
    const bool is_wide = p->kernel->lhs == TAP_INT16;
    const size_t count = job->rows * job->segments * job->depth;
    int32_t *a = input_bytes(count * sizeof *a);
    allocate_left(p, padded * (is_wide ? sizeof(int16_t) : sizeof(int8_t)));
    for (size_t i = 0; i < count; i++) {
        a[i] = lowest_left_code(p) + left_code(p, 0, UINT8_MAX);
        if (is_wide) {
            ((int16_t *)p->indirection[i / job->depth])[i % job->depth] = (int16_t)a[i];
        } else {
            ((uint8_t *)p->indirection[i / job->depth])[i % job->depth] = (uint8_t)a[i];
        }
    }
    return a;
}

static void make_codes_column(product *p, const int32_t *a, size_t padded, size_t column) {
    const tap_gemm_job *job = &p->job;
    const size_t width = p->kernel->panel.nr;
    const size_t group = p->kernel->panel.kr;
    const size_t lines = job->segments * job->depth;
    const size_t own = column % width;
    int32_t *header = panel_for(p, column);
    int8_t *codes = (int8_t *)(header + TAP_CODES_ROWS * width);
    const int32_t zero_point = job->has_zero_points ? random_int(INT8_MIN, INT8_MAX) : 0;
    const int32_t offset = random_int(-5000, 5000);
    const float scale = random_float() / 256;
    memcpy(&header[TAP_CODES_SCALE * width + own], &scale, sizeof scale);
    header[TAP_CODES_ZERO_POINT * width + own] = zero_point;
    header[TAP_CODES_OFFSET * width + own] = offset;
    for (size_t line = 0; line < lines; line++) {
        const size_t k = line / job->depth * padded + line % job->depth;
        const int32_t code = right_code(p, INT8_MIN, INT8_MAX);
        codes[(k / group * width + own) * group + k % group] = (int8_t)code;
        header[TAP_CODES_SUM * width + own] += code - zero_point;
        for (size_t row = 0; row < job->rows; row++) {
            p->sums[row * job->columns + column] +=
                (a[row * lines + line] - job->a_zero_point) * (code - zero_point);
        }
    }
    for (size_t row = 0; row < job->rows; row++) {
        double *sum = &p->sums[row * job->columns + column];
        *sum = (float)(*sum + offset) * (job->a_scale * scale);
    }
}

static void make_codes(product *p) {
    tap_gemm_job *job = &p->job;
    const size_t padded = tap_round_up(job->depth, p->kernel->panel.depth_step);
    job->has_zero_points = random_bool();
    job->a_scale = 0.003F;
    job->a_zero_point = random_bool() ? lowest_left_code(p) + random_int(0, UINT8_MAX) : 0;
    const int32_t *a = make_left_codes(p, padded);
    allocate_panels(p, (TAP_CODES_ROWS * sizeof(int32_t) + job->segments * padded) *
                           p->kernel->panel.nr);
    for (size_t column = 0; column < job->columns; column++) {
        make_codes_column(p, a, padded, column);
    }
}

// With scales like these, the sum of four blocks is exact in any order.
static float random_scale(void) {
    return ldexpf(random_bool() ? 1 : -1, random_int(-8, -7));
}

// Packs one column of one block at random, and gives the weights that it stands for.
static void make_block_column(const product *p, size_t bits, size_t column, size_t index,
                              float weights[TAP_BLOCK_DEPTH]) {
    const size_t width = p->kernel->panel.nr;
    const size_t own = column % width;
    const bool has_zero_points = p->job.has_zero_points;
    const int32_t low = bits == 4 ? 0 : INT8_MIN;
    const int32_t high = bits == 4 ? 15 : INT8_MAX;
    uint8_t *block = panel_for(p, column);
    block += index * tap_block_bytes(width, bits, has_zero_points);
    const float scale = random_scale();
    memcpy(block + own * sizeof scale, &scale, sizeof scale);
    block += width * sizeof scale;
    int32_t zero_point = bits == 4 ? 8 : 0;
    if (has_zero_points) {
        zero_point = random_int(low, high);
        block[own] = (uint8_t)zero_point;
        block += width;
    }
    for (size_t k = 0; k < TAP_BLOCK_DEPTH; k++) {
        const int32_t code = right_code(p, low, high);
        if (bits == 4) {
            block[(k / 8 * width + own) * 4 + k % 4] |= (uint8_t)(k % 8 < 4 ? code : code << 4);
        } else {
            block[(k / 4 * width + own) * 4 + k % 4] = (uint8_t)code;
        }
        weights[k] = (float)(code - zero_point) * scale;
    }
}

static void make_left_block(const product *p, tap_block *block, size_t count) {
    *block = (tap_block){.scale = fabsf(random_scale())};
    for (size_t k = 0; k < tap_min_size(count, TAP_BLOCK_DEPTH); k++) {
        block->codes[k] = (int8_t)left_code(p, -INT8_MAX, INT8_MAX);
        block->sum += (float)block->codes[k];
    }
    block->nibble_start = TAP_DOT_BASE_BITS - 8 * (int32_t)block->sum;
    block->byte_start = TAP_DOT_BASE_BITS - 128 * (int32_t)block->sum;
}

// Gives the job a copy of its rows in the form that its kernel wants.
static void pair_rows(product *p, size_t blocks) {
    tap_gemm_job *job = &p->job;
    job->a_row_bytes = blocks * sizeof(tap_block);
    tap_block *a = input_bytes(job->rows * job->a_row_bytes);
    memcpy(a + (job->rows - 1) * blocks, p->indirection[job->rows - 1], job->a_row_bytes);
    for (size_t row = 0; row + 1 < job->rows; row += 2) {
        p->kernel->pair(p->indirection[row], p->indirection[row + 1], blocks, a + row * blocks);
    }
    job->indirection = NULL;
    job->a = a;
}

static void make_blocks(product *p, size_t bits) {
    tap_gemm_job *job = &p->job;
    const size_t blocks = tap_divide_up(job->depth, TAP_BLOCK_DEPTH);
    job->segments = 1;
    job->has_zero_points = random_bool();
    allocate_left(p, blocks * sizeof(tap_block));
    allocate_panels(p, blocks * tap_block_bytes(p->kernel->panel.nr, bits, job->has_zero_points));
    for (size_t i = 0; i < blocks; i++) {
        for (size_t row = 0; row < job->rows; row++) {
            make_left_block(p, (tap_block *)p->indirection[row] + i,
                            job->depth - i * TAP_BLOCK_DEPTH);
        }
        for (size_t column = 0; column < job->columns; column++) {
            float weights[TAP_BLOCK_DEPTH];
            make_block_column(p, bits, column, i, weights);
            for (size_t row = 0; row < job->rows; row++) {
                const tap_block *a = (const tap_block *)p->indirection[row] + i;
                double dot = 0;
                for (size_t k = 0; k < TAP_BLOCK_DEPTH; k++) {
                    dot += a->codes[k] * (double)weights[k];
                }
                p->sums[row * job->columns + column] += dot * a->scale;
            }
        }
    }
    if (p->kernel->pair) {
        pair_rows(p, blocks);
    }
}

static void make_blocks4(product *p) {
    make_blocks(p, 4);
}

static void make_blocks8(product *p) {
    make_blocks(p, 8);
}

static void check_element(const product *p, const float *residual, size_t row, size_t column) {
    const tap_gemm_job *job = &p->job;
    const size_t offset = row * job->c_stride + column;
    double sum = p->sums[row * job->columns + column];
    tap_kernel_epilogue finish = job->epilogue;
    if (p->tolerance == 0 && finish.bias) {
        sum = (float)sum + finish.bias[column];
        finish.bias = NULL;
    }
    const double expected = finished(sum, &finish, residual, column, offset);
    assert_near(job->c[offset], expected, 0, p->tolerance);
}

// The last row of the first panel must come out the same in a job of its own.
static void check_independence(const product *p, const float *residual) {
    const size_t row = p->job.rows - 1;
    tap_gemm_job alone = p->job;
    alone.rows = 1;
    alone.columns = tap_min_size(alone.columns, p->kernel->panel.nr);
    alone.a = p->indirection[row * alone.segments];
    alone.indirection =
        alone.segments > 1 ? (const void *const *)p->indirection + row * alone.segments : NULL;
    alone.c = output_floats(alone.columns);
    alone.epilogue.residual = residual ? residual + row * alone.c_stride : NULL;
    p->kernel->run(&alone);
    for (size_t column = 0; column < alone.columns; column++) {
        assert_near(alone.c[column], p->job.c[row * alone.c_stride + column], 0, 0);
    }
}

static void check_product(const tap_gemm_kernel *kernel, product_maker *make, shape size,
                          filling codes) {
    describe_case("%zu rows, %zu columns, %zu segments of %zu, filling %d", size.rows, size.columns,
                  size.segments, size.depth, codes);
    product p = {kernel, codes, {size.rows, size.columns, size.segments, size.depth}};
    const size_t sums_bytes = size.rows * size.columns * sizeof *p.sums;
    p.sums = memset(input_bytes(sums_bytes), 0, sums_bytes);
    make(&p);

    tap_gemm_job *job = &p.job;
    job->c_stride = size.columns + GAP_FLOATS;
    const size_t extent = size.rows * job->c_stride - GAP_FLOATS;
    const float *residual = NULL;
    job->c = output_floats(extent);
    job->epilogue = random_finish(size.columns, job->c, extent, &residual);
    // To dereference this would fault.
    job->upcoming = (uintptr_t)input_bytes(0);
    job->upcoming_bytes = (size_t)random_int(0, 4096);
    kernel->run(job);

    for (size_t i = 0; i < extent; i++) {
        if (i % job->c_stride < size.columns) {
            check_element(&p, residual, i / job->c_stride, i % job->c_stride);
        } else {
            assert_left_alone(job->c, &job->epilogue, residual, i);
        }
    }
    check_independence(&p, residual);
    release_buffers();
}

// Every height of tile meets every width and every depth. The other sizes are drawn at random.
static void sweep(const tap_gemm_kernel *kernel, product_maker *make, size_t deepest) {
    const size_t width = kernel->panel.nr;
    assert_in_range(width, 1, TAP_GEMM_MAX_NR);
    for (size_t rows = 1; rows <= kernel->mr + 1; rows++) {
        for (size_t columns = 1; columns <= 2 * width + 1; columns++) {
            const size_t depth = (size_t)random_int(1, (int32_t)deepest);
            check_product(kernel, make, (shape){rows, columns, 1, depth}, RANDOM);
        }
        for (size_t depth = 1; depth <= deepest; depth++) {
            const size_t segments = (size_t)random_int(1, 3);
            check_product(kernel, make, (shape){rows, width + 1, segments, depth}, RANDOM);
        }
        // A tile may span several panels.
        for (size_t panels = 3; panels <= 9; panels++) {
            for (size_t columns = panels * width - 1; columns <= panels * width + 1; columns++) {
                check_product(kernel, make, (shape){rows, columns, 2, 11}, RANDOM);
            }
        }
    }
    for (size_t rows = kernel->mr + 2; rows <= 5 * kernel->mr + 1; rows++) {
        check_product(kernel, make, (shape){rows, 2 * width, 1 + rows % 2, 9}, RANDOM);
        check_product(kernel, make,
                      (shape){rows, tap_max_size(width - rows % 2, 1), 1 + rows % 3, 9}, RANDOM);
    }
}

static void try_extremes(const tap_gemm_kernel *kernel, product_maker *make, size_t segments,
                         size_t depth) {
    for (filling codes = LOW_BY_LOW; codes <= HIGH_BY_HIGH; codes++) {
        for (size_t rows = 1; rows <= kernel->mr; rows++) {
            check_product(kernel, make, (shape){rows, 5 * kernel->panel.nr, segments, depth},
                          codes);
        }
    }
}

// Often enough to meet every kind of finish.
static void try_not_finite(const tap_gemm_kernel *kernel) {
    for (size_t depth = 1; depth <= LONGEST; depth++) {
        const shape size = {kernel->mr + 1, kernel->panel.nr + 1, 1, depth};
        check_product(kernel, make_not_finite, size, RANDOM);
    }
}

static void floats(void **state) {
    const tap_kernels *k = *state;
    sweep(&k->floats, make_floats, 18);
    try_not_finite(&k->floats);
}

static void thin(void **state) {
    const tap_kernels *k = *state;
    sweep(&k->thin, make_floats, 2 * k->lanes + 2);
    try_not_finite(&k->thin);
}

static void f16(void **state) {
    const tap_kernels *k = *state;
    if (!k->f16.run) {
        skip();
    }
    assert_int_equal(k->f16.panel.nr, k->floats.panel.nr);
    assert_int_equal(k->f16.lhs, TAP_FLOAT16);
    sweep(&k->f16, make_f16, TAP_HALF_RUN + 10);
    try_extremes(&k->f16, make_f16, 1, 4 * TAP_HALF_RUN + 7);
    try_extremes(&k->f16, make_f16, 3, TAP_HALF_RUN - 1);
    try_extremes(&k->f16, make_f16, 9, 7);
    try_not_finite(&k->f16);
}

static void codes(void **state) {
    const tap_kernels *k = *state;
    sweep(&k->codes, make_codes, LONGEST);
    try_extremes(&k->codes, make_codes, 2, 301);
}

static void check_blocks(const tap_kernels *k, const tap_gemm_kernel *kernel, product_maker *make) {
    assert_int_equal(kernel->panel.nr, k->floats.panel.nr);
    sweep(kernel, make, 2 * TAP_BLOCK_DEPTH + 1);
    try_extremes(kernel, make, 1, (size_t)4 * TAP_BLOCK_DEPTH);
}

static void blocks4(void **state) {
    const tap_kernels *k = *state;
    check_blocks(k, &k->blocks4, make_blocks4);
}

static void blocks8(void **state) {
    const tap_kernels *k = *state;
    check_blocks(k, &k->blocks8, make_blocks8);
}

static void check_expansion(const tap_kernels *k, size_t bits, size_t lines, bool has_zero_points) {
    describe_case("%zu lines of %zu bits, zero points %d", lines, bits, has_zero_points);
    const size_t width = k->floats.panel.nr;
    const size_t blocks = tap_divide_up(lines, TAP_BLOCK_DEPTH);
    product p = {&k->floats, RANDOM, {.columns = width, .has_zero_points = has_zero_points}};
    allocate_panels(&p, blocks * tap_block_bytes(width, bits, has_zero_points));
    float *weights = output_floats(width * blocks * TAP_BLOCK_DEPTH);
    for (size_t i = 0; i < width * blocks; i++) {
        make_block_column(&p, bits, i / blocks, i % blocks, weights + i * TAP_BLOCK_DEPTH);
    }
    float *y = output_floats(lines * width);
    (bits == 4 ? k->expand_blocks4 : k->expand_blocks8)(p.panels, has_zero_points, NULL, y, lines);
    float *minimums = output_floats(width * blocks);
    float *raised = output_floats(lines * width);
    for (size_t i = 0; i < width * blocks; i++) {
        minimums[i] = (float)i;
    }
    (bits == 4 ? k->expand_blocks4 : k->expand_blocks8)(p.panels, has_zero_points, minimums, raised,
                                                        lines);
    for (size_t i = 0; i < lines * width; i++) {
        assert_near(y[i], weights[i % width * blocks * TAP_BLOCK_DEPTH + i / width], 0, 0);
        assert_near(raised[i],
                    (double)y[i] + minimums[i / width / TAP_BLOCK_DEPTH * width + i % width], 1e-6,
                    1e-6);
    }
    release_buffers();
}

static void expansion(void **state) {
    for (size_t lines = 1; lines <= 2 * TAP_BLOCK_DEPTH + 1; lines++) {
        for (size_t bits = 4; bits <= 8; bits += 4) {
            check_expansion(*state, bits, lines, false);
            check_expansion(*state, bits, lines, true);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(floats),    cmocka_unit_test(thin),    cmocka_unit_test(f16),
        cmocka_unit_test(codes),     cmocka_unit_test(blocks4), cmocka_unit_test(blocks8),
        cmocka_unit_test(expansion),
    };
    return run_on_every_isa(tests, TAP_COUNT_OF(tests));
}
