// ONNX Runtime's attention ops: GroupQueryAttention, MultiHeadAttention and Attention.

#include <math.h>

#include "backends/qnn/builder/attention.h"
#include "backends/qnn/builder/indices.h"
#include "backends/qnn/lower/fully_connected.h"
#include "backends/qnn/lower/lowering.h"
#include "base/half.h"
#include "ops/shaping/movement.h"

enum { QUERY, KEY, VALUE };

// The heads of one of the three operands, which lie in the last of those that the node has.
static tap_expr *heads_of(tap_qnn_builder *b, size_t input, const tap_heads *heads) {
    while (!tap_input_value(b->node, input)) {
        input--;
    }
    return tap_split_heads(tap_operand(b, input), heads);
}

// A cache of `total` places: the past up to each sequence's start, the new tokens, and then zeros.
// The lengths are data, so one graph serves every step for which the cache has room.
static tap_expr *written(tap_expr *past, tap_expr *fresh, tap_expr *starts, int64_t total) {
    tap_qnn_builder *b = fresh->builder;
    const int64_t *dims = fresh->shape.dims;
    const int64_t tokens = dims[TAP_TOKENS];
    tap_expr *steps = tap_minus(tap_counting_along(b, total, TAP_TOKENS, 4), starts);
    if (tokens > 1) {
        tap_expr *lines = tap_viewed(tap_counting(b, dims[0] * dims[1]),
                                     (tap_shape){4, {dims[0], dims[1], 1, 1}});
        tap_expr *nearest = tap_smaller(tap_larger(steps, tap_number(steps, 0)),
                                        tap_number(steps, (double)tokens - 1));
        tap_expr *rows = tap_viewed(fresh, (tap_shape){2, {dims[0] * dims[1] * tokens, dims[3]}});
        fresh =
            tap_viewed(tap_gathered(rows, tap_plus(tap_scaled(lines, (double)tokens), nearest), 0),
                       (tap_shape){4, {dims[0], dims[1], total, dims[3]}});
    }
    tap_expr *cache = tap_chosen(tap_below(steps, (double)tokens), fresh, tap_number(fresh, 0));
    if (!past || !tap_shape_count(&past->shape)) {
        return cache;
    }
    if (past->shape.dims[TAP_TOKENS] < total) {
        past = tap_extended(past, TAP_TOKENS, TAP_PAD_WITH_EDGE, 0, total);
    }
    return tap_chosen(tap_below(steps, 0), past, cache);
}

static tap_status lower_group_query(tap_qnn_builder *b, const tap_lowering *self) {
    enum { PAST_KEY = 3, PAST_VALUE, LAST_POSITIONS, POSITIONS = 9, BIAS, SINKS };
    (void)self;
    tap_attention a = {0};
    TAP_TRY(tap_attention_read(b->node, &a));
    const int64_t tokens = a.query.tokens;
    const bool is_first_prompt = !a.start;
    tap_expr *last = tap_in_range(
        tap_viewed(tap_operand(b, LAST_POSITIONS), (tap_shape){4, {a.query.batch, 1, 1, 1}}),
        tap_min(a.total, a.caches[0].past.tokens + tokens));
    tap_expr *zero = tap_number(last, 0);
    tap_expr *starts = is_first_prompt ? tap_smaller(last, zero)
                                       : tap_larger(tap_shifted(last, (double)(1 - tokens)), zero);
    tap_expr *positions = tap_plus(starts, tap_counting_along(b, tokens, TAP_TOKENS, 4));
    tap_attention_operands o = {heads_of(b, QUERY, &a.query), heads_of(b, KEY, &a.key),
                                heads_of(b, VALUE, &a.value), tap_smaller(positions, last),
                                tap_shifted(last, 1),         tap_operand(b, BIAS)};
    if (a.rotation.pairs) {
        tap_expr *ids = tap_operand(b, POSITIONS);
        if (ids && is_first_prompt) {
            ids = tap_plus(tap_counting_along(b, tokens, 1, 2),
                           tap_sliced(tap_as_list(ids), 0, 0, 1));
        }
        ids = ids ? ids : tap_viewed(positions, (tap_shape){2, {a.query.batch, tokens}});
        o.queries = tap_rotated(o.queries, &a.rotation, ids);
        o.keys = tap_rotated(o.keys, &a.rotation, ids);
    }
    if (tap_has_sinks(b->node)) {
        tap_expr *sinks = tap_operand(b, SINKS);
        o.sinks = sinks ? tap_viewed(sinks, (tap_shape){3, {a.query.count, 1, 1}})
                        : tap_number(o.queries, 0);
    }
    o.keys = written(tap_operand(b, PAST_KEY), o.keys, starts, a.total);
    o.values = written(tap_operand(b, PAST_VALUE), o.values, starts, a.total);
    TAP_TRY(tap_emit_output(o.keys, KEY));
    TAP_TRY(tap_emit_output(o.values, VALUE));
    return tap_emit_attention(&a, &o);
}

