#include "remote/store.h"

#include "base/map.h"
#include "os/mapping.h"
#include "os/memory.h"
#include "os/transaction.h"

static bool is_whole(const tap_sent_file *file, tap_bytes bytes) {
    return bytes.size == file->bytes.size && tap_hash(bytes.data, bytes.size) == file->hash;
}

// A kept file is read again, since it may have been damaged where it lay.
static bool take_kept(tap_sent_file *file) {
    tap_bytes kept = {0};
    tap_status status = tap_map_file(file->path, &kept);
    const bool is_there = !status && is_whole(file, kept);
    tap_status_free(status);
    if (is_there) {
        tap_release_pages(kept.data, kept.size);
        file->bytes = kept;
    } else {
        tap_unmap_file(&kept);
    }
    return is_there;
}

static tap_status write_file(const tap_sent_file *file) {
    tap_transaction *transaction = NULL;
    TAP_TRY(tap_transaction_begin(".", &transaction));
    tap_status status =
        tap_transaction_write(transaction, &(tap_new_file){file->path, &file->bytes, 1});
    status = status ? status : tap_transaction_commit(transaction);
    tap_transaction_free(transaction);
    return status;
}

// Exchanges the copy in memory for a file, whose pages the system can take back.
static tap_status keep(tap_sent_file *file) {
    if (!is_whole(file, file->bytes)) {
        return tap_fail(TAP_DEVICE_FAILED,
                        "the link damaged '%s', or it changed on its way; try again", file->name);
    }
    tap_status status = write_file(file);
    tap_unmap_file(&file->bytes);
    status = status ? status : tap_map_file(file->path, &file->bytes);
    if (!status) {
        return NULL;
    }
    tap_status failure =
        tap_fail(TAP_DEVICE_FAILED, "the device cannot keep '%s': %s; make room there", file->name,
                 tap_status_message(status));
    tap_status_free(status);
    return failure;
}

static tap_status receive(tap_connection *connection, tap_sent_file *file) {
    tap_frame_header header;
    TAP_TRY(tap_receive_bytes(connection, &header, sizeof header));
    TAP_REQUIRE(header.kind == TAP_FRAME_FILE && header.size == file->bytes.size,
                "the host sent something other than '%s'", file->name);
    void *data = NULL;
    TAP_TRY(tap_map_memory(header.size, &data, &file->bytes));
    return tap_receive_bytes(connection, data, header.size);
}

tap_status tap_receive_files(tap_connection *connection, tap_sent_files files, tap_arena *arena,
                             tap_status *failure) {
    uint8_t *are_missing = TAP_NEW(arena, uint8_t, files.count);
    TAP_CHECK_ALLOC(are_missing);
    for (size_t i = 0; i < files.count; i++) {
        are_missing[i] = !files.at[i].path || !take_kept(&files.at[i]);
    }
    TAP_TRY(tap_send_plain_frame(connection, TAP_FRAME_MISSING, are_missing, files.count));
    for (size_t i = 0; i < files.count; i++) {
        TAP_TRY(are_missing[i] ? receive(connection, &files.at[i]) : NULL);
        if (are_missing[i] && files.at[i].path && !*failure) {
            *failure = keep(&files.at[i]);
        }
    }
    return NULL;
}

void tap_release_files(tap_sent_files files) {
    for (size_t i = 0; i < files.count; i++) {
        if (files.at[i].bytes.data) {
            tap_unmap_file(&files.at[i].bytes);
        }
    }
}
