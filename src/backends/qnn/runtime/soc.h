// The Snapdragon chips that graphs can be built for.

#ifndef TAP_BACKENDS_QNN_RUNTIME_SOC_H
#define TAP_BACKENDS_QNN_RUNTIME_SOC_H

#include "base/status.h"

typedef struct tap_soc {
    const char *name;
    uint32_t id; // QNN's own, not the kernel's soc_id
    bool has_fp16;
    int vtcm_mb; // 8, the most of any, where it is not known
} tap_soc;

// Takes a name, in any case, or an id. The failure lists those that there are.
TAP_MUST_USE tap_status tap_soc_find(const char *text, const tap_soc **soc);
TAP_MUST_USE tap_status tap_soc_find_id(uint32_t id, const tap_soc **soc);

#endif
