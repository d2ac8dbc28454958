// Turns a PNG or JPEG into the batch of one that a model takes: RGB or grey, NCHW or NHWC.

#ifndef TAP_IO_IMAGE_H
#define TAP_IO_IMAGE_H

#include "os/mapping.h"
#include "tensor/tensor.h"
#include "tensortap/tools.h"

// Whether only its last axis can be that of the channels.
bool tap_takes_nhwc(const tap_port *port);

// Gives a plain tensor in `arena`.
TAP_MUST_USE tap_status tap_decode_image(tap_bytes file, const tap_port *port,
                                         const tap_sample_source *source, tap_arena *arena,
                                         tap_tensor *tensor);

#endif
