#include "job.h"

tap_status command_compare(const arguments *given, exit_status *result) {
    (void)given, (void)result;
    return NULL;
}
