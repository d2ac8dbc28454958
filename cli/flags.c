#include "flags.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "flag_values.h"
#include "print.h"

#if defined(__x86_64__)
#define ISA_NAMES "scalar, avx2, avxvnni, avx512 or avx512vnni"
#elif defined(__aarch64__)
#define ISA_NAMES "scalar, neon, dotprod or i8mm"
#else
#define ISA_NAMES "scalar"
#endif

enum {
    FED = RUN | DEBUG | INSPECT | BENCH | EVAL,
    SAMPLED = FED | COMPILE | COMPARE | QUANTIZE,
    RUNNING = FED | TEST,
    BUILDING = RUNNING | COMPILE,
    ALL = BUILDING | DOCTOR | COMPARE | QUANTIZE,
};

#define AT(member) offsetof(arguments, member)

// clang-format off
static const flag flags[] = {
    {"input", 'i', SAMPLED, "INPUT", add_input, 0,
     "NAME=FILE (.npy, .pb, .raw, .png, .jpg), FILE.npz, a folder of such files, or a case"},
    {"input-list", 0, SAMPLED, "FILE", set_text, AT(source.input_list),
     "one sample per line, as for qnn-net-run"},
    {"use-native-input-files", 0, SAMPLED, NULL, set_switch,
     AT(source.use_native_input_files), "raw files hold each input's own type, not float32"},
    {"shape", 0, SAMPLED, "SHAPE", add_shapes, 0,
     "1x8_1x256 or ids=1x8,mask=1x8: of random and raw inputs, or each to compile for"},
    {"mean", 0, SAMPLED, "R,G,B", set_per_channel, AT(source.mean),
     "subtracted from an image's pixels, once they are scaled to 0..1"},
    {"std", 0, SAMPLED, "R,G,B", set_per_channel, AT(source.deviation),
     "divides them after that"},
    {"layout", 0, SAMPLED, "L", set_layout, 0,
     "nchw or nhwc: of raw files, or of an image's input whose shape does not tell"},
    {"fit", 0, SAMPLED, "HOW", set_fit, 0,
     "stretch (default), crop or letterbox: how an image comes to its input's size"},
    {"bgr", 0, SAMPLED, NULL, set_switch, AT(source.is_bgr),
     "give an image's channels as blue, green, red"},
    {"fix", 0, BUILDING | QUANTIZE, "INPUT=VALUE", add_pair, AT(fixed),
     "make an input a constant: a number, numbers with commas, or a file"},
    {"carry", 0, RUN | TEST, "OUTPUT=INPUT", add_pair, AT(carried),
     "feed an output of each sample to an input of the next"},
    {"buckets", 0, BUILDING & ~DEBUG, "DIM=SIZES", add_pair, AT(buckets),
     "such as length=16,32,64: pad that dimension up to the next size"},
    {"pad", 0, BUILDING & ~DEBUG, "INPUT=VALUE", add_pair, AT(pads),
     "what that input is padded with (default 0)"},
    {"top", 0, RUN, "K", set_count, AT(top),
     "print each output's K best classes"},
    {"labels", 0, RUN | EVAL, "FILE", set_text, AT(labels),
     "one on each line: for 'run' the classes' names, and for 'eval' each sample's class"},
    {"against", 0, EVAL, "MODEL", set_text, AT(against),
     "the original, which runs on this machine's CPU"},
    {"activations", 0, QUANTIZE, "BITS", set_activations, 0,
     "8, 16, or mixed (default): the narrowest mixture that reaches the target"},
    {"target-snr", 0, QUANTIZE, "DB", set_positive, AT(quantizing.target_snr_db),
     "that target (default 25)"},
    {"max-wide", 0, QUANTIZE, "SHARE", set_share, AT(quantizing.max_wide),
     "instead, the best mixture with at most this share of its activations in 16 bits"},
    {"encodings", 0, QUANTIZE, "FILE", set_text, AT(quantizing.encodings),
     "apply AIMET's ranges, and need no samples"},
    {"data-set", 0, BENCH | INSPECT, "N", set_index, AT(data_set),
     "the sample to use (default 0)"},
    {"output", 'o', RUN | DEBUG | COMPILE | COMPARE | CONVERT | QUANTIZE, "PATH", set_text, AT(output),
     "the folder for the results, or the file to write"},
    {"output-format", 0, RUN, "F", set_output_format, 0,
     "npy (default), or qnn-net-run for Result_N folders of raw files"},
    {"dump-intermediate-outputs", 0, RUN | COMPILE, NULL, set_switch, AT(dumps),
     "write every tensor too, or compile a debug build that can"},
    {"dump-filter", 0, RUN | COMPILE, "GLOB", set_text, AT(dump_filter),
     "tap only the tensors whose names match"},
    {"share-weights", 0, COMPILE, NULL, set_switch, AT(shares_weights),
     "store the weights once for all shapes; only a device can run the result"},
    {"dump-dir", 0, RUN, "DIR", set_text, AT(dump_folder),
     "where to write them (default tensortap_dump)"},
    {"rtol", 0, TEST, "R", set_real, AT(rtol),
     "relative tolerance (default: the case's data.json, else 1e-3)"},
    {"atol", 0, TEST, "A", set_real, AT(atol),
     "absolute tolerance (default: the case's data.json, else 1e-7)"},
    {"max-error", 0, TEST | DEBUG | COMPARE, "E", set_real, AT(max_error),
     "bound each output's largest error over its largest magnitude"},
    {"float-model", 0, DEBUG, "FILE", set_text, AT(float_model),
     "explain a quantised model against this, its float original"},
    {"max-memory", 0, DEBUG, "MB", set_count, AT(max_memory_mb),
     "tap at most this much at once, in several passes"},
    {"time-limit", 0, DEBUG, "S", set_real, AT(time_limit),
     "for each run of the target (default 600)"},
    {"native", 0, RUN | COMPARE, NULL, set_switch, AT(native_files),
     "qnn-net-run's files hold each tensor's own type, not float32"},
    {"runs", 0, BENCH, "N", set_count, AT(runs),
     "time exactly this many runs"},
    {"seconds", 0, BENCH, "S", set_real, AT(seconds),
     "otherwise, time for this long (default 2)"},
    {"profile", 0, BENCH, NULL, set_switch, AT(profile),
     "add a table of the time per node"},
    {"trace", 0, BENCH, "FILE", set_text, AT(trace),
     "write that profile as a trace, which Perfetto opens"},
    {"ops", 0, DOCTOR, NULL, set_switch, AT(lists_ops),
     "list the ops that models may use, and nothing else"},
    {"device", 0, RUNNING | DOCTOR, "WHERE", set_text, AT(options.device),
     "adb, adb:SERIAL or ssh:HOST: run there, and not on this machine"},
    {"backend", 0, BUILDING, "NAME", set_text, AT(options.backend),
     "cpu (default), qnn (implied by the NPU's flags and by a compiled file) or reference"},
    {"precision", 0, BUILDING, "P", set_precision, 0,
     "fp32 or fp16 (default: fp16 on qnn, else fp32)"},
    {"weights", 0, BUILDING, "TYPE", set_weights, 0,
     "int8 or int4: quantise Conv and MatMul weights in blocks"},
    {"threads", 0, BUILDING | COMPARE | QUANTIZE, "N", set_count, AT(options.threads),
     "default: one per core, but for little ones"},
    {"isa", 0, RUNNING, "NAME", set_text, AT(options.isa),
     ISA_NAMES " (default: $TENSORTAP_ISA, else the best)"},
    {"soc", 0, ALL, "SOC", set_text, AT(options.soc),
     "a name or QNN id (default: the device's, else SM8650)"},
    {"qnn-path", 0, ALL, "DIR", set_text, AT(options.qnn_path),
     "the folder of libQnnHtp.so (default: $TENSORTAP_QNN_PATH)"},
    {"htp-performance-mode", 0, RUNNING, "MODE", set_text, AT(options.htp_performance_mode),
     "such as burst, high_performance, balanced or power_saver"},
    {"htp-graph-finalization-optimization-mode", 0, BUILDING, "N", set_index,
     AT(options.htp_graph_finalization_optimization_mode),
     "from 1, quick to prepare, to 3, quick to run"},
    {"vtcm-mb", 0, BUILDING, "N", set_index, AT(options.vtcm_mb),
     "the NPU's fast memory to use (default: all)"},
    {"hvx-threads", 0, BUILDING, "N", set_index, AT(options.hvx_threads),
     "the NPU's vector threads (default: the library's)"},
    {"max-context-mb", 0, BUILDING, "N", set_count, AT(options.max_context_mb),
     "cut the NPU's graphs at this much of weights (default 1024)"},
    {"overrides", 0, RUNNING | COMPILE, "FILE", set_text, AT(overrides),
     "exceptions to how the model is run, such as a fix from 'debug'"},
    {"no-fallback", 0, BUILDING, NULL, set_switch, AT(options.no_fallback),
     "fail rather than run a node on the CPU in the NPU's place"},
    {"no-workarounds", 0, BUILDING, NULL, set_switch, AT(options.no_workarounds),
     "give the NPU even what it is known to get wrong or crash on"},
    {"no-check", 0, BUILDING | QUANTIZE, NULL, set_switch, AT(options.no_check),
     "do not compare the NPU with the CPU, or mend what is wrong"},
    {"no-fusion", 0, BUILDING, NULL, set_switch, AT(options.no_fusion),
     "keep every node apart, so that every tensor can be seen"},
    {"check-rewrites", 0, RUN | TEST | DEBUG, NULL, set_switch, AT(options.check_rewrites),
     "evaluate both sides of each rewrite of the graph, and fail if they differ (slow)"},
    {"force-resize", 0, RUNNING, NULL, set_switch, AT(options.force_resize),
     "plan on every run"},
    {"json", 0, ALL, NULL, set_switch, AT(json),
     "print one JSON document"},
    {"help", 'h', ALL, NULL, set_switch, AT(help),
     "print this"},
    {"version", 0, 0, NULL, set_switch, AT(version),
     "print the version"},
};
// clang-format on

