#include "quant/tiled.h"

#include "base/half.h"
#include "base/numbers.h"
#include "quant/gguf.h"
#include "quant/units.h"

// A block of one row is a word for its scale, and then a word of codes for each of its bits.
enum { GROUPS = TAP_TILE_BLOCK / 4, LOW_HALVES = 0x0F0F0F0F };

// One block of one row, with a byte for each code.
typedef struct block {
    float scale;
    uint32_t groups[GROUPS];
} block;

// Of a code; 0 if the format has none.
static size_t bits_of(tap_matrix_format format) {
    return format == TAP_MATRIX_Q8_0 ? 8 : format == TAP_MATRIX_Q4_0 ? 4 : 0;
}

// The weights of a row that are stored together.
static int64_t unit_weights(tap_matrix_format format) {
    const tap_unit_format *units = tap_unit_format_of(format);
    return units ? (int64_t)units->blocks * TAP_TILE_BLOCK : bits_of(format) ? TAP_TILE_BLOCK : 1;
}

tap_matrix_format tap_tiled_format(const tap_tensor *tiled) {
    if (tap_unit_format_of_tiles(tiled)) {
        return tap_unit_format_of_tiles(tiled)->format;
    }
    if (tiled->shape.rank == 4) {
        return tiled->shape.dims[2] == 1 + 4 ? TAP_MATRIX_Q4_0 : TAP_MATRIX_Q8_0;
    }
    return tiled->dtype == TAP_FLOAT16    ? TAP_MATRIX_F16
           : tiled->dtype == TAP_BFLOAT16 ? TAP_MATRIX_BF16
                                          : TAP_MATRIX_F32;
}

static tap_dtype float_type_of(tap_matrix_format format) {
    return format == TAP_MATRIX_F16    ? TAP_FLOAT16
           : format == TAP_MATRIX_BF16 ? TAP_BFLOAT16
                                       : TAP_FLOAT32;
}

static tap_tensor form_of(const tap_matrix *matrix) {
    const int64_t tiles = (matrix->rows - 1) / TAP_TILE_ROWS + 1;
    const int64_t bits = (int64_t)bits_of(matrix->format);
    const tap_unit_format *units = tap_unit_format_of(matrix->format);
    if (bits || units) {
        const int64_t words = units ? (int64_t)units->words : 1 + bits;
        const tap_shape shape = {
            4, {tiles, matrix->columns / unit_weights(matrix->format), words, TAP_TILE_ROWS}};
        return tap_tensor_plain(units ? units->dtype : TAP_UINT32, &shape);
    }
    return tap_tensor_plain(float_type_of(matrix->format),
                            &(tap_shape){3, {tiles, matrix->columns, TAP_TILE_ROWS}});
}

tap_status tap_tiled_describe(const tap_tensor *tiled, int64_t rows, tap_matrix *matrix) {
    *matrix = (tap_matrix){tap_tiled_format(tiled), rows};
    if (rows > 0 && tiled->shape.rank > 2) {
        matrix->columns = tiled->shape.dims[1] * unit_weights(matrix->format);
        const tap_tensor form = form_of(matrix);
        if (matrix->columns && form.dtype == tiled->dtype &&
            tap_shape_equal(&form.shape, &tiled->shape)) {
            return NULL;
        }
    }
    return tap_fail(TAP_INVALID,
                    "%s %s is not a tiled matrix of %lld rows; make one with "
                    "tap_tensor_create_tiled",
                    tap_dtype_name(tiled->dtype), tap_shape_text(&tiled->shape).chars,
                    (long long)rows);
}

static void store_block(const block *b, size_t bits, tap_run cells, size_t index) {
    const size_t first = index * (1 + bits);
    memcpy(tap_tiled_word(cells, first), &b->scale, sizeof b->scale);
    for (size_t i = 0; i < bits; i++) {
        const uint32_t word =
            bits == 8 ? b->groups[i] : b->groups[2 * i] | b->groups[2 * i + 1] << 4;
        memcpy(tap_tiled_word(cells, first + 1 + i), &word, sizeof word);
    }
}

static block load_block(size_t bits, tap_run cells, size_t index) {
    const size_t first = index * (1 + bits);
    block b = {0};
    memcpy(&b.scale, tap_tiled_word(cells, first), sizeof b.scale);
    for (size_t i = 0; i < bits; i++) {
        uint32_t word = 0;
        memcpy(&word, tap_tiled_word(cells, first + 1 + i), sizeof word);
        if (bits == 8) {
            b.groups[i] = word;
        } else {
            b.groups[2 * i] = word & LOW_HALVES;
            b.groups[2 * i + 1] = word >> 4 & LOW_HALVES;
        }
    }
    return b;
}

// Codes of 4 bits that share a byte of GGUF are 16 apart.
static block read_gguf(const char *bytes, size_t bits) {
    uint16_t scale = 0;
    memcpy(&scale, bytes, sizeof scale);
    block b = {tap_half_to_float(scale)};
    for (size_t i = 0; i < bits; i++) {
        memcpy(&b.groups[i], bytes + sizeof scale + i * sizeof *b.groups, sizeof *b.groups);
        if (bits == 4) {
            b.groups[4 + i] = b.groups[i] >> 4 & LOW_HALVES;
            b.groups[i] &= LOW_HALVES;
        }
    }
    return b;
}

