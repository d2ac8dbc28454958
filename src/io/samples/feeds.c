#include "io/conversion.h"
#include "io/samples/set.h"

static tap_status note_conversion(tap_samples *s, const tap_port *port, tap_dtype from) {
    enum { MOST_NAMED = 4 };
    const char *earlier = s->converted ? s->sample.notice : "";
    if (s->converted < MOST_NAMED) {
        s->sample.notice =
            tap_arena_format(&s->current, "%s%sinput '%s' was converted from %s to %s", earlier,
                             s->converted ? "; " : "", port->name, tap_dtype_name(from),
                             tap_dtype_name(port->dtype));
    } else if (s->converted == MOST_NAMED) {
        s->sample.notice = tap_arena_format(&s->current, "%s; and so were others", earlier);
    }
    s->converted++;
    TAP_CHECK_ALLOC(s->sample.notice);
    return NULL;
}

// qnn-net-run's raw files hold float32 whatever the input's type.
tap_status tap_add_feed(tap_samples *s, const tap_port *port, const tap_tensor *tensor,
                        bool is_raw) {
    tap_tensor *kept = tap_arena_copy(&s->current, tensor, sizeof *tensor);
    TAP_CHECK_ALLOC(kept);
    if (port->dtype && tensor->dtype != port->dtype) {
        *kept = tap_tensor_plain(port->dtype, &tensor->shape);
        TAP_TRY(tap_tensor_allocate(kept, &s->current));
        TAP_TRY(is_raw ? tap_convert_values(tensor, kept)
                       : tap_convert_input(tensor, port->name, kept));
        TAP_TRY(note_conversion(s, port, tensor->dtype));
    } else {
        TAP_TRY(tap_tensor_as_plain(tensor, &s->current, kept));
    }
    const tap_feed feed = {port->name, kept};
    TAP_APPEND(&s->current, s->feeds, s->sample.feed_count, feed);
    return NULL;
}

tap_status tap_add_feeds(tap_samples *s, tap_feeds feeds) {
    for (size_t i = 0; i < feeds.count; i++) {
        size_t index = 0;
        TAP_REQUIRE(feeds.at[i].name && feeds.at[i].tensor, "each feed needs a name and a tensor");
        TAP_TRY(tap_model_find_input(s->model, feeds.at[i].name, &index));
        TAP_TRY(tap_add_feed(s, &s->ports[index], feeds.at[i].tensor, false));
    }
    return NULL;
}