enum { FLAG_COUNT = sizeof flags / sizeof *flags, LONGEST_WORD = 64 };

_Static_assert(FLAG_COUNT <= sizeof(flag_set), "one entry each");

size_t edit_distance(const char *a, const char *b) {
    const size_t length = tap_min_size(strlen(b), LONGEST_WORD);
    size_t row[LONGEST_WORD + 1];
    for (size_t j = 0; j <= length; j++) {
        row[j] = j;
    }
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            const size_t by_gap = 1 + (row[j] < row[j - 1] ? row[j] : row[j - 1]);
            const size_t by_swap = diagonal + (*a != b[j - 1]);
            diagonal = row[j];
            row[j] = by_gap < by_swap ? by_gap : by_swap;
        }
    }
    return row[length];
}

// `word` starts with a dash, and may end with "=value".
static tap_status find_flag(const char *word, const flag **found) {
    const bool is_long = word[1] == '-';
    const int length = (int)strcspn(word, "=");
    char name[LONGEST_WORD];
    snprintf(name, sizeof name, "%.*s", length - 1 - is_long, word + 1 + is_long);
    for (char *c = name; (c = strchr(c, '_'));) {
        *c = '-';
    }
    const flag *nearest = flags;
    for (*found = flags; *found < flags + FLAG_COUNT; ++*found) {
        if (is_long ? strcmp(name, (*found)->name) == 0
                    : length == 2 && *name == (*found)->letter) {
            return NULL;
        }
        if (edit_distance(name, (*found)->name) < edit_distance(name, nearest->name)) {
            nearest = *found;
        }
    }
    return tap_fail(TAP_INVALID, "unknown flag '%.*s'; the nearest is --%s (see --help)", length,
                    word, nearest->name);
}

