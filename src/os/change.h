// The changes to files from which transaction.c is made. Each that returns false sets errno.

#ifndef TAP_OS_CHANGE_H
#define TAP_OS_CHANGE_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

// One that exists already counts as made.
bool tap_make_folder(const char *path);
// Replaces the six X that end `path` so that the name is new.
bool tap_make_unique_folder(char *path);
// Only if it is empty.
void tap_remove_folder(const char *path);
bool tap_may_write_in(const char *folder);

FILE *tap_create_file(const char *path);
// Starts to write a flushed stream to the disk, without waiting.
void tap_start_sync(FILE *stream);
bool tap_sync_file(const char *path);
// Replaces any file at `to`, in one step.
bool tap_move_file(const char *from, const char *to);
void tap_remove_file(const char *path);
// Whether there is something other than a folder at the path. A link is not followed.
bool tap_is_file_or_link(const char *path);

// A lock keeps out others who ask for it, and ends with its process.
enum { TAP_NO_LOCK = -1 };

// Waits for it. TAP_NO_LOCK where the file system has none.
intptr_t tap_lock_folder(const char *folder);
// The same, but TAP_NO_LOCK too if another holds it or the path is a link.
intptr_t tap_try_locking_folder(const char *folder);
// Accepts TAP_NO_LOCK, and leaves that.
void tap_unlock_folder(intptr_t *lock);

#endif
