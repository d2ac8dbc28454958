#include "ops/attention/description.h"

#include <math.h>
#include <string.h>

tap_status tap_attention_fit(const tap_node *node, tap_attention *a) {
    const tap_heads *q = &a->query;
    const tap_heads *k = &a->key;
    const tap_heads *v = &a->value;
    const tap_shape shapes[] = {tap_heads_shape(q), tap_heads_shape(k), tap_heads_shape(v)};
    TAP_REQUIRE(k->batch == q->batch && k->width == q->width && k->count > 0 && q->count > 0 &&
                    q->count % k->count == 0 && v->batch == k->batch && v->count == k->count &&
                    v->tokens == k->tokens,
                "as batch x heads x tokens x width, the queries in '%s' are %s, which does not fit "
                "keys of %s and values of %s",
                node->inputs[0]->name, tap_shape_text(&shapes[0]).chars,
                tap_shape_text(&shapes[1]).chars, tap_shape_text(&shapes[2]).chars);
    a->output = (tap_heads){q->batch, q->count, q->tokens, v->width};
    a->total = k->tokens;
    const tap_shape output = tap_heads_shape(&a->output);
    return tap_shape_check(&output);
}

static tap_shape shape_with_tokens(tap_heads heads, int64_t tokens) {
    heads.tokens = tokens;
    return tap_heads_shape(&heads);
}

tap_status tap_attention_past(const tap_node *node, size_t input, tap_attention *a) {
    const tap_tensor *past = tap_optional_input(node, input);
    TAP_REQUIRE(!past == !tap_optional_input(node, input + 1),
                "past keys and past values must be given together");
    if (!past) {
        return NULL;
    }
    TAP_TRY(tap_require_rank(node, input, 4, 4));
    a->start = past->shape.dims[2];
    a->total += a->start;
    TAP_TRY(tap_require_dims(node, input, shape_with_tokens(a->key, a->start)));
    TAP_TRY(tap_require_dims(node, input + 1, shape_with_tokens(a->value, a->start)));
    a->caches[0].past = tap_heads_of(past, 0);
    a->caches[1].past = tap_heads_of(tap_input(node, input + 1), 0);
    return NULL;
}

void tap_declare_present(const tap_node *node, const tap_attention *a) {
    const tap_shape keys = shape_with_tokens(a->key, a->total);
    const tap_shape values = shape_with_tokens(a->value, a->total);
    tap_declare(node, 1, a->key.view.dtype, &keys);
    tap_declare(node, 2, a->value.view.dtype, &values);
}

tap_status tap_attention_mask(const tap_node *node, size_t input, const tap_heads *query,
                              tap_heads *mask) {
    const tap_tensor *tensor = tap_optional_input(node, input);
    if (tensor) {
        TAP_TRY(tap_require_rank(node, input, 1, 4));
        *mask = *query;
        mask->width = tensor->shape.dims[tensor->shape.rank - 1];
        const tap_shape shape = tap_heads_shape(mask);
        TAP_TRY(tap_require_broadcast(node, input, &shape));
        mask->view = tap_tensor_broadcast(tensor, &shape);
    }
    return NULL;
}

tap_status tap_attention_read(const tap_node *node, tap_attention *a) {
    const tap_attention_form *form = node->op->detail;
    TAP_TRY(form->describe(node, a));
    if (!tap_heads_exist(&a->output)) {
        a->output = tap_heads_of(tap_output(node, 0), a->query.count);
    }
    a->scores = tap_heads_of(tap_optional_output(node, 3), 0);
    const tap_tensor *both = tap_optional_output(node, 1);
    for (size_t i = 0; i < TAP_COUNT_OF(a->caches); i++) {
        a->caches[i].present = both && both->shape.rank == 5
                                   ? tap_heads_half(both, i)
                                   : tap_heads_of(tap_optional_output(node, 1 + i), 0);
    }
    return NULL;
}

tap_status tap_attention_arrange(const tap_node *node, tap_attention *a, tap_arena *scratch) {
    const tap_attention_form *form = node->op->detail;
    TAP_TRY(tap_attention_read(node, a));
    return form->arrange ? form->arrange(node, a, scratch) : NULL;
}

double tap_attention_flops(const tap_node *node) {
    tap_attention a = {0};
    tap_status status = tap_attention_read(node, &a);
    if (status) {
        tap_status_free(status);
        return 0;
    }
    const double queries = (double)a.query.batch * (double)a.query.count * (double)a.query.tokens;
    return 2 * queries * (double)(a.start + a.key.tokens) * (double)(a.key.width + a.value.width);
}

tap_key_range tap_visible_keys(const tap_attention *a, int64_t batch, int64_t token) {
    int64_t position = a->start + token;
    tap_key_range range = {0, a->total};
    if (a->sequences) {
        range.end = a->sequences[batch].length;
        position = tap_min(a->sequences[batch].start + token, range.end - 1);
    }
    if (a->behind >= 0 && a->behind < position) {
        range.first = position - a->behind;
    }
    if (a->ahead >= 0 && a->ahead < range.end - position) {
        range.end = tap_max(position + a->ahead + 1, 0);
    }
    for (const tap_heads *mask = a->masks; mask < a->masks + TAP_COUNT_OF(a->masks); mask++) {
        range.end = tap_heads_exist(mask) ? tap_min(range.end, mask->width) : range.end;
    }
    return range;
}

double tap_attention_scale(const tap_attention *a) {
    return isnan(a->scale) ? 1 / sqrt((double)a->query.width) : a->scale;
}

int64_t tap_carry_past(const tap_attention *a, const tap_kv_cache *cache, int64_t batch,
                       int64_t head) {
    const tap_heads *present = &cache->present;
    const int64_t start = a->sequences ? a->sequences[batch].start : a->start;
    const int64_t kept = tap_clamp(start, 0, cache->past.tokens);
    if (tap_grows_in_place(cache)) {
        return kept;
    }
    const tap_run row = tap_heads_row(present, batch, head, 0);
    if (kept) {
        tap_copy_run(tap_heads_row(&cache->past, batch, head, 0), row,
                     (size_t)(kept * present->width));
    }
    const int64_t filled = row.offset + (kept + a->key.tokens) * present->width;
    const int64_t end = row.offset + present->tokens * present->width;
    const size_t skipped = tap_dtype_bytes(row.dtype, (size_t)filled);
    memset((char *)row.data + skipped, 0, tap_dtype_bytes(row.dtype, (size_t)end) - skipped);
    return kept;
}
