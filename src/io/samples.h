// Samples from a source that tools.h does not offer.

#ifndef TAP_IO_SAMPLES_H
#define TAP_IO_SAMPLES_H

#include "io/dump_folder.h"
#include "tensortap/tools.h"

// One for each execution of a dump of ours, from the inputs that it holds. The dump must outlive
// the samples.
TAP_MUST_USE tap_status tap_samples_of_dump(const tap_model *model, const tap_dump_folder *dump,
                                            tap_samples **samples);

#endif
