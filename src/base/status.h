// Making failures and passing them up. A failure gains context on the way, outermost first.

#ifndef TAP_BASE_STATUS_H
#define TAP_BASE_STATUS_H

#include "tensortap/tensortap.h"

#define TAP_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#define TAP_FAILURE TAP_MUST_USE __attribute__((returns_nonnull))

TAP_FAILURE TAP_PRINTF(2) tap_status tap_fail(tap_code code, const char *format, ...);
// A TAP_IO_FAILED that ends with the description of errno.
TAP_FAILURE TAP_PRINTF(1) tap_status tap_fail_errno(const char *format, ...);
// Allocates nothing.
TAP_FAILURE tap_status tap_out_of_memory(void);
// Consumes `failure`, and returns it with "<context>: " in front of its message. A device's failure
// stays as it is, since to name the node or file at hand would be to blame it.
TAP_FAILURE TAP_PRINTF(2) tap_status tap_annotate(tap_status failure, const char *format, ...);

// If the status has this code, frees it, makes it a success and returns true.
bool tap_dismiss(tap_status *status, tap_code code);

// The static analyser ignores returns_nonnull, and would follow each failure as if it had passed.
#if defined(__clang_analyzer__) && !defined(TAP_DEFINES_STATUS)
#define TAP_NOT_NULL(call)                                                                         \
    __extension__({                                                                                \
        tap_status made_ = (call);                                                                 \
        if (!made_) {                                                                              \
            __builtin_unreachable();                                                               \
        }                                                                                          \
        made_;                                                                                     \
    })
#define tap_fail(...) TAP_NOT_NULL(tap_fail(__VA_ARGS__))
#define tap_fail_errno(...) TAP_NOT_NULL(tap_fail_errno(__VA_ARGS__))
#define tap_out_of_memory() TAP_NOT_NULL(tap_out_of_memory())
#define tap_annotate(...) TAP_NOT_NULL(tap_annotate(__VA_ARGS__))
#endif

// Returns the status if it is a failure.
#define TAP_TRY(expression)                                                                        \
    do {                                                                                           \
        tap_status failure_ = (expression);                                                        \
        if (failure_) {                                                                            \
            return failure_;                                                                       \
        }                                                                                          \
    } while (0)

// The same, adding context.
#define TAP_TRY_IN(expression, ...)                                                                \
    do {                                                                                           \
        tap_status failure_ = (expression);                                                        \
        if (failure_) {                                                                            \
            return tap_annotate(failure_, __VA_ARGS__);                                            \
        }                                                                                          \
    } while (0)

// Returns TAP_INVALID unless the condition holds.
#define TAP_REQUIRE(condition, ...)                                                                \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            return tap_fail(TAP_INVALID, __VA_ARGS__);                                             \
        }                                                                                          \
    } while (0)

// Returns TAP_OUT_OF_MEMORY if an allocation gave NULL.
#define TAP_CHECK_ALLOC(pointer)                                                                   \
    do {                                                                                           \
        if (!(pointer)) {                                                                          \
            return tap_out_of_memory();                                                            \
        }                                                                                          \
    } while (0)

#endif
