#include "io/exif.h"

#include <string.h>

#include "base/numbers.h"
#include "io/png.h"

// Gives 0 past the end.
static size_t number_at(tap_bytes bytes, size_t at, size_t size, bool is_big_endian) {
    size_t number = 0;
    for (size_t i = 0; at + size <= bytes.size && i < size; i++) {
        number = number << 8 | bytes.data[at + (is_big_endian ? i : size - 1 - i)];
    }
    return number;
}

// A segment is a marker, a length that counts itself, and data.
static tap_bytes find_in_jpeg(tap_bytes file) {
    enum { START = 0xFFD8, APP1 = 0xFFE1, SCAN = 0xFFDA, FILL = 0xFFFF, HEADER_BYTES = 10 };
    for (size_t at = 2; number_at(file, 0, 2, true) == START && at + HEADER_BYTES <= file.size;) {
        const size_t marker = number_at(file, at, 2, true);
        const size_t end = tap_min_size(at + 2 + number_at(file, at + 2, 2, true), file.size);
        if (marker == APP1 && at + HEADER_BYTES <= end &&
            memcmp(file.data + at + 4, "Exif", sizeof "Exif") == 0) {
            return (tap_bytes){file.data + at + HEADER_BYTES, end - at - HEADER_BYTES};
        }
        at = marker == SCAN ? file.size : marker == FILL ? at + 1 : end;
    }
    return (tap_bytes){0};
}

// EXIF is a TIFF file, whose first directory holds the tag.
static size_t find_tag(tap_bytes tiff) {
    enum { ORIENTATION = 0x112, ENTRY_BYTES = 12, VALUE_OFFSET = 8 };
    const bool is_big_endian = number_at(tiff, 0, 1, true) == 'M';
    const size_t directory = number_at(tiff, 4, 4, is_big_endian);
    for (size_t i = 0; i < number_at(tiff, directory, 2, is_big_endian); i++) {
        const size_t entry = directory + 2 + i * ENTRY_BYTES;
        if (number_at(tiff, entry, 2, is_big_endian) == ORIENTATION) {
            return number_at(tiff, entry + VALUE_OFFSET, 2, is_big_endian);
        }
    }
    return 0;
}

tap_orientation tap_read_orientation(tap_bytes file) {
    static const tap_orientation meanings[] = {
        [2] = {false, false, true}, [3] = {false, true, true}, [4] = {false, true, false},
        [5] = {true, false, false}, [6] = {true, false, true}, [7] = {true, true, true},
        [8] = {true, true, false},
    };
    const tap_bytes in_png = tap_find_png_chunk(file, "eXIf");
    const size_t tag = find_tag(in_png.size ? in_png : find_in_jpeg(file));
    return meanings[tag < TAP_COUNT_OF(meanings) ? tag : 0];
}
