// Qualcomm's library prints to standard output, outside its log callback: a line when it loads, and
// more when an execution fails. A program whose output is data can have that hidden.

#ifndef TAP_BACKENDS_QNN_RUNTIME_QUIET_H
#define TAP_BACKENDS_QNN_RUNTIME_QUIET_H

#include "tensortap/tensortap.h"

// If the options ask for it, points C's `stdout` nowhere, for every thread. Pass the result to the
// call below. Pairs of calls may overlap in any order.
bool tap_qnn_hide_output(const tap_options *options);
void tap_qnn_restore_output(bool is_hidden);

#endif
