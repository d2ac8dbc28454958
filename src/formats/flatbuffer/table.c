#include "formats/flatbuffer/table.h"

#include <string.h>

// Positions are 64 bits wide, so no offset in a file can make one wrap.
static bool fetch(tap_flatbuffer *file, uint64_t at, void *value, size_t size) {
    if (at > file->bytes.size || size > file->bytes.size - at) {
        file->is_damaged = true;
        return false;
    }
    memcpy(value, file->bytes.data + at, size);
    return true;
}

static uint64_t follow(tap_flatbuffer *file, uint64_t at) {
    uint32_t offset = UINT32_MAX;
    fetch(file, at, &offset, sizeof offset);
    return at + offset;
}

static tap_table table_at(tap_flatbuffer *file, uint64_t at) {
    enum { HEADER_WORDS = 2 };
    int32_t distance = 0;
    uint16_t size = 0;
    if (!fetch(file, at, &distance, sizeof distance) ||
        !fetch(file, at - (uint64_t)(int64_t)distance, &size, sizeof size)) {
        return (tap_table){0};
    }
    if (size % sizeof size || size / sizeof size < HEADER_WORDS) {
        file->is_damaged = true;
        return (tap_table){0};
    }
    const size_t vtable = (size_t)(at - (uint64_t)(int64_t)distance);
    return (tap_table){file, (size_t)at, vtable + HEADER_WORDS * sizeof size,
                       size / sizeof size - HEADER_WORDS};
}

static tap_vector vector_at(tap_flatbuffer *file, uint64_t at, size_t element_bytes) {
    uint32_t count = 0;
    if (!fetch(file, at, &count, sizeof count)) {
        return (tap_vector){0};
    }
    const size_t first = (size_t)at + sizeof count;
    if (count > (file->bytes.size - first) / element_bytes) {
        file->is_damaged = true;
        return (tap_vector){0};
    }
    return (tap_vector){file, file->bytes.data + first, count};
}

tap_table tap_root_table(tap_flatbuffer *file) {
    return table_at(file, follow(file, 0));
}

// 0 for a field that is left out.
static uint64_t field_at(tap_table table, size_t slot) {
    uint16_t offset = 0;
    if (slot < table.slot_count) {
        fetch(table.file, table.vtable + slot * sizeof offset, &offset, sizeof offset);
    }
    return offset ? (uint64_t)table.at + offset : 0;
}

static void read_field(tap_table table, size_t slot, void *value, size_t size) {
    const uint64_t at = field_at(table, slot);
    if (at) {
        fetch(table.file, at, value, size);
    }
}

int8_t tap_table_byte(tap_table table, size_t slot, int8_t absent) {
    read_field(table, slot, &absent, sizeof absent);
    return absent;
}

int32_t tap_table_int(tap_table table, size_t slot, int32_t absent) {
    read_field(table, slot, &absent, sizeof absent);
    return absent;
}

float tap_table_float(tap_table table, size_t slot, float absent) {
    read_field(table, slot, &absent, sizeof absent);
    return absent;
}

tap_table tap_table_child(tap_table table, size_t slot) {
    const uint64_t at = field_at(table, slot);
    return at ? table_at(table.file, follow(table.file, at)) : (tap_table){0};
}

tap_vector tap_table_vector(tap_table table, size_t slot, size_t element_bytes) {
    const uint64_t at = field_at(table, slot);
    return at ? vector_at(table.file, follow(table.file, at), element_bytes) : (tap_vector){0};
}

static void read_element(tap_vector vector, size_t index, void *value, size_t size) {
    if (index < vector.count) {
        memcpy(value, vector.data + index * size, size);
    }
}

int32_t tap_vector_int(tap_vector vector, size_t index) {
    int32_t value = 0;
    read_element(vector, index, &value, sizeof value);
    return value;
}

int64_t tap_vector_long(tap_vector vector, size_t index) {
    int64_t value = 0;
    read_element(vector, index, &value, sizeof value);
    return value;
}

float tap_vector_float(tap_vector vector, size_t index) {
    float value = 0;
    read_element(vector, index, &value, sizeof value);
    return value;
}

static uint64_t follow_element(tap_vector vector, size_t index) {
    const size_t first = (size_t)(vector.data - vector.file->bytes.data);
    return follow(vector.file, first + index * sizeof(uint32_t));
}

tap_table tap_vector_table(tap_vector vector, size_t index) {
    return index < vector.count ? table_at(vector.file, follow_element(vector, index))
                                : (tap_table){0};
}

tap_vector tap_vector_string(tap_vector vector, size_t index) {
    return index < vector.count ? vector_at(vector.file, follow_element(vector, index), 1)
                                : (tap_vector){0};
}
