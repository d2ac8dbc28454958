#include "plan/sharing.h"

#include "ops/shaping/strided_copy.h"

// Until the last pass, `owner` is only the next value on the way to the owner, or NULL at the end.
static tap_buffer_alias resolve(const tap_buffer_alias *aliases, const tap_value *value) {
    tap_buffer_alias alias = {value, 0, aliases[value->id].is_view};
    while (aliases[alias.owner->id].owner && aliases[alias.owner->id].owner != alias.owner) {
        alias.offset += aliases[alias.owner->id].offset;
        alias.owner = aliases[alias.owner->id].owner;
    }
    return alias;
}

static size_t bytes_into(const tap_tensor *tensor, const tap_view *view) {
    return tap_dtype_bytes(tensor->storage.dtype, (size_t)view->offset);
}

// An output of the graph has memory of its own, and a constant may not be aligned.
static bool may_be_view(const tap_node *node) {
    for (size_t i = 0; i < node->output_count; i++) {
        if (node->outputs[i]->is_output) {
            return false;
        }
    }
    return tap_optional_input(node, 0) && !tap_is_constant(node->inputs[0]);
}

// Whether each output is one contiguous range of the first input.
static bool only_views(const tap_node *node, tap_strided_copies list) {
    bool views = list.count == node->output_count && may_be_view(node);
    for (size_t i = 0; views && i < list.count; i++) {
        const tap_strided_copy *t = &list.at[i];
        views = t->from == tap_input(node, 0) && t->to == tap_output(node, i) &&
                tap_strided_copy_is_contiguous(t);
    }
    return views;
}

// The value that a step writes and only `value`'s one reader sees, if they are the same bytes.
static const tap_value *private_source(const tap_buffer_alias *aliases, const tap_value *value) {
    const size_t bytes = tap_tensor_bytes(&value->tensor);
    while (value->uses == 1 && aliases[value->id].is_view) {
        value = aliases[value->id].owner;
    }
    const bool is_private = value->uses == 1 && value->producer;
    return is_private && tap_tensor_bytes(&value->tensor) == bytes ? value : NULL;
}

// Places each input that the node would copy whole into its first output at that position, so that
// its producer writes it there.
static void house_inputs(tap_buffer_alias *aliases, const tap_node *node, tap_strided_copies list) {
    size_t input = 0;
    for (const tap_strided_copy *t = list.at; t < list.at + list.count; t++) {
        if (!tap_strided_copy_is_contiguous(t) || t->to != tap_output(node, 0) ||
            tap_shape_count(&t->shape) != tap_tensor_count(t->from)) {
            continue;
        }
        while (input < node->input_count && tap_optional_input(node, input) != t->from) {
            input++;
        }
        const tap_value *source =
            input < node->input_count ? private_source(aliases, node->inputs[input]) : NULL;
        if (source) {
            aliases[source->id] =
                (tap_buffer_alias){node->outputs[0], bytes_into(t->to, &t->target)};
        }
    }
}

static tap_status share_stretches(tap_buffer_alias *aliases, const tap_node *node,
                                  tap_arena *scratch) {
    tap_strided_copies list;
    TAP_TRY(tap_list_strided_copies(node, scratch, &list));
    if (!only_views(node, list)) {
        house_inputs(aliases, node, list);
        return NULL;
    }
    for (size_t i = 0; i < list.count; i++) {
        const size_t offset = bytes_into(list.at[i].from, &list.at[i].source);
        aliases[node->outputs[i]->id] = (tap_buffer_alias){node->inputs[0], offset, true};
    }
    return NULL;
}

static tap_status share(const tap_graph *graph, tap_sharing sharing, tap_buffer_alias *aliases,
                        tap_arena *scratch) {
    TAP_EACH_NODE (node, graph) {
        if (sharing >= TAP_SHARE_RESHAPES && (node->op->flags & TAP_OP_VIEW) && may_be_view(node)) {
            aliases[node->outputs[0]->id] = (tap_buffer_alias){node->inputs[0], 0, true};
        } else if (sharing == TAP_SHARE_RANGES && tap_is_data_movement(node)) {
            TAP_TRY(share_stretches(aliases, node, scratch));
            tap_arena_reset(scratch);
        }
    }
    return NULL;
}

tap_status tap_find_aliases(const tap_graph *graph, tap_sharing sharing,
                            tap_buffer_alias **aliases) {
    tap_buffer_alias *found = *aliases =
        TAP_NEW(graph->arena, tap_buffer_alias, graph->value_count);
    TAP_CHECK_ALLOC(found);
    tap_arena scratch = {0};
    tap_status status = share(graph, sharing, found, &scratch);
    tap_arena_release(&scratch);
    TAP_TRY(status);
    for (size_t i = 0; i < graph->input_count; i++) {
        found[graph->inputs[i]->id].owner = graph->inputs[i];
    }
    TAP_EACH_NODE (node, graph) {
        for (size_t i = 0; i < node->output_count; i++) {
            found[node->outputs[i]->id] = resolve(found, node->outputs[i]);
        }
    }
    return NULL;
}
