#include "base/arena.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "os/memory.h"

// Under AddressSanitizer, the gaps between allocations are poisoned so that overruns are caught.
#if defined(TAP_SANITIZES_ADDRESSES)
#include <sanitizer/asan_interface.h>
enum { GUARD_BYTES = 16 };
#else
#define ASAN_POISON_MEMORY_REGION(address, size) ((void)(address), (void)(size))
#define ASAN_UNPOISON_MEMORY_REGION(address, size) ((void)(address), (void)(size))
enum { GUARD_BYTES = 0 };
#endif

enum { FIRST_BLOCK_BYTES = 4 << 10, LARGEST_SHARED_BLOCK_BYTES = 64 << 10 };
enum { ROOMY_FROM_BYTES = 1 << 20, ROOMY_BLOCK_BYTES = 64 << 20 };

struct tap_arena_block {
    struct tap_arena_block *next;
    size_t size;
    _Alignas(TAP_DATA_ALIGNMENT) char bytes[];
};

static bool add_block(tap_arena *arena, size_t size) {
    size = tap_round_up(size, TAP_DATA_ALIGNMENT);
    struct tap_arena_block *block = tap_allocate_data(sizeof *block + size);
    if (!block) {
        return false;
    }
    block->next = arena->blocks;
    block->size = size;
    ASAN_POISON_MEMORY_REGION(block->bytes, size);
    arena->blocks = block;
    arena->used = 0;
    arena->capacity += size;
    return true;
}

static size_t usual_block(const tap_arena *arena, size_t needed) {
    if (arena->is_roomy && arena->capacity + needed > ROOMY_FROM_BYTES) {
        return ROOMY_BLOCK_BYTES;
    }
    return tap_min_size(arena->capacity + FIRST_BLOCK_BYTES, LARGEST_SHARED_BLOCK_BYTES);
}

static void *take(tap_arena *arena, size_t bytes, size_t alignment) {
    if (bytes > SIZE_MAX / 2) {
        return NULL;
    }
    const size_t needed = bytes + GUARD_BYTES;
    size_t start = (arena->used + alignment - 1) & ~(alignment - 1);
    if (!arena->blocks || start + needed > arena->blocks->size) {
        if (!add_block(arena, tap_max_size(needed, usual_block(arena, needed)))) {
            return NULL;
        }
        start = 0;
    }
    arena->used = start + needed;
    ASAN_UNPOISON_MEMORY_REGION(arena->blocks->bytes + start, bytes);
    return arena->blocks->bytes + start;
}

void *tap_arena_alloc(tap_arena *arena, size_t count, size_t size) {
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes)) {
        return NULL;
    }
    void *memory = take(arena, bytes, _Alignof(max_align_t));
    return memory ? memset(memory, 0, bytes) : NULL;
}

void *tap_arena_data(tap_arena *arena, size_t bytes) {
    return take(arena, bytes, TAP_DATA_ALIGNMENT);
}

void *tap_arena_copy(tap_arena *arena, const void *source, size_t bytes) {
    void *memory = take(arena, bytes, _Alignof(max_align_t));
    return memory && bytes ? memcpy(memory, source, bytes) : memory;
}

char *tap_arena_string(tap_arena *arena, const char *chars, size_t length) {
    char *string = take(arena, length + 1, 1);
    if (string) {
        if (length) {
            memcpy(string, chars, length);
        }
        string[length] = '\0';
    }
    return string;
}

char *tap_arena_vformat(tap_arena *arena, const char *format, va_list arguments) {
    va_list measured;
    va_copy(measured, arguments);
    const int length = vsnprintf(NULL, 0, format, measured);
    va_end(measured);
    char *string = length < 0 ? NULL : take(arena, (size_t)length + 1, 1);
    if (string) {
        vsnprintf(string, (size_t)length + 1, format, arguments);
    }
    return string;
}

char *tap_arena_format(tap_arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *string = tap_arena_vformat(arena, format, arguments);
    va_end(arguments);
    return string;
}

void *tap_arena_grow(tap_arena *arena, void *items, size_t count, size_t size) {
    // The capacity is not stored: it is the count rounded up to a power of two.
    if (count & (count - 1)) {
        return items;
    }
    void *grown = tap_arena_alloc(arena, count ? 2 * count : 1, size);
    return grown && count ? memcpy(grown, items, count * size) : grown;
}

tap_status tap_arena_keep(tap_arena *arena, const char **string) {
    if (*string) {
        *string = tap_arena_string(arena, *string, strlen(*string));
        TAP_CHECK_ALLOC(*string);
    }
    return NULL;
}

void tap_arena_reset(tap_arena *arena) {
    if (arena->blocks && arena->blocks->next) {
        const size_t capacity = arena->capacity;
        tap_arena_release(arena);
        (void)add_block(arena, capacity); // on failure the arena is merely empty
    } else if (arena->blocks) {
        ASAN_POISON_MEMORY_REGION(arena->blocks->bytes, arena->used);
    }
    arena->used = 0;
}

void tap_arena_release(tap_arena *arena) {
    for (struct tap_arena_block *block = arena->blocks, *next = NULL; block; block = next) {
        next = block->next;
        tap_free_data(block);
    }
    *arena = (tap_arena){0};
}
