// Finds the model's tensors in a Result_N folder of qnn-net-run, whose files have mangled names and
// give neither type nor layout.

#ifndef TAP_DEBUG_DUMPS_NET_RUN_H
#define TAP_DEBUG_DUMPS_NET_RUN_H

#include "debug/dumps/foreign.h"

// Files hold float32 unless their names end with "_native", or `all_native` is set.
TAP_MUST_USE tap_status tap_recognize_net_run(tap_recognition *task, const char *folder,
                                              bool all_native);

#endif
