#include "session/buckets/padder.h"

#include <stdlib.h>

#include "session/buckets/padding_check.h"
#include "session/fixed.h"

struct tap_padder {
    const tap_model *model;
    tap_options options; // only what the check needs
    tap_bucketing bucketing;
    tap_arena arena;
    tap_map checked; // by the buckets of a call, each negated if the call filled it
    tap_padded_call call;
    tap_arena tensors[2]; // of this call and of the last, in turn
    size_t turn;
};

tap_status tap_padder_open(const tap_model *model, const tap_options *options,
                           tap_padder **padder) {
    const tap_compiled *compiled = model->source.compiled;
    const bool is_asked = options->bucket_count || options->pad_count;
    TAP_REQUIRE(
        !compiled || !is_asked,
        "a compiled file has the buckets that it was compiled with; compile it again with these");
    if (!is_asked && !(compiled && compiled->bucketing.count)) {
        return NULL;
    }
    tap_padder *made = *padder = calloc(1, sizeof *made);
    TAP_CHECK_ALLOC(made);
    made->model = model;
    made->options = (tap_options){
        .threads = options->threads, .fixed = options->fixed, .fixed_count = options->fixed_count};
    TAP_TRY(tap_keep_fixed(model, &made->options, &made->arena));
    if (!compiled) {
        return tap_read_bucketing(model, options, &made->arena, &made->bucketing);
    }
    made->bucketing = compiled->bucketing;
    TAP_REQUIRE(
        made->bucketing.port_count == tap_model_input_count(model) + tap_model_output_count(model),
        "the file is damaged: its buckets do not match its inputs and outputs; compile it again");
    return NULL;
}

void tap_padder_close(tap_padder *padder) {
    if (padder) {
        tap_arena_release(&padder->tensors[0]);
        tap_arena_release(&padder->tensors[1]);
        tap_arena_release(&padder->arena);
        free(padder);
    }
}

// A compiled file was checked when it was made.
static tap_status check_once(tap_padder *p) {
    tap_bucket_sizes key = p->call.chosen;
    for (size_t i = 0; i < p->bucketing.count; i++) {
        key.of[i] *= key.of[i] == p->call.sizes.of[i] ? -1 : 1;
    }
    if (p->model->source.compiled || tap_map_get(&p->checked, &key, sizeof key)) {
        return NULL;
    }
    TAP_TRY(tap_check_padding(p->model, &p->options, &p->bucketing, &p->call));
    void *kept = tap_arena_copy(&p->arena, &key, sizeof key);
    TAP_CHECK_ALLOC(kept);
    return tap_map_put(&p->checked, &p->arena, kept, sizeof key, kept);
}

tap_status tap_padder_pad(tap_padder *padder, const tap_feed **feeds, size_t count,
                          bool *is_padded) {
    padder->turn = !padder->turn;
    padder->call = (tap_padded_call){*feeds, .count = count};
    tap_arena_reset(&padder->tensors[padder->turn]);
    TAP_TRY(tap_pad_call(padder->model, &padder->bucketing, &padder->tensors[padder->turn],
                         &padder->call));
    *is_padded = padder->call.padded;
    *feeds = *is_padded ? padder->call.padded : *feeds;
    return *is_padded ? check_once(padder) : NULL;
}

tap_status tap_padder_cut(tap_padder *padder, size_t output, tap_value *value) {
    return tap_cut_output(padder->model, &padder->bucketing, &padder->call, output,
                          &padder->tensors[padder->turn], &value->tensor);
}
