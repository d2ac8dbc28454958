// The public calls that run here or on a device, as their options say.

#include <stdio.h>
#include <string.h>

#include "backends/qnn/runtime/open.h"
#include "base/sized.h"
#include "os/cpu.h"
#include "os/process.h"
#include "remote/client.h"
#include "session/backends.h"
#include "session/buckets/padder.h"
#include "session/internal.h"
#include "session/session.h"

tap_status tap_session_create(const tap_model *model, const tap_options *options,
                              tap_session **session) {
    tap_options own;
    TAP_TRY(tap_read_options(options, &own));
    tap_session *made = NULL;
    TAP_TRY(own.device ? tap_client_create(model, &own, &(tap_client_settings){0}, &made)
                       : tap_session_create_here(model, &own, &made));
    tap_status status = tap_padder_open(model, &own, &made->padder);
    if (status) {
        tap_session_free(made);
        return status;
    }
    *session = made;
    return NULL;
}

// A machine without QNN is a finding, not a failure.
static tap_status probe_here(const tap_options *options, tap_machine_info *info) {
    *info = (tap_machine_info){.platform = TAP_SYSTEM_NAME " " TAP_PROCESSOR_NAME,
                               .cores = tap_core_count()};
    for (size_t i = 0; tap_isa_name(i); i++) {
        const size_t used = strlen(info->isas);
        snprintf(info->isas + used, sizeof info->isas - used, "%s%s", i ? " " : "",
                 tap_isa_name(i));
    }
    tap_status status = tap_qnn_describe(options, &info->qnn);
    if (status) {
        snprintf(info->qnn_failure, sizeof info->qnn_failure, "%s", tap_status_message(status));
    }
    tap_dismiss(&status, TAP_BACKEND_FAILED);
    tap_dismiss(&status, TAP_DEVICE_FAILED);
    return status;
}

tap_status tap_machine_probe(const tap_options *options, tap_machine_info *info) {
    tap_options own;
    tap_machine_info found;
    TAP_TRY(tap_read_options(options, &own));
    TAP_TRY(TAP_READ_SIZED(tap_machine_info, info, &found));
    TAP_TRY(own.device ? tap_client_probe(&own, &found) : probe_here(&own, &found));
    found.size = info->size;
    memcpy(info, &found, found.size);
    return NULL;
}

tap_status tap_qnn_probe(const tap_options *options, tap_qnn_info *info) {
    tap_options own;
    TAP_TRY(tap_read_options(options, &own));
    if (!own.device) {
        return tap_qnn_describe(&own, info);
    }
    tap_machine_info machine;
    TAP_TRY(tap_client_probe(&own, &machine));
    *info = machine.qnn;
    return *machine.qnn_failure ? tap_fail(TAP_BACKEND_FAILED, "%s", machine.qnn_failure) : NULL;
}
