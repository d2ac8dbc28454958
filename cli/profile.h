// The table of `bench --profile`.

#ifndef TAP_CLI_PROFILE_H
#define TAP_CLI_PROFILE_H

#include "print.h"

void print_profile(const tap_profile_summary *summary);

#endif
