#include "settings.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "os/file.h"
#include "os/string.h"
#include "print.h"

static void *own(settings *s, void *memory) {
    s->owned[s->owned_count++] = memory;
    return memory;
}

// Splits NAME=VALUE at its last sign. The name is NULL if memory runs out.
static const char *name_of(settings *s, const char *pair, const char **value) {
    *value = strrchr(pair, '=') + 1;
    return own(s, tap_format("%.*s", (int)(*value - 1 - pair), pair));
}

// Reads numbers with commas between them. Sets `count` to 0 if the text is anything else.
static tap_status read_numbers(settings *s, const char *text, double **numbers, size_t *count) {
    *numbers = own(s, calloc(strlen(text) + 1, sizeof **numbers));
    TAP_CHECK_ALLOC(*numbers);
    **numbers = tap_equal_ignoring_case(text, "true");
    *count = **numbers != 0 || tap_equal_ignoring_case(text, "false");
    for (char *end = NULL; !*count || (end && *end); text = end + 1) {
        (*numbers)[(*count)++] = strtod(text, &end);
        end += end == text ? 0 : strspn(end, " ");
        if (end == text || (*end && *end != ',')) {
            *count = 0;
            break;
        }
    }
    return NULL;
}

static tap_status read_bucket(settings *s, const char *pair, tap_bucket *bucket) {
    const char *text = NULL;
    double *numbers = NULL;
    bucket->dimension = name_of(s, pair, &text);
    TAP_TRY(read_numbers(s, text, &numbers, &bucket->sizes.count));
    int64_t *sizes = own(s, calloc(bucket->sizes.count + 1, sizeof *sizes));
    TAP_CHECK_ALLOC(bucket->dimension && sizes);
    bool are_sizes = bucket->sizes.count;
    for (size_t i = 0; are_sizes && i < bucket->sizes.count; i++) {
        sizes[i] = numbers[i] >= 1 && numbers[i] <= INT32_MAX ? (int64_t)numbers[i] : 0;
        are_sizes = sizes[i] && (double)sizes[i] == numbers[i];
    }
    TAP_REQUIRE(are_sizes, "--buckets takes sizes from 1, such as length=16,32,64, not '%s'", pair);
    bucket->sizes.at = sizes;
    return NULL;
}

static tap_status read_pad(settings *s, const char *pair, tap_pad *pad) {
    const char *text = NULL;
    double *numbers = NULL;
    size_t count = 0;
    pad->input = name_of(s, pair, &text);
    TAP_CHECK_ALLOC(pad->input);
    TAP_TRY(read_numbers(s, text, &numbers, &count));
    TAP_REQUIRE(count == 1, "--pad takes one number, such as mask=0, not '%s'", pair);
    pad->value = *numbers;
    return NULL;
}

// A size that neither the model nor --shape gives is 1.
static tap_status shape_of(const tap_model *model, const arguments *given, size_t input,
                           tap_shape *shape) {
    tap_shape *shapes = calloc(tap_model_input_count(model), sizeof *shapes);
    TAP_CHECK_ALLOC(shapes);
    tap_status status = tap_parse_shapes(model, given->source.shapes, shapes);
    *shape = shapes[input];
    free(shapes);
    shape->rank = shape->rank < 0 ? 0 : shape->rank;
    for (int axis = 0; axis < shape->rank; axis++) {
        shape->dims[axis] = shape->dims[axis] < 0 ? 1 : shape->dims[axis];
    }
    return status;
}

static tap_status tensor_from_file(const tap_model *model, const arguments *given, const char *pair,
                                   tap_tensor **tensor) {
    tap_sample_source source = given->source;
    source.items = &pair;
    source.item_count = 1;
    source.input_list = NULL;
    tap_samples *samples = NULL;
    const tap_sample *sample = NULL;
    tap_status status = tap_samples_create(model, &source, &samples);
    status = status ? status : tap_samples_read(samples, 0, &sample);
    status = status ? status : tap_tensor_create_plain(sample->feeds[0].tensor, tensor);
    tap_samples_free(samples);
    return status;
}

// One number fills the shape, and several are its elements.
static tap_status tensor_from_numbers(const tap_port *port, tap_shape shape, double *numbers,
                                      size_t count, tap_tensor **tensor) {
    static const int64_t repeated[TAP_MAX_RANK] = {0};
    if (count > 1 && (port->shape.rank < 0 || (port->shape.rank == 1 && port->shape.dims[0] < 0))) {
        shape = (tap_shape){1, {(int64_t)count}};
    }
    tap_tensor *given = NULL;
    TAP_TRY(tap_tensor_create(port->dtype ? port->dtype : TAP_FLOAT32, &shape, tensor));
    TAP_REQUIRE(count == 1 || count == tap_tensor_count(*tensor),
                "it has shape %s, and %zu numbers were given", tap_shape_text(&shape).chars, count);
    TAP_TRY(tap_tensor_wrap(TAP_FLOAT64, &shape,
                            &(tap_storage){TAP_FLOAT64, .strides = count == 1 ? repeated : NULL},
                            numbers, &given));
    tap_status status = tap_tensor_copy(given, *tensor);
    tap_tensor_free(given);
    const bool is_real = !port->dtype || strstr(tap_dtype_name(port->dtype), "float");
    for (size_t i = 0; !status && !is_real && i < count; i++) {
        TAP_REQUIRE(numbers[i] == trunc(numbers[i]), "it is %s, which %g is not",
                    tap_dtype_name(port->dtype), numbers[i]);
    }
    return status;
}

