#include "backends/qnn/runtime/soc.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "os/string.h"

// The figures are those of the graphs that QAIRT 2.51 builds for each id.
static const tap_soc socs[] = {
    {"SM8350", 30, 68, 4, false},   {"SM8350P", 30, 68, 4, false},  {"SM7350", 32, 68, 2, false},
    {"SM8325", 34, 68, 4, false},   {"SM7325", 35, 68, 2, false},   {"SC8280X", 37, 68, 4, false},
    {"SM7315", 38, 68, 2, false},   {"SA8295", 39, 68, 8, false},   {"SA8540", 62, 68, 8, false},
    {"AIC100", 63, 68, 8, false},   {"QCS6490", 93, 68, 2, false},  {"QCM6490", 93, 68, 2, false},
    {"SM8450", 36, 69, 8, true},    {"SM7450", 41, 69, 2, true},    {"SM8475", 42, 69, 8, true},
    {"SXR2230P", 53, 69, 8, true},  {"SM7475", 54, 69, 4, false},   {"SM8550", 43, 73, 8, true},
    {"SXR1230P", 45, 73, 2, false}, {"SAR2130P", 46, 73, 2, false}, {"SSG2115P", 46, 73, 2, false},
    {"SM6450", 50, 73, 2, false},   {"SA8255", 52, 73, 8, true},    {"SA8630", 52, 73, 8, true},
    {"SA8650", 52, 73, 8, true},    {"SA8775", 52, 73, 8, true},    {"SAR1130P", 58, 73, 2, false},
    {"SSG2125P", 58, 73, 2, false}, {"SC8380XP", 60, 73, 8, true},  {"SM7435", 61, 73, 2, false},
    {"SM7550", 64, 73, 2, false},   {"QCS8550", 66, 73, 8, true},   {"SM8635", 68, 73, 4, false},
    {"SM7675", 70, 73, 4, false},   {"SM7635", 73, 73, 2, false},   {"SM6650", 74, 73, 2, false},
    {"SM6475", 76, 73, 2, false},   {"QCS9075", 77, 73, 8, true},   {"QCS9100", 77, 73, 8, true},
    {"QCM6690", 78, 73, 2, false},  {"QCS6690", 78, 73, 2, false},  {"SM8735", 85, 73, 8, false},
    {"SM7750", 86, 73, 4, false},   {"SM8650", 57, 75, 8, true},    {"SA7255", 67, 75, 8, true},
    {"SA8610", 67, 75, 8, true},    {"SA8620", 67, 75, 8, true},    {"SA8620P", 67, 75, 8, true},
    {"QCS8275", 82, 75, 8, true},   {"QCS8300", 82, 75, 8, true},   {"QCS8625", 90, 75, 8, true},
    {"SM8750", 69, 79, 8, true},    {"SXR2330P", 75, 79, 8, true},  {"SA8797", 72, 81, 16, true},
    {"SM8850", 87, 81, 8, true},    {"SC8480XP", 88, 81, 8, true},  {"SAR2230P", 95, 81, 4, false},
    {"SW6100", 96, 81, 4, false},   {"SM8845", 97, 81, 8, true},    {"SM8845P", 97, 81, 8, true},
    {"SM8975", 103, 85, 12, true},
};

const tap_soc *tap_soc_at(size_t index) {
    return index < TAP_COUNT_OF(socs) ? &socs[index] : NULL;
}

tap_soc tap_soc_with_id(uint32_t id) {
    for (size_t i = 0; i < TAP_COUNT_OF(socs); i++) {
        if (socs[i].id == id) {
            return socs[i];
        }
    }
    tap_soc soc = {.id = id};
    snprintf(soc.name, sizeof soc.name, "%u", id);
    return soc;
}

tap_status tap_soc_find(const char *text, tap_soc *soc) {
    enum { MOST_DIGITS = 9 };
    const size_t digits = strspn(text, "0123456789");
    if (digits && digits <= MOST_DIGITS && !text[digits]) {
        *soc = tap_soc_with_id((uint32_t)strtoul(text, NULL, 10));
        return NULL;
    }
    char known[TAP_COUNT_OF(socs) * sizeof socs->name] = "";
    for (size_t i = 0; i < TAP_COUNT_OF(socs); i++) {
        if (tap_equal_ignoring_case(text, socs[i].name)) {
            *soc = socs[i];
            return NULL;
        }
        const size_t used = strlen(known);
        snprintf(known + used, sizeof known - used, ", %.15s", socs[i].name);
    }
    return tap_fail(TAP_INVALID, "unknown SoC '%s'; give QNN's id for it, or one of%s", text,
                    known + 1);
}
