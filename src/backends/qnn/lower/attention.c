// ONNX's Attention and RotaryEmbedding, composed from products, Softmax and element-wise ops.

#include <math.h>

#include "backends/qnn/builder/along.h"
#include "backends/qnn/builder/sigmoids.h"
#include "backends/qnn/lower/lowering.h"
#include "ops/attention/attend.h"
#include "ops/attention/rotary.h"

enum { QUERY, KEY, VALUE, MASK, PAST_KEY, PAST_VALUE, KEY_COUNTS };
enum { PRESENT_KEY = 1, PRESENT_VALUE, SCORES };
enum { HEADS = 1, TOKENS, WIDTH };

// An operand as [batch, heads, tokens, width].
static tap_expr *split_heads(tap_expr *x, const tap_heads *heads) {
    if (x->shape.rank == 4) {
        return x;
    }
    const tap_shape by_token = {4, {heads->batch, heads->tokens, heads->count, heads->width}};
    return tap_swapped(tap_viewed(x, by_token), HEADS, TOKENS);
}

static tap_status emit_heads(tap_qnn_builder *b, tap_expr *heads) {
    const bool is_merged = tap_output(b->node, 0)->shape.rank == 3;
    return tap_emit_output(is_merged ? tap_swapped(heads, HEADS, TOKENS) : heads, 0);
}

static tap_expr *after_past(tap_expr *past, tap_expr *heads) {
    return past ? tap_joined(past, heads, TOKENS) : heads;
}

// The heads of `a` that share one of `shared` are taken as one head with more tokens.
static tap_expr *product(tap_expr *a, tap_expr *shared, bool transposes) {
    tap_shape stacked = a->shape;
    stacked.dims[HEADS] = shared->shape.dims[HEADS];
    stacked.dims[TOKENS] *= a->shape.dims[HEADS] / shared->shape.dims[HEADS];
    tap_expr *result = tap_matrix_product(tap_viewed(a, stacked), shared, transposes);
    tap_shape shape = a->shape;
    shape.dims[WIDTH] = result->shape.dims[WIDTH];
    return tap_viewed(result, shape);
}

// NULL stands for a condition that always holds.
static tap_expr *both(tap_expr *a, tap_expr *b) {
    return a ? tap_binary("ElementWiseAnd", a, b) : b;
}

// Which keys each query sees for their positions alone.
static tap_status find_visible(tap_qnn_builder *b, const tap_attention *a, tap_expr **seen) {
    const int64_t total = a->start + a->key.tokens;
    tap_expr *keys = tap_counting(b, total);
    tap_expr *queries = tap_counting(b, a->query.tokens);
    queries =
        tap_shifted(tap_viewed(queries, (tap_shape){2, {a->query.tokens, 1}}), (double)a->start);
    tap_expr *counts = tap_operand(b, KEY_COUNTS);
    if (counts) {
        counts = tap_viewed(counts, (tap_shape){4, {a->query.batch, 1, 1, 1}});
        queries = tap_plus(queries, tap_shifted(counts, (double)-a->query.tokens));
        *seen = tap_compared("ElementWiseLess", keys, counts);
    }
    // No key is further than this from a query, so a wider window hides none.
    const int64_t reach = total + a->query.tokens;
    tap_expr *age = tap_minus(queries, keys);
    if (a->behind >= 0 && a->behind < reach) {
        *seen = both(*seen, tap_below(age, (double)a->behind + 1));
    }
    if (a->ahead >= 0 && a->ahead < reach) {
        *seen = both(*seen, tap_above(age, (double)-a->ahead - 1));
    }
    return NULL;
}

static double lowest(void) {
    return tap_dtype_lowest(TAP_FLOAT16);
}

// The mask as numbers to add, for all of `total` keys. FP16's lowest stands for minus infinity.
static tap_expr *bias_of(tap_expr *mask, const tap_expr *like, int64_t total) {
    tap_expr *bias = mask->dtype == TAP_BOOL
                         ? tap_chosen(mask, tap_number(like, 0), tap_number(like, lowest()))
                         : tap_converted(mask, like->dtype);
    const int last = bias->shape.rank - 1;
    tap_shape rest = bias->shape;
    rest.dims[last] = total - rest.dims[last];
    return rest.dims[last] ? tap_joined(bias, tap_repeated(like, rest, lowest()), last) : bias;
}

// Fills in the scores at each stage.
static tap_status find_scores(tap_qnn_builder *b, const tap_attention *a, tap_expr *keys,
                              tap_expr **stages) {
    const double scale = tap_attention_scale(a);
    tap_expr *queries = tap_scaled(split_heads(tap_operand(b, QUERY), &a->query), scale);
    tap_expr *scores = product(queries, keys, true);
    stages[TAP_SCORES_SCALED] = scores;
    if (a->softcap > 0) {
        scores = tap_scaled(tap_tanh(tap_scaled(scores, 1 / a->softcap)), a->softcap);
    }
    stages[TAP_SCORES_CAPPED] = scores;
    tap_expr *seen = NULL;
    TAP_TRY(find_visible(b, a, &seen));
    tap_expr *mask = tap_operand(b, MASK);
    if (mask) {
        tap_expr *bias = bias_of(mask, scores, keys->shape.dims[TOKENS]);
        seen = both(seen, tap_above(bias, lowest()));
        scores = tap_plus(scores, bias);
    }
    if (!seen) {
        stages[TAP_SCORES_MASKED] = scores;
        stages[TAP_SCORES_WEIGHTS] = tap_softmax(scores);
        return NULL;
    }
    stages[TAP_SCORES_MASKED] = tap_or_minus_infinity(seen, scores);
    tap_expr *weights = tap_softmax(tap_chosen(seen, scores, tap_number(scores, lowest())));
    // A query that sees no key gives zeros.
    stages[TAP_SCORES_WEIGHTS] = tap_chosen(seen, weights, tap_number(scores, 0));
    return NULL;
}

