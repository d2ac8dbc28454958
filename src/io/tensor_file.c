#include "io/tensor_file.h"

#include <string.h>

#include "base/path.h"
#include "formats/onnx/import/proto.h"
#include "io/image.h"
#include "io/npy.h"
#include "io/raw.h"

bool tap_is_image_file(const char *path) {
    return tap_has_extension(path, ".png") || tap_has_extension(path, ".jpg") ||
           tap_has_extension(path, ".jpeg");
}

static bool is_named_raw(const char *path) {
    return tap_has_extension(path, ".raw") || tap_has_extension(path, ".bin");
}

bool tap_is_tensor_file(const char *path) {
    return is_named_raw(path) || tap_is_image_file(path) || tap_has_extension(path, ".npy") ||
           tap_has_extension(path, ".npz") || tap_has_extension(path, ".pb");
}

bool tap_is_raw_file(const char *path, const tap_sample_source *source) {
    return is_named_raw(path) || (source->input_list && !tap_is_tensor_file(path));
}

static tap_status read_pb(tap_onnx_files *files, const char *path, tap_arena *arena,
                          const char **name, tap_tensor *tensor) {
    TAP_TRY(tap_onnx_files_open(files, path));
    const tap_bytes file = files->contents.file;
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

static tap_status parse(const char *path, tap_bytes file, const tap_port *port,
                        const tap_sample_source *source, tap_arena *arena, tap_tensor *tensor) {
    if (tap_has_extension(path, ".npy")) {
        return tap_npy_parse(file, arena, tensor);
    }
    if (tap_is_raw_file(path, source)) {
        // An open axis would let nearly any file pass for numbers.
        for (int axis = 0; !is_named_raw(path) && axis < port->shape.rank; axis++) {
            TAP_REQUIRE(port->shape.dims[axis] >= 0,
                        "its kind is unknown; if it is raw, give its shape with --shape");
        }
        return tap_parse_raw(file, port, source, arena, tensor);
    }
    TAP_REQUIRE(tap_is_image_file(path), "its kind is unknown; use .npy, .pb, .raw, .png or .jpg");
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
