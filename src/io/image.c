#include "io/image.h"

#include <limits.h>
#include <math.h>
#include <stb/stb_image.h>
#include <stb/stb_image_resize.h>
#include <string.h>

#include "base/numbers.h"
#include "io/exif.h"
#include "io/png.h"

enum { MOST_PIXELS = 1 << 28 };

typedef struct picture {
    const void *pixels;
    int height;
    int width;
    int channels;
    bool is_deep; // 16 bits to a channel, not 8
} picture;

static size_t pixel_bytes(const picture *image) {
    return (size_t)image->channels << image->is_deep;
}

static bool is_channel_count(int64_t size) {
    return size == 1 || size == 3;
}

bool tap_takes_nhwc(const tap_port *port) {
    const tap_shape *shape = &port->shape;
    return shape->rank == 4 && is_channel_count(shape->dims[3]) &&
           !is_channel_count(shape->dims[1]);
}

static tap_status turn_upright(picture *image, tap_orientation turn, tap_arena *arena) {
    if (!turn.transposes && !turn.reverses_rows && !turn.reverses_columns) {
        return NULL;
    }
    const size_t size = pixel_bytes(image);
    const size_t height = (size_t)(turn.transposes ? image->width : image->height);
    const size_t width = (size_t)(turn.transposes ? image->height : image->width);
    char *pixels = tap_arena_data(arena, height * width * size);
    TAP_CHECK_ALLOC(pixels);
    for (size_t i = 0; i < height * width; i++) {
        const size_t row = turn.reverses_rows ? height - 1 - i / width : i / width;
        const size_t column = turn.reverses_columns ? width - 1 - i % width : i % width;
        const size_t from = turn.transposes ? column * height + row : row * width + column;
        memcpy(pixels + i * size, (const char *)image->pixels + from * size, size);
    }
    *image = (picture){pixels, (int)height, (int)width, image->channels, image->is_deep};
    return NULL;
}

static tap_status resize(picture *image, int64_t height, int64_t width, tap_arena *arena) {
    if (height == image->height && width == image->width) {
        return NULL;
    }
    void *pixels = tap_arena_data(arena, (size_t)(height * width) * pixel_bytes(image));
    TAP_CHECK_ALLOC(pixels && stbir_resize(image->pixels, image->width, image->height, 0, pixels,
                                           (int)width, (int)height, 0,
                                           image->is_deep ? STBIR_TYPE_UINT16 : STBIR_TYPE_UINT8,
                                           image->channels, STBIR_ALPHA_CHANNEL_NONE, 0,
                                           STBIR_EDGE_CLAMP, STBIR_EDGE_CLAMP, STBIR_FILTER_DEFAULT,
                                           STBIR_FILTER_DEFAULT, STBIR_COLORSPACE_LINEAR, NULL));
    *image = (picture){pixels, (int)height, (int)width, image->channels, image->is_deep};
    return NULL;
}

// Gives the picture this height and width, about its centre. What it does not cover is grey.
static tap_status frame(picture *image, int64_t height, int64_t width, tap_arena *arena) {
    enum { GREY = 114 }; // both bytes of a deep pixel have it too
    const int64_t size = (int64_t)pixel_bytes(image);
    char *pixels = tap_arena_data(arena, (size_t)(height * width * size));
    TAP_CHECK_ALLOC(pixels);
    memset(pixels, GREY, (size_t)(height * width * size));
    const int64_t rows = tap_min(height, image->height);
    const int64_t columns = tap_min(width, image->width);
    for (int64_t row = 0; row < rows; row++) {
        const int64_t from =
            (row + (image->height - rows) / 2) * image->width + (image->width - columns) / 2;
        const int64_t to = (row + (height - rows) / 2) * width + (width - columns) / 2;
        memcpy(pixels + to * size, (const char *)image->pixels + from * size,
               (size_t)(columns * size));
    }
    *image = (picture){pixels, (int)height, (int)width, image->channels, image->is_deep};
    return NULL;
}

static tap_status fit(picture *image, int64_t height, int64_t width, tap_image_fit how,
                      tap_arena *arena) {
    const double scales[] = {(double)height / image->height, (double)width / image->width};
    TAP_REQUIRE(height > 0 && width > 0 && height <= SHRT_MAX && width <= SHRT_MAX &&
                    height * width <= MOST_PIXELS,
                "cannot resize it to %lldx%lld", (long long)height, (long long)width);
    if (how == TAP_IMAGE_CROP) {
        const double scale = fmax(scales[0], scales[1]);
        TAP_TRY(frame(image, tap_max(llround((double)height / scale), 1),
                      tap_max(llround((double)width / scale), 1), arena));
    } else if (how == TAP_IMAGE_LETTERBOX) {
        const double scale = fmin(scales[0], scales[1]);
        TAP_TRY(resize(image, tap_max(llround(image->height * scale), 1),
                       tap_max(llround(image->width * scale), 1), arena));
        return frame(image, height, width, arena);
    }
    return resize(image, height, width, arena);
}

