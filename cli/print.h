// Output for people and for programs. Names come from the user's files, so they are never trusted.

#ifndef TAP_CLI_PRINT_H
#define TAP_CLI_PRINT_H

#include <jansson.h>
#include <stdio.h>

#include "cli.h"

// As fprintf, but control codes other than newline show as "?".
__attribute__((format(printf, 2, 3))) void say(FILE *stream, const char *format, ...);
// Prints a text that must keep to its line, so a newline shows as "?" too. Pads it to `width`.
void say_inline(FILE *stream, const char *text, int width);
// The width of a column that must also hold `text`. A very long entry overflows instead.
int widen(int width, const char *text);
// "cpu (avx2, 2 threads, float32)", and the like.
tap_text target_text(const tap_session_info *info);

// A tap_line_visitor that prints to standard output.
void print_line(void *user, const char *label, const char *text);
// Says on standard error how far long work is, at most once a second.
void print_steps(void *user, const char *text);
// For a tap_transfer_observer. Says on standard error what is sent, and every second how far it is.
void print_transfer(void *user, const char *name, size_t sent, size_t size);

// These give NULL when memory runs out, which Jansson's builders pass on.
json_t *json_text(const char *text);
// JSON has no NaN or infinity, so they become null.
json_t *json_measure(double value);
json_t *json_shape(const tap_shape *shape);

// These consume `document`. The caller frees `text`.
tap_status format_json(json_t *document, char **text);
tap_status write_json_line(FILE *stream, json_t *document);
tap_status print_json(json_t *document);

#endif
