#include "io/png.h"

#include <string.h>
#include <zlib.h>

// A chunk is a length, a type, its data and a checksum.
enum { SIGNATURE_BYTES = 8, DATA_OFFSET = 8, FRAME_BYTES = 12 };

static size_t read_length(const uint8_t *chunk) {
    return (size_t)chunk[0] << 24 | (size_t)chunk[1] << 16 | (size_t)chunk[2] << 8 | chunk[3];
}

// Returns zlib's result, and keeps nothing of what it inflates.
static int inflate_chunk(z_stream *stream, const uint8_t *data, size_t size, uint64_t limit) {
    uint8_t discarded[1 << 14];
    int result = Z_OK;
    stream->next_in = (Bytef *)data;
    stream->avail_in = (uInt)size;
    while (result == Z_OK && stream->avail_in && stream->total_out <= limit) {
        stream->next_out = discarded;
        stream->avail_out = sizeof discarded;
        result = inflate(stream, Z_NO_FLUSH);
    }
    return result;
}

static tap_status check_chunks(tap_bytes file, z_stream *stream, uint64_t limit) {
    int result = Z_OK;
    for (size_t at = SIGNATURE_BYTES; result == Z_OK && at + FRAME_BYTES <= file.size;) {
        const uint8_t *chunk = file.data + at;
        const size_t size = read_length(chunk);
        at += FRAME_BYTES + size;
        if (at <= file.size && memcmp(chunk + 4, "IDAT", 4) == 0) {
            result = inflate_chunk(stream, chunk + DATA_OFFSET, size, limit);
        }
    }
    TAP_CHECK_ALLOC(result != Z_MEM_ERROR);
    TAP_REQUIRE(stream->total_out <= limit,
                "its data unpacks past the limit that its width and height set; save it again");
    TAP_REQUIRE(result == Z_STREAM_END, "it is not a whole PNG image; save it again");
    return NULL;
}

static bool is_png(tap_bytes file) {
    return file.size >= SIGNATURE_BYTES && memcmp(file.data, "\x89PNG", 4) == 0;
}

tap_bytes tap_find_png_chunk(tap_bytes file, const char *type) {
    for (size_t at = SIGNATURE_BYTES; is_png(file) && at + FRAME_BYTES <= file.size;) {
        const uint8_t *chunk = file.data + at;
        at += FRAME_BYTES + read_length(chunk);
        if (at <= file.size && memcmp(chunk + 4, type, 4) == 0) {
            return (tap_bytes){chunk + DATA_OFFSET, read_length(chunk)};
        }
    }
    return (tap_bytes){0};
}

tap_status tap_check_png(tap_bytes file, uint64_t width, uint64_t height) {
    if (!is_png(file)) {
        return NULL;
    }
    // A pixel has up to 8 bytes, and each row of each of up to 7 passes has one more.
    const uint64_t limit = (8 * width + 7) * height;
    z_stream stream = {0};
    TAP_CHECK_ALLOC(inflateInit(&stream) == Z_OK);
    tap_status status = check_chunks(file, &stream, limit);
    inflateEnd(&stream);
    return status;
}
