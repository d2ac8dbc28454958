// The Snapdragon chips that graphs can be built for.

#ifndef TAP_BACKENDS_QNN_RUNTIME_SOC_H
#define TAP_BACKENDS_QNN_RUNTIME_SOC_H

#include "base/status.h"

// The first with the NPU that HTP drives. Its library builds FP16, but ONNX Runtime avoids that,
// and so do we.
enum { TAP_OLDEST_ARCH = 68 };

typedef struct tap_soc {
    char name[16]; // its id, if it has no name
    uint32_t id;   // QNN's own, not the kernel's soc_id
    int arch;      // Hexagon's version; 0 if only the library can tell this and the rest
    int vtcm_mb;
    bool has_fp16;
} tap_soc;

// Takes a name, in any case, or any id. The failure lists the names.
TAP_MUST_USE tap_status tap_soc_find(const char *text, tap_soc *soc);
tap_soc tap_soc_with_id(uint32_t id);
// Those that have names, in turn; NULL past the last.
const tap_soc *tap_soc_at(size_t index);

#endif
