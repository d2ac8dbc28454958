// Nodes are imported in two rounds. The first defines every output, so that the second can find
// inputs whatever order the file has them in.

#include <stdlib.h>
#include <string.h>

#include "formats/onnx/fields.h"
#include "formats/onnx/import/importer.h"
#include "formats/onnx/import/upgrade.h"
#include "formats/protobuf/wire.h"
#include "ops/control.h"

typedef struct pending_node {
    tap_bytes message;
    tap_node_proto proto;
    tap_node node;          // has no op if it is a Constant or a call
    tap_function *function; // that it calls
    bool shares_name;
} pending_node;

static tap_status find_shared_names(pending_node *pending, size_t count, tap_arena *arena) {
    tap_map by_name = {0};
    for (size_t i = 0; i < count; i++) {
        pending_node *earlier = tap_map_get_name(&by_name, pending[i].proto.name);
        if (earlier) {
            earlier->shares_name = pending[i].shares_name = true;
        } else {
            TAP_TRY(tap_map_put_name(&by_name, arena, pending[i].proto.name, &pending[i]));
        }
    }
    return NULL;
}

static tap_status read_origin(const tap_onnx_model *model, const char *indices, tap_arena *arena,
                              tap_origin *origin) {
    const tap_source **sources = NULL;
    origin->count = 0;
    for (char *end = NULL; *indices; indices = end) {
        const size_t index = strtoull(indices, &end, 10);
        TAP_REQUIRE(end != indices && index < model->source_count,
                    "it is damaged: it names no source node; compile it again");
        TAP_APPEND(arena, sources, origin->count, model->sources[index]);
    }
    origin->sources = sources;
    return NULL;
}

// A compiled file lists its sources. A node stands for those that its metadata gives, or else for
// the one of its name.
static tap_status find_origin(const tap_importer *importer, pending_node *d) {
    tap_onnx_model *model = importer->model;
    tap_node *node = &d->node;
    const tap_source *named = tap_map_get_name(&importer->record.sources, node->name);
    node->origin = named ? (tap_origin){&model->sources[named->index], 1} : (tap_origin){0};
    tap_bytes rest = d->message;
    for (tap_bytes entry; tap_wire_next(&rest, NODE_METADATA, &entry);) {
        const bool gives_helper = tap_wire_is(entry, ENTRY_KEY, TAP_HELPER_ORIGIN_KEY);
        if (gives_helper || tap_wire_is(entry, ENTRY_KEY, TAP_ORIGIN_KEY)) {
            const char *indices = tap_wire_string(entry, ENTRY_VALUE, &model->files.arena);
            TAP_CHECK_ALLOC(indices);
            TAP_TRY(read_origin(model, indices, &model->files.arena, &node->origin));
        }
        if (gives_helper && node->output_count) {
            node->outputs[0]->is_helper = true;
        }
    }
    if (node->origin.count && importer->variant->is_exact[node->origin.sources[0]->index]) {
        node->constraint = TAP_EXACT_ON_CPU;
    }
    return NULL;
}

static void take_translated_origin(const tap_translation *translation, pending_node *d) {
    tap_node *node = &d->node;
    node->origin = (tap_origin){tap_map_get_name(&translation->origins, d->proto.name), 1};
    node->name = node->origin.sources[0]->name;
    for (size_t i = 0; i < node->output_count; i++) {
        node->outputs[i]->is_helper |=
            tap_map_get_name(&translation->helpers, node->outputs[i]->name) != NULL;
    }
}

static tap_status add_source(const tap_importer *importer, pending_node *d) {
    if (importer->translation) {
        take_translated_origin(importer->translation, d);
        return NULL;
    }
    if (importer->variant) {
        return d->node.op == &tap_op_ep_context ? NULL : find_origin(importer, d);
    }
    tap_onnx_model *model = importer->model;
    tap_arena *arena = &model->files.arena;
    tap_source *source = TAP_NEW(arena, tap_source, 1);
    const tap_source **origin = TAP_NEW(arena, const tap_source *, 1);
    TAP_CHECK_ALLOC(source && origin);
    *source = (tap_source){d->node.name, d->proto.op, model->source_count, d->proto.module};
    *origin = source;
    d->node.origin = (tap_origin){origin, 1};
    TAP_APPEND(arena, model->sources, model->source_count, source);
    return NULL;
}

static tap_status define_outputs(tap_scope *scope, pending_node *d) {
    tap_node *node = &d->node;
    node->output_count = d->proto.output_count;
    node->outputs = TAP_NEW(scope->graph->arena, tap_value *, node->output_count);
    TAP_CHECK_ALLOC(node->outputs);
    for (size_t i = 0; i < node->output_count; i++) {
        if (*d->proto.outputs[i]) {
            TAP_TRY(tap_scope_define(scope, d->proto.outputs[i], &node->outputs[i]));
            continue;
        }
        const char *role = tap_arena_format(scope->graph->arena, "output_%zu", i);
        node->outputs[i] = role ? tap_graph_add_helper(scope->graph, node, role) : NULL;
        TAP_CHECK_ALLOC(node->outputs[i]);
    }
    return NULL;
}

static tap_status define_constant(const pending_node *d, tap_arena *arena) {
    TAP_REQUIRE(d->proto.attribute_count == 1 && d->node.output_count == 1,
                "a Constant needs one attribute and one output");
    d->node.outputs[0]->kind = TAP_VALUE_WEIGHT;
    return tap_attribute_tensor(&d->proto.attributes[0], arena, tap_output(&d->node, 0));
}

