#define TAP_DEFINES_STATUS
#include "base/status.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct tap_error {
    tap_code code;
    const char *message; // follows the struct in the same allocation
};

static struct tap_error out_of_memory = {TAP_OUT_OF_MEMORY, "out of memory"};

// Formats "<format>: <cause>", or the format alone if `cause` is NULL. Returns NULL on failure.
__attribute__((format(printf, 3, 0))) static tap_status
compose(tap_code code, const char *cause, const char *format, va_list arguments) {
    va_list measured;
    va_copy(measured, arguments);
    const int length = vsnprintf(NULL, 0, format, measured);
    va_end(measured);
    if (length < 0) {
        return NULL;
    }
    const size_t size = (size_t)length + (cause ? strlen(cause) + 2 : 0) + 1;
    struct tap_error *error = malloc(sizeof *error + size);
    if (!error) {
        return NULL;
    }
    char *message = (char *)(error + 1);
    vsnprintf(message, size, format, arguments);
    if (cause) {
        snprintf(message + length, size - (size_t)length, ": %s", cause);
    }
    *error = (struct tap_error){code, message};
    return error;
}

tap_status tap_fail(tap_code code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    tap_status status = compose(code, NULL, format, arguments);
    va_end(arguments);
    return status ? status : &out_of_memory;
}

tap_status tap_fail_errno(const char *format, ...) {
    const char *cause = strerror(errno);
    va_list arguments;
    va_start(arguments, format);
    tap_status status = compose(TAP_IO_FAILED, cause, format, arguments);
    va_end(arguments);
    return status ? status : &out_of_memory;
}

tap_status tap_out_of_memory(void) {
    return &out_of_memory;
}

tap_status tap_annotate(tap_status failure, const char *format, ...) {
    if (failure->code == TAP_DEVICE_FAILED) {
        return failure;
    }
    va_list arguments;
    va_start(arguments, format);
    tap_status status = compose(failure->code, failure->message, format, arguments);
    va_end(arguments);
    if (!status) {
        return failure;
    }
    tap_status_free(failure);
    return status;
}

bool tap_dismiss(tap_status *status, tap_code code) {
    if (!*status || (*status)->code != code) {
        return false;
    }
    tap_status_free(*status);
    *status = NULL;
    return true;
}

tap_status tap_status_create(tap_code code, const char *message) {
    return code == TAP_OK ? NULL : tap_fail(code, "%s", message);
}

tap_code tap_status_code(tap_status status) {
    return status ? status->code : TAP_OK;
}

const char *tap_status_message(tap_status status) {
    return status ? status->message : "no error";
}

void tap_status_free(tap_status status) {
    if (status != &out_of_memory) {
        free(status);
    }
}
