// The linker sends the library's calls to the allocator through the wrappers here.

#include <stdatomic.h>

#include "support.h"

static atomic_size_t allocations;
static size_t doomed = SIZE_MAX; // the allocation that fails

// NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses): the linker sets the names.
#define WRAP(name, parameters, arguments)                                                          \
    void *__real_##name parameters;                                                                \
    void *__wrap_##name parameters;                                                                \
    void *__wrap_##name parameters {                                                               \
        return allocations++ == doomed ? NULL : __real_##name arguments;                           \
    }

WRAP(malloc, (size_t size), (size))
WRAP(calloc, (size_t count, size_t size), (count, size))
WRAP(realloc, (void *memory, size_t size), (memory, size))
WRAP(aligned_alloc, (size_t alignment, size_t size), (alignment, size))
// NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses)

static void check_steady(const char *name, const char *backend, const char *input,
                         tap_shape shape) {
    tap_model *model = load_model(name);
    tap_session *session = NULL;
    assert_ok(tap_session_create(model, &(tap_options){sizeof(tap_options), backend, .threads = 2},
                                 &session));
    tap_tensor *tensor = make_tensor(TAP_FLOAT32, shape, NULL);
    const tap_feed feed = {input, tensor};
    allocations = 0;
    assert_ok(tap_session_run(session, &feed, 1));
    assert_true(allocations > 0);
    allocations = 0;
    for (int i = 0; i < 3; i++) {
        assert_ok(tap_session_run(session, &feed, 1));
    }
    assert_int_equal(allocations, 0);
    tap_tensor_free(tensor);
    tap_session_free(session);
    tap_model_free(model);
}

static void a_run_at_known_shapes_allocates_nothing(void **state) {
    (void)state;
    check_steady("cnn", "cpu", "image", (tap_shape){4, {1, 3, 16, 16}});
    check_steady("cnn", "reference", "image", (tap_shape){4, {1, 3, 16, 16}});
    check_steady("staged", "cpu", "x", (tap_shape){2, {500, 8}});
}

static tap_status load_and_run(const tap_tensor *x) {
    tap_model *model = NULL;
    tap_session *session = NULL;
    tap_status status = tap_model_load(MODELS "/staged.onnx", &model);
    status = status ? status : tap_session_create(model, NULL, &session);
    status = status ? status : tap_session_run(session, &(tap_feed){"x", x}, 1);
    tap_session_free(session);
    tap_model_free(model);
    return status;
}

// LeakSanitizer supplies the other half of this test.
static void each_allocation_may_fail(void **state) {
    (void)state;
    tap_tensor *x = make_tensor(TAP_FLOAT32, (tap_shape){2, {3, 8}}, NULL);
    allocations = 0;
    assert_ok(load_and_run(x));
    const size_t count = allocations;
    size_t failures = 0;
    for (doomed = 0; doomed < count; doomed++) {
        allocations = 0;
        tap_status status = load_and_run(x);
        if (status) {
            assert_fails(status, TAP_OUT_OF_MEMORY, "out of memory");
            failures++;
        }
    }
    doomed = SIZE_MAX;
    assert_true(failures > count / 2);
    tap_tensor_free(x);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_run_at_known_shapes_allocates_nothing),
        cmocka_unit_test(each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
