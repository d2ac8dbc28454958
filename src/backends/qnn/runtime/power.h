// A vote for how fast the NPU's clocks should run, which holds until it is withdrawn.

#ifndef TAP_BACKENDS_QNN_RUNTIME_POWER_H
#define TAP_BACKENDS_QNN_RUNTIME_POWER_H

#include "backends/qnn/runtime/api.h"
#include "base/status.h"

typedef struct tap_qnn_power_mode tap_qnn_power_mode;

// Starts zeroed.
typedef struct tap_qnn_vote {
    const qnn_power_functions *call; // NULL if there is no vote
    uint32_t id;
} tap_qnn_vote;

// Takes ONNX Runtime's names. NULL and "default" give NULL, which is no vote.
TAP_MUST_USE tap_status tap_qnn_find_power_mode(const char *name, const tap_qnn_power_mode **mode);
// Withdraw it even after a failure.
TAP_MUST_USE tap_status tap_qnn_cast_vote(const qnn_functions *call, const tap_qnn_power_mode *mode,
                                          tap_qnn_vote *vote);
void tap_qnn_withdraw_vote(tap_qnn_vote *vote);

#endif
