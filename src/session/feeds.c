// Takes a call's inputs, and chooses the graph that is for them.

#include "session/fixed.h"
#include "session/session.h"
#include "session/shapes.h"

void tap_session_use_version(tap_session *s, size_t index) {
    s->graph = s->versions[index].graph;
    s->program = s->versions[index].program;
    const tap_compiled *compiled = s->model->source.compiled;
    const tap_variant *variant = compiled && compiled->variants ? &compiled->variants[index] : NULL;
    if (variant == s->runtime.environment.variant) {
        return;
    }
    s->runtime.environment.variant = variant;
    for (size_t i = 0; variant && i < tap_model_node_count(s->model); i++) {
        if (variant->placements[i].backend) {
            s->runtime.placements[i] = variant->placements[i];
        }
    }
}

// NULL unless the model has a graph for each of some sets of shapes.
static const tap_compilation *shape_sets_of(const tap_session *s) {
    return s->runtime.environment.variant ? tap_model_compilation(s->model)
                                          : s->model->source.shape_sets;
}

static tap_status match_feeds(tap_session *s, const tap_feed *feeds, size_t count) {
    for (size_t i = 0; i < s->graph->input_count; i++) {
        s->given[i] = NULL;
    }
    for (size_t i = 0; i < count; i++) {
        const tap_feed *feed = &feeds[i];
        TAP_REQUIRE(feed->name && feed->tensor, "each feed needs a name and a tensor");
        size_t index = 0;
        TAP_TRY(tap_model_find_input(s->model, feed->name, &index));
        const tap_port *port = tap_model_input(s->model, index);
        TAP_REQUIRE(!s->given[index], "input '%s' is given twice; give it once", feed->name);
        TAP_TRY(tap_check_input_type(port, feed->tensor->dtype));
        // A compiled file's own list of shapes says more than a declaration could.
        if (!shape_sets_of(s)) {
            TAP_TRY(
                tap_check_input_shape(port, s->model->source.resizes_inputs, &feed->tensor->shape));
        }
        s->given[index] = feed->tensor;
    }
    return NULL;
}

tap_status tap_session_feed(tap_session *s, const tap_feed *feeds, size_t count) {
    const size_t input_count = s->graph->input_count;
    s->has_results = false;
    TAP_TRY(match_feeds(s, feeds, count));
    for (size_t i = 0; i < input_count; i++) {
        const tap_port *port = tap_model_input(s->model, i);
        const tap_tensor *fixed = tap_fixed_value(&s->runtime.environment.options, port->name);
        TAP_REQUIRE(!fixed || !s->given[i] || tap_has_value(s->given[i], fixed),
                    "input '%s' is fixed, and this run gives it another value; leave it out, or do "
                    "not fix it",
                    port->name);
        s->given[i] = s->given[i] ? s->given[i] : fixed ? fixed : port->default_value;
        TAP_REQUIRE(s->given[i], "input '%s' (%s, %s) is missing; give it a value", port->name,
                    tap_dtype_name(port->dtype), tap_shape_text(&port->shape).chars);
    }
    if (shape_sets_of(s)) {
        size_t index = 0;
        TAP_TRY(
            tap_find_set(shape_sets_of(s), s->model->source.inputs, s->given, input_count, &index));
        tap_session_use_version(s, index);
    }
    for (size_t i = 0; i < input_count; i++) {
        s->graph->inputs[i]->tensor = *s->given[i];
    }
    return NULL;
}
