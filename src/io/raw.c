#include "io/raw.h"

#include <math.h>
#include <string.h>

#include "io/image.h"
#include "os/file.h"

static int count_open_axes(const tap_shape *shape) {
    int count = shape->rank < 0 ? 2 : 0;
    for (int axis = 0; axis < shape->rank; axis++) {
        count += shape->dims[axis] < 0;
    }
    return count;
}

// The file as a tensor of one type, whose size settles an open axis. Returns whether it fits.
static bool view_as(tap_bytes file, tap_dtype dtype, tap_shape shape, tap_tensor *view) {
    int64_t unused = 0;
    int64_t *open = &unused;
    for (int axis = 0; axis < shape.rank; axis++) {
        open = shape.dims[axis] < 0 ? &shape.dims[axis] : open;
    }
    *open = 1;
    const size_t unit_bits = tap_shape_count(&shape) * tap_dtype_bits(dtype);
    *open = unit_bits ? (int64_t)(file.size * 8 / unit_bits) : 1;
    *view = tap_tensor_plain(dtype, &shape);
    view->data = (void *)file.data;
    return tap_tensor_bytes(view) == file.size;
}

// The bits of a small integer make a subnormal float32, or a NaN.
static bool holds_small_integers(tap_bytes file) {
    bool holds = true;
    for (size_t at = 0; holds && at < file.size; at += sizeof(float)) {
        float value = 0;
        memcpy(&value, file.data + at, sizeof value);
        holds = !isnormal(value);
    }
    return holds;
}

// Outside an input list a file may hold either type, as long as it shows which.
static tap_status choose_type(tap_bytes file, const tap_port *port, const tap_sample_source *source,
                              tap_dtype *dtype) {
    tap_tensor view;
    *dtype = source->use_native_input_files ? port->dtype : TAP_FLOAT32;
    if (*dtype == port->dtype || source->input_list) {
        return NULL;
    }
    if (!view_as(file, TAP_FLOAT32, port->shape, &view)) {
        *dtype = port->dtype;
    } else if (view_as(file, port->dtype, port->shape, &view)) {
        TAP_REQUIRE(!tap_dtype_is_float(port->dtype) && tap_dtype_bits(port->dtype) >= 32,
                    "its size fits both float32 and the %s that input '%s' takes; give the shape "
                    "with --shape or, " TAP_NATIVE_HINT,
                    tap_dtype_name(port->dtype), port->name);
        *dtype = holds_small_integers(file) ? port->dtype : TAP_FLOAT32;
    }
    return NULL;
}

// Moves the channels of a file that is laid out otherwise than its input.
static tap_status lay_out(tap_tensor *view, tap_image_layout layout, const tap_port *port,
                          tap_arena *arena, tap_tensor *tensor) {
    const bool takes_nhwc = tap_takes_nhwc(port);
    if (view->shape.rank != 4 || !layout || takes_nhwc == (layout == TAP_IMAGE_NHWC)) {
        return tap_tensor_clone(view, arena, tensor);
    }
    if (!takes_nhwc) {
        view->storage.layout = TAP_LAYOUT_CHANNELS_LAST;
        return tap_tensor_clone(view, arena, tensor);
    }
    *tensor = tap_tensor_plain(view->dtype, &view->shape);
    TAP_TRY(tap_tensor_allocate(tensor, arena));
    const int64_t *dims = tensor->shape.dims;
    view->shape = (tap_shape){4, {dims[0], dims[3], dims[1], dims[2]}};
    tap_tensor target = *view;
    target.storage.layout = TAP_LAYOUT_CHANNELS_LAST;
    target.data = tensor->data;
    return tap_tensor_copy(view, &target);
}

tap_status tap_parse_raw(tap_bytes file, const tap_port *port, const tap_sample_source *source,
                         tap_arena *arena, tap_tensor *tensor) {
    TAP_REQUIRE(port->dtype && count_open_axes(&port->shape) < 2,
                "a raw file has no shape, and input '%s' takes %s; give it with --shape",
                port->name, tap_shape_text(&port->shape).chars);
    tap_shape smallest = port->shape;
    for (int axis = 0; axis < smallest.rank; axis++) {
        smallest.dims[axis] = smallest.dims[axis] < 0 ? 1 : smallest.dims[axis];
    }
    TAP_TRY(tap_shape_check(&smallest));
    tap_dtype dtype = TAP_DTYPE_NONE;
    tap_tensor view;
    TAP_TRY(choose_type(file, port, source, &dtype));
    TAP_REQUIRE(view_as(file, dtype, port->shape, &view),
                "as %s, its %zu bytes do not fit input '%s', which takes %s %s%s",
                tap_dtype_name(dtype), file.size, port->name, tap_dtype_name(port->dtype),
                tap_shape_text(&port->shape).chars,
                dtype == port->dtype ? "" : "; " TAP_NATIVE_HINT);
    return lay_out(&view, source->image_layout, port, arena, tensor);
}

size_t tap_raw_files_per_batch(const char *path, const tap_port *port,
                               const tap_sample_source *source) {
    const size_t size = tap_describe_file(path).size;
    if (!port->dtype || !port->shape.rank || count_open_axes(&port->shape) || !size) {
        return 1;
    }
    const size_t count = tap_shape_count(&port->shape);
    const size_t native = tap_dtype_bytes(port->dtype, count);
    const size_t whole = source->use_native_input_files ? native : count * sizeof(float);
    // A whole batch in the input's own type is likelier than a part of one in float32.
    const bool is_part = size < whole && size != native && whole % size == 0 &&
                         (size_t)port->shape.dims[0] % (whole / size) == 0;
    return is_part ? whole / size : 1;
}
