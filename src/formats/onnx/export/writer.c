#include "formats/onnx/export/writer.h"

#include <string.h>

#include "base/numbers.h"
#include "formats/onnx/export/copy.h"
#include "formats/onnx/fields.h"
#include "formats/onnx/import/proto.h"
#include "formats/protobuf/wire.h"

// From this version on, an initializer need not be listed as an input.
enum { OLDEST_IR_VERSION = 4, DEFAULT_OPSET = 17 };

// What can give a tensor: one of the source's nodes, an insertion, a constant or an input.
typedef struct step {
    const tap_written_node *node;
    const tap_insertion *insertion;
    const tap_tensor *constant;
    const char *name; // of a constant or input
    bool is_needed;
    bool is_written;
} step;

typedef struct selection {
    tap_writer *writer;
    tap_arena *arena;
    tap_map givers; // of steps, by tensor name
    step **steps;
    size_t step_count;
    step **needed;
    size_t needed_count;
} selection;

tap_writer tap_writer_start(const tap_onnx_model *source) {
    return (tap_writer){source, {.folder = source->files.folder}};
}

void tap_writer_finish(tap_writer *writer) {
    tap_onnx_files_close(&writer->files);
}

static size_t read_count(const step *s) {
    if (s->insertion) {
        return s->insertion->inputs.count;
    }
    return s->node ? s->node->read_count : 0;
}

static const char *read_name(const step *s, size_t index) {
    return s->insertion ? s->insertion->inputs.at[index] : s->node->reads[index]->name;
}

// A later step takes the place of an earlier one that gives the same tensor.
static tap_status add_step(selection *s, step made) {
    step *kept = tap_arena_copy(s->arena, &made, sizeof made);
    TAP_CHECK_ALLOC(kept);
    TAP_APPEND(s->arena, s->steps, s->step_count, kept);
    if (made.is_needed) {
        TAP_APPEND(s->arena, s->needed, s->needed_count, kept);
    }
    for (size_t i = 0; made.node && i < made.node->output_count; i++) {
        TAP_TRY(tap_map_put_name(&s->givers, s->arena, made.node->outputs[i]->name, kept));
    }
    for (size_t i = 0; made.insertion && i < made.insertion->outputs.count; i++) {
        TAP_TRY(tap_map_put_name(&s->givers, s->arena, made.insertion->outputs.at[i], kept));
    }
    return made.name ? tap_map_put_name(&s->givers, s->arena, made.name, kept) : NULL;
}

static tap_status list_steps(selection *s, const tap_excerpt *excerpt) {
    const tap_onnx_model *source = s->writer->source;
    for (size_t i = 0; i < source->weight_count; i++) {
        const tap_feed *weight = &source->weights[i];
        TAP_TRY(add_step(s, (step){.constant = weight->tensor, .name = weight->name}));
    }
    for (size_t i = 0; i < source->written_count; i++) {
        TAP_TRY(add_step(s, (step){.node = source->written[i]}));
    }
    for (size_t i = 0; i < excerpt->insertion_count; i++) {
        const tap_insertion *insertion = &excerpt->insertions[i];
        TAP_TRY(add_step(s, (step){.insertion = insertion, .is_needed = insertion->is_needed}));
    }
    for (size_t i = 0; i < excerpt->constant_count; i++) {
        const tap_feed *constant = &excerpt->constants[i];
        TAP_TRY(add_step(s, (step){.constant = constant->tensor,
                                   .name = constant->name,
                                   .is_needed = excerpt->keeps_constants}));
    }
    for (size_t i = 0; i < excerpt->input_count; i++) {
        const tap_port *port = &excerpt->inputs[i];
        const step input = {.constant = port->default_value, .name = port->name, .is_needed = true};
        TAP_TRY(add_step(s, input));
    }
    return NULL;
}

static tap_status need(selection *s, const char *name) {
    step *giver = tap_map_get_name(&s->givers, name);
    TAP_REQUIRE(giver, "tensor '%s' is needed, but is not an input and has no producer", name);
    if (!giver->is_needed) {
        giver->is_needed = true;
        TAP_APPEND(s->arena, s->needed, s->needed_count, giver);
    }
    return NULL;
}

static tap_status find_needed(selection *s, const tap_excerpt *excerpt) {
    for (size_t i = 0; i < excerpt->output_count; i++) {
        TAP_TRY(need(s, excerpt->outputs[i].name));
    }
    for (size_t at = 0; at < s->needed_count; at++) {
        for (size_t i = 0; i < read_count(s->needed[at]); i++) {
            TAP_TRY(need(s, read_name(s->needed[at], i)));
        }
    }
    return NULL;
}

static tap_status write_constant(tap_writer *writer, const step *s, tap_message *graph) {
    tap_message tensor = {graph->arena};
    if (writer->graph_count && tap_map_get_name(&writer->weights, s->name) == s->constant) {
        tap_put_string(&tensor, TENSOR_NAME, s->name);
    } else {
        tensor = tap_encode_tensor(graph->arena, s->name, s->constant);
    }
    tap_put_message(graph, GRAPH_INITIALIZER, tensor);
    return writer->graph_count
               ? NULL
               : tap_map_put_name(&writer->weights, graph->arena, s->name, (void *)s->constant);
}

