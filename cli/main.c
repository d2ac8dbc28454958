#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "flags.h"
#include "os/string.h"
#include "print.h"

typedef struct command {
    const char *name;
    command_bit bit;
    command_function *function;
    const char *operands;
    size_t least_operands;
    size_t most_operands;
    const char *summary;
    const char *example;
} command;

static const command commands[] = {
    {"run", RUN, command_run, "MODEL", 1, 1, "Run every sample, and summarise or save the outputs",
     "model.onnx -i image=cat.npy -o out --dump-intermediate-outputs"},
    {"debug", DEBUG, command_debug, "MODEL", 1, 1,
     "Name the layer that went wrong, say why, and check a fix",
     "model.onnx -i inputs.npz --backend qnn --soc SM8650"},
    {"compare", COMPARE, command_compare, "MODEL DUMP [DUMP]", 2, 3,
     "Do the same for dumps made elsewhere, with no target", "model.onnx phone_dump -o findings"},
    {"compile", COMPILE, command_compile, "MODEL", 1, SIZE_MAX,
     "Build for the NPU ahead of time, into an ONNX file that runs like any other",
     "model.onnx --soc SM8650 -o compiled.onnx 2 1x8 2x8"},
    {"quantize", QUANTIZE, command_quantize, "MODEL", 1, 1,
     "Write the most accurate int8 model for the NPU",
     "model.onnx -i photos --mean 0.5 --std 0.5 --soc SM8635 -o quantized.onnx"},
    {"eval", EVAL, command_eval, "MODEL", 1, 1, "Compare a model with its original over a data set",
     "quantized.onnx --against model.onnx -i photos --labels classes.txt"},
    {"convert", CONVERT, command_convert, "MODEL", 1, 1, "Write a model as plain ONNX",
     "model.mnn -o model.onnx"},
    {"inspect", INSPECT, command_inspect, "MODEL", 1, 1,
     "Show inputs, outputs, ops, and which node runs where and why",
     "model.onnx --shape 1x128 --backend qnn"},
    {"bench", BENCH, command_bench, "MODEL", 1, 1, "Measure latency, load time and memory",
     "model.onnx --threads 2 --profile"},
    {"test", TEST, command_test, "CASE...", 1, SIZE_MAX,
     "Run cases, and compare with their expected outputs", "cases/* --max-error 1e-4"},
    {"doctor", DOCTOR, command_doctor, "", 0, 0,
     "Show what this machine can run, and what to install",
     "--qnn-path /opt/qairt/lib/x86_64-linux-clang"},
};

enum { COMMAND_COUNT = sizeof commands / sizeof *commands };

exit_status exit_status_of(tap_status status) {
    const tap_code code = tap_status_code(status);
    return code == TAP_BACKEND_FAILED || code == TAP_DEVICE_FAILED ? EXIT_BACKEND : EXIT_BAD_INPUT;
}

static void print_overview(void) {
    puts("tensortap runs ONNX and MNN models on a CPU or a Snapdragon NPU, and taps any tensor.\n");
    for (const command *c = commands; c < commands + COMMAND_COUNT; c++) {
        printf("  tensortap %-8s %-7s  %s\n", c->name, c->operands, c->summary);
    }
    puts(
        "\nMODEL is an .onnx or .mnn file, or a CASE: a folder with model.onnx or model.mnn,\n"
        "and test_data_set_N folders.\n"
        "'tensortap COMMAND --help' lists a command's flags.\n"
        "Exit status: 0 fine, 1 a mismatch, 2 bad usage or input, 3 a backend or a device failed.");
}

static void print_help(const command *c) {
    printf("Usage: tensortap %s %s [flags]\n%s.\n\n", c->name, c->operands, c->summary);
    print_flags(c->bit);
    printf("\nExample: tensortap %s %s\n", c->name, c->example);
}

static tap_status find_command(const char *name, const command **found) {
    const command *nearest = commands;
    for (*found = commands; *found < commands + COMMAND_COUNT; ++*found) {
        if (strcmp(name, (*found)->name) == 0) {
            return NULL;
        }
        if (edit_distance(name, (*found)->name) < edit_distance(name, nearest->name)) {
            nearest = *found;
        }
    }
    return tap_fail(TAP_INVALID, "unknown command '%s'; the nearest is '%s' (see --help)", name,
                    nearest->name);
}

static tap_status call_with_overrides(const command *c, arguments *given, exit_status *result) {
    tap_override_file *file = NULL;
    if (given->overrides) {
        TAP_TRY(tap_override_file_load(given->overrides, &file));
        given->options.overrides = file->overrides;
        given->options.override_count = file->count;
    }
    tap_status status = c->function(given, result);
    tap_override_file_free(file);
    return status;
}

static tap_status dispatch(arguments given, const flag_set *used, exit_status *result) {
    if (given.version) {
        printf("tensortap %s\n", tap_version());
        return NULL;
    }
    if (!given.operand_count) {
        if (!given.help) {
            return tap_fail(TAP_INVALID, "no command was given; see 'tensortap --help'");
        }
        print_overview();
        return NULL;
    }
    const command *c = NULL;
    TAP_TRY(find_command(*given.operands++, &c));
    given.operand_count--;
    if (given.help) {
        print_help(c);
        return NULL;
    }
    TAP_TRY(check_flags(used, c->bit, c->name));
    if (given.operand_count < c->least_operands) {
        return tap_fail(TAP_INVALID, "'%s' needs %s; see 'tensortap %s --help'", c->name,
                        c->operands, c->name);
    }
    if (given.operand_count > c->most_operands) {
        return tap_fail(TAP_INVALID, "'%s' does not expect '%s'; see 'tensortap %s --help'",
                        c->name, given.operands[c->most_operands], c->name);
    }
    return call_with_overrides(c, &given, result);
}

int main(int count, char **words) {
    arguments given;
    flag_set used = {0};
    exit_status result = EXIT_FINE;
    tap_status status = parse_arguments(count, words, &given, &used);
    status = status ? status : dispatch(given, &used, &result);
    if (!status && (fflush(stdout) != 0 || ferror(stdout))) {
        status = tap_fail(TAP_IO_FAILED, "cannot write to standard output: %s", strerror(errno));
    }
    if (status) {
        say(stderr, "tensortap: %s\n", tap_status_message(status));
        result = exit_status_of(status);
    }
    tap_status_free(status);
    free_arguments(&given);
    return (int)result;
}
