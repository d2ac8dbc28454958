// Turns a PNG or JPEG into the batch of one that a model takes: RGB or grey, NCHW or NHWC.

#include <limits.h>
#include <stb_image.h>
#include <stb_image_resize.h>

#include "io/tensor_file.h"

typedef struct picture {
    const uint8_t *pixels;
    int height;
    int width;
    int channels;
} picture;

static bool is_channel_count(int64_t size) {
    return size == 1 || size == 3;
}

static tap_status resize(picture *image, int64_t height, int64_t width, tap_arena *arena) {
    if (height == image->height && width == image->width) {
        return NULL;
    }
    TAP_REQUIRE(height > 0 && width > 0 && height <= SHRT_MAX && width <= SHRT_MAX,
                "cannot resize it to %lldx%lld", (long long)height, (long long)width);
    uint8_t *pixels = tap_arena_data(arena, (size_t)(height * width * image->channels));
    TAP_CHECK_ALLOC(pixels &&
                    stbir_resize_uint8(image->pixels, image->width, image->height, 0, pixels,
                                       (int)width, (int)height, 0, image->channels));
    *image = (picture){pixels, (int)height, (int)width, image->channels};
    return NULL;
}

static tap_status fill(picture image, bool channels_last, const tap_port *port,
                       const tap_sample_source *source, tap_arena *arena, tap_tensor *tensor) {
    const int64_t *size = port->shape.dims + (channels_last ? 1 : 2);
    TAP_TRY(resize(&image, size[0] < 0 ? image.height : size[0],
                   size[1] < 0 ? image.width : size[1], arena));
    const tap_shape nchw = {4, {1, image.channels, image.height, image.width}};
    const tap_shape shape =
        tap_shape_stored(&nchw, channels_last ? TAP_LAYOUT_CHANNELS_LAST : TAP_LAYOUT_ONNX);
    *tensor = tap_tensor_plain(port->dtype, &shape);
    TAP_TRY(tap_tensor_allocate(tensor, arena));
    const size_t area = (size_t)image.height * (size_t)image.width;
    const size_t channels = (size_t)image.channels;
    for (size_t i = 0; i < area * channels; i++) {
        const size_t c = i % channels;
        double value = image.pixels[i];
        if (tap_dtype_is_float(port->dtype)) {
            value = (value / 255 - source->mean[c]) /
                    (source->deviation[c] != 0 ? source->deviation[c] : 1);
        }
        tap_set_real(tensor, channels_last ? i : c * area + i / channels, value);
    }
    return NULL;
}

tap_status tap_decode_image(tap_bytes file, const tap_port *port, const tap_sample_source *source,
                            tap_arena *arena, tap_tensor *tensor) {
    const tap_shape *shape = &port->shape;
    TAP_REQUIRE(shape->rank == 4 &&
                    (is_channel_count(shape->dims[1]) || is_channel_count(shape->dims[3])) &&
                    port->dtype && (port->dtype == TAP_UINT8 || tap_dtype_is_float(port->dtype)),
                "input '%s' takes %s %s, which is not an image; give it as a .npy file", port->name,
                tap_dtype_name(port->dtype), tap_shape_text(shape).chars);
    TAP_REQUIRE(file.size <= INT_MAX, "it is past the limit of 2 GiB");
    const bool channels_last = !is_channel_count(shape->dims[1]);
    picture image = {.channels = (int)shape->dims[channels_last ? 3 : 1]};
    uint8_t *pixels = stbi_load_from_memory(file.data, (int)file.size, &image.width, &image.height,
                                            NULL, image.channels);
    TAP_REQUIRE(pixels, "it is not a whole PNG or JPEG image (%s)", stbi_failure_reason());
    image.pixels = pixels;
    tap_status status = fill(image, channels_last, port, source, arena, tensor);
    stbi_image_free(pixels);
    return status;
}
