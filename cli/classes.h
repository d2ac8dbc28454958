// The best classes of a classifier's output, for --top.

#ifndef TAP_CLI_CLASSES_H
#define TAP_CLI_CLASSES_H

#include "print.h"

// Refuses labels that match no output of the session's last run. `labels` may be NULL.
tap_status check_labels(const tap_model *model, const tap_session *session,
                        const tap_strings *labels);
// A list for each row of scores, best first; NULL if the tensor is none. An entry has "class",
// "score" and, if there are labels for these classes, "label".
tap_status rank_classes(const tap_tensor *tensor, size_t count, const tap_strings *labels,
                        json_t **rows);
void print_classes(FILE *stream, const json_t *rows);

#endif
