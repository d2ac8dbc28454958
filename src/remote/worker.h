// The worker program's two processes.

#ifndef TAP_REMOTE_WORKER_H
#define TAP_REMOTE_WORKER_H

#include "base/status.h"

// Takes the program's arguments, serves its standard input and output, and returns when the
// host hangs up. It forks, and so returns in two processes. The failure of a run goes to the
// host, so a failure here means that there is none to talk to.
TAP_MUST_USE tap_status tap_worker_serve(int count, char **words);

#endif
