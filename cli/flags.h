// The one table of flags, which both parses and documents them.

#ifndef TAP_CLI_FLAGS_H
#define TAP_CLI_FLAGS_H

#include "cli.h"

// The flags that a command line has. It starts zeroed.
typedef struct flag_set {
    bool has[128];
} flag_set;

// Flags go in any position, and "_" is "-" in their names. Sets `used` to the flags that were
// given, for check_flags. Free the arguments even after a failure.
tap_status parse_arguments(int count, char **words, arguments *parsed, flag_set *used);
void free_arguments(arguments *parsed);
// Refuses a flag that the command does not take.
tap_status check_flags(const flag_set *used, command_bit command, const char *name);
void print_flags(command_bit command);

// How many edits turn one word into the other.
size_t edit_distance(const char *a, const char *b);

#endif