static tap_status read_fixed(settings *s, const tap_model *model, const arguments *given,
                             const char *pair) {
    const char *text = NULL;
    const char *name = name_of(s, pair, &text);
    double *numbers = NULL;
    size_t count = 0;
    size_t input = 0;
    tap_shape shape;
    TAP_CHECK_ALLOC(name);
    TAP_TRY(tap_model_find_input(model, name, &input));
    TAP_TRY(read_numbers(s, text, &numbers, &count));
    TAP_REQUIRE(count || (tap_file_exists(text) && !tap_is_folder(text)),
                "its value is neither numbers nor a file");
    TAP_TRY(shape_of(model, given, input, &shape));
    tap_tensor *value = NULL;
    tap_status status =
        count ? tensor_from_numbers(tap_model_input(model, input), shape, numbers, count, &value)
              : tensor_from_file(model, given, pair, &value);
    s->defaults[s->default_count++] = (tap_feed){name, value};
    return status;
}

static tap_status read_carry(settings *s, const tap_model *model, const arguments *given,
                             const char *pair) {
    carry *c = &s->carries[s->carry_count++];
    const char *output = name_of(s, pair, &c->input);
    TAP_CHECK_ALLOC(output);
    while (tap_model_output(model, c->output) &&
           strcmp(tap_model_output(model, c->output)->name, output) != 0) {
        c->output++;
    }
    TAP_REQUIRE(tap_model_output(model, c->output),
                "the model has no output '%s'; 'tensortap inspect' lists them", output);
    size_t input = 0;
    tap_shape shape;
    tap_tensor *zeros = NULL;
    TAP_TRY(tap_model_find_input(model, c->input, &input));
    TAP_TRY(shape_of(model, given, input, &shape));
    const tap_port *port = tap_model_input(model, input);
    TAP_TRY(port->default_value
                ? tap_tensor_create_plain(port->default_value, &zeros)
                : tap_tensor_create(port->dtype ? port->dtype : TAP_FLOAT32, &shape, &zeros));
    s->defaults[s->default_count++] = (tap_feed){c->input, zeros};
    return NULL;
}

tap_status read_settings(const tap_model *model, const arguments *given, settings *made) {
    const size_t count =
        given->buckets.count + given->pads.count + given->fixed.count + given->carried.count + 1;
    *made = (settings){given->options,
                       calloc(count, sizeof(carry)),
                       .defaults = calloc(count, sizeof(tap_feed)),
                       .buckets = calloc(count, sizeof(tap_bucket)),
                       .pads = calloc(count, sizeof(tap_pad)),
                       .owned = (void **)calloc(3 * count, sizeof(void *))};
    TAP_CHECK_ALLOC(made->carries && made->defaults && made->buckets && made->pads && made->owned);
    tap_options *options = &made->options;
    options->buckets = made->buckets;
    options->pads = made->pads;
    options->fixed = made->defaults;
    for (size_t i = 0; i < given->buckets.count; options->bucket_count = ++i) {
        TAP_TRY(read_bucket(made, given->buckets.at[i], &made->buckets[i]));
    }
    for (size_t i = 0; i < given->pads.count; options->pad_count = ++i) {
        TAP_TRY(read_pad(made, given->pads.at[i], &made->pads[i]));
    }
    for (size_t i = 0; i < given->fixed.count; options->fixed_count = ++i) {
        TAP_TRY_IN(read_fixed(made, model, given, given->fixed.at[i]), "--fix %s",
                   given->fixed.at[i]);
    }
    for (size_t i = 0; i < given->carried.count; i++) {
        TAP_TRY_IN(read_carry(made, model, given, given->carried.at[i]), "--carry %s",
                   given->carried.at[i]);
    }
    return NULL;
}

void free_settings(settings *s) {
    for (size_t i = 0; i < s->default_count; i++) {
        tap_tensor_free((tap_tensor *)s->defaults[i].tensor);
    }
    for (size_t i = 0; i < s->carry_count; i++) {
        tap_tensor_free(s->carries[i].state);
    }
    for (size_t i = 0; i < s->owned_count; i++) {
        free(s->owned[i]);
    }
    free(s->carries);
    free(s->defaults);
    free(s->buckets);
    free(s->pads);
    free((void *)s->owned);
}

void warn_of_idle_flags(const tap_model *model, const arguments *given, const char *backend) {
    tap_options options = given->options;
    options.backend = backend;
    const bool is_npu = strcmp(backend, "qnn") == 0;
    const double share = options.weights && !tap_model_compilation(model)
                             ? tap_model_quantized_share(model, &options)
                             : 1;
    if (share < 0.5) {
        say(stderr,
            "tensortap: --weights had %s effect: this backend quantises %.0f%% of the model's "
            "weights; 'tensortap quantize' does them all\n",
            share > 0 ? "little" : "no", 100 * share);
    }
    const struct {
        bool is_idle;
        const char *flag;
        const char *reason;
    } flags[] = {
        {options.no_workarounds && !is_npu, "no-workarounds", "only the NPU has any"},
        {options.no_check && !is_npu, "no-check", "only the NPU is checked"},
        {options.max_context_mb && !is_npu, "max-context-mb", "only the NPU has contexts"},
        {options.qnn_path && !is_npu, "qnn-path", "the backend is not qnn"},
        {given->source.use_native_input_files && !given->source.item_count &&
             !given->source.input_list,
         "use-native-input-files", "no files were given"},
        {given->runs > 0 && given->seconds >= 0, "seconds", "--runs was given too"},
        {given->max_error >= 0 && (given->rtol >= 0 || given->atol >= 0),
         given->rtol >= 0 ? "rtol" : "atol", "--max-error takes its place"},
    };
    for (size_t i = 0; i < sizeof flags / sizeof *flags; i++) {
        if (flags[i].is_idle) {
            say(stderr, "tensortap: --%s had no effect, since %s\n", flags[i].flag,
                flags[i].reason);
        }
    }
}
