// What the library needs of stdio beyond ISO C.

#ifndef TAP_OS_STDIO_H
#define TAP_OS_STDIO_H

#include <stdbool.h>
#include <stdio.h>

// A stream that writes into memory. After fclose, `*text` holds `*size` bytes and a terminator, and
// the caller frees it. NULL if memory runs out.
FILE *tap_open_text_stream(char **text, size_t *size);

// Discards what any thread prints through `stdout`, but not what it writes to the descriptor, as
// Python does. Calls may nest, on any threads. Returns false if it could not.
bool tap_mute_stdout(void);
// Undoes one call that returned true.
void tap_unmute_stdout(void);

#endif
