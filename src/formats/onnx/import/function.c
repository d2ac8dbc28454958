#include "formats/onnx/import/function.h"

#include <string.h>

#include "formats/onnx/fields.h"
#include "formats/onnx/import/upgrade.h"
#include "formats/protobuf/wire.h"

enum { NAME = 1, INPUT = 4, OUTPUT = 5, OPSET = 9, DOMAIN = 10, DEFAULT = 11, OVERLOAD = 13 };

static tap_status read_function(tap_arena *arena, tap_bytes message, int64_t opset,
                                tap_function *function) {
    TAP_TRY(tap_wire_check(message));
    *function = (tap_function){
        .message = message,
        .name = tap_wire_string(message, NAME, arena),
        .domain = tap_wire_string(message, DOMAIN, arena),
        .overload = tap_wire_string(message, OVERLOAD, arena),
        .opset = opset,
    };
    function->inputs = tap_wire_strings(message, INPUT, arena, &function->input_count);
    function->outputs = tap_wire_strings(message, OUTPUT, arena, &function->output_count);
    TAP_CHECK_ALLOC(function->name && function->domain && function->overload && function->inputs &&
                    function->outputs);
    function->domain = tap_onnx_domain(function->domain);
    return tap_read_opset(arena, message, OPSET, &function->opset);
}

tap_status tap_read_functions(tap_arena *arena, tap_bytes model, int64_t opset,
                              tap_functions *functions) {
    for (tap_bytes message; tap_wire_next(&model, MODEL_FUNCTION, &message);) {
        tap_function *function = TAP_NEW(arena, tap_function, 1);
        TAP_CHECK_ALLOC(function);
        TAP_TRY(read_function(arena, message, opset, function));
        function->namesake = tap_map_get_name(&functions->by_name, function->name);
        TAP_TRY(tap_map_put_name(&functions->by_name, arena, function->name, function));
    }
    return NULL;
}

tap_function *tap_find_function(const tap_functions *functions, const tap_node_proto *node) {
    tap_function *function = tap_map_get_name(&functions->by_name, node->op);
    while (function && (strcmp(function->domain, node->domain) != 0 ||
                        strcmp(function->overload, node->overload) != 0)) {
        function = function->namesake;
    }
    return function && (*node->overload || !tap_onnx_find_op(node)) ? function : NULL;
}

tap_status tap_add_default_arguments(tap_arena *arena, const tap_function *function,
                                     tap_arguments *arguments) {
    tap_bytes rest = function->message;
    for (tap_bytes attribute; tap_wire_next(&rest, DEFAULT, &attribute);) {
        TAP_TRY(tap_add_argument(arena, attribute, NULL, arguments));
    }
    return NULL;
}
