// Nodes are imported in two rounds. The first defines every output, so that the second can find
// inputs whatever order the file has them in.

#include <string.h>

#include "onnx/import.h"
#include "onnx/upgrade.h"
#include "ops/control.h"

enum { MOST_LACKING_LISTED = 200 };

typedef struct draft {
    tap_bytes message;
    tap_node_proto proto;
    tap_node node; // has no op if there is nothing left to add
    bool shares_name;
} draft;

static tap_status find_shared_names(draft *drafts, size_t count, tap_arena *arena) {
    tap_map by_name = {0};
    for (size_t i = 0; i < count; i++) {
        draft *earlier = tap_map_get_name(&by_name, drafts[i].proto.name);
        if (earlier) {
            earlier->shares_name = drafts[i].shares_name = true;
        } else {
            TAP_TRY(tap_map_put_name(&by_name, arena, drafts[i].proto.name, &drafts[i]));
        }
    }
    return NULL;
}

static tap_status add_source(tap_onnx_model *model, const tap_scope *scope, draft *d) {
    tap_arena *arena = scope->graph->arena;
    const tap_node_proto *proto = &d->proto;
    if (*proto->name && !d->shares_name) {
        d->node.name = tap_arena_format(arena, "%s%s", scope->path, proto->name);
    } else {
        size_t first = 0;
        while (first < proto->output_count && !*proto->outputs[first]) {
            first++;
        }
        d->node.name = tap_arena_format(arena, "%s%s_%s", scope->path, proto->op,
                                        proto->output_count ? proto->outputs[first] : "");
    }
    tap_source *source = TAP_NEW(arena, tap_source, 1);
    const tap_source **origin = TAP_NEW(arena, const tap_source *, 1);
    TAP_CHECK_ALLOC(d->node.name && source && origin);
    *source = (tap_source){d->node.name, proto->op, model->source_count};
    *origin = source;
    d->node.origin = (tap_origin){origin, 1};
    TAP_APPEND(arena, model->sources, model->source_count, source);
    return NULL;
}

static tap_status define_outputs(tap_scope *scope, draft *d) {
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

static tap_status note_lacking(tap_importer *importer, const draft *d) {
    tap_arena *arena = &importer->model->files.arena;
    const tap_node_proto *proto = &d->proto;
    char *op =
        tap_arena_format(arena, "%s%s%s", proto->domain, *proto->domain ? "." : "", proto->op);
    TAP_CHECK_ALLOC(op);
    if (tap_map_get_name(&importer->lacking, op) ||
        importer->lacking.count == MOST_LACKING_LISTED) {
        return NULL;
    }
    const char *earlier = importer->lacking_list;
    importer->lacking_list = tap_arena_format(arena, "%s%s%s (node '%s')", earlier ? earlier : "",
                                              earlier ? ", " : "", op, d->node.name);
    TAP_CHECK_ALLOC(importer->lacking_list);
    return tap_map_put_name(&importer->lacking, arena, op, op);
}

static tap_status define_constant(const draft *d, tap_arena *arena) {
    TAP_REQUIRE(d->proto.attribute_count == 1 && d->node.output_count == 1,
                "a Constant needs one attribute and one output");
    d->node.outputs[0]->kind = TAP_VALUE_WEIGHT;
    return tap_attribute_tensor(&d->proto.attributes[0], arena, tap_output(&d->node, 0));
}

static tap_status declare_node(tap_importer *importer, tap_scope *scope, draft *d) {
    TAP_TRY(define_outputs(scope, d));
    const bool is_constant = !*d->proto.domain && strcmp(d->proto.op, "Constant") == 0;
    d->node.op = tap_onnx_find_op(&d->proto);
    if (!d->node.op && !is_constant) {
        return note_lacking(importer, d);
    }
    TAP_TRY(tap_read_attribute_protos(&importer->model->files, d->message, &d->proto));
    return is_constant ? define_constant(d, scope->graph->arena) : NULL;
}

static tap_status import_body(tap_importer *importer, tap_scope *scope, draft *d,
                              const char *name) {
    tap_arena *arena = scope->graph->arena;
    size_t found = 0;
    while (found < d->proto.body_count && strcmp(d->proto.bodies[found].name, name) != 0) {
        found++;
    }
    TAP_REQUIRE(found < d->proto.body_count, "attribute '%s' is missing", name);
    const int stem = (int)strcspn(name, "_"); // "then" for "then_branch"
    tap_scope inner = {.outer = scope, .depth = scope->depth + 1};
    inner.path = tap_arena_format(arena, "%s/%.*s/", d->node.name, stem, name);
    TAP_CHECK_ALLOC(inner.path);
    TAP_TRY(tap_import_body(importer, d->proto.bodies[found].graph, &inner));
    TAP_APPEND(arena, d->node.bodies, d->node.body_count, inner.graph);
    for (size_t i = 0; i < inner.graph->capture_count; i++) {
        TAP_APPEND(arena, d->node.inputs, d->node.input_count, inner.captured[i]);
    }
    return NULL;
}

static tap_status connect_node(tap_importer *importer, tap_scope *scope, draft *d) {
    tap_arena *arena = scope->graph->arena;
    tap_node *node = &d->node;
    for (size_t i = 0; i < d->proto.input_count; i++) {
        tap_value *input = NULL;
        if (*d->proto.inputs[i]) {
            TAP_TRY(tap_scope_find(scope, d->proto.inputs[i], &input));
        }
        TAP_APPEND(arena, node->inputs, node->input_count, input);
    }
    // A Loop may leave out its trip count and its condition even when nothing follows them.
    while (node->op == &tap_op_loop && node->input_count < 2) {
        TAP_APPEND(arena, node->inputs, node->input_count, NULL);
    }
    TAP_TRY(tap_onnx_upgrade(scope->graph, importer->opset, &d->proto, node));
    void *params = tap_arena_copy(arena, node->op->defaults, node->op->params_size);
    TAP_CHECK_ALLOC(params);
    node->params = params;
    TAP_TRY(tap_read_attributes(node->op->fields, d->proto.attributes, d->proto.attribute_count,
                                params));
    for (size_t b = 0; b < TAP_COUNT_OF(node->op->bodies) && node->op->bodies[b]; b++) {
        TAP_TRY(import_body(importer, scope, d, node->op->bodies[b]));
    }
    return node->body_count ? tap_check_bodies(node) : NULL;
}

tap_status tap_import_nodes(tap_importer *importer, tap_scope *scope, const tap_bytes *messages,
                            size_t count) {
    draft *drafts = TAP_NEW(scope->graph->arena, draft, count);
    TAP_CHECK_ALLOC(drafts);
    for (size_t i = 0; i < count; i++) {
        drafts[i].message = messages[i];
        TAP_TRY(tap_read_node_proto(&importer->model->files, messages[i], &drafts[i].proto));
    }
    TAP_TRY(find_shared_names(drafts, count, scope->graph->arena));
    for (draft *d = drafts; d < drafts + count; d++) {
        TAP_TRY(add_source(importer->model, scope, d));
        TAP_TRY_IN(declare_node(importer, scope, d), "node '%s' (%s)", d->node.name, d->proto.op);
    }
    for (draft *d = drafts; d < drafts + count; d++) {
        if (d->node.op) {
            TAP_TRY(tap_node_blame(&d->node, connect_node(importer, scope, d)));
            TAP_TRY(tap_node_check_arity(&d->node));
            TAP_CHECK_ALLOC(tap_graph_add_node(scope->graph, &d->node, NULL));
        }
    }
    return NULL;
}
