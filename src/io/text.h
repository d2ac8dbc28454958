// Text files, as editors on any system save them.

#ifndef TAP_IO_TEXT_H
#define TAP_IO_TEXT_H

#include <jansson.h>

#include "base/arena.h"

// Gives a UTF-8 file as a string, without any byte-order mark.
TAP_MUST_USE tap_status tap_read_text(const char *path, tap_arena *arena, char **text);
// The caller releases `root` with json_decref.
TAP_MUST_USE tap_status tap_read_json(const char *path, json_t **root);
// A string of valid UTF-8 for any bytes, or JSON's null for NULL. NULL if memory runs out.
json_t *tap_json_text(const char *chars);
// JSON has no NaN or infinity, so they become null.
json_t *tap_json_real(double value);
// Consumes a document, and gives it as text that the caller passes to free().
TAP_MUST_USE tap_status tap_format_json(json_t *document, char **text);
// Cuts the next line from the front of the text, in place. Sets `rest` to NULL after the last.
char *tap_take_line(char **rest);

#endif
