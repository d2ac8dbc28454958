#include "formats/mnn/weights.h"

#include <math.h>
#include <string.h>

#include "formats/mnn/data.h"
#include "os/memory.h"

// The slots of IDSTQuan, its types, and the parts of external data.
enum {
    BUFFER,
    SCALES,
    TYPE,
    FACTOR = 4,
    LOWEST = 8,
    IS_ASYMMETRIC,
    HAS_OWN_SCALES,
    HAS_WIDE_SHAPE
};
enum { SPARSE_COUNT = 12, SPARSE_INDICES, HALF_SCALES, HAS_HALF_SCALES };
enum { DENSE = 1, SPARSE, HALVES, BYTES };
enum { BUFFER_PART, SCALES_PART, BIAS_PART, INDICES_PART };

#define DAMAGED "its weights are damaged; convert the model again"

// Packed values run from each byte's high bit.
typedef struct bit_reader {
    const uint8_t *next;
    const uint8_t *end;
    uint64_t held;
    unsigned held_count;
} bit_reader;

static bool has_bits(const bit_reader *r, uint64_t count) {
    return count <= 8 * (uint64_t)(r->end - r->next) + r->held_count;
}

// At most 32 bits, which must be there.
static inline uint32_t take_bits(bit_reader *r, unsigned count) {
    for (; r->held_count < count; r->held_count += 8) {
        r->held = r->held << 8 | *r->next++;
    }
    r->held_count -= count;
    return (uint32_t)(r->held >> r->held_count & ((UINT64_C(1) << count) - 1));
}

// A little-endian number, from the next whole byte.
static tap_status take_number(bit_reader *r, unsigned bytes, size_t *number) {
    r->held_count = 0;
    TAP_REQUIRE(has_bits(r, 8 * (uint64_t)bytes), DAMAGED);
    *number = 0;
    for (unsigned i = 0; i < bytes; i++) {
        *number |= (size_t)take_bits(r, 8) << 8 * i;
    }
    return NULL;
}

static tap_status take_shape(bit_reader *r, bool is_wide, tap_shape *shape) {
    size_t number = 0;
    TAP_TRY(take_number(r, 1, &number));
    TAP_REQUIRE(number >= 1 && number <= 4, DAMAGED);
    shape->rank = (int)number;
    for (int axis = 0; axis < shape->rank; axis++) {
        TAP_TRY(take_number(r, is_wide ? 4 : 2, &number));
        shape->dims[axis] = (int64_t)number;
    }
    return tap_tensor_check(TAP_FLOAT32, shape);
}

// The codes that packed indices stand for, rising.
typedef struct code_table {
    int8_t codes[256];
    unsigned bits;
} code_table;

static tap_status take_table(bit_reader *r, code_table *table) {
    size_t count = 0;
    TAP_TRY(take_number(r, 1, &count));
    count = count ? count : 256;
    TAP_REQUIRE(has_bits(r, 8 * count), DAMAGED);
    size_t times[256] = {0};
    for (size_t i = 0; i < count; i++) {
        times[take_bits(r, 8) ^ 128]++;
    }
    *table = (code_table){.bits = 1};
    for (size_t code = 0, used = 0; code < 256; used += times[code++]) {
        memset(table->codes + used, (int)code - 128, times[code]);
    }
    while ((size_t)1 << table->bits < count) {
        table->bits++;
    }
    return NULL;
}

static tap_status new_codes(tap_mnn_emitter *e, size_t count, tap_mnn_weights *w) {
    w->elements = tap_tensor_plain(TAP_INT8, &(tap_shape){1, {(int64_t)count}});
    return tap_tensor_allocate(&w->elements, &e->scratch);
}

static tap_status unpack_dense(tap_mnn_emitter *e, bit_reader r, size_t count, tap_mnn_weights *w) {
    code_table table;
    TAP_TRY(take_table(&r, &table));
    TAP_REQUIRE(has_bits(&r, (uint64_t)count * table.bits), DAMAGED);
    TAP_TRY(new_codes(e, count, w));
    int8_t *restrict codes = w->elements.data;
    const uint8_t *restrict bytes = r.next;
    size_t done = 0;
    for (; table.bits == 8 && done < count; done++) {
        codes[done] = table.codes[bytes[done]];
    }
    for (; table.bits == 4 && done + 1 < count; done += 2) {
        codes[done] = table.codes[bytes[done / 2] >> 4];
        codes[done + 1] = table.codes[bytes[done / 2] & 15];
    }
    for (r.next += done * table.bits / 8; done < count; done++) {
        codes[done] = table.codes[take_bits(&r, table.bits)];
    }
    return NULL;
}

