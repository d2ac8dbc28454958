#include "io/tensor_file.h"

#include <string.h>

#include "base/path.h"
#include "io/image.h"
#include "io/npy.h"
#include "onnx/proto.h"

bool tap_is_raw_file(const char *path) {
    return tap_has_extension(path, ".raw") || tap_has_extension(path, ".bin");
}

static tap_status read_pb(tap_onnx_files *files, const char *path, tap_arena *arena,
                          const char **name, tap_tensor *tensor) {
    tap_bytes file;
    TAP_TRY(tap_onnx_files_open(files, path, &file));
    TAP_REQUIRE(file.size, "'%s' is empty; save it again", path);
    TAP_TRY_IN(tap_read_tensor_proto(files, file, name, tensor),
               "cannot read '%s' as an ONNX tensor", path);
    *name = tap_arena_string(arena, *name, strlen(*name));
    TAP_CHECK_ALLOC(*name);
    return tap_tensor_clone(tensor, arena, tensor);
}

tap_status tap_read_pb(const char *path, tap_arena *arena, const char **name, tap_tensor *tensor) {
    tap_onnx_files files = {0};
    tap_status status = read_pb(&files, path, arena, name, tensor);
    tap_onnx_files_close(&files);
    return status;
}

// The file's size settles one unknown dimension or, if there is none, whether it holds float32.
static tap_status parse_raw(tap_bytes file, const tap_port *port, tap_arena *arena,
                            tap_tensor *tensor) {
    tap_shape shape = port->shape;
    int open_axis = -1;
    int open_count = shape.rank < 0 ? 2 : 0;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (shape.dims[axis] < 0) {
            shape.dims[axis] = 1;
            open_axis = axis;
            open_count++;
        }
    }
    TAP_REQUIRE(port->dtype && open_count < 2,
                "a raw file has no shape, and input '%s' takes %s; give it with --shape",
                port->name, tap_shape_text(&port->shape).chars);
    TAP_TRY(tap_shape_check(&shape));
    const size_t unit_bits = tap_shape_count(&shape) * tap_dtype_bits(port->dtype);
    if (open_count && unit_bits) {
        shape.dims[open_axis] = (int64_t)(file.size * 8 / unit_bits);
    }
    const bool is_float32 = !open_count && file.size * 8 != unit_bits &&
                            file.size == tap_shape_count(&shape) * sizeof(float);
    tap_tensor stored = tap_tensor_plain(is_float32 ? TAP_FLOAT32 : port->dtype, &shape);
    stored.data = (void *)file.data;
    TAP_REQUIRE(tap_tensor_bytes(&stored) == file.size,
                "its %zu bytes do not fit input '%s', which takes %s %s", file.size, port->name,
                tap_dtype_name(port->dtype), tap_shape_text(&port->shape).chars);
    return tap_tensor_clone(&stored, arena, tensor);
}

static tap_status parse(const char *path, tap_bytes file, const tap_port *port,
                        const tap_sample_source *source, tap_arena *arena, tap_tensor *tensor) {
    if (tap_has_extension(path, ".npy")) {
        return tap_npy_parse(file, arena, tensor);
    }
    if (tap_is_raw_file(path)) {
        return parse_raw(file, port, arena, tensor);
    }
    TAP_REQUIRE(tap_has_extension(path, ".png") || tap_has_extension(path, ".jpg") ||
                    tap_has_extension(path, ".jpeg"),
                "its kind is unknown; use .npy, .pb, .raw, .png or .jpg");
    return tap_decode_image(file, port, source, arena, tensor);
}

tap_status tap_read_tensor_file(const char *path, const tap_port *port,
                                const tap_sample_source *source, tap_arena *arena,
                                tap_tensor *tensor) {
    if (tap_has_extension(path, ".pb")) {
        const char *unused_name = NULL;
        return tap_read_pb(path, arena, &unused_name, tensor);
    }
    tap_bytes file;
    TAP_TRY(tap_map_file(path, &file));
    tap_status status = parse(path, file, port, source, arena, tensor);
    tap_unmap_file(&file);
    return status ? tap_annotate(status, "cannot read '%s'", path) : NULL;
}
