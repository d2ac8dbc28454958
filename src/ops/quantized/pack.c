// Pack and Unpack. Along one axis, each group of codes is a number in some radix, and those numbers
// form a stream of bits, low bits first.

#include "ops/rules.h"

#define UNSET INT64_MIN

typedef struct pack_params {
    int64_t axis;
    int64_t bits;
    int64_t radix;
    int64_t group_size;
    int64_t output_type;
} pack_params;

typedef struct packing {
    int axis;
    uint64_t radix;
    size_t group_size;
    size_t group_bits;
    size_t word_bits;
} packing;

static tap_status read_grouping(const pack_params *params, packing *p) {
    if (params->bits != UNSET) {
        TAP_REQUIRE(params->radix == UNSET && params->group_size == UNSET,
                    "attribute 'bits' excludes 'radix' and 'group_size'");
        TAP_REQUIRE(params->bits >= 1 && params->bits <= 8, "attribute 'bits' must be from 1 to 8");
        p->radix = 1U << params->bits;
    } else {
        TAP_REQUIRE(
            params->radix >= 2 && params->radix <= 256 && params->group_size > 0,
            "it needs either 'bits', or a 'radix' from 2 to 256 and a positive 'group_size'");
        p->radix = (uint64_t)params->radix;
        p->group_size = (size_t)params->group_size;
    }
    uint64_t numbers = 1;
    for (size_t i = 0; i < p->group_size; i++) {
        TAP_REQUIRE(numbers <= INT64_MAX / p->radix,
                    "a group does not fit in 63 bits; use a smaller 'group_size'");
        numbers *= p->radix;
    }
    while ((numbers - 1) >> p->group_bits) {
        p->group_bits++;
    }
    return NULL;
}

static tap_status describe(const tap_node *node, packing *p) {
    const pack_params *params = node->params;
    const tap_tensor *x = tap_input(node, 0);
    const bool packs = node->op == &tap_op_pack;
    const int64_t words = packs ? params->output_type : x->dtype;
    *p = (packing){.radix = 2, .group_size = 1, .word_bits = words == TAP_UINT8 ? 8 : 32};
    TAP_REQUIRE(words == TAP_UINT8 || words == TAP_UINT32, "'%s' must be uint8 or uint32",
                (packs ? node->outputs : node->inputs)[0]->name);
    TAP_TRY(tap_axis_resolve(params->axis, x->shape.rank, &p->axis));
    return read_grouping(params, p);
}

static int64_t word_count(const packing *p, int64_t codes) {
    const size_t groups = tap_divide_up((size_t)codes, p->group_size);
    return (int64_t)tap_divide_up(groups * p->group_bits, p->word_bits);
}

static tap_status infer_pack(const tap_node *node) {
    const pack_params *params = node->params;
    packing p;
    TAP_TRY(describe(node, &p));
    TAP_TRY(tap_require_uint8(node, 0));
    tap_shape shape = tap_input(node, 0)->shape;
    shape.dims[p.axis] = word_count(&p, shape.dims[p.axis]);
    tap_declare(node, 0, (tap_dtype)params->output_type, &shape);
    return NULL;
}

static tap_status infer_unpack(const tap_node *node) {
    packing p;
    TAP_TRY(describe(node, &p));
    TAP_TRY(tap_require_count(node, 1, 1));
    tap_shape shape = tap_input(node, 0)->shape;
    const int64_t words = shape.dims[p.axis];
    const int64_t count = tap_int_at(tap_input(node, 1), 0);
    shape.dims[p.axis] = count;
    TAP_TRY(tap_shape_check(&shape));
    TAP_REQUIRE(words == word_count(&p, count),
                "'%s' has %lld words along axis %d, but %lld codes fill %lld",
                node->inputs[0]->name, (long long)words, p.axis, (long long)count,
                (long long)word_count(&p, count));
    tap_declare(node, 0, TAP_UINT8, &shape);
    return NULL;
}

static void pack_lane(const packing *p, const int64_t *codes, size_t count, int64_t *words) {
    size_t at = 0;
    for (size_t first = 0; first < count; first += p->group_size) {
        uint64_t number = 0;
        for (size_t i = tap_min_size(first + p->group_size, count); i > first; i--) {
            number = number * p->radix + (uint64_t)codes[i - 1];
        }
        for (size_t bit = 0; bit < p->group_bits; bit++, at++) {
            const size_t place = at % p->word_bits;
            int64_t *word = &words[at / p->word_bits];
            *word = (place ? *word : 0) | (int64_t)(number >> bit & 1) << place;
        }
    }
}

static void unpack_lane(const packing *p, const int64_t *words, size_t count, int64_t *codes) {
    size_t at = 0;
    for (size_t first = 0; first < count; first += p->group_size) {
        uint64_t number = 0;
        for (size_t bit = 0; bit < p->group_bits; bit++, at++) {
            number |= (uint64_t)(words[at / p->word_bits] >> at % p->word_bits & 1) << bit;
        }
        for (size_t i = first; i < tap_min_size(first + p->group_size, count); i++) {
            codes[i] = (int64_t)(number % p->radix);
            number /= p->radix;
        }
    }
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    packing p;
    TAP_TRY(describe(node, &p));
    const tap_tensor *x = tap_input(node, 0);
    const tap_tensor *y = tap_output(node, 0);
    const tap_lanes from = tap_lanes_of(&x->shape, p.axis, p.axis + 1);
    const tap_lanes to = tap_lanes_of(&y->shape, p.axis, p.axis + 1);
    int64_t *source = TAP_NEW(scratch, int64_t, from.extent);
    int64_t *target = TAP_NEW(scratch, int64_t, to.extent);
    TAP_CHECK_ALLOC(source && target);
    for (size_t lane = 0; lane < from.outer * from.inner; lane++) {
        tap_load_ints(tap_lane(x, from, lane), from.extent, source);
        if (node->op == &tap_op_pack) {
            pack_lane(&p, source, from.extent, target);
        } else {
            unpack_lane(&p, source, to.extent, target);
        }
        tap_store_ints(tap_lane(y, to, lane), to.extent, target);
    }
    return NULL;
}

#define SHARED_FIELDS                                                                              \
    TAP_FIELD(pack_params, axis), TAP_FIELD(pack_params, bits), TAP_FIELD(pack_params, radix),     \
        TAP_FIELD(pack_params, group_size)
#define DEFAULTS                                                                                   \
    TAP_PARAMS(pack_params, .axis = -1, .bits = UNSET, .radix = UNSET, .group_size = UNSET,        \
               .output_type = TAP_UINT8)

const tap_op tap_op_pack = {
    .name = "Pack",
    .inputs = {1, 1},
    .fields = (const tap_field[]){SHARED_FIELDS, TAP_FIELD(pack_params, output_type), {0}},
    DEFAULTS,
    .infer = infer_pack,
    .evaluate = evaluate,
};

const tap_op tap_op_unpack = {
    .name = "Unpack",
    .inputs = {2, 2},
    .shape_inputs = TAP_INPUT(1),
    .fields = (const tap_field[]){SHARED_FIELDS, {0}},
    DEFAULTS,
    .infer = infer_unpack,
    .evaluate = evaluate,
};