// With a minimum and a scale for each row, the code that is left out is the one nearest to zero.
static void fill_omitted(const tap_shape *shape, const tap_tensor *scales, unsigned bits,
                         int8_t *codes) {
    const size_t rows = (size_t)shape->dims[0];
    const size_t length = tap_shape_span(shape, 1, shape->rank);
    for (size_t row = 0; row < rows; row++) {
        double code = 0;
        if (tap_tensor_count(scales) == 2 * rows) {
            const double scale = tap_real_at(scales, 2 * row + 1);
            code = scale > 1e-6 ? round(-tap_real_at(scales, 2 * row) / scale) : 0;
            code -= 1 << (bits - 1);
        }
        memset(codes + row * length, (int)fmax(fmin(code, INT8_MAX), INT8_MIN), length);
    }
}

static tap_status unpack_sparse(tap_mnn_emitter *e, bit_reader r, const tap_shape *shape,
                                const tap_tensor *scales, tap_mnn_weights *w) {
    size_t count = 0;
    size_t step_bits = 0;
    TAP_TRY(take_number(&r, 4, &count));
    TAP_TRY(take_number(&r, 1, &step_bits));
    TAP_REQUIRE(step_bits <= 32 && has_bits(&r, (uint64_t)count * step_bits), DAMAGED);
    bit_reader steps = r;
    r.next += ((uint64_t)count * step_bits + 7) / 8;
    code_table table;
    TAP_TRY(take_table(&r, &table));
    TAP_REQUIRE(has_bits(&r, (uint64_t)count * table.bits) && tap_shape_count(shape), DAMAGED);
    TAP_TRY(new_codes(e, tap_shape_count(shape), w));
    int8_t *codes = w->elements.data;
    fill_omitted(shape, scales, table.bits, codes);
    for (uint64_t i = 0, at = 0; i < count; i++) {
        at += take_bits(&steps, (unsigned)step_bits);
        TAP_REQUIRE(at < tap_shape_count(shape), DAMAGED);
        codes[at] = table.codes[take_bits(&r, table.bits)];
    }
    return NULL;
}

static tap_status unpack_codes(tap_mnn_emitter *e, tap_table encoding, const tap_tensor *buffer,
                               const tap_tensor *scales, tap_mnn_weights *w) {
    const int32_t type = tap_table_int(encoding, TYPE, 0);
    const size_t size = tap_tensor_count(buffer);
    if (type == BYTES) {
        TAP_TRY(new_codes(e, size, w));
        memcpy(w->elements.data, buffer->data, size);
        return NULL;
    }
    if (type != DENSE && type != SPARSE) {
        return TAP_MNN_LACKS("weight encoding %d", (int)type);
    }
    bit_reader r = {buffer->data, (const uint8_t *)buffer->data + size};
    tap_shape shape = {0};
    TAP_TRY(take_shape(&r, tap_table_byte(encoding, HAS_WIDE_SHAPE, 0), &shape));
    return type == DENSE ? unpack_dense(e, r, tap_shape_count(&shape), w)
                         : unpack_sparse(e, r, &shape, scales, w);
}

// MNN's weight is (code - lowest) * scale + minimum. A run whose scale is too small for a zero
// point to say that has one value, which becomes the scale of a code of 1.
static void convert_minimum(tap_mnn_weights *w, size_t run, double lowest, double minimum,
                            double factor) {
    const double zero_point = minimum != 0 ? lowest - minimum / w->scales[run] : lowest;
    const size_t length = tap_tensor_count(&w->elements) / w->runs;
    const bool is_flat = !(fabs(zero_point) < 0x1p40);
    if (is_flat) {
        memset((int8_t *)w->elements.data + run * length, 1, length);
    }
    w->zero_points[run] = is_flat ? 0 : (float)zero_point;
    w->scales[run] = (float)((is_flat ? minimum : w->scales[run]) * factor);
}

