// GatherBlockQuantized: a Gather from a table that is quantised in blocks. Only the elements that
// it picks are dequantised.

#include "ops/quantized/quantization.h"
#include "ops/shaping/movement.h"
#include "quant/nbits.h"

enum { DATA, INDICES, SCALES, ZERO_POINTS };

typedef struct gather_params {
    int64_t gather_axis;
    int64_t quantize_axis;
    int64_t block_size;
    int64_t bits;
} gather_params;

// A uint8 table packs its codes, and its zero points, along the last axis.
typedef struct table {
    const tap_node *node;
    bool is_packed;
    size_t bits;
    size_t block_size;
    int gather_axis;
    int quantize_axis;
    tap_shape codes; // counted in codes, not bytes
    tap_shape scales;
    tap_shape zero_points; // as stored
} table;

static tap_status describe(const tap_node *node, table *t) {
    const gather_params *params = node->params;
    const tap_tensor *data = tap_input(node, DATA);
    *t = (table){.node = node, .is_packed = data->dtype == TAP_UINT8, .codes = data->shape};
    t->bits = (size_t)params->bits;
    t->block_size = (size_t)params->block_size;
    TAP_REQUIRE(t->is_packed || data->dtype == TAP_UINT4 || data->dtype == TAP_INT4,
                "'%s' is %s but must be uint8, uint4 or int4", node->inputs[DATA]->name,
                tap_dtype_name(data->dtype));
    TAP_REQUIRE(params->bits == 2 || params->bits == 4 || params->bits == 8,
                "attribute 'bits' must be 2, 4 or 8");
    TAP_REQUIRE(params->block_size > 0, "attribute 'block_size' must be positive");
    TAP_TRY(tap_axis_resolve(params->gather_axis, data->shape.rank, &t->gather_axis));
    TAP_TRY(tap_axis_resolve(params->quantize_axis, data->shape.rank, &t->quantize_axis));
    const int last = data->shape.rank - 1;
    const size_t per_element = t->is_packed ? 8 / t->bits : 1;
    t->codes.dims[last] *= (int64_t)per_element;
    t->scales = t->codes;
    t->scales.dims[t->quantize_axis] =
        (int64_t)tap_divide_up((size_t)t->codes.dims[t->quantize_axis], t->block_size);
    t->zero_points = t->scales;
    t->zero_points.dims[last] = (int64_t)tap_divide_up((size_t)t->scales.dims[last], per_element);
    return NULL;
}

static tap_status infer(const tap_node *node) {
    table t;
    TAP_TRY(describe(node, &t));
    TAP_TRY(tap_require_floats(node, SCALES));
    TAP_TRY(tap_require_same_type(node, ZERO_POINTS, DATA));
    TAP_TRY(tap_require_dims(node, SCALES, t.scales));
    TAP_TRY(tap_require_dims(node, ZERO_POINTS, t.zero_points));
    tap_shape shape;
    TAP_TRY(tap_gathered_shape(&t.codes, t.gather_axis, &tap_input(node, INDICES)->shape, &shape));
    tap_declare(node, 0, tap_input(node, SCALES)->dtype, &shape);
    return NULL;
}

static int64_t zero_point_of(const table *t, size_t block) {
    const tap_tensor *given = tap_optional_input(t->node, ZERO_POINTS);
    if (!given) {
        return t->is_packed ? 1 << (t->bits - 1) : 0;
    }
    if (!t->is_packed) {
        return tap_int_at(given, block);
    }
    // Each row starts on a new byte.
    const int last = t->codes.rank - 1;
    const size_t width = (size_t)t->scales.dims[last];
    const size_t row = block / width * (size_t)t->zero_points.dims[last];
    return tap_packed_code((const uint8_t *)given->data + row, block % width, t->bits);
}

// The place among the scales of the block that holds an element.
static size_t block_of(const table *t, size_t element) {
    size_t block = 0;
    size_t stride = 1;
    for (int axis = t->codes.rank - 1; axis >= 0; axis--) {
        const size_t place = element % (size_t)t->codes.dims[axis];
        block += (axis == t->quantize_axis ? place / t->block_size : place) * stride;
        element /= (size_t)t->codes.dims[axis];
        stride *= (size_t)t->scales.dims[axis];
    }
    return block;
}

// Dequantises `count` elements that follow one another in the table.
static void load_elements(const table *t, size_t first, size_t count, double *values) {
    const tap_tensor *data = tap_input(t->node, DATA);
    size_t loaded = SIZE_MAX;
    float scale = 0;
    int64_t zero_point = 0;
    for (size_t at = first; at < first + count; at++) {
        const size_t block = block_of(t, at);
        if (block != loaded) {
            loaded = block;
            scale = (float)tap_real_at(tap_input(t->node, SCALES), block);
            zero_point = zero_point_of(t, block);
        }
        const int64_t code =
            t->is_packed ? tap_packed_code(data->data, at, t->bits) : tap_int_at(data, at);
        values[at - first] = (float)(code - zero_point) * scale;
    }
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    table t;
    TAP_TRY(describe(node, &t));
    const tap_lanes lanes = tap_lanes_of(&t.codes, t.gather_axis, t.gather_axis + 1);
    const int64_t extent = (int64_t)lanes.extent;
    const size_t count = tap_tensor_count(tap_input(node, INDICES));
    const int64_t *indices = tap_tensor_ints(tap_input(node, INDICES), scratch);
    double *y = TAP_NEW(scratch, double, tap_tensor_count(tap_output(node, 0)));
    TAP_CHECK_ALLOC(indices && y);
    for (size_t outer = 0; outer < lanes.outer; outer++) {
        for (size_t i = 0; i < count; i++) {
            const int64_t index = indices[i] < 0 ? indices[i] + extent : indices[i];
            // Unlike Gather, this op is defined to give zeros for an index out of range.
            if (index >= 0 && index < extent) {
                load_elements(&t, (outer * lanes.extent + (size_t)index) * lanes.inner, lanes.inner,
                              y + (outer * count + i) * lanes.inner);
            }
        }
    }
    tap_set_doubles(tap_output(node, 0), y);
    return NULL;
}

static const tap_field fields[] = {
    TAP_FIELD(gather_params, gather_axis),
    TAP_FIELD(gather_params, quantize_axis),
    TAP_FIELD(gather_params, block_size),
    TAP_FIELD(gather_params, bits),
    {0},
};

const tap_op tap_op_gather_block_quantized = {
    .name = "GatherBlockQuantized",
    .domain = "com.microsoft",
    .inputs = {3, 4},
    .fields = fields,
    TAP_PARAMS(gather_params, .quantize_axis = 1, .block_size = 128, .bits = 4),
    .infer = infer,
    .evaluate = evaluate,
};
