#include "debug/quantization.h"

tap_status tap_explain_quantization(tap_lab *lab, tap_report *report) {
    (void)lab, (void)report;
    return NULL;
}
