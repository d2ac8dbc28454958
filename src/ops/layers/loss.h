// The parameters of the losses.

#ifndef TAP_OPS_LAYERS_LOSS_H
#define TAP_OPS_LAYERS_LOSS_H

#include <stdint.h>

enum { TAP_LOSS_MEAN, TAP_LOSS_SUM, TAP_LOSS_EACH };

typedef struct tap_loss_params {
    int64_t ignore_index;
    int reduction;
} tap_loss_params;

#endif
