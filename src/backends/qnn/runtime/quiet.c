#include "backends/qnn/runtime/quiet.h"

#include "os/stdio.h"

bool tap_qnn_hide_output(const tap_options *options) {
    return options->hide_qnn_output && tap_mute_stdout();
}

void tap_qnn_restore_output(bool is_hidden) {
    if (is_hidden) {
        tap_unmute_stdout();
    }
}
