#include "debug/rescaling.h"

tap_status tap_propose_rescaling(const tap_lab *lab, tap_survey *survey, const tap_suspect *suspect,
                                 tap_overrides *overrides) {
    (void)lab, (void)survey, (void)suspect, (void)overrides;
    return NULL;
}
