#include "backends/qnn/builder/attention.h"

#include "backends/qnn/builder/exponential.h"
#include "backends/qnn/builder/indices.h"
#include "backends/qnn/builder/sigmoids.h"
#include "base/half.h"

tap_expr *tap_split_heads(tap_expr *x, const tap_heads *heads) {
    const int64_t first = heads->view.offset;
    if (x->shape.rank == 4) {
        return x;
    }
    x = x->shape.rank == 5 ? tap_sliced(x, 3, first / heads->width, 1)
                           : tap_sliced(x, 2, first, heads->count * heads->width);
    const tap_shape by_token = {4, {heads->batch, heads->tokens, heads->count, heads->width}};
    return tap_swapped(tap_viewed(x, by_token), TAP_HEADS, TAP_TOKENS);
}

tap_status tap_emit_heads(tap_expr *heads) {
    const bool is_merged = tap_output(heads->builder->node, 0)->shape.rank == 3;
    return tap_emit_output(is_merged ? tap_swapped(heads, TAP_HEADS, TAP_TOKENS) : heads, 0);
}

tap_expr *tap_after_past(tap_expr *past, tap_expr *heads) {
    return past && tap_shape_count(&past->shape) ? tap_joined(past, heads, TAP_TOKENS) : heads;
}

// The rows that the tokens use, as [batch or 1, 1, tokens or 1, pairs].
static tap_expr *angles_from(tap_expr *table, tap_expr *positions, int64_t pairs) {
    const int64_t width = table->shape.dims[table->shape.rank - 1];
    const tap_shape places = positions ? positions->shape : table->shape;
    if (positions) {
        const tap_shape rows = {2, {(int64_t)tap_shape_count(&table->shape) / width, width}};
        table = tap_gathered(tap_viewed(table, rows), positions, 0);
    }
    table = tap_viewed(table, (tap_shape){4, {places.dims[0], 1, places.dims[1], width}});
    return tap_sliced(table, TAP_WIDTH, 0, pairs);
}

// Takes the last axis for a matrix of this size, and transposes that. With a Transpose of so many
// small matrices, HTP's time to prepare would grow with the square of the tokens.
static tap_expr *with_rows_transposed(tap_expr *x, int64_t height, int64_t width) {
    const int64_t length = height * width;
    int64_t *order = TAP_NEW(&x->builder->node_scratch, int64_t, (size_t)length);
    for (int64_t i = 0; order && i < length; i++) {
        order[i] = i % height * width + i / height;
    }
    return tap_taken(x, TAP_WIDTH, order, length);
}

tap_expr *tap_rotated(tap_expr *heads, const tap_rotation *rotation, tap_expr *positions) {
    const int64_t pairs = rotation->pairs;
    const int64_t rest = heads->shape.dims[TAP_WIDTH] - 2 * pairs;
    tap_expr *table = tap_operand(heads->builder, rotation->cosines);
    const int64_t rows = (int64_t)tap_shape_span(&table->shape, 0, table->shape.rank - 1);
    positions = positions ? tap_in_range(positions, rows) : NULL;
    tap_expr *cosines = angles_from(table, positions, pairs);
    tap_expr *sines =
        angles_from(tap_operand(heads->builder, rotation->cosines + 1), positions, pairs);
    tap_expr *turning = tap_sliced(heads, TAP_WIDTH, 0, 2 * pairs);
    turning = rotation->is_interleaved ? with_rows_transposed(turning, pairs, 2) : turning;
    tap_expr *first = tap_sliced(turning, TAP_WIDTH, 0, pairs);
    tap_expr *second = tap_sliced(turning, TAP_WIDTH, pairs, pairs);
    tap_expr *y =
        tap_joined(tap_minus(tap_times(first, cosines), tap_times(second, sines)),
                   tap_plus(tap_times(first, sines), tap_times(second, cosines)), TAP_WIDTH);
    y = rotation->is_interleaved ? with_rows_transposed(y, 2, pairs) : y;
    return rest ? tap_joined(y, tap_sliced(heads, TAP_WIDTH, 2 * pairs, rest), TAP_WIDTH) : y;
}

// The heads of `a` that share one of `shared` are taken as one head with more tokens.
static tap_expr *product(tap_expr *a, tap_expr *shared, bool transposes) {
    tap_shape stacked = a->shape;
    stacked.dims[TAP_HEADS] = shared->shape.dims[TAP_HEADS];
    stacked.dims[TAP_TOKENS] *= a->shape.dims[TAP_HEADS] / shared->shape.dims[TAP_HEADS];
    tap_expr *result = tap_matrix_product(tap_viewed(a, stacked), shared, transposes);
    tap_shape shape = a->shape;
    shape.dims[TAP_WIDTH] = result->shape.dims[TAP_WIDTH];
    return tap_viewed(result, shape);
}

