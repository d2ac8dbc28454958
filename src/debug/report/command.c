#include "debug/report/command.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "os/string.h"
#include "tensor/tensor.h"

#define SAFE_CHARACTERS                                                                            \
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"                               \
    "_-+=/.,:@%"

typedef struct flag {
    const char *name;
    const char *word;
    int number;
    bool is_set;
} flag;

void tap_write_word(FILE *out, const char *word) {
    if (*word && !word[strspn(word, SAFE_CHARACTERS)]) {
        fprintf(out, " %s", word);
        return;
    }
    fputs(" '", out);
    for (; *word; word++) {
        fprintf(out, *word == '\'' ? "'\\%c'" : "%c", *word);
    }
    fputc('\'', out);
}

static void write_flags(FILE *out, const flag *flags, size_t count) {
    for (const flag *f = flags; f < flags + count; f++) {
        if (f->word || f->number || f->is_set) {
            fprintf(out, " --%s", f->name);
        }
        if (f->word) {
            tap_write_word(out, f->word);
        } else if (f->number) {
            fprintf(out, " %d", f->number);
        }
    }
}

void tap_write_target_flags(FILE *out, const tap_options *options) {
    const flag flags[] = {
        {"device", options->device},
        {"backend", options->backend},
        {"soc", options->soc},
        {"isa", options->isa},
        {"precision", options->precision == TAP_FLOAT16 ? "fp16" : NULL},
        {"weights", options->weights ? tap_dtype_name(options->weights) : NULL},
        {"htp-graph-finalization-optimization-mode",
         .number = options->htp_graph_finalization_optimization_mode},
        {"vtcm-mb", .number = options->vtcm_mb},
        {"hvx-threads", .number = options->hvx_threads},
        {"no-workarounds", .is_set = options->no_workarounds},
        {"no-check", .is_set = options->no_check && !options->no_workarounds},
        {"no-fusion", .is_set = options->no_fusion},
    };
    write_flags(out, flags, TAP_COUNT_OF(flags));
    for (size_t i = 0; i < options->fixed_count; i++) {
        const tap_feed *fixed = &options->fixed[i];
        char *word = tap_tensor_count(fixed->tensor) == 1
                         ? tap_format("%s=%.17g", fixed->name, tap_real_at(fixed->tensor, 0))
                         : NULL;
        write_flags(out, &(flag){"fix", word}, 1);
        free(word);
    }
}

static void write_per_channel(FILE *out, const char *name, const float values[3]) {
    if (values[0] != 0 || values[1] != 0 || values[2] != 0) {
        fprintf(out, " --%s %g,%g,%g", name, (double)values[0], (double)values[1],
                (double)values[2]);
    }
}

void tap_write_input_flags(FILE *out, const tap_sample_source *source) {
    static const char *const layouts[] = {[TAP_IMAGE_NCHW] = "nchw", [TAP_IMAGE_NHWC] = "nhwc"};
    for (size_t i = 0; i < source->item_count; i++) {
        fputs(" -i", out);
        tap_write_word(out, source->items[i]);
    }
    const size_t layout = source->image_layout;
    const flag flags[] = {
        {"input-list", source->input_list},
        {"use-native-input-files", .is_set = source->use_native_input_files},
        {"shape", source->shapes},
        {"fit", source->image_fit == TAP_IMAGE_CROP ? "crop"
                : source->image_fit                 ? "letterbox"
                                                    : NULL},
        {"bgr", .is_set = source->is_bgr},
        {"layout", layout < TAP_COUNT_OF(layouts) ? layouts[layout] : NULL},
    };
    write_flags(out, flags, TAP_COUNT_OF(flags));
    write_per_channel(out, "mean", source->mean);
    write_per_channel(out, "std", source->deviation);
}