static tap_status declare_node(tap_importer *importer, tap_scope *scope, pending_node *d) {
    if (tap_onnx_find_op(&d->proto) == &tap_op_ep_context) {
        TAP_TRY(tap_import_context(importer, scope, d->message, &d->proto, &d->node));
        TAP_TRY(define_outputs(scope, d));
        return add_source(importer, d);
    }
    TAP_TRY(define_outputs(scope, d));
    d->function = tap_find_function(&importer->functions, &d->proto);
    if (d->function) {
        return NULL;
    }
    TAP_TRY(add_source(importer, d));
    TAP_TRY(tap_read_attribute_protos(&importer->model->files, d->message, scope->arguments,
                                      &d->proto));
    if (tap_onnx_is_constant(&d->proto)) {
        return define_constant(d, scope->graph->arena);
    }
    d->node.op = tap_onnx_find_op(&d->proto); // the check of ops has seen that there is one
    return NULL;
}

static tap_status import_body(tap_importer *importer, tap_scope *scope, pending_node *d,
                              const char *name) {
    tap_arena *arena = scope->graph->arena;
    size_t found = 0;
    while (found < d->proto.body_count && strcmp(d->proto.bodies[found].name, name) != 0) {
        found++;
    }
    TAP_REQUIRE(found < d->proto.body_count, "attribute '%s' is missing", name);
    tap_scope inner = {.outer = scope,
                       .depth = scope->depth + 1,
                       .opset = scope->opset,
                       .arguments = scope->arguments};
    inner.path = tap_body_path(arena, d->node.name, name);
    TAP_CHECK_ALLOC(inner.path);
    TAP_TRY(tap_import_body(importer, d->proto.bodies[found].graph, &inner));
    TAP_APPEND(arena, d->node.bodies, d->node.body_count, inner.graph);
    for (size_t i = 0; i < inner.graph->capture_count; i++) {
        TAP_APPEND(arena, d->node.inputs, d->node.input_count, inner.captured[i]);
    }
    return NULL;
}

static tap_status find_inputs(tap_scope *scope, pending_node *d) {
    tap_node *node = &d->node;
    for (size_t i = 0; i < d->proto.input_count; i++) {
        tap_value *input = NULL;
        if (*d->proto.inputs[i]) {
            TAP_TRY(tap_scope_find(scope, d->proto.inputs[i], &input));
        }
        TAP_APPEND(scope->graph->arena, node->inputs, node->input_count, input);
    }
    // Inside a function, even a named input may be one that the caller left out.
    while (node->input_count && !node->inputs[node->input_count - 1]) {
        node->input_count--;
    }
    return NULL;
}

static tap_status connect_node(tap_importer *importer, tap_scope *scope, pending_node *d) {
    tap_arena *arena = scope->graph->arena;
    tap_node *node = &d->node;
    TAP_TRY(find_inputs(scope, d));
    if (node->op == &tap_op_ep_context) {
        TAP_REQUIRE(node->input_count == d->proto.input_count, "one of its inputs is left out");
        return NULL;
    }
    if (d->function) {
        return tap_import_call(importer, scope, d->function, d->message, node);
    }
    // A Loop may leave out its trip count and its condition even when nothing follows them.
    while (node->op == &tap_op_loop && node->input_count < 2) {
        TAP_APPEND(arena, node->inputs, node->input_count, NULL);
    }
    TAP_TRY(tap_onnx_upgrade(scope->graph, scope->opset, &d->proto, node));
    void *params = tap_arena_copy(arena, node->op->defaults, node->op->params_size);
    TAP_CHECK_ALLOC(params);
    node->params = params;
    TAP_TRY(tap_read_attributes(node->op->fields, d->proto.attributes, d->proto.attribute_count,
                                params));
    for (size_t b = 0; b < TAP_COUNT_OF(node->op->bodies) && node->op->bodies[b]; b++) {
        TAP_TRY(import_body(importer, scope, d, node->op->bodies[b]));
    }
    if (!node->body_count) {
        return NULL;
    }
    TAP_TRY(tap_check_bodies(node));
    return tap_onnx_upgrade_bodies(scope->graph, scope->opset, node);
}

tap_status tap_import_nodes(tap_importer *importer, tap_scope *scope, tap_bytes message,
                            uint32_t field) {
    tap_arena *arena = scope->graph->arena;
    const size_t count = tap_wire_count(message, field);
    importer->model->newest_opset = tap_max(importer->model->newest_opset, scope->opset);
    TAP_TRY(tap_count_nodes(count, &importer->node_count));
    pending_node *pending = TAP_NEW(arena, pending_node, count);
    TAP_CHECK_ALLOC(pending);
    for (pending_node *d = pending;
         d < pending + count && tap_wire_next(&message, field, &d->message); d++) {
        TAP_TRY(tap_read_node_proto(arena, d->message, &d->proto));
    }
    TAP_TRY(find_shared_names(pending, count, arena));
    for (pending_node *d = pending; d < pending + count; d++) {
        d->node.name = tap_node_proto_name(arena, &d->proto, scope->path, d->shares_name);
        TAP_CHECK_ALLOC(d->node.name);
        if (importer->variant && tap_wire_is(d->message, NODE_DOC, TAP_EDGE_MARK)) {
            continue;
        }
        TAP_TRY_IN(declare_node(importer, scope, d), "node '%s' (%s)", d->node.name, d->proto.op);
    }
    for (pending_node *d = pending; d < pending + count; d++) {
        if (d->node.op || d->function) {
            TAP_TRY_IN(connect_node(importer, scope, d), "node '%s' (%s)", d->node.name,
                       d->proto.op);
        }
        if (d->node.op) {
            TAP_TRY(tap_node_check_arity(&d->node));
            TAP_CHECK_ALLOC(tap_graph_add_node(scope->graph, &d->node, NULL));
        }
    }
    return NULL;
}
