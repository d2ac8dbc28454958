#include "debug/target/protocol.h"

#include <errno.h>
#include <sys/socket.h>

// Raise it whenever a message changes, or a struct that crosses as bytes.
enum { PROTOCOL = 2 };

tap_text tap_greeting(void) {
    const size_t layout = sizeof(tap_options) + sizeof(tap_override) + sizeof(tap_tensor) +
                          sizeof(tap_placement) + sizeof(tap_session_info);
    tap_text text = {0};
    snprintf(text.chars, sizeof text.chars, "tensortap %s (protocol %d.%zu)", tap_version(),
             PROTOCOL, layout);
    return text;
}

int tap_end_turn(tap_parcel *parcel, int socket) {
    const int error = tap_parcel_close(parcel);
    // If the other side has gone, waiting for its turn shows that.
    (void)send(socket, &error, sizeof error, MSG_NOSIGNAL);
    return error;
}

static void carry_overrides(tap_parcel *parcel, tap_options *options) {
    tap_override *overrides =
        tap_carry_array(parcel, options->overrides, &options->override_count, sizeof *overrides);
    options->overrides = overrides;
    for (size_t i = 0; i < options->override_count; i++) {
        TAP_CARRY(parcel, overrides[i]);
        tap_carry_string(parcel, &overrides[i].name);
        tap_carry_string(parcel, &overrides[i].tensor);
        tap_carry_tensor(parcel, &overrides[i].values);
    }
}

static void carry_options(tap_parcel *parcel, tap_options *options) {
    _Static_assert(offsetof(tap_options, max_fusions) + sizeof(void *) == sizeof(tap_options),
                   "if the new option is a pointer, carry what it points to below");
    TAP_CARRY(parcel, *options);
    options->observer = (tap_observer){0};
    options->shared_threads = NULL;
    tap_carry_string(parcel, &options->backend);
    tap_carry_string(parcel, &options->isa);
    tap_carry_string(parcel, &options->soc);
    tap_carry_string(parcel, &options->qnn_path);
    tap_carry_string(parcel, &options->htp_performance_mode);
    carry_overrides(parcel, options);
}

void tap_carry_build(tap_parcel *parcel, const char **model_path, tap_build *build) {
    tap_carry_string(parcel, model_path);
    carry_options(parcel, &build->options);
    tap_taps *taps = &build->taps;
    TAP_CARRY(parcel, taps->all_but);
    const char **names = tap_carry_array(parcel, taps->names, &taps->count, sizeof *names);
    taps->names = names;
    for (size_t i = 0; i < taps->count; i++) {
        tap_carry_string(parcel, &names[i]);
    }
}

void tap_carry_sample(tap_parcel *parcel, tap_sample *sample) {
    tap_carry_string(parcel, &sample->label);
    tap_feed *feeds = tap_carry_array(parcel, sample->feeds, &sample->feed_count, sizeof *feeds);
    sample->feeds = feeds;
    for (size_t i = 0; i < sample->feed_count; i++) {
        tap_carry_string(parcel, &feeds[i].name);
        tap_carry_tensor(parcel, &feeds[i].tensor);
    }
}

// Sources cross by index. Only a reader needs the model.
static void carry_layer(tap_parcel *parcel, const tap_model *model, tap_layer *layer) {
    tap_carry_string(parcel, &layer->name);
    tap_carry_string(parcel, &layer->op);
    tap_carry_string(parcel, &layer->backend);
    tap_carry_string(parcel, &layer->lowering);
    const tap_source **sources =
        tap_carry_array(parcel, layer->sources, &layer->source_count, sizeof(const tap_source *));
    layer->sources = sources;
    for (size_t i = 0; i < layer->source_count; i++) {
        size_t index = parcel->is_reading ? 0 : sources[i]->index;
        TAP_CARRY(parcel, index);
        if (parcel->is_reading) {
            sources[i] = tap_model_node(model, index);
            tap_parcel_fail(parcel, sources[i] ? 0 : EBADMSG);
        }
    }
}

// An event with no name ends a list. Returns whether this was any other.
static bool carry_event(tap_parcel *parcel, const tap_model *model, tap_event *event) {
    tap_carry_string(parcel, &event->name);
    if (event->name) {
        TAP_CARRY(parcel, event->is_helper);
        tap_carry_tensor(parcel, &event->tensor);
        carry_layer(parcel, model, &event->layer);
        tap_parcel_fail(parcel, event->tensor ? 0 : EBADMSG);
    }
    return event->name && !parcel->error;
}

void tap_write_event(tap_parcel *parcel, const tap_event *event) {
    tap_event copy = *event;
    carry_event(parcel, NULL, &copy);
}

void tap_end_events(tap_parcel *parcel) {
    tap_write_event(parcel, &(tap_event){0});
}

tap_status tap_read_events(tap_parcel *parcel, const tap_model *model, tap_trace *trace) {
    tap_arena *lasting = parcel->arena;
    tap_arena scratch = {0};
    tap_event event = {0};
    tap_status status = NULL;
    parcel->arena = &scratch;
    while (!status && carry_event(parcel, model, &event)) {
        status = tap_trace_add(trace, &event);
        tap_arena_release(&scratch);
    }
    tap_arena_release(&scratch);
    parcel->arena = lasting;
    return status;
}

void tap_carry_reply(tap_parcel *parcel, const tap_model *model, tap_reply *reply,
                     tap_outcome *outcome) {
    TAP_CARRY(parcel, reply->code);
    tap_carry_string(parcel, &reply->message);
    tap_carry_string(parcel, &outcome->breakdown);
    if (reply->code || outcome->breakdown) {
        return;
    }
    size_t count = tap_model_node_count(model);
    outcome->placements =
        tap_carry_array(parcel, outcome->placements, &count, sizeof(tap_placement));
    size_t mend_count = count;
    outcome->mends = tap_carry_array(parcel, outcome->mends, &mend_count, sizeof(const char *));
    tap_parcel_fail(parcel,
                    count == tap_model_node_count(model) && count == mend_count ? 0 : EBADMSG);
    for (size_t i = 0; i < count && i < mend_count; i++) {
        tap_carry_string(parcel, &outcome->mends[i]);
        TAP_CARRY(parcel, outcome->placements[i]);
        tap_carry_string(parcel, &outcome->placements[i].backend);
        tap_carry_string(parcel, &outcome->placements[i].reason);
    }
    TAP_CARRY(parcel, outcome->info);
    tap_carry_string(parcel, &outcome->info.backend);
    tap_carry_string(parcel, &outcome->info.isa);
    tap_carry_string(parcel, &outcome->info.soc);
}
