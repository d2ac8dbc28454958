// What the reader of qnn-net-run's files shares with their writer.

#ifndef TAP_IO_RESULTS_H
#define TAP_IO_RESULTS_H

// What goes before a tensor's name in that of its file.
const char *tap_net_run_prefix(const char *name);

#endif