static tap_status lower_attention(tap_qnn_builder *b, const tap_lowering *self) {
    (void)self;
    tap_attention a = {0};
    TAP_TRY(tap_attention_describe(b->node, &a));
    tap_expr *keys = after_past(tap_operand(b, PAST_KEY), split_heads(tap_operand(b, KEY), &a.key));
    tap_expr *values =
        after_past(tap_operand(b, PAST_VALUE), split_heads(tap_operand(b, VALUE), &a.value));
    TAP_TRY(tap_emit_output(keys, PRESENT_KEY));
    TAP_TRY(tap_emit_output(values, PRESENT_VALUE));
    tap_expr *stages[TAP_SCORES_WEIGHTS + 1] = {0};
    TAP_TRY(find_scores(b, &a, keys, stages));
    TAP_TRY(tap_emit_output(stages[a.stage], SCORES));
    return emit_heads(b, product(stages[TAP_SCORES_WEIGHTS], values, false));
}

// The rows of a table of cosines or sines that the tokens use, as [batch or 1, 1, tokens or 1,
// pairs].
static tap_expr *angles_from(tap_expr *table, tap_expr *ids, int64_t pairs) {
    const int64_t width = table->shape.dims[table->shape.rank - 1];
    const tap_shape places = ids ? tap_shape_pad(&ids->shape, 2) : table->shape;
    if (ids) {
        const tap_shape rows = {2, {(int64_t)tap_shape_count(&table->shape) / width, width}};
        const tap_shape list = {1, {(int64_t)tap_shape_count(&ids->shape)}};
        table = tap_gathered(tap_viewed(table, rows), tap_viewed(ids, list), 0);
    }
    table = tap_viewed(table, (tap_shape){4, {places.dims[0], 1, places.dims[1], width}});
    return tap_sliced(table, WIDTH, 0, pairs);
}

// Takes the last axis for a matrix of this size, and transposes that. With a Transpose of so many
// small matrices, HTP's time to prepare would grow with the square of the tokens.
static tap_status transpose_rows(tap_qnn_builder *b, int64_t height, int64_t width, tap_expr **x) {
    const int64_t length = height * width;
    tap_value *order = NULL;
    TAP_TRY(tap_qnn_filled(b, "order", TAP_INT32, &(tap_shape){1, {length}}, 0, &order));
    for (int64_t i = 0; i < length; i++) {
        tap_set_int(&order->tensor, (size_t)i, i % height * width + i / height);
    }
    *x = tap_gathered(*x, tap_expr_of(b, order), WIDTH);
    return NULL;
}

static tap_status lower_rotary(tap_qnn_builder *b, const tap_lowering *self) {
    enum { COSINES = 1, SINES, POSITIONS };
    (void)self;
    tap_heads heads;
    tap_rotation rotation;
    TAP_TRY(tap_rotation_describe(b->node, &heads, &rotation));
    const int64_t pairs = rotation.pairs;
    tap_expr *ids = tap_operand(b, POSITIONS);
    tap_expr *cosines = angles_from(tap_operand(b, COSINES), ids, pairs);
    tap_expr *sines = angles_from(tap_operand(b, SINES), ids, pairs);
    tap_expr *x = split_heads(tap_operand(b, 0), &heads);
    tap_expr *turning = tap_sliced(x, WIDTH, 0, 2 * pairs);
    if (rotation.is_interleaved) {
        TAP_TRY(transpose_rows(b, pairs, 2, &turning));
    }
    tap_expr *first = tap_sliced(turning, WIDTH, 0, pairs);
    tap_expr *second = tap_sliced(turning, WIDTH, pairs, pairs);
    tap_expr *y = tap_joined(tap_minus(tap_times(first, cosines), tap_times(second, sines)),
                             tap_plus(tap_times(first, sines), tap_times(second, cosines)), WIDTH);
    if (rotation.is_interleaved) {
        TAP_TRY(transpose_rows(b, 2, pairs, &y));
    }
    if (heads.width > 2 * pairs) {
        y = tap_joined(y, tap_sliced(x, WIDTH, 2 * pairs, heads.width - 2 * pairs), WIDTH);
    }
    return emit_heads(b, y);
}

const tap_lowering tap_attention_lowerings[] = {
    {&tap_op_attention, NULL, lower_attention, .gives_several = true},
    {&tap_op_rotary_embedding, NULL, lower_rotary},
    {0},
};