static tap_status write_node(tap_writer *writer, const tap_written_node *node, tap_message *graph) {
    if (node->opset && writer->opset && node->opset != writer->opset) {
        return tap_fail(TAP_UNSUPPORTED,
                        "node '%s' has opset %lld while others have %lld; give the model and its "
                        "functions one opset",
                        node->name, (long long)node->opset, (long long)writer->opset);
    }
    writer->opset = node->opset ? node->opset : writer->opset;
    tap_bytes rest = node->message;
    writer->has_bodies |= tap_next_body(&rest, &(tap_bytes){0});
    tap_message copy;
    TAP_TRY_IN(tap_copy_node(&writer->files, node, &copy), "node '%s'", node->name);
    tap_put_message(graph, GRAPH_NODE, copy);
    return NULL;
}

static bool is_ready(const selection *s, const step *reader) {
    for (size_t i = 0; i < read_count(reader); i++) {
        const step *giver = tap_map_get_name(&s->givers, read_name(reader, i));
        if (!giver->is_written && !giver->name) {
            return false;
        }
    }
    return true;
}

// Each sweep writes what is ready, so nodes that wait for an insertion keep their order.
static tap_status write_steps(selection *s, tap_message *graph) {
    for (size_t left = s->step_count; left;) {
        size_t waiting = 0;
        for (size_t i = 0; i < left; i++) {
            step *next = s->steps[i];
            if (!next->is_needed) {
                continue;
            }
            next->is_written = is_ready(s, next);
            if (!next->is_written) {
                s->steps[waiting++] = next;
            } else if (next->insertion) {
                tap_put_fields(graph, next->insertion->fields);
            } else if (next->node) {
                TAP_TRY(write_node(s->writer, next->node, graph));
            } else if (next->constant) {
                TAP_TRY(write_constant(s->writer, next, graph));
            }
        }
        TAP_REQUIRE(waiting < left, "the nodes to be written form a cycle");
        left = waiting;
    }
    return NULL;
}

tap_status tap_write_graph(tap_writer *writer, const tap_excerpt *excerpt, tap_message *graph) {
    tap_arena *arena = &writer->files.arena;
    selection s = {writer, arena};
    *graph = (tap_message){arena};
    TAP_TRY(list_steps(&s, excerpt));
    TAP_TRY(find_needed(&s, excerpt));
    TAP_TRY(write_steps(&s, graph));
    tap_put_string(graph, GRAPH_NAME, "main");
    for (size_t i = 0; i < excerpt->input_count; i++) {
        tap_put_message(graph, GRAPH_INPUT, tap_encode_port(arena, &excerpt->inputs[i]));
    }
    for (size_t i = 0; i < excerpt->output_count; i++) {
        tap_put_message(graph, GRAPH_OUTPUT, tap_encode_port(arena, &excerpt->outputs[i]));
    }
    writer->graph_count++;
    return NULL;
}

static tap_status put_opsets(const tap_writer *writer, tap_message *model) {
    const int64_t opset = writer->opset ? writer->opset : writer->source->opset;
    tap_put_opset(model, "", opset ? opset : DEFAULT_OPSET);
    tap_put_opset(model, "com.microsoft", 1);
    tap_bytes rest = writer->source->files.contents.file;
    for (tap_bytes entry; tap_wire_next(&rest, MODEL_OPSET, &entry);) {
        const char *domain = tap_wire_string(entry, OPSET_DOMAIN, model->arena);
        TAP_CHECK_ALLOC(domain);
        if (*tap_onnx_domain(domain) && strcmp(domain, "com.microsoft") != 0) {
            tap_put_bytes(model, MODEL_OPSET, entry);
        }
    }
    return NULL;
}

tap_status tap_write_model(tap_writer *writer, tap_message graph, const char *producer,
                           tap_message *model) {
    tap_bytes rest = writer->source->files.contents.file;
    *model = (tap_message){&writer->files.arena};
    tap_put_int(model, MODEL_IR_VERSION,
                tap_max(tap_wire_int(rest, MODEL_IR_VERSION), OLDEST_IR_VERSION));
    tap_put_string(model, MODEL_PRODUCER, producer);
    tap_put_message(model, MODEL_GRAPH, graph);
    TAP_TRY(put_opsets(writer, model));
    for (tap_wire_field field; tap_wire_take(&rest, &field);) {
        if (field.number == MODEL_METADATA) {
            tap_put_encoded(model, field.whole);
        } else if (field.number == MODEL_FUNCTION && writer->has_bodies) {
            tap_message copy;
            TAP_TRY(tap_copy_function(&writer->files, field.payload, &copy));
            tap_put_message(model, MODEL_FUNCTION, copy);
        }
    }
    return NULL;
}
