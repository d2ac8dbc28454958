#include "session/buckets/compiled_sets.h"

#include <string.h>

#include "base/map.h"
#include "session/buckets/padding_check.h"
#include "session/fixed.h"

enum { MOST_COMBINATIONS = 256 };

typedef struct lister {
    const tap_model *model;
    const tap_options *options;
    tap_bucketing *bucketing;
    tap_arena *arena;
    const tap_compile_options *given;
    size_t input_count;
    tap_shape *shapes; // these two are the new lists
    const tap_tensor **values;
    size_t shape_count;
    size_t value_count;
} lister;

static const tap_shape *given_shape(const lister *l, size_t set, size_t input) {
    return l->given->shape_count ? &l->given->shapes[set * l->input_count + input]
                                 : &tap_model_input(l->model, input)->shape;
}

static const tap_tensor *given_value(const lister *l, size_t set, size_t input) {
    return l->given->shape_count && l->given->values
               ? l->given->values[set * l->input_count + input]
               : NULL;
}

static bool is_needed(const lister *l, size_t input) {
    const tap_port *port = tap_model_input(l->model, input);
    return !port->default_value && !tap_fixed_value(l->options, port->name);
}

// Only a value that needs no padding is kept, as one that decides shapes must be.
static tap_status add_set(lister *l, size_t set, const tap_bucket_sizes *sizes, bool keeps_sample) {
    for (size_t i = 0; i < l->input_count; i++) {
        const tap_padded_port *port = &l->bucketing->ports[i];
        const tap_shape shape = tap_shape_with_sizes(port, given_shape(l, set, i), sizes);
        const tap_tensor *value = given_value(l, set, i);
        if (value && !tap_shape_equal(&shape, &value->shape)) {
            tap_tensor *padded = keeps_sample ? TAP_NEW(l->arena, tap_tensor, 1) : NULL;
            TAP_CHECK_ALLOC(padded || !keeps_sample);
            TAP_TRY(padded ? tap_fit_to_sizes(port, value, sizes, l->arena, padded) : NULL);
            value = padded;
        }
        TAP_APPEND(l->arena, l->shapes, l->shape_count, shape);
        TAP_APPEND(l->arena, l->values, l->value_count, value);
    }
    return NULL;
}

// Integers and masks hold one value that is not their padding, which suits ids too.
static tap_status make_up(const lister *l, size_t input, const tap_shape *shape,
                          const tap_tensor **value) {
    const tap_port *port = tap_model_input(l->model, input);
    const bool varies = tap_dtype_is_float(port->dtype) && !strstr(port->name, "mask");
    TAP_REQUIRE(port->dtype, "input '%s' has no declared type; export it with one", port->name);
    TAP_TRY_IN(tap_tensor_check(port->dtype, shape),
               "compiling needs every size, from --shape or --buckets, of input '%s'", port->name);
    tap_tensor *made = TAP_NEW(l->arena, tap_tensor, 1);
    TAP_CHECK_ALLOC(made);
    *made = tap_tensor_plain(port->dtype, shape);
    TAP_TRY(tap_tensor_allocate(made, l->arena));
    for (size_t i = 0; i < tap_tensor_count(made); i++) {
        tap_set_real(made, i,
                     varies ? (double)(tap_hash(&i, sizeof i) % 256) / 128 - 0.75
                            : l->bucketing->ports[input].filler == 0);
    }
    *value = made;
    return NULL;
}

// With `sizes`, an input that has no sample of that shape gets a made-up one.
static tap_status check_set(const lister *l, size_t set, const tap_bucket_sizes *sizes,
                            tap_padded_call *call) {
    tap_feed *feeds = NULL;
    *call = (tap_padded_call){0};
    for (size_t i = 0; i < l->input_count; i++) {
        const tap_port *port = tap_model_input(l->model, i);
        tap_feed feed = {port->name, given_value(l, set, i)};
        const tap_shape shape =
            sizes ? tap_shape_with_sizes(&l->bucketing->ports[i], given_shape(l, set, i), sizes)
                  : port->shape;
        if (sizes &&
            (feed.tensor ? !tap_shape_equal(&shape, &feed.tensor->shape) : is_needed(l, i))) {
            TAP_TRY(make_up(l, i, &shape, &feed.tensor));
        }
        if (feed.tensor) {
            TAP_APPEND(l->arena, feeds, call->count, feed);
        }
    }
    call->feeds = feeds;
    TAP_TRY(tap_pad_call(l->model, l->bucketing, l->arena, call));
    return call->padded ? tap_check_padding(l->model, l->options, l->bucketing, call) : NULL;
}

