// tensortap-worker: runs a backend for the debugger, which outlives it if it crashes or hangs.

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
