#include "formats/onnx/export/exporter.h"

#include <string.h>

#include "formats/onnx/export/standard_form.h"
#include "formats/onnx/fields.h"
#include "formats/protobuf/wire.h"

enum { OLDEST_OPSET = 21, ITS_IR_VERSION = 10 };

tap_status tap_exporter_open(tap_exporter *exporter, const tap_graph *graph) {
    exporter->graph = graph;
    exporter->opset = tap_max(exporter->source->newest_opset, OLDEST_OPSET);
    exporter->names = (tap_names){&exporter->arena};
    return tap_assign_names(&exporter->names, graph);
}

void tap_exporter_close(tap_exporter *exporter) {
    tap_arena_release(&exporter->arena);
}

static tap_status export_node(const tap_emitter *emitter);

static void put_body_ports(tap_exporter *exporter, uint32_t field, tap_value *const *values,
                           size_t count, tap_message *graph) {
    for (size_t i = 0; i < count; i++) {
        const tap_tensor *declared = &values[i]->tensor;
        const tap_port port = {tap_name_of(&exporter->names, values[i]), declared->dtype,
                               declared->shape};
        tap_put_message(graph, field, tap_encode_port(&exporter->arena, &port));
    }
}

static tap_status export_body(const tap_emitter *outer, size_t index, tap_message *attributes) {
    tap_exporter *exporter = outer->exporter;
    const tap_graph *body = outer->node->bodies[index];
    const char *name = outer->node->op->bodies[index];
    const char *path = tap_body_path(&exporter->arena, outer->node->name, name);
    TAP_CHECK_ALLOC(path);
    tap_message graph = {&exporter->arena};
    TAP_EACH_NODE (node, body) {
        TAP_TRY(export_node(&(tap_emitter){exporter, node, path, &graph}));
    }
    tap_put_string(&graph, GRAPH_NAME, name);
    put_body_ports(exporter, GRAPH_INPUT, body->inputs, body->input_count - body->capture_count,
                   &graph);
    put_body_ports(exporter, GRAPH_OUTPUT, body->outputs, body->output_count, &graph);
    tap_put_graph_attribute(attributes, name, graph);
    return NULL;
}

static tap_status export_node(const tap_emitter *emitter) {
    tap_exporter *exporter = emitter->exporter;
    const tap_node *node = emitter->node;
    if (node->op == &tap_op_ep_context) {
        return tap_node_blame(node,
                              tap_fail(TAP_UNSUPPORTED, "it is compiled, and cannot be written "
                                                        "out; use the model that it came from"));
    }
    const char **inputs = TAP_NEW(&exporter->arena, const char *, node->input_count);
    TAP_CHECK_ALLOC(inputs);
    for (size_t i = 0; i < node->input_count; i++) {
        inputs[i] = tap_name_of(&exporter->names, node->inputs[i]);
        const tap_value *constant = tap_map_get_name(&exporter->names.constants, inputs[i]);
        TAP_TRY(constant ? tap_emit_initializer(exporter, inputs[i], &constant->tensor) : NULL);
    }
    tap_message bodies = {&exporter->arena};
    for (size_t b = 0; b < node->body_count; b++) {
        TAP_TRY(export_body(emitter, b, &bodies));
    }
    tap_emit_in_standard_form(emitter, inputs, tap_node_own_input_count(node), bodies);
    return NULL;
}

// What gives a tensor: a node, an insertion, or else a constant or an input.
typedef struct step {
    const tap_node *node;
    const tap_insertion *insertion;
    const tap_feed *constant;
    bool is_needed;
    bool is_written;
    size_t ready_inputs;
    struct step *waiting; // the reader for which it is being written
} step;

typedef struct walk {
    tap_exporter *exporter;
    tap_map steps;  // by the name of each tensor that they give
    step **ordered; // the graph's nodes, and then the insertions
    size_t count;
    step **needed;
    size_t needed_count;
} walk;

static size_t input_count_of(const step *s) {
    return s->insertion ? s->insertion->inputs.count : s->node ? s->node->input_count : 0;
}

static const char *input_name(const walk *w, const step *s, size_t index) {
    return s->insertion ? s->insertion->inputs.at[index]
                        : tap_name_of(&w->exporter->names, s->node->inputs[index]);
}

// A later step takes the place of an earlier one that gives the same tensor.
static tap_status add_step(walk *w, step made, tap_strings outputs) {
    tap_arena *arena = &w->exporter->arena;
    step *kept = tap_arena_copy(arena, &made, sizeof made);
    TAP_CHECK_ALLOC(kept);
    TAP_APPEND(arena, w->ordered, w->count, kept);
    if (made.is_needed) {
        TAP_APPEND(arena, w->needed, w->needed_count, kept);
    }
    for (size_t i = 0; i < outputs.count; i++) {
        TAP_TRY(tap_map_put_name(&w->steps, arena, outputs.at[i], kept));
    }
    return NULL;
}

// A copy has the name of what it repeats, so ONNX needs no node for it.
static tap_status add_node_step(walk *w, const tap_node *node) {
    const char **outputs = TAP_NEW(&w->exporter->arena, const char *, node->output_count);
    TAP_CHECK_ALLOC(outputs);
    size_t count = 0;
    for (size_t i = 0; i < node->output_count; i++) {
        outputs[count] = tap_name_of(&w->exporter->names, node->outputs[i]);
        count += *outputs[count] && !node->outputs[i]->is_copy;
    }
    return add_step(w, (step){node}, (tap_strings){outputs, count});
}

