#include "os/transaction.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "base/path.h"
#include "os/change.h"
#include "os/file.h"

#define STAGING_PREFIX ".tensortap-partial-"

typedef struct path_text {
    char chars[TAP_MAX_PATH];
} path_text;

typedef struct path_list {
    const char **at;
    size_t count;
} path_list;

struct tap_transaction {
    tap_arena arena;
    const char *folder;
    intptr_t folder_lock;
    const char *staging;   // holds "new-N" for each of `written`, and "old-N" for each of `moved`
    intptr_t staging_lock; // tells other processes that it is in use
    path_list made;        // folders, outermost first
    path_list written;
    path_list deleted;
    path_list moved;
};

static tap_status append(tap_transaction *t, path_list *list, const char *path) {
    TAP_TRY(tap_arena_keep(&t->arena, &path));
    TAP_APPEND(&t->arena, list->at, list->count, path);
    return NULL;
}

static path_text staged(const char *staging, const char *age, size_t index) {
    path_text path;
    snprintf(path.chars, sizeof path.chars, "%s/%s-%zu", staging, age, index);
    return path;
}

void tap_transaction_lock(tap_transaction *transaction) {
    if (transaction->folder_lock == TAP_NO_LOCK) {
        transaction->folder_lock = tap_lock_folder(transaction->folder);
    }
}

static tap_status delete_entry(void *folder, const char *name) {
    path_text path;
    snprintf(path.chars, sizeof path.chars, "%s/%s", (const char *)folder, name);
    tap_remove_file(path.chars);
    return NULL;
}

// "old-0" is the first file to be moved aside and the last to be moved back. While it is there, the
// folder may hold the only copy of someone's files.
static void delete_staging(const char *staging) {
    if (!tap_file_exists(staged(staging, "old", 0).chars)) {
        tap_status_free(tap_visit_folder(staging, delete_entry, (void *)staging));
        tap_remove_folder(staging);
    }
}

// A staging folder that nobody has locked was left by a process that was killed.
static void delete_abandoned_staging(tap_transaction *t) {
    path_list found = {0};
    tap_status_free(
        tap_list_folder(t->folder, STAGING_PREFIX "??????", &t->arena, &found.at, &found.count));
    for (size_t i = 0; i < found.count; i++) {
        intptr_t claim = tap_try_locking_folder(found.at[i]);
        if (claim != TAP_NO_LOCK) {
            delete_staging(found.at[i]);
        }
        tap_unlock_folder(&claim);
    }
}

// Makes each missing folder that leads to `path`, outermost first.
static tap_status make_parents(tap_transaction *t, const char *path) {
    const int length = tap_folder_length(path) - 1;
    if (length <= 0) {
        return NULL;
    }
    const char *parent = tap_arena_string(&t->arena, path, (size_t)length);
    TAP_CHECK_ALLOC(parent);
    if (tap_file_exists(parent)) {
        return NULL;
    }
    TAP_TRY(make_parents(t, parent));
    TAP_APPEND(&t->arena, t->made.at, t->made.count, parent);
    return tap_make_folder(parent) ? NULL : tap_fail_errno("cannot make the folder '%s'", parent);
}

static tap_status begin(tap_transaction *t, const char *folder) {
    t->folder = tap_arena_string(&t->arena, folder, strlen(folder));
    char *staging = tap_arena_format(&t->arena, "%s/" STAGING_PREFIX "XXXXXX", folder);
    TAP_CHECK_ALLOC(t->folder && staging);
    TAP_TRY(make_parents(t, staging));
    tap_transaction_lock(t);
    delete_abandoned_staging(t);
    if (!tap_make_unique_folder(staging)) {
        return tap_fail_errno("cannot write in '%s'", folder);
    }
    t->staging = staging;
    t->staging_lock = tap_try_locking_folder(staging);
    tap_unlock_folder(&t->folder_lock);
    return NULL;
}

tap_status tap_transaction_begin(const char *folder, tap_transaction **transaction) {
    tap_transaction *made = malloc(sizeof *made);
    TAP_CHECK_ALLOC(made);
    *made = (tap_transaction){.folder_lock = TAP_NO_LOCK, .staging_lock = TAP_NO_LOCK};
    tap_status status = begin(made, folder);
    if (status) {
        tap_transaction_free(made);
        return status;
    }
    *transaction = made;
    return NULL;
}

void tap_transaction_free(tap_transaction *transaction) {
    if (!transaction) {
        return;
    }
    if (transaction->staging) {
        delete_staging(transaction->staging);
    }
    tap_unlock_folder(&transaction->staging_lock);
    tap_unlock_folder(&transaction->folder_lock);
    for (size_t i = transaction->made.count; i-- > 0;) {
        tap_remove_folder(transaction->made.at[i]);
    }
    tap_arena_release(&transaction->arena);
    free(transaction);
}