// Which keys each query sees for their positions alone; NULL for all.
static tap_expr *find_visible(const tap_attention *a, const tap_attention_operands *o) {
    tap_qnn_builder *b = o->queries->builder;
    const int64_t total = o->keys->shape.dims[TAP_TOKENS];
    tap_expr *keys = tap_counting(b, total);
    tap_expr *queries =
        o->positions ? o->positions
                     : tap_shifted(tap_counting_along(b, a->query.tokens, 0, 2), (double)a->start);
    tap_expr *seen = o->lengths ? tap_less(keys, o->lengths) : NULL;
    // No key is further than this from a query, so a wider window hides none.
    const int64_t reach = total + a->query.tokens;
    tap_expr *age = tap_minus(queries, keys);
    if (a->behind >= 0 && a->behind < reach) {
        seen = tap_both(seen, tap_below(age, (double)a->behind + 1));
    }
    if (a->ahead >= 0 && a->ahead < reach) {
        seen = tap_both(seen, tap_above(age, (double)-a->ahead - 1));
    }
    return seen;
}

// The mask as numbers to add, for all of `total` keys. FP16's lowest stands for minus infinity.
static tap_expr *bias_of(tap_expr *mask, const tap_expr *like, int64_t total) {
    tap_expr *bias = mask->dtype == TAP_BOOL ? tap_chosen(mask, tap_number(like, 0),
                                                          tap_number(like, -TAP_LARGEST_HALF))
                                             : tap_converted(mask, like->dtype);
    const int last = bias->shape.rank - 1;
    tap_shape rest = bias->shape;
    rest.dims[last] = total - rest.dims[last];
    return rest.dims[last] > 0 ? tap_joined(bias, tap_repeated(like, rest, -TAP_LARGEST_HALF), last)
                               : tap_sliced(bias, last, 0, total);
}

// A sink is one more score, whose weight goes to no value.
static tap_expr *weights_of(tap_expr *scores, tap_expr *sinks) {
    if (!sinks) {
        return tap_softmax(scores);
    }
    const unsigned keys = tap_last_axis(scores);
    tap_expr *peaks = tap_larger(tap_reduced("ReduceMax", scores, keys), sinks);
    tap_expr *terms = tap_exp(tap_minus(scores, peaks));
    return tap_over(
        terms, tap_plus(tap_reduced("ReduceSum", terms, keys), tap_exp(tap_minus(sinks, peaks))));
}

const char *tap_refuses_attention(const tap_node *node) {
    tap_attention a = {0};
    tap_status_free(tap_attention_read(node, &a));
    const bool has_empty_mask = tap_heads_exist(&a.masks[0]) && !a.masks[0].width;
    return a.key.tokens && a.key.width && !has_empty_mask && tap_tensor_count(tap_output(node, 0))
               ? NULL
               : "it has an empty tensor";
}

tap_status tap_emit_attention(const tap_attention *a, const tap_attention_operands *o) {
    enum { SCORES = 3 };
    tap_expr *stages[TAP_SCORES_WEIGHTS + 1];
    tap_expr *scores = product(tap_scaled(o->queries, tap_attention_scale(a)), o->keys, true);
    stages[TAP_SCORES_SCALED] = scores;
    if (a->softcap > 0) {
        scores = tap_scaled(tap_tanh(tap_scaled(scores, 1 / a->softcap)), a->softcap);
    }
    stages[TAP_SCORES_CAPPED] = scores;
    tap_expr *seen = find_visible(a, o);
    if (o->mask) {
        tap_expr *bias = bias_of(o->mask, scores, o->keys->shape.dims[TAP_TOKENS]);
        seen = tap_both(seen, tap_above(bias, -TAP_LARGEST_HALF));
        scores = tap_plus(scores, bias);
    }
    scores = o->bias ? tap_plus(scores, o->bias) : scores;
    stages[TAP_SCORES_MASKED] = seen ? tap_or_minus_infinity(seen, scores) : scores;
    tap_expr *weights = weights_of(
        seen ? tap_chosen(seen, scores, tap_number(scores, -TAP_LARGEST_HALF)) : scores, o->sinks);
    // A query that sees no key gives zeros.
    weights = seen ? tap_chosen(seen, weights, tap_number(scores, 0)) : weights;
    stages[TAP_SCORES_WEIGHTS] = weights;
    TAP_TRY(tap_emit_output(stages[a->stage], SCORES));
    return tap_emit_heads(product(weights, o->values, false));
}
