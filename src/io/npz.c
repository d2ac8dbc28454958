#include <minizip/unzip.h>
#include <string.h>

#include "base/buffer.h"
#include "io/npy.h"

#define MOST_UNPACKED_BYTES ((uint64_t)1 << 31)
enum { DEFLATES_BEST_RATIO = 1032 };

static tap_status damaged(void) {
    return tap_fail(TAP_INVALID,
                    "it is damaged, or is not an .npz file; write it with numpy.savez");
}

// The directory gives each array's size, and no more than that is ever unpacked.
static tap_status check_size(unzFile archive, uint64_t file_size) {
    uint64_t total = 0;
    unz_file_info64 info;
    int result = unzGoToFirstFile(archive);
    for (; result == UNZ_OK; result = unzGoToNextFile(archive)) {
        if (unzGetCurrentFileInfo64(archive, &info, NULL, 0, NULL, 0, NULL, 0) != UNZ_OK) {
            return damaged();
        }
        if (info.uncompressed_size >= MOST_UNPACKED_BYTES - total) {
            return tap_fail(TAP_UNSUPPORTED,
                            "it unpacks to more than the limit of 2 GiB; give .npy files instead");
        }
        total += info.uncompressed_size;
    }
    return total / DEFLATES_BEST_RATIO <= file_size ? NULL : damaged();
}

static tap_status read_member(unzFile archive, tap_buffer *buffer, tap_arena *arena,
                              tap_feed *feed) {
    unz_file_info64 info;
    char name[1024] = "";
    if (unzGetCurrentFileInfo64(archive, &info, name, sizeof name - 1, NULL, 0, NULL, 0) !=
        UNZ_OK) {
        return damaged();
    }
    const size_t size = info.uncompressed_size;
    TAP_TRY(tap_buffer_reserve(buffer, size, 0));
    if (unzOpenCurrentFile(archive) != UNZ_OK ||
        unzReadCurrentFile(archive, buffer->data, (unsigned)size) != (int)size ||
        unzCloseCurrentFile(archive) != UNZ_OK) {
        return damaged();
    }
    const char *extension = strrchr(name, '.');
    const bool is_npy = extension && strcmp(extension, ".npy") == 0;
    tap_tensor *tensor = TAP_NEW(arena, tap_tensor, 1);
    feed->name = tap_arena_string(arena, name, is_npy ? (size_t)(extension - name) : strlen(name));
    feed->tensor = tensor;
    TAP_CHECK_ALLOC(tensor && feed->name);
    TAP_TRY_IN(tap_npy_parse((tap_bytes){buffer->data, size}, arena, tensor), "array '%s'",
               feed->name);
    return NULL;
}

static tap_status read_members(unzFile archive, tap_buffer *buffer, tap_arena *arena,
                               tap_feed **feeds, size_t *count) {
    int result = unzGoToFirstFile(archive);
    for (; result == UNZ_OK; result = unzGoToNextFile(archive)) {
        tap_feed feed;
        TAP_TRY(read_member(archive, buffer, arena, &feed));
        TAP_APPEND(arena, *feeds, *count, feed);
    }
    return result == UNZ_END_OF_LIST_OF_FILE ? NULL : damaged();
}

tap_status tap_npz_read(const char *path, tap_arena *arena, tap_feed **feeds, size_t *count) {
    // minizip does not say why it cannot open a file, so the system is asked first.
    tap_bytes mapping;
    TAP_TRY(tap_map_file(path, &mapping));
    const size_t file_size = mapping.size;
    tap_unmap_file(&mapping);
    unzFile archive = unzOpen64(path);
    tap_buffer buffer = {0};
    tap_status status = archive ? check_size(archive, file_size) : damaged();
    status = status ? status : read_members(archive, &buffer, arena, feeds, count);
    tap_buffer_release(&buffer);
    unzClose(archive);
    return status ? tap_annotate(status, "cannot read '%s'", path) : NULL;
}