static tap_status read_runs(tap_mnn_emitter *e, tap_table encoding, const tap_tensor *scales,
                            tap_mnn_weights *w) {
    const int32_t lowest = tap_table_int(encoding, LOWEST, 0);
    const float given = tap_table_float(encoding, FACTOR, 0);
    const bool is_old = tap_table_int(encoding, TYPE, 0) == BYTES && !lowest && given == 0;
    const bool has_minimums = is_old || tap_table_int(encoding, IS_ASYMMETRIC, 0);
    const float factor = is_old || tap_table_byte(encoding, HAS_OWN_SCALES, 0) ? 1 : given;
    w->runs = tap_tensor_count(scales) / (1 + has_minimums);
    TAP_REQUIRE(w->runs && tap_tensor_count(&w->elements) % w->runs == 0, DAMAGED);
    w->scales = TAP_NEW(&e->scratch, float, w->runs);
    w->zero_points = has_minimums ? TAP_NEW(&e->scratch, float, w->runs) : NULL;
    TAP_CHECK_ALLOC(w->scales && (w->zero_points || !has_minimums));
    for (size_t run = 0; run < w->runs; run++) {
        if (has_minimums) {
            w->scales[run] = (float)tap_real_at(scales, 2 * run + 1);
            convert_minimum(w, run, lowest ? (double)tap_min(lowest, 0) : INT8_MIN,
                            tap_real_at(scales, 2 * run), factor);
        } else {
            w->scales[run] = (float)tap_real_at(scales, run) * factor;
        }
    }
    return NULL;
}

static tap_status scatter_floats(tap_mnn_emitter *e, tap_table encoding, const tap_tensor *indices,
                                 const tap_tensor *values, tap_mnn_weights *w) {
    const uint32_t count = (uint32_t)tap_table_int(encoding, SPARSE_COUNT, 0);
    w->elements = tap_tensor_plain(TAP_FLOAT32, &(tap_shape){1, {count}});
    TAP_TRY(tap_tensor_check(TAP_FLOAT32, &w->elements.shape));
    TAP_REQUIRE(tap_tensor_count(indices) <= tap_tensor_count(values), DAMAGED);
    w->elements.data = TAP_NEW(e->lasting, float, count);
    TAP_CHECK_ALLOC(w->elements.data);
    for (size_t i = 0; i < tap_tensor_count(indices); i++) {
        TAP_REQUIRE(tap_int_at(indices, i) < count, DAMAGED);
        tap_set_real(&w->elements, (size_t)tap_int_at(indices, i), tap_real_at(values, i));
    }
    return NULL;
}

static tap_status read_encoded(tap_mnn_emitter *e, const tap_mnn_op *op, tap_table encoding,
                               tap_mnn_weights *w) {
    const bool has_halves = tap_table_byte(encoding, HAS_HALF_SCALES, 0);
    tap_mnn_place place = {encoding, BUFFER, TAP_MNN_CONV_EXTERNAL, BUFFER_PART};
    tap_tensor buffer;
    tap_tensor scales;
    tap_tensor indices;
    TAP_TRY(tap_mnn_read_vector(e, op, place, TAP_INT8, &buffer));
    place.slot = has_halves ? HALF_SCALES : SCALES;
    place.part = SCALES_PART;
    TAP_TRY(tap_mnn_read_vector(e, op, place, has_halves ? TAP_FLOAT16 : TAP_FLOAT32, &scales));
    place.slot = SPARSE_INDICES;
    place.part = INDICES_PART;
    TAP_TRY(tap_mnn_read_vector(e, op, place, TAP_UINT32, &indices));
    if (tap_tensor_count(&indices) || tap_table_vector(encoding, SPARSE_INDICES, 4).data) {
        return scatter_floats(e, encoding, &indices, &scales, w);
    }
    if (tap_table_int(encoding, TYPE, 0) == HALVES || !tap_tensor_count(&buffer)) {
        w->elements = tap_mnn_as_halves(buffer);
        return NULL;
    }
    TAP_TRY(unpack_codes(e, encoding, &buffer, &scales, w));
    TAP_TRY(read_runs(e, encoding, &scales, w));
    if (buffer.is_mapped) {
        tap_release_pages(buffer.data, tap_tensor_bytes(&buffer));
    }
    return NULL;
}

