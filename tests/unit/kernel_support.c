#include "kernel_support.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "emulated/kernels.h"

// The fence is a whole number of pages of any size that Linux uses.
enum { SLOTS = 160, SLOT_BYTES = 1 << 20, FENCE_BYTES = 1 << 16, GUARD_BYTES = 64 };

typedef struct slot {
    uint8_t *fence;
    uint8_t *start;
    size_t bytes;
} slot;

static slot slots[SLOTS];
static size_t slots_in_use;
static tap_kernels kernels;
static char case_name[200];

static int give_kernels(void **state) {
    *state = &kernels;
    return 0;
}

static int run_on(const char *name, tap_kernels chosen, const struct CMUnitTest *tests,
                  size_t count) {
    kernels = chosen;
    print_message("Instruction set: %s\n", name);
    return _cmocka_run_group_tests(name, tests, count, give_kernels, NULL);
}

int run_on_every_isa(const struct CMUnitTest *tests, size_t count) {
    int failures = 0;
    for (size_t i = 0; tap_isa_name(i); i++) {
        tap_isa isa = {0};
        assert_ok(tap_isa_choose(tap_isa_name(i), &isa));
        failures += run_on(isa.name, tap_kernels_for(isa.features), tests, count);
    }
#if defined(__x86_64__)
    failures += run_on("avxvnni, emulated", emulated_avxvnni(), tests, count);
    failures += run_on("avx512vnni, emulated", emulated_avx512vnni(), tests, count);
#endif
    return failures;
}

static void *take_slot(size_t bytes, size_t spare) {
    assert_true(slots_in_use < SLOTS && GUARD_BYTES + bytes + spare <= SLOT_BYTES);
    slot *own = &slots[slots_in_use++];
    if (!own->fence) {
        uint8_t *memory = mmap(NULL, SLOT_BYTES + FENCE_BYTES, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        assert_true(memory != MAP_FAILED);
        own->fence = memory + SLOT_BYTES;
        assert_int_equal(mprotect(own->fence, FENCE_BYTES, PROT_NONE), 0);
    }
    own->start = own->fence - spare - bytes;
    own->bytes = bytes;
    memset(own->start - GUARD_BYTES, UNTOUCHED, GUARD_BYTES + bytes + spare);
    return own->start;
}

void *input_bytes(size_t count) {
    return take_slot(count, 0);
}

float *input_floats(const float *values, size_t count) {
    return memcpy(input_bytes(count * sizeof *values), values, count * sizeof *values);
}

float *random_floats(size_t count) {
    float *values = input_bytes(count * sizeof *values);
    for (size_t i = 0; i < count; i++) {
        values[i] = random_float();
    }
    return values;
}

void *output_bytes(size_t count) {
    return take_slot(count, GUARD_BYTES);
}

float *output_floats(size_t count) {
    return output_bytes(count * sizeof(float));
}

static void assert_bytes_untouched(const void *bytes, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (((const uint8_t *)bytes)[i] != UNTOUCHED) {
            slots_in_use = 0;
            fail_msg("%s: a byte outside the result was written", case_name);
        }
    }
}

void release_buffers(void) {
    while (slots_in_use) {
        const slot *own = &slots[--slots_in_use];
        const uint8_t *end = own->start + own->bytes;
        assert_bytes_untouched(own->start - GUARD_BYTES, GUARD_BYTES);
        assert_bytes_untouched(end, (size_t)(own->fence - end));
    }
}

int32_t random_int(int32_t low, int32_t high) {
    return low + (int32_t)((random_float() + 1.0) / 2 * (high - low + 1));
}

bool random_bool(void) {
    return random_float() < 0;
}

double clamp(double x, double low, double high) {
    return isnan(x) ? x : fmin(fmax(x, low), high);
}

tap_kernel_epilogue random_finish(size_t columns, float *y, size_t extent, const float **residual) {
    tap_kernel_epilogue finish = {.low = -INFINITY, .high = INFINITY};
    finish.bias = random_bool() ? random_floats(columns) : NULL;
    *residual = random_bool() ? random_floats(extent) : NULL;
    finish.residual = *residual;
    if (*residual && random_bool()) {
        finish.residual = memcpy(y, *residual, extent * sizeof *y);
    }
    if (random_int(0, 3) == 0) {
        finish.low = -1;
        finish.high = 1.5F;
    }
    return finish;
}

double finished(double sum, const tap_kernel_epilogue *finish, const float *residual, size_t column,
                size_t offset) {
    sum += finish->bias ? finish->bias[column] : 0;
    sum += residual ? residual[offset] : 0;
    return clamp(sum, finish->low, finish->high);
}

void describe_case(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(case_name, sizeof case_name, format, arguments);
    va_end(arguments);
}

void assert_near(float actual, double expected, double relative, double absolute) {
    if (actual == (float)expected || (isnan(actual) && isnan(expected))) {
        return;
    }
    if (isinf(expected) || !(fabs(actual - expected) <= absolute + relative * fabs(expected))) {
        slots_in_use = 0;
        fail_msg("%s: got %.9g, expected %.9g", case_name, actual, expected);
    }
}

void assert_left_alone(const float *y, const tap_kernel_epilogue *finish, const float *residual,
                       size_t offset) {
    if (finish->residual == y) {
        assert_near(y[offset], residual[offset], 0, 0);
    } else {
        assert_untouched(y + offset);
    }
}

void assert_untouched(const float *element) {
    assert_bytes_untouched(element, sizeof *element);
}
