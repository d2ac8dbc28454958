#include "formats/onnx/import/supported_ops.h"

#include <string.h>

#include "formats/onnx/fields.h"
#include "formats/onnx/import/scope.h"
#include "formats/onnx/import/upgrade.h"
#include "formats/protobuf/wire.h"

enum { MOST_LISTED = 200 };

typedef struct op_check {
    const tap_functions *functions;
    tap_arena arena;
    tap_map lacking;
    const char *list;
    const char *way_out;
    size_t node_count;
} op_check;

static tap_status note_lacking(op_check *s, const tap_node_proto *node) {
    char *op =
        tap_arena_format(&s->arena, "%s%s%s", node->domain, *node->domain ? "." : "", node->op);
    const char *name = tap_node_proto_name(&s->arena, node, "", false);
    TAP_CHECK_ALLOC(op && name);
    if (tap_map_get_name(&s->lacking, op) || s->lacking.count == MOST_LISTED) {
        return NULL;
    }
    s->list =
        tap_arena_format(&s->arena, "%s%s%s (node '%s')", s->list, *s->list ? ", " : "", op, name);
    TAP_CHECK_ALLOC(s->list);
    if (strcmp(node->domain, "com.microsoft.nchwc") == 0) {
        s->way_out = "ONNX Runtime has tuned it for one x86 processor, so use the original, or "
                     "save it at the level ORT_ENABLE_EXTENDED";
    } else if (strcmp(node->domain, "ai.onnx.ml") == 0) {
        s->way_out = "it runs only neural networks, so leave such steps to ONNX Runtime";
    }
    return tap_map_put_name(&s->lacking, &s->arena, op, op);
}

static tap_status visit_nodes(op_check *s, tap_bytes owner, uint32_t field, size_t depth) {
    TAP_TRY(tap_check_nesting(depth));
    TAP_TRY(tap_wire_check(owner));
    TAP_TRY(tap_count_nodes(tap_wire_count(owner, field), &s->node_count));
    for (tap_bytes message; tap_wire_next(&owner, field, &message);) {
        tap_node_proto node;
        TAP_TRY(tap_read_node_proto(&s->arena, message, &node));
        tap_function *function = tap_find_function(s->functions, &node);
        if (function && !function->is_surveyed) {
            function->is_surveyed = true;
            TAP_TRY(visit_nodes(s, function->message, FUNCTION_NODE, depth + 1));
        } else if (!function && !tap_onnx_find_op(&node) && !tap_onnx_is_constant(&node)) {
            TAP_TRY(note_lacking(s, &node));
        }
        for (tap_bytes body; tap_next_body(&message, &body);) {
            TAP_TRY(visit_nodes(s, body, GRAPH_NODE, depth + 1));
        }
    }
    return NULL;
}

tap_status tap_check_ops_are_supported(tap_bytes graph, const tap_functions *functions) {
    op_check s = {.functions = functions, .list = "", .way_out = "export the model without them"};
    tap_status status = visit_nodes(&s, graph, GRAPH_NODE, 0);
    if (!status && s.lacking.count) {
        status = tap_fail(TAP_UNSUPPORTED,
                          "it uses ops that tensortap lacks: %s; %s ('tensortap doctor --ops' "
                          "lists those that there are)",
                          s.list, s.way_out);
    }
    tap_arena_release(&s.arena);
    return status;
}
