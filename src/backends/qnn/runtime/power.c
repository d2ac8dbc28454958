#include "backends/qnn/runtime/power.h"

#include <string.h>

#include "backends/qnn/runtime/errors.h"
#include "base/numbers.h"

// Voltage corners.
enum { SVS = 0x40, NOMINAL_PLUS = 0x70, TURBO = 0x80, HIGHEST = 0xA0 };

struct tap_qnn_power_mode {
    const char *name;
    uint32_t scales_clocks;
    uint32_t wake_microseconds;
    uint32_t corner;
    uint32_t polling_microseconds;
};

static const tap_qnn_power_mode modes[] = {
    {"burst", false, 40, HIGHEST, 9999},
    {"high_performance", false, 100, TURBO, 0},
    {"sustained_high_performance", false, 100, TURBO, 0},
    {"balanced", true, 1000, NOMINAL_PLUS, 0},
    {"power_saver", true, 1000, SVS, 0},
};

tap_status tap_qnn_find_power_mode(const char *name, const tap_qnn_power_mode **mode) {
    *mode = NULL;
    for (size_t i = 0; name && i < TAP_COUNT_OF(modes); i++) {
        *mode = strcmp(name, modes[i].name) == 0 ? &modes[i] : *mode;
    }
    TAP_REQUIRE(*mode || !name || strcmp(name, "default") == 0,
                "there is no performance mode '%s'; choose default, burst, high_performance, "
                "sustained_high_performance, balanced or power_saver",
                name);
    return NULL;
}

tap_status tap_qnn_cast_vote(const qnn_functions *call, const tap_qnn_power_mode *mode,
                             tap_qnn_vote *vote) {
    enum { PERFORMANCE = 0x10 };
    const qnn_power_functions *power = NULL;
    TAP_TRY(TAP_QNN_CALL(call, device_get_infrastructure, &power));
    TAP_TRY(TAP_QNN_CALL(power, create_id, 0, 0, &vote->id));
    vote->call = power;
    const qnn_power_corners corners = {true, mode->corner, mode->corner, mode->corner};
    const qnn_power_setting clocks = {QNN_POWER_CLOCKS,
                                      .as.clocks = {.id = vote->id,
                                                    .sets_scaling = true,
                                                    .scales = mode->scales_clocks,
                                                    .mode = PERFORMANCE,
                                                    .sets_wake_time = true,
                                                    .wake_microseconds = mode->wake_microseconds,
                                                    .bus = corners,
                                                    .core = corners}};
    const qnn_power_setting polling = {QNN_POWER_POLLING,
                                       .as.microseconds = mode->polling_microseconds};
    const qnn_power_setting *const settings[] = {&clocks, &polling, NULL};
    return TAP_QNN_CALL(power, set_power, vote->id, settings);
}

void tap_qnn_withdraw_vote(tap_qnn_vote *vote) {
    if (vote->call) {
        tap_status_free(TAP_QNN_CALL(vote->call, destroy_id, vote->id));
    }
}