static void write_gguf(block b, size_t bits, char *bytes) {
    const uint16_t scale = tap_half_from_real(b.scale);
    for (size_t i = 0; bits == 4 && i < bits; i++) {
        b.groups[i] |= b.groups[4 + i] << 4;
    }
    memcpy(bytes, &scale, sizeof scale);
    memcpy(bytes + sizeof scale, b.groups, bits * sizeof *b.groups);
}

static void move_row(const tap_matrix *matrix, size_t row, tap_run cells, bool is_tiling) {
    const size_t bits = bits_of(matrix->format);
    const size_t columns = (size_t)matrix->columns;
    const tap_unit_format *units = tap_unit_format_of(matrix->format);
    if (units) {
        const size_t count = columns / (size_t)unit_weights(matrix->format);
        tap_move_units(units, (uint8_t *)matrix->data + row * count * units->gguf_bytes, cells,
                       count, is_tiling);
        return;
    }
    if (!bits) {
        const tap_run dense = {cells.dtype, matrix->data, (int64_t)(row * columns), 1};
        tap_copy_run(is_tiling ? dense : cells, is_tiling ? cells : dense, columns);
        return;
    }
    const size_t blocks = columns / TAP_TILE_BLOCK;
    char *bytes = (char *)matrix->data + row * blocks * tap_gguf_block_bytes(bits);
    for (size_t i = 0; i < blocks; i++, bytes += tap_gguf_block_bytes(bits)) {
        if (is_tiling) {
            const block b = read_gguf(bytes, bits);
            store_block(&b, bits, cells, i);
        } else {
            write_gguf(load_block(bits, cells, i), bits, bytes);
        }
    }
}

tap_status tap_tensor_create_tiled(const tap_matrix *matrix, tap_tensor **tiled) {
    TAP_REQUIRE((unsigned)matrix->format <= TAP_MATRIX_BF16, "there is no matrix format %d",
                (int)matrix->format);
    TAP_REQUIRE(matrix->data && matrix->rows > 0 && matrix->columns > 0,
                "a matrix needs data, and at least one row and column");
    TAP_REQUIRE(matrix->columns % unit_weights(matrix->format) == 0,
                "a row of %lld weights is not whole blocks of %d; pad it",
                (long long)matrix->columns, (int)unit_weights(matrix->format));
    const tap_tensor form = form_of(matrix);
    TAP_TRY(tap_tensor_create(form.dtype, &form.shape, tiled));
    for (size_t row = 0; row < (size_t)matrix->rows; row++) {
        move_row(matrix, row, tap_tiled_row(*tiled, row), true);
    }
    return NULL;
}

tap_status tap_tensor_untile(const tap_tensor *tiled, const tap_matrix *matrix) {
    tap_matrix held;
    TAP_TRY(tap_tiled_describe(tiled, matrix->rows, &held));
    TAP_REQUIRE(tap_tensor_is_plain(tiled) && matrix->data && matrix->format == held.format &&
                    matrix->columns == held.columns,
                "the matrix needs data, and the format and size of the one that was tiled");
    for (size_t row = 0; row < (size_t)matrix->rows; row++) {
        move_row(matrix, row, tap_tiled_row(tiled, row), false);
    }
    return NULL;
}

static tap_block_params read_params(const tap_block_matrix *m, size_t row, size_t index) {
    const block b = load_block(m->bits, tap_tiled_row(m->data, row), index);
    return (tap_block_params){b.scale, (float)(1 << (m->bits - 1))};
}

// Tiles hold 8-bit codes signed.
static void unpack(const tap_block_matrix *m, size_t row, size_t first, size_t count,
                   const tap_block_params *params, uint8_t *codes) {
    (void)params;
    const block b = load_block(m->bits, tap_tiled_row(m->data, row), first / TAP_TILE_BLOCK);
    const uint8_t *bytes = (const uint8_t *)b.groups + first % TAP_TILE_BLOCK;
    for (size_t i = 0; i < count; i++) {
        codes[i] = m->bits == 8 ? bytes[i] ^ 0x80 : bytes[i];
    }
}

bool tap_tiled_blocks(const tap_tensor *tiled, size_t rows, tap_block_matrix *matrix) {
    static const tap_block_format format = {read_params, unpack};
    if (tap_unit_format_of_tiles(tiled)) {
        *matrix = tap_unit_blocks(tiled, rows);
        return true;
    }
    *matrix = (tap_block_matrix){&format,
                                 rows,
                                 (size_t)tiled->shape.dims[1] * TAP_TILE_BLOCK,
                                 TAP_TILE_BLOCK,
                                 bits_of(tap_tiled_format(tiled)),
                                 true,
                                 tiled};
    return matrix->bits;
}
