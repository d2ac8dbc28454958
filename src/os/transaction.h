// The one way in which files are written: a set of changes that happen together or not at all.
//
// New files wait in a hidden folder. A commit syncs them, moves the files that they replace aside,
// and renames them into place; if any step fails, it moves everything back. Old files are deleted
// only after that. A single file is replaced by one rename, so it is never missing.

#ifndef TAP_OS_TRANSACTION_H
#define TAP_OS_TRANSACTION_H

#include "base/bytes.h"
#include "base/status.h"

typedef struct tap_transaction tap_transaction;

// Makes `folder` if it is missing. Every path given later must lie in it, or under it.
TAP_MUST_USE tap_status tap_transaction_begin(const char *folder, tap_transaction **transaction);
// Drops what was not committed, and the folders that were made for it. Accepts NULL.
void tap_transaction_free(tap_transaction *transaction);

typedef struct tap_new_file {
    const char *path;
    const tap_bytes *parts; // its contents, in order
    size_t part_count;
} tap_new_file;

// Files appear in the order written, so write last the one that tells readers of the others.
TAP_MUST_USE tap_status tap_transaction_write(tap_transaction *transaction,
                                              const tap_new_file *file);
// Has the commit delete a file, and any subfolder that this empties. Files go in the order given,
// before any new one appears.
TAP_MUST_USE tap_status tap_transaction_delete(tap_transaction *transaction, const char *path);

// Waits until no other transaction in the folder is committing, and keeps them out until this one
// has. Call it before listing the files to delete.
void tap_transaction_lock(tap_transaction *transaction);
// Afterwards the transaction is empty, whatever the result, and may be used again.
TAP_MUST_USE tap_status tap_transaction_commit(tap_transaction *transaction);

// Refuses a path that cannot become a regular file, so that long work need not be done first.
TAP_MUST_USE tap_status tap_check_replaceable(const char *path);
// A whole transaction, for one or more files in the same existing folder.
TAP_MUST_USE tap_status tap_replace_files(const tap_new_file *files, size_t count);

#endif
