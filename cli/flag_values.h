// A flag, and the ways in which one reads its value.

#ifndef TAP_CLI_FLAG_VALUES_H
#define TAP_CLI_FLAG_VALUES_H

#include "cli.h"

typedef struct flag flag;

// `text` is NULL for a switch.
typedef tap_status flag_parser(const flag *self, const char *text, arguments *parsed);

struct flag {
    const char *name;
    char letter;
    unsigned commands;
    const char *value; // its name in the help; NULL for a switch
    flag_parser *parse;
    size_t offset; // in `arguments`, for a parser that several flags share
    const char *help;
};

flag_parser set_switch;
flag_parser set_text;
flag_parser set_index;
flag_parser set_count;
flag_parser set_real;
flag_parser set_positive;
flag_parser set_share;
flag_parser set_activations;
flag_parser set_per_channel;
flag_parser set_precision;
flag_parser set_weights;
flag_parser set_layout;
flag_parser set_output_format;
flag_parser add_input;
flag_parser add_shapes;
flag_parser set_fit;
flag_parser add_pair;

#endif
