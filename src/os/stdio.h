// What the library needs of stdio beyond ISO C.

#ifndef TAP_OS_STDIO_H
#define TAP_OS_STDIO_H

#include <stdbool.h>
#include <stdio.h>

// A stream that writes into memory, or NULL if there is none. The caller frees `*text`.
FILE *tap_open_text_stream(char **text, size_t *size);
// After either, `*text` holds `*size` bytes and a terminator. Both return false if any write
// failed.
bool tap_flush_text_stream(FILE *stream);
bool tap_close_text_stream(FILE *stream);

// Discards what any thread prints through `stdout`, but not what it writes to the descriptor, as
// Python does on Linux. Calls may nest, on any threads. Returns false if it could not.
bool tap_mute_stdout(void);
// Undoes one call that returned true.
void tap_unmute_stdout(void);

#endif