static tap_status parse_flag(int count, char **words, int *at, arguments *parsed, flag_set *used) {
    const flag *found = NULL;
    TAP_TRY(find_flag(words[*at], &found));
    used->has[found - flags] = true;
    const char *equals = strchr(words[*at], '=');
    if (!found->value && equals) {
        return tap_fail(TAP_INVALID, "--%s takes no value", found->name);
    }
    if (!found->value || equals) {
        return found->parse(found, equals ? equals + 1 : NULL, parsed);
    }
    if (++*at == count) {
        return tap_fail(TAP_INVALID, "--%s needs a value: %s", found->name, found->help);
    }
    return found->parse(found, words[*at], parsed);
}

tap_status parse_arguments(int count, char **words, arguments *parsed, flag_set *used) {
    *parsed = (arguments){
        .operands = calloc((size_t)count, sizeof *parsed->operands),
        .inputs = calloc((size_t)count, sizeof *parsed->inputs),
        .shapes = calloc((size_t)count, sizeof *parsed->shapes),
        .options = {.size = sizeof parsed->options,
                    .hide_qnn_output = true,
                    .transfer_observer.on_progress = print_transfer},
        .source = {.size = sizeof parsed->source},
        .runs = -1,
        .seconds = -1,
        .rtol = -1,
        .atol = -1,
        .max_error = -1,
    };
    TAP_CHECK_ALLOC(parsed->operands && parsed->inputs && parsed->shapes);
    parsed->source.items = parsed->inputs;
    bool takes_flags = true;
    for (int at = 1; at < count; at++) {
        if (takes_flags && strcmp(words[at], "--") == 0) {
            takes_flags = false;
        } else if (takes_flags && words[at][0] == '-' && words[at][1]) {
            TAP_TRY(parse_flag(count, words, &at, parsed, used));
        } else {
            parsed->operands[parsed->operand_count++] = words[at];
        }
    }
    return NULL;
}

void free_arguments(arguments *parsed) {
    free(parsed->operands);
    free(parsed->inputs);
    free(parsed->shapes);
    free(parsed->buckets.at);
    free(parsed->pads.at);
    free(parsed->fixed.at);
    free(parsed->carried.at);
}

tap_status check_flags(const flag_set *used, command_bit command, const char *name) {
    for (size_t i = 0; i < FLAG_COUNT; i++) {
        if (used->has[i] && !(flags[i].commands & command)) {
            return tap_fail(TAP_INVALID, "'%s' does not take --%s; see 'tensortap %s --help'", name,
                            flags[i].name, name);
        }
    }
    return NULL;
}

void print_flags(command_bit command) {
    for (const flag *f = flags; f < flags + FLAG_COUNT; f++) {
        if (f->commands & command) {
            const int width =
                printf("  %s%c%s--%s %s", f->letter ? "-" : " ", f->letter ? f->letter : ' ',
                       f->letter ? ", " : "  ", f->name, f->value ? f->value : "");
            printf("%*s%s\n", width < 26 ? 26 - width : 1, "", f->help);
        }
    }
}
