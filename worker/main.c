// tensortap-worker: runs a session on a device, or for the debugger, which outlives a crash or a
// hang.

#include <stdio.h>
#include <stdlib.h>

#include "remote/worker.h"

int main(int count, char **words) {
    tap_status status = tap_worker_serve(count, words);
    if (!status) {
        return EXIT_SUCCESS;
    }
    fprintf(stderr, "tensortap-worker: %s\n", tap_status_message(status));
    tap_status_free(status);
    return EXIT_FAILURE;
}