static tap_status fill(picture image, bool channels_last, const tap_port *port,
                       const tap_sample_source *source, tap_arena *arena, tap_tensor *tensor) {
    const int64_t *size = port->shape.dims + (channels_last ? 1 : 2);
    const int64_t height = size[0] < 0 ? image.height : size[0];
    const int64_t width = size[1] < 0 ? image.width : size[1];
    TAP_TRY(height == image.height && width == image.width
                ? NULL
                : fit(&image, height, width, source->image_fit, arena));
    const tap_shape nchw = {4, {1, image.channels, image.height, image.width}};
    const tap_shape shape =
        tap_shape_stored(&nchw, channels_last ? TAP_LAYOUT_CHANNELS_LAST : TAP_LAYOUT_ONNX);
    *tensor = tap_tensor_plain(port->dtype, &shape);
    TAP_TRY(tap_tensor_allocate(tensor, arena));
    const size_t area = (size_t)image.height * (size_t)image.width;
    const size_t channels = (size_t)image.channels;
    const double white = image.is_deep ? UINT16_MAX : UINT8_MAX;
    for (size_t i = 0; i < area * channels; i++) {
        const size_t c = i % channels;
        double value = image.is_deep ? ((const uint16_t *)image.pixels)[i]
                                     : ((const uint8_t *)image.pixels)[i];
        if (tap_dtype_is_float(port->dtype)) {
            value = (value / white - source->mean[c]) /
                    (source->deviation[c] != 0 ? source->deviation[c] : 1);
        } else if (port->dtype == TAP_UINT8) {
            value = round(value * UINT8_MAX / white);
        }
        const size_t place = source->is_bgr ? channels - 1 - c : c;
        tap_set_real(tensor, channels_last ? i - c + place : place * area + i / channels, value);
    }
    return NULL;
}

static tap_status choose_layout(const tap_port *port, tap_image_layout asked, bool *channels_last) {
    const tap_shape *shape = &port->shape;
    const bool is_batch =
        shape->rank == 4 && port->dtype &&
        (port->dtype == TAP_UINT8 || port->dtype == TAP_UINT16 || tap_dtype_is_float(port->dtype));
    const bool may_be_first = is_batch && is_channel_count(shape->dims[1]);
    const bool may_be_last = is_batch && is_channel_count(shape->dims[3]);
    const bool is_open = is_batch && (shape->dims[1] < 0 || shape->dims[3] < 0);
    TAP_REQUIRE(may_be_first || may_be_last || is_open,
                "input '%s' takes %s %s, which is not an image; give it as a .npy file", port->name,
                tap_dtype_name(port->dtype), tap_shape_text(shape).chars);
    TAP_REQUIRE(asked || may_be_first != may_be_last,
                "input '%s' takes %s, which does not tell where the channels are; give --layout "
                "nchw or nhwc",
                port->name, tap_shape_text(shape).chars);
    *channels_last = asked ? asked == TAP_IMAGE_NHWC : may_be_last;
    const int64_t channels = shape->dims[*channels_last ? 3 : 1];
    TAP_REQUIRE(channels < 0 || is_channel_count(channels),
                "input '%s' takes %s, which in that layout has %lld channels, not 1 or 3; check "
                "--layout",
                port->name, tap_shape_text(shape).chars, (long long)channels);
    return NULL;
}

static tap_status check_size(tap_bytes file) {
    int width = 0;
    int height = 0;
    if (file.size > INT_MAX) {
        return tap_fail(TAP_UNSUPPORTED, "it is past the limit of 2 GiB; scale it down");
    }
    TAP_REQUIRE(stbi_info_from_memory(file.data, (int)file.size, &width, &height, NULL),
                "it is not a PNG or JPEG image within the limit of 2^28 pixels; save it again");
    if ((int64_t)width * height > MOST_PIXELS) {
        return tap_fail(TAP_UNSUPPORTED,
                        "at %dx%d it is past the limit of 2^28 pixels; scale it down", width,
                        height);
    }
    return tap_check_png(file, (uint64_t)width, (uint64_t)height);
}

tap_status tap_decode_image(tap_bytes file, const tap_port *port, const tap_sample_source *source,
                            tap_arena *arena, tap_tensor *tensor) {
    bool channels_last = false;
    TAP_TRY(choose_layout(port, source->image_layout, &channels_last));
    TAP_TRY(check_size(file));
    const int size = (int)file.size;
    picture image = {.channels = port->shape.dims[channels_last ? 3 : 1] == 1 ? 1 : 3,
                     .is_deep = stbi_is_16_bit_from_memory(file.data, size)};
    void *pixels = NULL;
    if (image.is_deep) {
        pixels = stbi_load_16_from_memory(file.data, size, &image.width, &image.height, NULL,
                                          image.channels);
    } else {
        pixels = stbi_load_from_memory(file.data, size, &image.width, &image.height, NULL,
                                       image.channels);
    }
    TAP_REQUIRE(pixels, "it is not a whole PNG or JPEG image (%s)", stbi_failure_reason());
    image.pixels = pixels;
    tap_status status = turn_upright(&image, tap_read_orientation(file), arena);
    status = status ? status : fill(image, channels_last, port, source, arena, tensor);
    stbi_image_free(pixels);
    return status;
}
