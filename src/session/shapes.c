#include "session/shapes.h"

tap_status tap_check_input_shape(const tap_port *port, const tap_shape *shape) {
    bool fits = port->shape.rank < 0 || port->shape.rank == shape->rank;
    for (int axis = 0; fits && axis < port->shape.rank; axis++) {
        fits = port->shape.dims[axis] < 0 || port->shape.dims[axis] == shape->dims[axis];
    }
    TAP_REQUIRE(fits, "input '%s' has shape %s but the model takes %s; reshape or resize it",
                port->name, tap_shape_text(shape).chars, tap_shape_text(&port->shape).chars);
    return NULL;
}

const char *tap_shapes_text(tap_arena *arena, const tap_shape *shapes, size_t count) {
    const char *text = "";
    for (size_t i = 0; text && i < count; i++) {
        text =
            tap_arena_format(arena, "%s%s%s", text, i ? "_" : "", tap_shape_text(&shapes[i]).chars);
    }
    return text ? text : "?";
}

size_t tap_find_shapes(const tap_compilation *file, const tap_shape *shapes, size_t count) {
    for (size_t set = 0; set < file->shape_count; set++) {
        size_t i = 0;
        while (i < count && tap_shape_equal(&file->shapes[set * count + i], &shapes[i])) {
            i++;
        }
        if (i == count) {
            return set;
        }
    }
    return file->shape_count;
}

tap_status tap_refuse_shapes(const tap_compilation *file, const tap_shape *shapes, size_t count) {
    tap_arena arena = {0};
    const char *list = "";
    for (size_t set = 0; list && set < file->shape_count; set++) {
        list = tap_arena_format(&arena, "%s%s%s", list, set ? ", " : "",
                                tap_shapes_text(&arena, file->shapes + set * count, count));
    }
    const char *given = tap_shapes_text(&arena, shapes, count);
    tap_status status = tap_fail(TAP_INVALID,
                                 "the inputs have shape %s, but the file was compiled for %s; use "
                                 "one of those, or compile it again with --shape %s",
                                 given, list ? list : "others", given);
    tap_arena_release(&arena);
    return status;
}
