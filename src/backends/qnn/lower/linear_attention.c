// LinearAttention, unrolled over its tokens.

#include "ops/attention/linear_attention.h"
#include "backends/qnn/builder/attention.h"
#include "backends/qnn/builder/exponential.h"
#include "backends/qnn/lower/lowering.h"

enum { QUERY, KEY, VALUE, PAST, DECAY, BETA };
enum { PRESENT = 1, TRAJECTORY };
enum { MOST_TOKENS = 256 };

static const char *refuses(const tap_node *node) {
    return tap_input(node, QUERY)->shape.dims[1] > MOST_TOKENS ? "it has too many steps to unroll"
                                                               : NULL;
}

// An operand as [batch, tokens, heads, width], with `count` heads. NULL if it is left out.
static tap_expr *by_token(tap_qnn_builder *b, size_t input, const tap_heads *heads, int64_t count) {
    tap_expr *x = tap_operand(b, input);
    const tap_shape shape = {4, {heads->batch, heads->tokens, heads->count, heads->width}};
    return x ? tap_stretched(tap_viewed(x, shape), 2, count) : NULL;
}

// One token, as a matrix of `rows` for each of the state's heads.
static tap_expr *token_of(tap_expr *x, int64_t token, const tap_expr *state, int64_t rows) {
    const int64_t *dims = state->shape.dims;
    const int64_t columns = x->shape.dims[2] * x->shape.dims[3] / dims[1] / rows;
    return tap_viewed(tap_sliced(x, 1, token, 1),
                      (tap_shape){4, {dims[0], dims[1], rows, columns}});
}

static tap_status lower(tap_qnn_builder *b, const tap_lowering *self) {
    (void)self;
    tap_linear_attention o;
    TAP_TRY(tap_linear_attention_describe(b->node, &o));
    const int64_t heads = o.value.count;
    const size_t tokens = (size_t)o.value.tokens;
    tap_expr *queries = tap_scaled(by_token(b, QUERY, &o.query, o.output.count), o.scale);
    tap_expr *keys = by_token(b, KEY, &o.key, heads);
    tap_expr *values = by_token(b, VALUE, &o.value, heads);
    tap_expr *decays = by_token(b, DECAY, &o.decay, heads);
    tap_expr *rates = by_token(b, BETA, &o.beta, heads);
    tap_expr *kept = decays ? tap_exp(decays) : NULL;
    const tap_shape shape = {4, {o.value.batch, heads, o.key.width, o.value.width}};
    tap_expr *state = tap_operand(b, PAST);
    state = state ? state : tap_repeated(values, shape, 0);
    tap_expr **outputs = TAP_NEW(&b->node_scratch, tap_expr *, tokens);
    tap_expr **states = TAP_NEW(&b->node_scratch, tap_expr *, tokens);
    TAP_CHECK_ALLOC(outputs && states);
    for (int64_t t = 0; t < o.value.tokens; t++) {
        state = kept ? tap_times(state, token_of(kept, t, state, o.decay.width)) : state;
        tap_expr *value = token_of(values, t, state, 1);
        if (rates) {
            tap_expr *recalled = tap_matrix_product(token_of(keys, t, state, 1), state, false);
            value = tap_times(tap_minus(value, recalled), token_of(rates, t, state, 1));
        }
        state = tap_plus(state, tap_times(token_of(keys, t, state, o.key.width), value));
        // Emitting an expression recurses as deep as it is.
        tap_value *unused = NULL;
        TAP_TRY(tap_expr_value(state, &unused));
        tap_expr *read =
            tap_matrix_product(token_of(queries, t, state, o.output.count / heads), state, false);
        outputs[t] =
            tap_viewed(read, (tap_shape){4, {shape.dims[0], 1, o.output.count, shape.dims[3]}});
        states[t] = state;
    }
    TAP_TRY(tap_emit_output(tap_concatenated((tap_exprs){outputs, tokens}, 1), 0));
    TAP_TRY(tap_emit_output(state, PRESENT));
    return tap_emit_output(tap_concatenated((tap_exprs){states, tokens}, 1), TRAJECTORY);
}

const tap_lowering tap_linear_attention_lowerings[] = {
    {&tap_op_linear_attention, NULL, lower, refuses, .takes_any_rank = true, .gives_several = true},
    {0},
};
