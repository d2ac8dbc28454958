#include "backends/qnn/runtime/soc.h"

#include <stdio.h>
#include <string.h>

#include "base/numbers.h"
#include "os/string.h"

static const tap_soc socs[] = {
    {"SM8350", 30, false, 4},  {"SM8450", 36, true, 8},   {"SM8475", 42, true, 8},
    {"SM8550", 43, true, 8},   {"SM8635", 68, false, 8},  {"SM8650", 57, true, 8},
    {"SM8750", 69, true, 8},   {"SM8845", 97, true, 8},   {"SM8850", 87, true, 8},
    {"SC8380XP", 60, true, 8}, {"SC8480XP", 88, true, 8},
};

tap_status tap_soc_find(const char *text, const tap_soc **soc) {
    char known[256] = "";
    for (size_t i = 0; i < TAP_COUNT_OF(socs); i++) {
        char id[16];
        snprintf(id, sizeof id, "%u", socs[i].id);
        if (tap_equal_ignoring_case(text, socs[i].name) || strcmp(text, id) == 0) {
            *soc = &socs[i];
            return NULL;
        }
        const size_t used = strlen(known);
        snprintf(known + used, sizeof known - used, "%s%s (%s)", i ? ", " : "", socs[i].name, id);
    }
    return tap_fail(TAP_INVALID, "unknown SoC '%s'; choose one of %s", text, known);
}

tap_status tap_soc_find_id(uint32_t id, const tap_soc **soc) {
    char text[16];
    snprintf(text, sizeof text, "%u", id);
    return tap_soc_find(text, soc);
}
