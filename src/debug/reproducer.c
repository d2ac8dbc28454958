#include "debug/reproducer.h"

tap_status tap_make_reproducer(const tap_lab *lab, tap_survey *survey, const tap_suspect *suspect,
                               tap_report *report) {
    (void)lab, (void)survey, (void)suspect, (void)report;
    return NULL;
}
