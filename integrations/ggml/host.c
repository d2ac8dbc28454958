#include "host.h"

#include <stdarg.h>
#include <stdio.h>

#define REBUILD "build the plug-in with 'make ggml LLAMA_CPP=<the source of this llama.cpp>'"

bool succeeded(const char *subject, tap_status status) {
    if (!status) {
        return true;
    }
    LOG(ERROR, "%s: %s", subject, tap_status_message(status));
    tap_status_free(status);
    return false;
}

static bool is_known_version(const char *version) {
    static const char *const known[] = {HOST_VERSIONS};
    for (size_t i = 0; i < TAP_COUNT_OF(known); i++) {
        if (strcmp(version, known[i]) == 0) {
            return true;
        }
    }
    return false;
}

#define NAMED(op)                                                                                  \
    { GGML_OP_##op, #op }

tap_status host_check(void) {
    if (!is_known_version(ggml_version())) {
        return tap_fail(TAP_UNSUPPORTED,
                        "it was built for ggml %s, but this program has %s; " REBUILD,
                        BUILT_VERSION, ggml_version());
    }
    if (ggml_tensor_overhead() < sizeof(struct ggml_tensor) ||
        ggml_tensor_overhead() - sizeof(struct ggml_tensor) > 64) {
        return tap_fail(TAP_UNSUPPORTED,
                        "this program's ggml has tensors of another size; " REBUILD);
    }
    // Ops are added between versions, and in the middle of the list. These are in its order, so the
    // first that has moved is found before a number that the host may lack.
    static const struct {
        enum ggml_op op;
        const char *name;
    } ops[] = {NAMED(DUP),      NAMED(ADD),      NAMED(MUL),  NAMED(RMS_NORM),
               NAMED(MUL_MAT),  NAMED(SCALE),    NAMED(CPY),  NAMED(TRANSPOSE),
               NAMED(SET_ROWS), NAMED(SOFT_MAX), NAMED(ROPE), NAMED(FLASH_ATTN_EXT),
               NAMED(UNARY),    NAMED(GLU)};
    for (size_t i = 0; i < TAP_COUNT_OF(ops); i++) {
        if (strcmp(ggml_op_name(ops[i].op), ops[i].name) != 0) {
            return tap_fail(TAP_UNSUPPORTED, "op %d is %s in this program's ggml, not %s; " REBUILD,
                            (int)ops[i].op, ggml_op_name(ops[i].op), ops[i].name);
        }
    }
    return NULL;
}

const char *host_setting(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}
