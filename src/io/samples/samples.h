// What the debugger needs of samples beyond what tools.h offers.

#ifndef TAP_IO_SAMPLES_SAMPLES_H
#define TAP_IO_SAMPLES_SAMPLES_H

#include "io/dump_folder.h"
#include "tensortap/tools.h"

// One for each execution of a dump of ours, from the inputs that it holds. The dump must outlive
// the samples.
TAP_MUST_USE tap_status tap_samples_of_dump(const tap_model *model, const tap_dump_folder *dump,
                                            tap_samples **samples);

const tap_sample_source *tap_samples_source(const tap_samples *samples);
// Says where they come from, such as "the case 'resnet'". NULL if memory runs out.
const char *tap_samples_describe(const tap_samples *samples, tap_arena *arena);

#endif
