// A hidden folder in which files wait until they are all whole.

#ifndef TAP_IO_STAGING_H
#define TAP_IO_STAGING_H

#include "base/arena.h"

typedef struct tap_staging {
    const char *path; // NULL until it is open
    int lock;         // tells other processes that it is in use
} tap_staging;

// Makes one inside `folder`, and deletes any there that a killed process has left.
TAP_MUST_USE tap_status tap_staging_open(const char *folder, tap_arena *arena,
                                         tap_staging *staging);
// Deletes it, with the files that are still in it.
void tap_staging_close(tap_staging *staging);

// Waits until no other process is opening a staging folder in `folder`, or moving files out of one.
// Gives a descriptor to close, or -1 where the file system has no locks.
int tap_lock_folder(const char *folder);

#endif