tap_status tap_mnn_read_weights(tap_mnn_emitter *e, const tap_mnn_op *op, tap_mnn_weights *w) {
    const tap_table encoding = tap_table_child(op->params, TAP_MNN_CONV_ENCODING);
    tap_mnn_place place = {op->params, TAP_MNN_CONV_WEIGHTS, TAP_MNN_CONV_EXTERNAL};
    *w = (tap_mnn_weights){0};
    tap_arena_reset(&e->scratch);
    TAP_TRY(encoding.file ? read_encoded(e, op, encoding, w)
                          : tap_mnn_read_vector(e, op, place, TAP_FLOAT32, &w->elements));
    TAP_REQUIRE(tap_tensor_count(&w->elements),
                "it has no weights, as in a file that is only for benchmarks; convert the model "
                "again without --benchmarkModel");
    place.slot = TAP_MNN_CONV_BIAS;
    place.part = encoding.file ? BIAS_PART : 1;
    return tap_mnn_read_vector(e, op, place, TAP_FLOAT32, &w->bias);
}

static tap_tensor new_tensor(tap_mnn_emitter *e, tap_dtype dtype, const tap_shape *shape) {
    tap_tensor tensor = tap_tensor_plain(dtype, shape);
    tensor.data = tap_arena_data(e->lasting, tap_tensor_bytes(&tensor));
    return tensor;
}

static tap_mnn_value *keep_codes(tap_mnn_emitter *e, const tap_tensor *flat,
                                 const tap_shape *shape) {
    const uint8_t *restrict codes = flat->data;
    const size_t count = tap_tensor_count(flat);
    uint8_t beyond = 0;
    for (size_t i = 0; i < count; i++) {
        beyond |= (uint8_t)(codes[i] + 8) & 0xF0;
    }
    const tap_tensor kept = new_tensor(e, beyond ? TAP_INT8 : TAP_INT4, shape);
    uint8_t *restrict bytes = kept.data;
    if (bytes && beyond) {
        memcpy(bytes, codes, count);
    }
    for (size_t i = 0; bytes && !beyond && i < count; i += 2) {
        bytes[i / 2] = (uint8_t)((codes[i] & 15) | (i + 1 < count ? codes[i + 1] << 4 : 0));
    }
    return tap_mnn_constant(e, &kept);
}

// ONNX's blocks lie along one axis, so a run's number is repeated for each tap of the kernel.
static tap_mnn_value *keep_numbers(tap_mnn_emitter *e, const float *by_run, size_t runs,
                                   const tap_shape *shape) {
    const tap_tensor kept = new_tensor(e, TAP_FLOAT32, shape);
    const size_t taps = tap_shape_count(shape) / runs;
    for (size_t i = 0; kept.data && i < runs * taps; i++) {
        ((float *)kept.data)[i] = by_run[i / taps];
    }
    return tap_mnn_constant(e, &kept);
}

static tap_mnn_value *dequantized(tap_mnn_emitter *e, const tap_mnn_weights *w,
                                  const tap_shape *shape) {
    const tap_tensor real = new_tensor(e, TAP_FLOAT32, shape);
    const size_t count = tap_tensor_count(&real);
    for (size_t i = 0; real.data && i < count; i++) {
        const size_t run = i / (count / w->runs);
        const float code = ((const int8_t *)w->elements.data)[i];
        ((float *)real.data)[i] =
            (code - (w->zero_points ? w->zero_points[run] : 0)) * w->scales[run];
    }
    return tap_mnn_constant(e, &real);
}

tap_mnn_value *tap_mnn_filter(tap_mnn_emitter *e, const tap_mnn_weights *w,
                              const tap_shape *shape) {
    if (!w->runs) {
        return tap_mnn_shaped(e, w->elements, shape);
    }
    const size_t rows = (size_t)shape->dims[0];
    const size_t depth = (size_t)shape->dims[1];
    if (w->runs % rows || depth % (w->runs / rows)) {
        return dequantized(e, w, shape);
    }
    const bool has_blocks = w->runs > rows;
    tap_shape each = *shape;
    each.rank = has_blocks ? each.rank : 1;
    each.dims[1] = (int64_t)(w->runs / rows);
    tap_mnn_value *codes = keep_codes(e, &w->elements, shape);
    tap_mnn_value *scales = keep_numbers(e, w->scales, w->runs, &each);
    tap_mnn_value *zero_points =
        w->zero_points ? keep_numbers(e, w->zero_points, w->runs, &each) : NULL;
    return tap_mnn_apply(e, zero_points ? &tap_op_dequantize_affine : &tap_op_dequantize_linear,
                         WITH(AN_INT("axis", has_blocks),
                              AN_INT("block_size", has_blocks ? shape->dims[1] / each.dims[1] : 0)),
                         VALUES(codes, scales, zero_points));
}
