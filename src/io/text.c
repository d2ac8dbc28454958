#include "io/text.h"

#include <string.h>

#include "io/tensor_file.h"

tap_status tap_read_text(const char *path, tap_arena *arena, char **text) {
    tap_bytes file;
    TAP_TRY(tap_map_file(path, &file));
    const tap_bytes content = tap_without_byte_order_mark(file);
    *text = tap_arena_string(arena, (const char *)content.data, content.size);
    tap_unmap_file(&file);
    TAP_CHECK_ALLOC(*text);
    TAP_REQUIRE(strlen(*text) == content.size, "'%s' is not UTF-8 text; save it as that", path);
    return NULL;
}

char *tap_take_line(char **rest) {
    const bool ends_with_pair = strncmp(*rest + strcspn(*rest, "\r\n"), "\r\n", 2) == 0;
    char *line = strsep(rest, "\r\n");
    *rest = ends_with_pair ? *rest + 1 : *rest;
    return line;
}
