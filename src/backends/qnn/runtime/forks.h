// With its first context Qualcomm's library starts threads, which last until its last backend is
// freed. A child that is forked in between lacks them, and would wait for them for ever.

#ifndef TAP_BACKENDS_QNN_RUNTIME_FORKS_H
#define TAP_BACKENDS_QNN_RUNTIME_FORKS_H

#include "base/status.h"

void tap_qnn_count_backends(int change);
void tap_qnn_note_context(void);

// Whether this process is such a child. It must then make no call to the library, even to free.
bool tap_qnn_lacks_threads(void);

#define TAP_QNN_FORKED                                                                             \
    "this process was forked after its parent had used the NPU, and Qualcomm's library cannot "    \
    "work in it; fork before the first run, or start a new program (in Python, with the start "    \
    "method 'spawn')"

#endif
