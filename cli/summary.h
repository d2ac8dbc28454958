// What `run` says about one output.

#ifndef TAP_CLI_SUMMARY_H
#define TAP_CLI_SUMMARY_H

#include "print.h"

typedef struct summary {
    const char *name;
    const tap_tensor *tensor;
    double low; // these three leave out NaN and infinity, and are NaN if nothing else is there
    double high;
    double mean;
    size_t non_finite;
} summary;

tap_status summarise(const char *name, const tap_tensor *tensor, summary *result);
json_t *json_summary(const summary *s);
void print_summary(FILE *stream, const summary *s);

#endif
