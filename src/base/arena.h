// A bump allocator for things that die together. A zeroed tap_arena is empty and ready.

#ifndef TAP_BASE_ARENA_H
#define TAP_BASE_ARENA_H

#include <stdarg.h>

#include "base/limits.h"
#include "base/status.h"

typedef struct tap_arena {
    struct tap_arena_block *blocks; // newest first
    size_t used;                    // of the newest block
    size_t capacity;                // of all blocks
    bool is_roomy; // once it has grown, it takes large blocks and so keeps things side by side
} tap_arena;

// These return NULL when memory runs out or the size overflows, and never for a size of zero.

// Zeroed room for `count` objects.
void *tap_arena_alloc(tap_arena *arena, size_t count, size_t size);
// Uninitialised room, aligned for tensor data.
void *tap_arena_data(tap_arena *arena, size_t bytes);
void *tap_arena_copy(tap_arena *arena, const void *source, size_t bytes);
// Copies `length` characters and adds a terminator.
char *tap_arena_string(tap_arena *arena, const char *chars, size_t length);
TAP_PRINTF(2) char *tap_arena_format(tap_arena *arena, const char *format, ...);
__attribute__((format(printf, 2, 0))) char *tap_arena_vformat(tap_arena *arena, const char *format,
                                                              va_list arguments);
// Returns `items` with room for one more. The array must have been built by this call alone.
void *tap_arena_grow(tap_arena *arena, void *items, size_t count, size_t size);

// Replaces a string by a copy in the arena. NULL stays NULL.
TAP_MUST_USE tap_status tap_arena_keep(tap_arena *arena, const char **string);

// Frees everything but keeps the room, so that the same requests again reach no system allocator.
void tap_arena_reset(tap_arena *arena);
void tap_arena_release(tap_arena *arena);

#define TAP_NEW(arena, type, count) ((type *)tap_arena_alloc(arena, count, sizeof(type)))

// Appends to an array that starts as NULL with a count of 0, or returns TAP_OUT_OF_MEMORY.
#define TAP_APPEND(arena, items, count, item)                                                      \
    do {                                                                                           \
        void *grown_ = tap_arena_grow(arena, (void *)(items), count, sizeof *(items));             \
        TAP_CHECK_ALLOC(grown_);                                                                   \
        (items) = grown_;                                                                          \
        (items)[count] = (item);                                                                   \
        (count)++;                                                                                 \
    } while (0)

#endif