// Which keys a padding mask leaves: it has flags, or each sequence's end and perhaps its start.
static tap_expr *real_keys(tap_expr *mask, const tap_attention *a) {
    const int64_t batch = a->query.batch;
    if (mask->shape.rank > 1) {
        const int64_t rows = mask->shape.rank == 3 ? a->query.tokens : 1;
        return tap_above(tap_viewed(mask, (tap_shape){4, {batch, 1, rows, a->total}}), 0);
    }
    mask = tap_viewed(mask, (tap_shape){4, {mask->shape.dims[0], 1, 1, 1}});
    tap_expr *keys = tap_counting(mask->builder, a->total);
    tap_expr *is_started = mask->shape.dims[0] > batch
                               ? tap_less(tap_sliced(mask, 0, batch, batch), tap_shifted(keys, 1))
                               : NULL;
    return tap_both(is_started, tap_less(keys, tap_sliced(mask, 0, 0, batch)));
}

static tap_status emit_with_padding(const tap_attention *a, tap_attention_operands *o,
                                    size_t mask) {
    enum { SCORE_BIAS = 5 };
    tap_qnn_builder *b = o->queries->builder;
    o->mask = tap_operand(b, SCORE_BIAS);
    if (tap_input_value(b->node, mask)) {
        // Half of FP16's range leaves room for the score that it is added to.
        const double lowered = fmax(tap_padding_score(b->node), -TAP_LARGEST_HALF / 2);
        o->bias = tap_chosen(real_keys(tap_operand(b, mask), a), tap_number(o->queries, 0),
                             tap_number(o->queries, lowered));
    }
    return tap_emit_attention(a, o);
}

static tap_status lower_multi_head(tap_qnn_builder *b, const tap_lowering *self) {
    enum { BIAS = 3, KEY_MASK, PAST_KEY = 6, PAST_VALUE };
    (void)self;
    tap_attention a = {0};
    TAP_TRY(tap_attention_read(b->node, &a));
    tap_expr *parts[] = {heads_of(b, QUERY, &a.query), heads_of(b, KEY, &a.key),
                         heads_of(b, VALUE, &a.value)};
    for (size_t i = 0; i < TAP_COUNT_OF(parts) && tap_heads_exist(&a.biases[i]); i++) {
        const tap_heads *own = &a.biases[i];
        tap_expr *bias = tap_sliced(tap_as_list(tap_operand(b, BIAS)), 0, own->view.offset,
                                    own->count * own->width);
        parts[i] =
            tap_plus(parts[i], tap_viewed(bias, (tap_shape){3, {own->count, 1, own->width}}));
    }
    tap_attention_operands o = {parts[QUERY], tap_after_past(tap_operand(b, PAST_KEY), parts[KEY]),
                                tap_after_past(tap_operand(b, PAST_VALUE), parts[VALUE])};
    TAP_TRY(tap_emit_output(o.keys, KEY));
    TAP_TRY(tap_emit_output(o.values, VALUE));
    return emit_with_padding(&a, &o, KEY_MASK);
}

static tap_status project(tap_qnn_builder *b, tap_expr **y) {
    enum { WEIGHTS = 1, BIAS };
    tap_expr *x = tap_operand(b, 0);
    const int64_t *dims = tap_input(b->node, WEIGHTS)->shape.dims;
    const tap_shape shape = {3, {x->shape.dims[0], x->shape.dims[1], dims[1]}};
    if (tap_qnn_is_weight(b->node->inputs[WEIGHTS])) {
        tap_qnn_filter filter = {{2, {dims[1], dims[0]}}, {1, dims[1]}};
        TAP_TRY(tap_fully_connected(x, &filter, tap_input_value(b->node, BIAS), false, y));
        *y = tap_viewed(*y, shape);
        return NULL;
    }
    x = tap_viewed(x, (tap_shape){2, {shape.dims[0] * shape.dims[1], dims[0]}});
    *y = tap_viewed(tap_matrix_product(x, tap_operand(b, WEIGHTS), false), shape);
    *y = tap_input_value(b->node, BIAS) ? tap_plus(*y, tap_as_list(tap_operand(b, BIAS))) : *y;
    return NULL;
}

// Its keys and values share one cache, as the two halves.
static tap_status lower_projected(tap_qnn_builder *b, const tap_lowering *self) {
    enum { MASK = 3, PAST };
    (void)self;
    tap_attention a = {0};
    tap_expr *projected = NULL;
    TAP_TRY(tap_attention_read(b->node, &a));
    TAP_TRY(project(b, &projected));
    tap_attention_operands o = {tap_split_heads(projected, &a.query),
                                tap_split_heads(projected, &a.key),
                                tap_split_heads(projected, &a.value)};
    if (a.start) {
        const int64_t batch = a.key.batch;
        tap_expr *past = tap_viewed(tap_operand(b, PAST),
                                    (tap_shape){4, {2 * batch, a.key.count, a.start, a.key.width}});
        o.keys = tap_after_past(tap_sliced(past, 0, 0, batch), o.keys);
        o.values = tap_after_past(tap_sliced(past, 0, batch, batch), o.values);
    }
    TAP_TRY(b->node->output_count > 1 ? tap_emit_output(tap_joined(o.keys, o.values, 0), 1) : NULL);
    return emit_with_padding(&a, &o, MASK);
}

#define ANY_FORM                                                                                   \
    tap_refuses_attention, .takes_any_rank = true, .gives_several = true, .drops_empty_inputs = true

const tap_lowering tap_fused_attention_lowerings[] = {
    {&tap_op_group_query_attention, NULL, lower_group_query, ANY_FORM},
    {&tap_op_multi_head_attention, NULL, lower_multi_head, ANY_FORM},
    {&tap_op_microsoft_attention, NULL, lower_projected, ANY_FORM},
    {0},
};