tap_status tap_transaction_write(tap_transaction *transaction, const tap_new_file *file) {
    FILE *stream =
        tap_create_file(staged(transaction->staging, "new", transaction->written.count).chars);
    bool is_written = stream;
    for (size_t i = 0; i < file->part_count && is_written; i++) {
        const tap_bytes part = file->parts[i];
        is_written = !part.size || fwrite(part.data, 1, part.size, stream) == part.size;
    }
    is_written = is_written && fflush(stream) == 0;
    if (is_written) {
        // Starting the writeback now lets the commit wait once, rather than for each file in turn.
        tap_start_sync(stream);
    }
    if ((stream && fclose(stream) != 0) || !is_written) {
        return tap_fail_errno("cannot write '%s'", file->path);
    }
    return append(transaction, &transaction->written, file->path);
}

tap_status tap_transaction_delete(tap_transaction *transaction, const char *path) {
    return append(transaction, &transaction->deleted, path);
}

static tap_status sync_new_files(const tap_transaction *t) {
    for (size_t i = 0; i < t->written.count; i++) {
        if (!tap_sync_file(staged(t->staging, "new", i).chars)) {
            return tap_fail_errno("cannot write '%s'", t->written.at[i]);
        }
    }
    return NULL;
}

// A folder stays, and makes the rename that would replace it fail.
static tap_status move_aside(tap_transaction *t, const char *path) {
    if (!tap_is_file_or_link(path)) {
        return NULL;
    }
    TAP_APPEND(&t->arena, t->moved.at, t->moved.count, path);
    if (!tap_move_file(path, staged(t->staging, "old", t->moved.count - 1).chars)) {
        t->moved.count--;
        return tap_fail_errno("cannot replace '%s'", path);
    }
    return NULL;
}

// Counts in `placed` the new files that are in place.
static tap_status apply(tap_transaction *t, size_t *placed) {
    TAP_TRY(sync_new_files(t));
    for (size_t i = 0; i < t->deleted.count; i++) {
        TAP_TRY(move_aside(t, t->deleted.at[i]));
    }
    for (size_t i = t->written.count; t->written.count > 1 && i-- > 0;) {
        TAP_TRY(move_aside(t, t->written.at[i]));
    }
    for (; *placed < t->written.count; ++*placed) {
        const char *path = t->written.at[*placed];
        TAP_TRY(make_parents(t, path));
        if (!tap_move_file(staged(t->staging, "new", *placed).chars, path)) {
            return tap_fail_errno("cannot write '%s'", path);
        }
    }
    return NULL;
}

static tap_status roll_back(const tap_transaction *t, size_t placed, tap_status failure) {
    while (placed-- > 0) {
        tap_remove_file(t->written.at[placed]);
    }
    for (size_t i = t->moved.count; i-- > 0;) {
        if (!tap_move_file(staged(t->staging, "old", i).chars, t->moved.at[i])) {
            return tap_annotate(failure, "the older files are now in '%s'", t->staging);
        }
    }
    return failure;
}

static void delete_old_files(const tap_transaction *t) {
    for (size_t i = 0; i < t->moved.count; i++) {
        tap_remove_file(staged(t->staging, "old", i).chars);
        path_text path;
        snprintf(path.chars, sizeof path.chars, "%s", t->moved.at[i]);
        char *under = path.chars + tap_min_size(strlen(t->folder) + 1, strlen(path.chars));
        for (char *slash; (slash = strrchr(under, '/'));) {
            *slash = '\0';
            tap_remove_folder(path.chars);
        }
    }
}

tap_status tap_transaction_commit(tap_transaction *transaction) {
    tap_transaction_lock(transaction);
    size_t placed = 0;
    tap_status status = apply(transaction, &placed);
    if (status) {
        status = roll_back(transaction, placed, status);
    } else {
        delete_old_files(transaction);
    }
    transaction->written = transaction->deleted = transaction->moved = (path_list){0};
    tap_unlock_folder(&transaction->folder_lock);
    return status;
}

static path_text folder_of(const char *path) {
    path_text folder;
    snprintf(folder.chars, sizeof folder.chars, "%.*s.", tap_folder_length(path), path);
    return folder;
}

tap_status tap_check_replaceable(const char *path) {
    TAP_REQUIRE(path && *path, "the file to write needs a name");
    const tap_file_kind kind = tap_describe_file(path).kind;
    TAP_REQUIRE(kind == TAP_FILE_MISSING || kind == TAP_FILE_REGULAR,
                "cannot write '%s', which is not a regular file; give the name of one", path);
    return tap_may_write_in(folder_of(path).chars) ? NULL
                                                   : tap_fail_errno("cannot write '%s'", path);
}

tap_status tap_replace_files(const tap_new_file *files, size_t count) {
    for (size_t i = 0; i < count; i++) {
        TAP_TRY(tap_check_replaceable(files[i].path));
    }
    tap_transaction *transaction = NULL;
    TAP_TRY(tap_transaction_begin(folder_of(files->path).chars, &transaction));
    tap_status status = NULL;
    for (size_t i = 0; i < count && !status; i++) {
        status = tap_transaction_write(transaction, &files[i]);
    }
    status = status ? status : tap_transaction_commit(transaction);
    tap_transaction_free(transaction);
    return status;
}
