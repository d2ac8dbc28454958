#include "backends/qnn/builder/op_list.h"

#include <string.h>

#include "base/string_pool.h"

static bool holds(const char *list, const char *type) {
    while (*list) {
        const size_t length = strcspn(list, ",");
        if (length == strlen(type) && strncmp(list, type, length) == 0) {
            return true;
        }
        list += length + strspn(list + length, ", ");
    }
    return false;
}

tap_status tap_qnn_note_op(tap_qnn_builder *builder, const char *type) {
    const char *node = builder->node->name;
    const char *list = tap_map_get_name(&builder->op_lists, node);
    if (!builder->environment->options.observer.on_tensor || (list && holds(list, type))) {
        return NULL;
    }
    const char *longer = list ? tap_arena_format(&builder->scratch, "%s, %s", list, type) : type;
    TAP_CHECK_ALLOC(longer);
    return tap_map_put_name(&builder->op_lists, &builder->scratch, node, (void *)longer);
}

tap_status tap_qnn_publish_op_lists(tap_qnn_builder *builder) {
    // A tap's strings outlive its session. There are few different lists, so each is kept for good.
    static tap_string_pool lists;
    for (size_t i = 0; i < builder->made.output_count; i++) {
        tap_qnn_port *port = &builder->made.outputs[i];
        port->lowering = tap_map_get_name(&builder->op_lists, port->node->name);
        TAP_TRY(tap_intern(&lists, &port->lowering));
    }
    return NULL;
}
