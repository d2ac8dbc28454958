#include "formats/onnx/fields.h"
#include "formats/onnx/import/proto.h"
#include "formats/protobuf/wire.h"

static tap_status read_shape(tap_bytes shape, tap_arena *arena, tap_port *port) {
    TAP_TRY(tap_wire_check(shape));
    TAP_TRY(tap_rank_check(tap_wire_count(shape, SHAPE_DIM)));
    port->shape.rank = 0;
    for (tap_bytes dim; tap_wire_next(&shape, SHAPE_DIM, &dim); port->shape.rank++) {
        const int64_t size = tap_wire_has(dim, DIM_VALUE) ? tap_wire_int(dim, DIM_VALUE) : -1;
        port->shape.dims[port->shape.rank] = size < 0 ? -1 : size;
        if (tap_wire_bytes(dim, DIM_PARAM).size) {
            port->dim_names[port->shape.rank] = tap_wire_string(dim, DIM_PARAM, arena);
            TAP_CHECK_ALLOC(port->dim_names[port->shape.rank]);
        }
    }
    return NULL;
}

static tap_status read_type(tap_bytes type, tap_arena *arena, tap_port *port) {
    TAP_TRY(tap_wire_check(type));
    if (tap_wire_has(type, TYPE_MAP) || tap_wire_has(type, TYPE_SPARSE)) {
        return tap_fail(TAP_UNSUPPORTED,
                        "maps and sparse values are not supported; export with dense tensors only");
    }
    const tap_bytes tensor = tap_wire_bytes(type, TYPE_TENSOR);
    TAP_TRY(tap_wire_check(tensor));
    if (tap_wire_int(tensor, TENSOR_ELEMENT)) {
        TAP_TRY(tap_dtype_from_onnx(tap_wire_int(tensor, TENSOR_ELEMENT), &port->dtype));
    }
    if (tap_wire_has(tensor, TENSOR_SHAPE)) {
        TAP_TRY(read_shape(tap_wire_bytes(tensor, TENSOR_SHAPE), arena, port));
    }
    return NULL;
}

tap_status tap_read_port_proto(tap_onnx_files *files, tap_bytes message, tap_port *port) {
    TAP_TRY(tap_wire_check(message));
    *port =
        (tap_port){.name = tap_wire_string(message, VALUE_NAME, &files->arena), .shape.rank = -1};
    TAP_CHECK_ALLOC(port->name);
    TAP_TRY_IN(read_type(tap_wire_bytes(message, VALUE_TYPE), &files->arena, port), "tensor '%s'",
               port->name);
    return NULL;
}

bool tap_declares_container(tap_bytes message) {
    const tap_bytes type = tap_wire_bytes(message, VALUE_TYPE);
    return tap_wire_has(type, TYPE_SEQUENCE) || tap_wire_has(type, TYPE_OPTIONAL);
}
