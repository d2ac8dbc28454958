#include "backends/cpu/attention/fused.h"

#include <math.h>
#include <string.h>

#include "ops/layers/matmul.h"

static tap_heads with_data(tap_heads heads, const tap_tensor *tensor) {
    heads.view.dtype = tensor->dtype;
    heads.view.data = tensor->data;
    return heads;
}

static tap_status describe(const tap_node *node, tap_attention *a) {
    const tap_fused_attention *params = node->params;
    *a = (tap_attention){
        .output = with_data(params->output, tap_output(node, 0)),
        .total = params->inputs[1].tokens,
        .scale = params->scale,
        .behind = -1,
        .ahead = -1,
    };
    tap_heads *inputs[] = {&a->query, &a->key, &a->value, &a->masks[0], &a->masks[1]};
    for (size_t i = 0; i < tap_min_size(node->input_count, TAP_COUNT_OF(inputs)); i++) {
        *inputs[i] = with_data(params->inputs[i], tap_input(node, i));
    }
    return NULL;
}

static tap_status infer(const tap_node *node) {
    const tap_fused_attention *params = node->params;
    tap_declare(node, 0, tap_input(node, 0)->dtype, &params->result);
    return NULL;
}

// One query, and room for what is computed from it.
typedef struct query {
    int64_t batch;
    int64_t head;
    int64_t token;
    double *scores; // these two have an element for each key
    double *mask;
    double *own; // these two are as long as a query or a value
    double *other;
} query;

static void load_token(const tap_attention *a, const tap_heads *heads, const query *q,
                       int64_t token) {
    const int64_t head = q->head / (a->query.count / heads->count);
    tap_load_doubles(tap_heads_row(heads, q->batch, head, token), (size_t)heads->width, q->other);
}

static void find_scores(const tap_attention *a, const tap_spelling *spelling, const query *q) {
    const size_t width = (size_t)a->query.width;
    tap_load_doubles(tap_heads_row(&a->query, q->batch, q->head, q->token), width, q->own);
    for (int64_t k = 0; k < a->total; k++) {
        load_token(a, &a->key, q, k);
        q->scores[k] = a->scale * tap_dot(q->own, q->other, width);
    }
    for (const tap_heads *mask = a->masks;
         mask < a->masks + TAP_FUSED_MASKS && tap_heads_exist(mask); mask++) {
        tap_load_doubles(tap_heads_row(mask, q->batch, q->head, q->token), (size_t)a->total,
                         q->mask);
        for (int64_t k = 0; k < a->total; k++) {
            if (mask->view.dtype != TAP_BOOL) {
                // In float32, as the model spells it, a huge mask swamps the score.
                q->scores[k] = (float)(q->scores[k] + q->mask[k]);
            } else if ((q->mask[k] != 0) == spelling->hiding_flag) {
                q->scores[k] = spelling->filler;
            }
        }
    }
}

static void mix_values(const tap_attention *a, const tap_spelling *spelling, const query *q) {
    const size_t width = (size_t)a->value.width;
    double largest = -INFINITY;
    for (int64_t k = 0; k < a->total; k++) {
        largest = fmax(largest, q->scores[k]);
    }
    double total = 0;
    for (int64_t k = 0; k < a->total; k++) {
        q->scores[k] = exp(q->scores[k] - largest);
        total += q->scores[k];
    }
    const bool is_zeroed =
        largest == -INFINITY ? spelling->zeroes_empty_rows : isnan(total) && spelling->zeroes_nans;
    memset(q->own, 0, width * sizeof *q->own);
    for (int64_t k = 0; k < a->total && !is_zeroed; k++) {
        load_token(a, &a->value, q, k);
        tap_add_scaled(q->own, q->scores[k] / total, q->other, width);
    }
    tap_store_doubles(tap_heads_row(&a->output, q->batch, q->head, q->token), width, q->own);
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    const tap_spelling spelling = tap_spelling_of(node);
    tap_attention a;
    TAP_TRY(describe(node, &a));
    const size_t width = (size_t)tap_max(a.query.width, a.value.width);
    query q = {
        .scores = TAP_NEW(scratch, double, (size_t)a.total),
        .mask = TAP_NEW(scratch, double, (size_t)a.total),
        .own = TAP_NEW(scratch, double, width),
        .other = TAP_NEW(scratch, double, width),
    };
    TAP_CHECK_ALLOC(q.scores && q.mask && q.own && q.other);
    for (q.batch = 0; q.batch < a.query.batch; q.batch++) {
        for (q.head = 0; q.head < a.query.count; q.head++) {
            for (q.token = 0; q.token < a.query.tokens; q.token++) {
                find_scores(&a, &spelling, &q);
                mix_values(&a, &spelling, &q);
            }
        }
    }
    return NULL;
}

const tap_op tap_op_fused_attention = {
    .name = "Attention",
    .inputs = {TAP_FUSED_OPERANDS, TAP_FUSED_OPERANDS + TAP_FUSED_MASKS},
    .infer = infer,
    .evaluate = evaluate,
    .flops = tap_attention_flops,
    .detail = &(const tap_attention_form){describe},
};

tap_spelling tap_spelling_of(const tap_node *node) {
    if (node->op != &tap_op_fused_attention) {
        return (tap_spelling){.zeroes_empty_rows = true, .filler = -INFINITY};
    }
    return ((const tap_fused_attention *)node->params)->spelling;
}
