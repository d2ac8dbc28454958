#include "base/map.h"

#include <string.h>

#include "base/numbers.h"

struct tap_map_entry {
    const void *key; // NULL in an empty slot
    size_t length;
    uint64_t hash;
    void *value;
};

static uint64_t mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9E3779B97F4A7C15U;
    return hash ^ (hash >> 32);
}

uint64_t tap_hash(const void *bytes, size_t length) {
    const char *at = bytes;
    uint64_t hash = length;
    for (; length >= sizeof hash; at += sizeof hash, length -= sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, at, sizeof word);
        hash = mix(hash, word);
    }
    uint64_t tail = 0;
    if (length) {
        memcpy(&tail, at, length);
    }
    return mix(mix(hash, tail), 0);
}

// The slot that holds the key, or the empty one where it belongs.
static struct tap_map_entry *slot_for(const tap_map *map, const struct tap_map_entry *wanted) {
    for (size_t i = wanted->hash;; i++) {
        struct tap_map_entry *slot = &map->entries[i & (map->capacity - 1)];
        if (!slot->key || (slot->hash == wanted->hash && slot->length == wanted->length &&
                           memcmp(slot->key, wanted->key, wanted->length) == 0)) {
            return slot;
        }
    }
}

static tap_status grow(tap_map *map, tap_arena *arena) {
    tap_map grown = {.capacity = tap_max_size(16, 2 * map->capacity), .count = map->count};
    grown.entries = TAP_NEW(arena, struct tap_map_entry, grown.capacity);
    TAP_CHECK_ALLOC(grown.entries);
    for (size_t i = 0; i < map->capacity; i++) {
        if (map->entries[i].key) {
            *slot_for(&grown, &map->entries[i]) = map->entries[i];
        }
    }
    *map = grown;
    return NULL;
}

void *tap_map_get(const tap_map *map, const void *key, size_t length) {
    const struct tap_map_entry wanted = {key, length, tap_hash(key, length), NULL};
    return map->count ? slot_for(map, &wanted)->value : NULL;
}

tap_status tap_map_put(tap_map *map, tap_arena *arena, const void *key, size_t length,
                       void *value) {
    if (2 * (map->count + 1) > map->capacity) {
        TAP_TRY(grow(map, arena));
    }
    const struct tap_map_entry entry = {key, length, tap_hash(key, length), value};
    struct tap_map_entry *slot = slot_for(map, &entry);
    map->count += !slot->key;
    *slot = entry;
    return NULL;
}

void *tap_map_get_name(const tap_map *map, const char *name) {
    return tap_map_get(map, name, strlen(name));
}

tap_status tap_map_put_name(tap_map *map, tap_arena *arena, const char *name, void *value) {
    return tap_map_put(map, arena, name, strlen(name), value);
}
