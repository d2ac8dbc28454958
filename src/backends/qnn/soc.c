#include "backends/qnn/soc.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/numbers.h"

static const tap_soc socs[] = {
    {"SM8350", 30, false}, {"SM8450", 36, true},   {"SM8475", 42, true},   {"SM8550", 43, true},
    {"SM8635", 68, false}, {"SM8650", 57, true},   {"SM8750", 69, true},   {"SM8845", 97, true},
    {"SM8850", 87, true},  {"SC8380XP", 60, true}, {"SC8480XP", 88, true},
};

tap_status tap_soc_find(const char *text, const tap_soc **soc) {
    char known[256] = "";
    for (size_t i = 0; i < TAP_COUNT_OF(socs); i++) {
        char id[16];
        snprintf(id, sizeof id, "%u", socs[i].id);
        if (strcasecmp(text, socs[i].name) == 0 || strcmp(text, id) == 0) {
            *soc = &socs[i];
            return NULL;
        }
        const size_t used = strlen(known);
        snprintf(known + used, sizeof known - used, "%s%s (%s)", i ? ", " : "", socs[i].name, id);
    }
    return tap_fail(TAP_INVALID, "unknown SoC '%s'; choose one of %s", text, known);
}
