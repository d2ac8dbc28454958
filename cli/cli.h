// What the commands share.

#ifndef TAP_CLI_CLI_H
#define TAP_CLI_CLI_H

#include "base/status.h"
#include "tensortap/tools.h"

// Later ones are worse.
typedef enum exit_status { EXIT_FINE, EXIT_MISMATCH, EXIT_BAD_INPUT, EXIT_BACKEND } exit_status;

typedef enum command_bit {
    RUN = 1 << 0,
    DEBUG = 1 << 1,
    INSPECT = 1 << 2,
    BENCH = 1 << 3,
    TEST = 1 << 4,
    DOCTOR = 1 << 5,
    COMPILE = 1 << 6,
    COMPARE = 1 << 7,
    CONVERT = 1 << 8,
    QUANTIZE = 1 << 9,
    EVAL = 1 << 10,
} command_bit;

// The values of a flag that may be repeated.
typedef struct word_list {
    const char **at;
    size_t count;
} word_list;

// The command line, parsed. A number that was not given is negative.
typedef struct arguments {
    const char **operands;
    size_t operand_count;
    const char **inputs;
    const char **shapes; // every --shape; the source has the last
    size_t shape_count;
    word_list buckets;
    word_list pads;
    word_list fixed;
    word_list carried;
    tap_options options;
    tap_sample_source source;
    const char *output;
    const char *dump_folder;
    const char *dump_filter;
    const char *overrides;
    const char *float_model;
    const char *trace;
    const char *labels;
    const char *against;
    tap_quantize_options quantizing;
    int top;
    int max_memory_mb;
    double time_limit;
    bool native_files;
    bool writes_as_net_run;
    bool dumps;
    bool shares_weights;
    bool json;
    bool help;
    bool version;
    bool profile;
    bool lists_ops;
    int data_set;
    int runs;
    double seconds;
    double rtol;
    double atol;
    double max_error;
} arguments;

// A command returns a failure, or sets `result` if that is not EXIT_FINE.
typedef tap_status command_function(const arguments *given, exit_status *result);

command_function command_run;
command_function command_debug;
command_function command_compare;
command_function command_compile;
command_function command_convert;
command_function command_quantize;
command_function command_eval;
command_function command_inspect;
command_function command_bench;
command_function command_test;
command_function command_doctor;

exit_status exit_status_of(tap_status status);

#endif
