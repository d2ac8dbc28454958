// A hash map from byte strings to pointers, living in an arena. A zeroed tap_map is empty.

#ifndef TAP_BASE_MAP_H
#define TAP_BASE_MAP_H

#include "base/arena.h"

typedef struct tap_map {
    struct tap_map_entry *entries;
    size_t capacity;
    size_t count;
} tap_map;

// Quick and well mixed, but not cryptographic.
uint64_t tap_hash(const void *bytes, size_t length);

// Returns NULL if the key is absent.
void *tap_map_get(const tap_map *map, const void *key, size_t length);
// Adds or replaces. The key is not copied, so it must live as long as the map.
TAP_MUST_USE tap_status tap_map_put(tap_map *map, tap_arena *arena, const void *key, size_t length,
                                    void *value);

// The same, for keys that are C strings.
void *tap_map_get_name(const tap_map *map, const char *name);
TAP_MUST_USE tap_status tap_map_put_name(tap_map *map, tap_arena *arena, const char *name,
                                         void *value);

#endif