static bool is_sample(const lister *l, size_t set) {
    bool is_whole = l->given->shape_count && l->given->values;
    for (size_t i = 0; is_whole && i < l->input_count; i++) {
        is_whole = given_value(l, set, i) || !is_needed(l, i);
    }
    return is_whole;
}

// A dimension that no sample needs padding along is tried at a size that does.
static tap_status check_unsampled(const lister *l, const bool *is_checked) {
    tap_bucket_sizes sizes = tap_unknown_sizes();
    bool is_due = false;
    for (size_t i = 0; i < l->bucketing->count; i++) {
        const tap_ints list = l->bucketing->buckets[i].sizes;
        size_t at = 0;
        while (at + 1 < list.count && list.at[at] - (at ? list.at[at - 1] : 0) < 2) {
            at++;
        }
        const int64_t gap = list.at[at] - (at ? list.at[at - 1] : 0);
        sizes.of[i] = list.at[at] - (gap + 2) / 4;
        is_due |= gap > 1 && !is_checked[i];
    }
    tap_padded_call call;
    TAP_TRY_IN(is_due ? check_set(l, 0, &sizes, &call) : NULL,
               "with made-up inputs (give samples with -i)");
    return NULL;
}

static tap_status add_combinations(lister *l, size_t set) {
    const tap_bucketing *b = l->bucketing;
    tap_shape lists = {(int)b->count};
    double count = 1;
    for (size_t i = 0; i < b->count; i++) {
        lists.dims[i] = (int64_t)b->buckets[i].sizes.count;
        count *= (double)lists.dims[i];
    }
    TAP_REQUIRE(count <= MOST_COMBINATIONS,
                "the buckets make %g sets of shapes, past the limit of %d; give fewer", count,
                MOST_COMBINATIONS);
    int64_t index[TAP_MAX_BUCKETS] = {0};
    do {
        tap_bucket_sizes sizes = tap_unknown_sizes();
        for (size_t i = 0; i < b->count; i++) {
            sizes.of[i] = b->buckets[i].sizes.at[index[i]];
        }
        TAP_TRY(add_set(l, set, &sizes, false));
    } while (tap_index_next(&lists, index));
    return NULL;
}

tap_status tap_bucket_sets(const tap_model *model, const tap_options *options, tap_arena *arena,
                           tap_compile_options *how, tap_bucketing *bucketing) {
    TAP_TRY(tap_read_bucketing(model, options, arena, bucketing));
    if (!bucketing->count) {
        return NULL;
    }
    lister l = {model, options, bucketing, arena, how, tap_model_input_count(model)};
    bool is_checked[TAP_MAX_BUCKETS] = {0};
    for (size_t set = 0; set < tap_max_size(how->shape_count, 1); set++) {
        tap_padded_call call;
        if (is_sample(&l, set)) {
            TAP_TRY_IN(check_set(&l, set, NULL, &call), "with sample %zu", set);
            TAP_TRY(add_set(&l, set, &call.chosen, true));
            for (size_t i = 0; i < bucketing->count; i++) {
                is_checked[i] |= call.sizes.of[i] != call.chosen.of[i];
            }
        }
    }
    TAP_TRY(check_unsampled(&l, is_checked));
    for (size_t set = 0; set < tap_max_size(how->shape_count, 1); set++) {
        TAP_TRY(add_combinations(&l, set));
    }
    how->shapes = l.shapes;
    how->values = l.values;
    how->shape_count = l.shape_count / l.input_count;
    return NULL;
}
