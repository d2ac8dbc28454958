#include "quantizer/samples.h"

#include <math.h>
#include <string.h>

#include "session/model.h"
#include "session/shapes.h"

// A quarter is held out, but judging on more than so many would tell nothing new.
enum { LEAST_SAMPLES = 4, MOST_HELD_OUT = 64 };

static tap_status add_input(const tap_quantizer *q, const tap_sample *sample, const char *name,
                            tap_arena *scratch, tap_sample_set *set) {
    const tap_feed *feed = sample->feeds;
    while (feed < sample->feeds + sample->feed_count && strcmp(feed->name, name) != 0) {
        feed++;
    }
    TAP_REQUIRE(feed < sample->feeds + sample->feed_count, "input '%s' is missing; give it a value",
                name);
    size_t index = 0;
    tap_tensor plain;
    TAP_TRY(tap_model_find_input(q->model, name, &index));
    const tap_port *port = tap_model_input(q->model, index);
    TAP_TRY(tap_check_input_type(port, feed->tensor->dtype));
    TAP_TRY(tap_check_input_shape(port, q->model->source.resizes_inputs, &feed->tensor->shape));
    TAP_TRY(tap_tensor_clone(feed->tensor, scratch, &plain));
    const size_t count = plain.dtype == TAP_FLOAT32 ? tap_tensor_count(&plain) : 0;
    for (size_t i = 0; i < count; i++) {
        TAP_REQUIRE(
            isfinite(((const float *)plain.data)[i]),
            "input '%s' holds a NaN or an infinity, which no encoding can; leave that sample out",
            name);
    }
    return tap_stash_add(&set->inputs, &plain);
}

static tap_status add_sample(tap_quantizer *q, const tap_sample *sample, size_t number,
                             tap_sample_set *set) {
    tap_arena scratch = {0};
    tap_status status = NULL;
    for (size_t i = 0; !status && i < q->graph->input_count; i++) {
        status = add_input(q, sample, q->graph->inputs[i]->name, &scratch, set);
    }
    tap_arena_release(&scratch);
    TAP_TRY_IN(status, "%s", sample->label);
    TAP_APPEND(&q->arena, set->numbers, set->count, number);
    return NULL;
}

tap_status tap_divide_samples(tap_quantizer *q, tap_samples *samples) {
    const tap_sample *sample = NULL;
    TAP_TRY(samples ? tap_samples_read(samples, 0, &sample) : NULL);
    TAP_REQUIRE(sample && !sample->is_random,
                "quantising needs real samples, since random ones have other ranges; give 32 or "
                "more with -i, such as a folder of photos");
    const size_t count = tap_samples_count(samples);
    TAP_REQUIRE(
        count >= LEAST_SAMPLES,
        "quantising needs at least %d samples, to fit some and judge by others, and was given "
        "%zu; 32 or more are best",
        LEAST_SAMPLES, count);
    const size_t held = tap_min_size(count / 4, MOST_HELD_OUT);
    for (size_t run = 0, i = 0; run < held; run++) {
        // One of each run, at a place that follows no period that the samples may have.
        const size_t end = (run + 1) * count / held;
        const size_t chosen =
            i + (size_t)(fmod(TAP_GOLDEN_SECTION * (double)(run + 1), 1) * (double)(end - i));
        for (; i < end; i++) {
            TAP_TRY(tap_samples_read(samples, i, &sample));
            TAP_TRY(add_sample(q, sample, i, i == chosen ? &q->held_out : &q->fitted));
        }
    }
    return NULL;
}
