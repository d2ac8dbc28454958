#include "flag_values.h"

#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "os/string.h"

static void *field_of(const flag *self, arguments *parsed) {
    return (char *)parsed + self->offset;
}

static tap_status bad_value(const flag *self, const char *text, const char *wanted) {
    return tap_fail(TAP_INVALID, "--%s takes %s, not '%s'", self->name, wanted, text);
}

tap_status set_switch(const flag *self, const char *text, arguments *parsed) {
    (void)text;
    *(bool *)field_of(self, parsed) = true;
    return NULL;
}

tap_status set_text(const flag *self, const char *text, arguments *parsed) {
    *(const char **)field_of(self, parsed) = text;
    return NULL;
}

static tap_status set_integer(const flag *self, const char *text, long least, arguments *parsed) {
    char *end = NULL;
    const long value = strtol(text, &end, 10);
    if (end == text || *end || value < least || value > INT_MAX) {
        return bad_value(self, text, least ? "a whole number from 1" : "a whole number from 0");
    }
    *(int *)field_of(self, parsed) = (int)value;
    return NULL;
}

tap_status set_index(const flag *self, const char *text, arguments *parsed) {
    return set_integer(self, text, 0, parsed);
}

tap_status set_count(const flag *self, const char *text, arguments *parsed) {
    return set_integer(self, text, 1, parsed);
}

tap_status set_real(const flag *self, const char *text, arguments *parsed) {
    char *end = NULL;
    const double value = strtod(text, &end);
    if (end == text || *end || !isfinite(value) || value < 0) {
        return bad_value(self, text, "a number from 0, such as 1e-3");
    }
    *(double *)field_of(self, parsed) = value;
    return NULL;
}

tap_status set_positive(const flag *self, const char *text, arguments *parsed) {
    tap_status status = set_real(self, text, parsed);
    const bool is_bad = tap_dismiss(&status, TAP_INVALID) || *(double *)field_of(self, parsed) == 0;
    return is_bad ? bad_value(self, text, "a number above 0") : NULL;
}

// In the options a share of 0 is none, so the least above it stands for that.
tap_status set_share(const flag *self, const char *text, arguments *parsed) {
    double *share = field_of(self, parsed);
    tap_status status = set_real(self, text, parsed);
    if (tap_dismiss(&status, TAP_INVALID) || *share > 1) {
        return bad_value(self, text, "a share from 0 to 1, such as 0.25");
    }
    *share = fmax(*share, DBL_MIN);
    return NULL;
}

tap_status set_activations(const flag *self, const char *text, arguments *parsed) {
    parsed->quantizing.activations = strcmp(text, "8") == 0 ? 8 : strcmp(text, "16") == 0 ? 16 : 0;
    return parsed->quantizing.activations || tap_equal_ignoring_case(text, "mixed")
               ? NULL
               : bad_value(self, text, "8, 16 or mixed");
}

tap_status set_per_channel(const flag *self, const char *text, arguments *parsed) {
    float *values = field_of(self, parsed);
    const char *rest = text;
    for (int i = 0; i < 3; i++) {
        char *end = NULL;
        values[i] = strtof(rest, &end);
        const bool is_single = end != rest && !*end && rest == text;
        if (end == rest || !isfinite(values[i]) || (!is_single && *end != (i < 2 ? ',' : '\0'))) {
            return bad_value(self, text, "one number, or three such as 0.485,0.456,0.406");
        }
        rest = is_single ? text : end + 1;
    }
    return NULL;
}

// For a flag that takes one of two words.
static tap_status choose(const flag *self, const char *text, const char *first, const char *second,
                         bool *is_first) {
    *is_first = tap_equal_ignoring_case(text, first);
    if (!*is_first && !tap_equal_ignoring_case(text, second)) {
        return tap_fail(TAP_INVALID, "--%s takes %s or %s, not '%s'", self->name, first, second,
                        text);
    }
    return NULL;
}

tap_status set_precision(const flag *self, const char *text, arguments *parsed) {
    bool is_single = false;
    TAP_TRY(choose(self, text, "fp32", "fp16", &is_single));
    parsed->options.precision = is_single ? TAP_FLOAT32 : TAP_FLOAT16;
    return NULL;
}

tap_status set_weights(const flag *self, const char *text, arguments *parsed) {
    bool is_int8 = false;
    TAP_TRY(choose(self, text, "int8", "int4", &is_int8));
    parsed->options.weights = is_int8 ? TAP_INT8 : TAP_INT4;
    return NULL;
}

tap_status set_layout(const flag *self, const char *text, arguments *parsed) {
    bool is_nchw = false;
    TAP_TRY(choose(self, text, "nchw", "nhwc", &is_nchw));
    parsed->source.image_layout = is_nchw ? TAP_IMAGE_NCHW : TAP_IMAGE_NHWC;
    return NULL;
}

tap_status set_output_format(const flag *self, const char *text, arguments *parsed) {
    bool is_npy = false;
    TAP_TRY(choose(self, text, "npy", "qnn-net-run", &is_npy));
    parsed->writes_as_net_run = !is_npy;
    return NULL;
}

tap_status add_input(const flag *self, const char *text, arguments *parsed) {
    (void)self;
    parsed->inputs[parsed->source.item_count++] = text;
    return NULL;
}

tap_status add_shapes(const flag *self, const char *text, arguments *parsed) {
    (void)self;
    parsed->shapes[parsed->shape_count++] = parsed->source.shapes = text;
    return NULL;
}

tap_status set_fit(const flag *self, const char *text, arguments *parsed) {
    bool is_crop = false;
    if (!tap_equal_ignoring_case(text, "stretch")) {
        TAP_TRY(choose(self, text, "crop", "letterbox", &is_crop));
        parsed->source.image_fit = is_crop ? TAP_IMAGE_CROP : TAP_IMAGE_LETTERBOX;
    }
    return NULL;
}

tap_status add_pair(const flag *self, const char *text, arguments *parsed) {
    word_list *list = field_of(self, parsed);
    if (!strchr(text, '=')) {
        return bad_value(self, text, self->value);
    }
    const char **grown = realloc((void *)list->at, (list->count + 1) * sizeof *grown);
    TAP_CHECK_ALLOC(grown);
    grown[list->count++] = text;
    list->at = grown;
    return NULL;
}
