// Gives the CPU backend in FP16 the faults that $TENSORTAP_FAULTS lists, one to a line:
//
//     <kind> <strength from 0 to 1> <tensor>
//
// Linked with --wrap=tap_session_create, it spoils each such tensor as it is produced, unless an
// override has moved its node out of FP16, or the debugger taps the tensor that $TENSORTAP_CURE
// names. With $TENSORTAP_CURING_FLAG the faults are in FP32 too, and only that flag is a cure.

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tensortap/tensortap.h"

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
tap_status __real_tap_session_create(const tap_model *model, const tap_options *options,
                                     tap_session **session);
tap_status __wrap_tap_session_create(const tap_model *model, const tap_options *options,
                                     tap_session **session);
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

// The values in stored order, as rows of channels.
typedef struct victim {
    const float *right;
    size_t count;
    size_t channels;
    float rms;
    float largest;
    float strength;
} victim;

static float overflow(const victim *v, size_t i) {
    const float x = v->right[i];
    return fabsf(x) >= v->largest * (0.9F - 0.4F * v->strength) ? copysignf(65504, x) : x;
}

static float underflow(const victim *v, size_t i) {
    return fabsf(v->right[i]) < v->rms * (0.5F + v->strength) ? 0 : v->right[i];
}

static float saturation(const victim *v, size_t i) {
    const float limit = fminf(v->rms * (2 - v->strength), v->largest * 0.7F);
    return fmaxf(fminf(v->right[i], limit), -limit);
}

static float precision(const victim *v, size_t i) {
    const float step = v->rms * (0.25F + v->strength / 2);
    return rintf(v->right[i] / step) * step;
}

static float encoding(const victim *v, size_t i) {
    return v->strength < 0.5F ? v->right[i] * (1.2F + 2 * v->strength)
                              : v->right[i] + v->rms * v->strength;
}

// Channels-first data taken for channels-last; or, if that changes nothing, read backwards.
static float layout(const victim *v, size_t i) {
    const size_t rows = v->count / v->channels;
    return v->right[rows > 1 ? i % rows * v->channels + i / rows : v->count - 1 - i];
}

static float dead_input(const victim *v, size_t i) {
    return v->count > v->channels ? v->right[i % v->channels] : v->rms;
}

static float wrong_op(const victim *v, size_t i) {
    const float x = v->right[i];
    const float neighbour = v->right[(i + v->channels + 1) % v->count];
    return v->strength < 0.5F ? (x + neighbour) / 2 : fmaxf(x, neighbour);
}

static const struct {
    const char *kind;
    float (*spoil)(const victim *v, size_t i);
} faults[] = {
    {"overflow", overflow},     {"underflow", underflow}, {"saturation", saturation},
    {"precision", precision},   {"encoding", encoding},   {"layout", layout},
    {"dead-input", dead_input}, {"wrong-op", wrong_op},
};

// The line that names this tensor, or NULL.
static const char *find_line(const char *name) {
    const size_t length = strlen(name);
    for (const char *line = getenv("TENSORTAP_FAULTS"); line && *line;) {
        const char *end = line + strcspn(line, "\n");
        if ((size_t)(end - line) > length && end[-(ptrdiff_t)length - 1] == ' ' &&
            strncmp(end - length, name, length) == 0) {
            return line;
        }
        line = end + (*end != '\0');
    }
    return NULL;
}

static void spoil(const char *line, victim *v, float *spoilt) {
    const size_t length = strcspn(line, " ");
    double energy = 0;
    for (size_t i = 0; i < v->count; i++) {
        // An attention mask is no guide to the size of the values that matter.
        const float size = v->right[i] > -9000 ? fabsf(v->right[i]) : 0;
        energy += size * size;
        v->largest = fmaxf(v->largest, size);
    }
    v->rms = (float)sqrt(energy / (double)v->count);
    v->strength = strtof(line + length, NULL);
    for (size_t f = 0; f < sizeof faults / sizeof *faults; f++) {
        for (size_t i = 0; strncmp(line, faults[f].kind, length) == 0 && i < v->count; i++) {
            spoilt[i] = v->rms > 0 && v->right[i] > -9000 ? faults[f].spoil(v, i) : v->right[i];
        }
    }
}

static tap_status inject(const char *line, tap_tensor *tensor) {
    const tap_shape *shape = tap_tensor_shape(tensor);
    const tap_storage floats = {TAP_FLOAT32, tap_tensor_storage(tensor)->layout};
    const int axis = floats.layout == TAP_LAYOUT_CHANNELS_LAST ? 1 : shape->rank - 1;
    victim v = {.count = tap_tensor_count(tensor),
                .channels = axis < 0 ? 1 : (size_t)shape->dims[axis]};
    float *values = calloc(2 * v.count + 1, sizeof *values);
    tap_tensor *wide = NULL;
    tap_status status = tap_tensor_wrap(TAP_FLOAT32, shape, &floats, values, &wide);
    status = status ? status : tap_tensor_copy(tensor, wide);
    if (!status && values) {
        v.right = memcpy(values + v.count, values, v.count * sizeof *values);
        spoil(line, &v, values);
        status = tap_tensor_copy(wide, tensor);
    }
    tap_tensor_free(wide);
    free(values);
    return status;
}

static bool is_wanted_outside(const tap_observer *outer, const char *name) {
    return outer->on_tensor && (!outer->wants || outer->wants(outer->user, name));
}

static tap_status on_tensor(void *user, const tap_event *event) {
    const tap_observer *outer = user;
    const char *line = find_line(event->name);
    tap_status status = NULL;
    const char *cure = getenv("TENSORTAP_CURE");
    const bool is_cured = cure && is_wanted_outside(outer, cure);
    const bool is_prone =
        tap_tensor_storage(event->tensor)->dtype == TAP_FLOAT16 || getenv("TENSORTAP_CURING_FLAG");
    if (line && !is_cured && is_prone) {
        status = inject(line, (tap_tensor *)event->tensor);
    }
    return status || !is_wanted_outside(outer, event->name) ? status
                                                            : outer->on_tensor(outer->user, event);
}

static bool wants(void *user, const char *name) {
    return find_line(name) || is_wanted_outside(user, name);
}

static bool has_curing_flag(const tap_options *options) {
    const char *flag = getenv("TENSORTAP_CURING_FLAG");
    const bool is_reference = options->backend && strcmp(options->backend, "reference") == 0;
    return flag && (is_reference || (options->no_fusion && strcmp(flag, "--no-fusion") == 0));
}

tap_status __wrap_tap_session_create(const tap_model *model, const tap_options *options,
                                     tap_session **session) {
    if (has_curing_flag(options)) {
        return __real_tap_session_create(model, options, session);
    }
    // A worker has one session at a time.
    static tap_observer outer;
    tap_options faulty = *options;
    outer = options->observer;
    faulty.observer = (tap_observer){&outer, on_tensor, wants, .skips_helpers = true};
    return __real_tap_session_create(model, &faulty, session);
}
