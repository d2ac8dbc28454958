#include "backends/qnn/runtime/power.h"

#include <string.h>

#include "backends/qnn/runtime/errors.h"
#include "base/numbers.h"

// Voltage corners.
enum {
    OFF = 0x10,
    SVS2 = 0x30,
    SVS = 0x40,
    SVS_PLUS = 0x50,
    NOMINAL = 0x60,
    NOMINAL_PLUS = 0x70,
    TURBO = 0x80,
    HIGHEST = 0xA0
};
// How the clocks follow the load.
enum { SAVER = 0x4, PERFORMANCE = 0x10 };

struct tap_qnn_power_mode {
    const char *name;
    uint32_t scales_clocks;
    uint32_t wake_microseconds;
    uint32_t corner;
    uint32_t policy;
    uint32_t polling_microseconds;
};

static const tap_qnn_power_mode modes[] = {
    {"burst", false, 40, HIGHEST, PERFORMANCE, 9999},
    {"sustained_high_performance", false, 40, HIGHEST, PERFORMANCE},
    {"high_performance", false, 100, TURBO, PERFORMANCE},
    {"balanced", true, 1000, NOMINAL_PLUS, PERFORMANCE},
    {"low_balanced", true, 1000, NOMINAL, PERFORMANCE},
    {"high_power_saver", true, 1000, SVS_PLUS, PERFORMANCE},
    {"power_saver", true, 1000, SVS, PERFORMANCE},
    {"low_power_saver", true, 1000, SVS2, PERFORMANCE},
    {"extreme_power_saver", true, 1000, OFF, SAVER},
};

tap_status tap_qnn_find_power_mode(const char *name, const tap_qnn_power_mode **mode) {
    *mode = NULL;
    for (size_t i = 0; name && i < TAP_COUNT_OF(modes); i++) {
        *mode = strcmp(name, modes[i].name) == 0 ? &modes[i] : *mode;
    }
    TAP_REQUIRE(*mode || !name || strcmp(name, "default") == 0,
                "there is no performance mode '%s'; choose default, burst, "
                "sustained_high_performance, high_performance, balanced, low_balanced, "
                "high_power_saver, power_saver, low_power_saver or extreme_power_saver",
                name);
    return NULL;
}

// The oldest NPUs cannot poll, and that is no reason to lose the clocks.
static void ask_for_polling(const tap_qnn_vote *vote, uint32_t microseconds) {
    const qnn_power_setting latency = {QNN_POWER_LATENCY, .as.microseconds = 100};
    const qnn_power_setting polling = {QNN_POWER_POLLING, .as.microseconds = microseconds};
    const qnn_power_setting *const settings[] = {&latency, &polling, NULL};
    tap_status_free(TAP_QNN_CALL(vote->call, set_power, vote->id, settings));
}

tap_status tap_qnn_cast_vote(const qnn_functions *call, const tap_qnn_power_mode *mode,
                             tap_qnn_vote *vote) {
    const qnn_power_functions *power = NULL;
    TAP_TRY(TAP_QNN_CALL(call, device_get_infrastructure, &power));
    TAP_TRY(TAP_QNN_CALL(power, create_id, 0, 0, &vote->id));
    vote->call = power;
    const qnn_power_corners corners = {true, mode->corner, mode->corner, mode->corner};
    const qnn_power_setting clocks = {QNN_POWER_CLOCKS,
                                      .as.clocks = {.id = vote->id,
                                                    .sets_scaling = true,
                                                    .scales = mode->scales_clocks,
                                                    .mode = mode->policy,
                                                    .sets_wake_time = true,
                                                    .wake_microseconds = mode->wake_microseconds,
                                                    .bus = corners,
                                                    .core = corners}};
    const qnn_power_setting *const settings[] = {&clocks, NULL};
    TAP_TRY(TAP_QNN_CALL(power, set_power, vote->id, settings));
    if (mode->polling_microseconds) {
        ask_for_polling(vote, mode->polling_microseconds);
    }
    return NULL;
}

void tap_qnn_withdraw_vote(tap_qnn_vote *vote) {
    if (vote->call) {
        tap_status_free(TAP_QNN_CALL(vote->call, destroy_id, vote->id));
    }
    *vote = (tap_qnn_vote){0};
}