static tap_status list_steps(walk *w, const tap_selection *selection) {
    TAP_EACH_NODE (node, w->exporter->graph) {
        TAP_TRY(add_node_step(w, node));
    }
    for (size_t i = 0; i < selection->insertion_count; i++) {
        const tap_insertion *insertion = &selection->insertions[i];
        TAP_TRY(add_step(w, (step){.insertion = insertion, .is_needed = true}, insertion->outputs));
    }
    for (size_t i = 0; i < selection->constant_count; i++) {
        const tap_feed *constant = &selection->constants[i];
        TAP_TRY(add_step(w, (step){.constant = constant, .is_needed = selection->keeps_constants},
                         (tap_strings){&constant->name, 1}));
    }
    for (size_t i = 0; i < selection->input_count; i++) {
        const tap_port *port = &selection->inputs[i];
        TAP_TRY(add_step(w, (step){0}, (tap_strings){&port->name, 1}));
        TAP_TRY(port->default_value
                    ? tap_emit_initializer(w->exporter, port->name, port->default_value)
                    : NULL);
    }
    return NULL;
}

static tap_status need(walk *w, const char *name) {
    tap_exporter *exporter = w->exporter;
    step *giver = tap_map_get_name(&w->steps, name);
    const tap_value *weight = tap_map_get_name(&exporter->names.constants, name);
    TAP_REQUIRE(giver || weight || !*name,
                "tensor '%s' is needed, but is not an input and has no producer", name);
    if (giver && !giver->is_needed) {
        giver->is_needed = true;
        TAP_APPEND(&exporter->arena, w->needed, w->needed_count, giver);
    }
    return weight && !giver ? tap_emit_initializer(exporter, name, &weight->tensor) : NULL;
}

static tap_status find_needed(walk *w, const tap_selection *selection) {
    for (size_t i = 0; i < selection->output_count; i++) {
        TAP_TRY(need(w, selection->outputs[i].name));
    }
    for (size_t at = 0; at < w->needed_count; at++) {
        for (size_t i = 0; i < input_count_of(w->needed[at]); i++) {
            TAP_TRY(need(w, input_name(w, w->needed[at], i)));
        }
    }
    return NULL;
}

static tap_status write_step(tap_exporter *exporter, const step *s, tap_message *graph) {
    if (s->insertion) {
        tap_put_fields(graph, s->insertion->fields);
    } else if (s->constant) {
        return tap_emit_initializer(exporter, s->constant->name, s->constant->tensor);
    }
    return s->node ? export_node(&(tap_emitter){exporter, s->node, "", graph}) : NULL;
}

// Depth first, with the stack in the steps, since a chain of nodes may be very long.
static tap_status write_after_inputs(const walk *w, step *first, tap_message *graph) {
    for (step *s = first; s;) {
        if (s->ready_inputs == input_count_of(s)) {
            TAP_TRY(write_step(w->exporter, s, graph));
            s->is_written = true;
            s = s->waiting;
            continue;
        }
        step *giver = tap_map_get_name(&w->steps, input_name(w, s, s->ready_inputs++));
        if (giver && !giver->is_written) {
            TAP_REQUIRE(!giver->ready_inputs, "the nodes to be written form a cycle");
            giver->waiting = s;
            s = giver;
        }
    }
    return NULL;
}

tap_status tap_export_graph(tap_exporter *exporter, const tap_selection *selection,
                            tap_message *graph) {
    tap_arena *arena = &exporter->arena;
    exporter->given = exporter->made_names = exporter->node_names = (tap_map){0};
    exporter->initializers = *graph = (tap_message){arena};
    walk w = {exporter};
    TAP_TRY(list_steps(&w, selection));
    TAP_TRY(find_needed(&w, selection));
    for (size_t i = 0; i < w.count; i++) {
        step *s = w.ordered[i];
        TAP_TRY(s->is_needed && !s->is_written ? write_after_inputs(&w, s, graph) : NULL);
    }
    tap_put_string(graph, GRAPH_NAME, "main");
    tap_put_fields(graph, exporter->initializers);
    for (size_t i = 0; i < selection->input_count; i++) {
        tap_put_message(graph, GRAPH_INPUT, tap_encode_port(arena, &selection->inputs[i]));
    }
    for (size_t i = 0; i < selection->output_count; i++) {
        tap_put_message(graph, GRAPH_OUTPUT, tap_encode_port(arena, &selection->outputs[i]));
    }
    exporter->graph_count++;
    return NULL;
}

tap_message tap_export_model(tap_exporter *exporter, tap_message graph, const char *producer) {
    tap_bytes source = exporter->source->message;
    tap_message model = {&exporter->arena};
    tap_put_int(&model, MODEL_IR_VERSION,
                tap_max(tap_wire_int(source, MODEL_IR_VERSION), ITS_IR_VERSION));
    tap_put_string(&model, MODEL_PRODUCER, producer);
    tap_put_message(&model, MODEL_GRAPH, graph);
    tap_put_opset(&model, "", exporter->opset);
    tap_put_opset(&model, "com.microsoft", 1);
    if (exporter->has_own_ops) {
        tap_put_opset(&model, TAP_DOMAIN, TAP_DOMAIN_VERSION);
    }
    for (tap_bytes entry; tap_wire_next(&source, MODEL_METADATA, &entry);) {
        tap_put_bytes(&model, MODEL_METADATA, entry);
    }
    return model;
}

tap_status tap_export_file(const tap_onnx_model *source, const tap_graph *graph,
                           const tap_selection *selection, tap_arena *arena, tap_bytes *file) {
    tap_exporter exporter = {source};
    tap_message message;
    tap_status status = tap_exporter_open(&exporter, graph);
    status = status ? status : tap_export_graph(&exporter, selection, &message);
    if (!status) {
        message = tap_export_model(&exporter, message, "tensortap");
        message.arena = arena;
        status = tap_message_flatten(&message, file);
    }
    tap_exporter_close(&exporter);
    return status;
}
