#include "debug/protocol.h"

#include <errno.h>
#include <sys/socket.h>

// Raise it whenever a message changes, or a struct that crosses as bytes.
enum { PROTOCOL = 1 };

tap_text tap_greeting(void) {
    const size_t layout = sizeof(tap_options) + sizeof(tap_override) + sizeof(tap_tensor) +
                          sizeof(tap_placement) + sizeof(tap_session_info);
    tap_text text = {0};
    snprintf(text.chars, sizeof text.chars, "tensortap %s (protocol %d.%zu)", tap_version(),
             PROTOCOL, layout);
    return text;
}

int tap_end_turn(tap_wire *wire, int socket) {
    const int error = tap_wire_close(wire);
    // If the other side has gone, waiting for its turn shows that.
    (void)send(socket, &error, sizeof error, MSG_NOSIGNAL);
    return error;
}

static void wire_overrides(tap_wire *wire, tap_options *options) {
    tap_override *overrides =
        tap_wire_array(wire, options->overrides, &options->override_count, sizeof *overrides);
    options->overrides = overrides;
    for (size_t i = 0; i < options->override_count; i++) {
        TAP_WIRE(wire, overrides[i]);
        tap_wire_string(wire, &overrides[i].name);
        tap_wire_string(wire, &overrides[i].tensor);
        tap_wire_tensor(wire, &overrides[i].values);
    }
}

static void wire_options(tap_wire *wire, tap_options *options) {
    _Static_assert(offsetof(tap_options, override_count) + sizeof(size_t) == sizeof(tap_options),
                   "if the new option is a pointer, pass what it points to below");
    TAP_WIRE(wire, *options);
    options->observer = (tap_observer){0};
    tap_wire_string(wire, &options->backend);
    tap_wire_string(wire, &options->isa);
    tap_wire_string(wire, &options->soc);
    tap_wire_string(wire, &options->qnn_path);
    tap_wire_string(wire, &options->htp_performance_mode);
    wire_overrides(wire, options);
}

void tap_wire_build(tap_wire *wire, const char **model_path, tap_build *build) {
    tap_wire_string(wire, model_path);
    wire_options(wire, &build->options);
    tap_taps *taps = &build->taps;
    TAP_WIRE(wire, taps->all_but);
    const char **names = tap_wire_array(wire, taps->names, &taps->count, sizeof *names);
    taps->names = names;
    for (size_t i = 0; i < taps->count; i++) {
        tap_wire_string(wire, &names[i]);
    }
}

void tap_wire_sample(tap_wire *wire, tap_sample *sample) {
    tap_wire_string(wire, &sample->label);
    tap_feed *feeds = tap_wire_array(wire, sample->feeds, &sample->feed_count, sizeof *feeds);
    sample->feeds = feeds;
    for (size_t i = 0; i < sample->feed_count; i++) {
        tap_wire_string(wire, &feeds[i].name);
        tap_wire_tensor(wire, &feeds[i].tensor);
    }
}

// Sources cross by index. Only a reader needs the model.
static void wire_layer(tap_wire *wire, const tap_model *model, tap_layer *layer) {
    tap_wire_string(wire, &layer->name);
    tap_wire_string(wire, &layer->op);
    tap_wire_string(wire, &layer->backend);
    tap_wire_string(wire, &layer->lowering);
    const tap_source **sources =
        tap_wire_array(wire, layer->sources, &layer->source_count, sizeof(const tap_source *));
    layer->sources = sources;
    for (size_t i = 0; i < layer->source_count; i++) {
        size_t index = wire->is_reading ? 0 : sources[i]->index;
        TAP_WIRE(wire, index);
        if (wire->is_reading) {
            sources[i] = tap_model_node(model, index);
            tap_wire_fail(wire, sources[i] ? 0 : EBADMSG);
        }
    }
}

// An event with no name ends a list. Returns whether this was any other.
static bool wire_event(tap_wire *wire, const tap_model *model, tap_event *event) {
    tap_wire_string(wire, &event->name);
    if (event->name) {
        TAP_WIRE(wire, event->is_helper);
        tap_wire_tensor(wire, &event->tensor);
        wire_layer(wire, model, &event->layer);
        tap_wire_fail(wire, event->tensor ? 0 : EBADMSG);
    }
    return event->name && !wire->error;
}

void tap_write_event(tap_wire *wire, const tap_event *event) {
    tap_event copy = *event;
    wire_event(wire, NULL, &copy);
}

void tap_end_events(tap_wire *wire) {
    tap_write_event(wire, &(tap_event){0});
}

tap_status tap_read_events(tap_wire *wire, const tap_model *model, tap_trace *trace) {
    tap_arena *lasting = wire->arena;
    tap_arena scratch = {0};
    tap_event event = {0};
    tap_status status = NULL;
    wire->arena = &scratch;
    while (!status && wire_event(wire, model, &event)) {
        status = tap_trace_add(trace, &event);
        tap_arena_release(&scratch);
    }
    tap_arena_release(&scratch);
    wire->arena = lasting;
    return status;
}

void tap_wire_reply(tap_wire *wire, const tap_model *model, tap_reply *reply,
                    tap_outcome *outcome) {
    TAP_WIRE(wire, reply->code);
    tap_wire_string(wire, &reply->message);
    tap_wire_string(wire, &outcome->breakdown);
    if (reply->code || outcome->breakdown) {
        return;
    }
    size_t count = tap_model_node_count(model);
    outcome->placements = tap_wire_array(wire, outcome->placements, &count, sizeof(tap_placement));
    tap_wire_fail(wire, count == tap_model_node_count(model) ? 0 : EBADMSG);
    for (size_t i = 0; i < count; i++) {
        TAP_WIRE(wire, outcome->placements[i]);
        tap_wire_string(wire, &outcome->placements[i].backend);
        tap_wire_string(wire, &outcome->placements[i].reason);
    }
    TAP_WIRE(wire, outcome->info);
    tap_wire_string(wire, &outcome->info.backend);
    tap_wire_string(wire, &outcome->info.isa);
    tap_wire_string(wire, &outcome->info.soc);
}
