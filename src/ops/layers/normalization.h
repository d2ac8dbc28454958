// Softmax and the normalisations.

#ifndef TAP_OPS_LAYERS_NORMALIZATION_H
#define TAP_OPS_LAYERS_NORMALIZATION_H

#include "ops/rules.h"

// The parameters of Softmax, LogSoftmax and the layer normalisations.
typedef struct tap_norm_params {
    int64_t axis;
    int64_t to_last_axis; // work on `axis` and all after it as one, rather than on `axis` alone
    float epsilon;
} tap_norm_params;

typedef struct tap_batch_norm_params {
    float epsilon;
    int64_t training_mode;
} tap_batch_norm_params;

typedef struct tap_group_norm_params {
    float epsilon;
    int64_t num_groups;
} tap_group_norm_params;

typedef struct tap_lrn_params {
    float alpha;
    float beta;
    float bias;
    int64_t size;
} tap_lrn_params;

typedef struct tap_lp_norm_params {
    int64_t axis;
    int64_t p;
} tap_lp_norm_params;

typedef struct tap_variance_params {
    tap_ints axes;
    float epsilon;
} tap_variance_params;

// The shape rule of Softmax, LogSoftmax and Hardmax.
TAP_MUST_USE tap_status tap_infer_softmax(const tap_node *node);

// The lanes of input 0 along which such a node works, once it is inferred.
tap_lanes tap_norm_lanes(const tap_node *node);
// The same axes, one bit each.
unsigned tap_norm_axes(const tap_node *node);
// Whether a norm's scale or bias is absent, or is of the input's type and the same for every lane.
bool tap_is_norm_row(const tap_node *node, size_t input);

typedef struct tap_moments {
    double mean;
    double inverse_deviation;
} tap_moments;

// Scales `count` values, `stride` apart, to a root mean square of 1. If `centres`, it first
// subtracts their mean. `epsilon` is added under the root.
tap_moments tap_standardise(double *values, size_t count, size_t stride, bool centres,
                            double epsilon);

// Replaces values by the logarithm of their softmax.
void tap_log_softmax(double *values, size_t count);

// The axes of a MeanVarianceNormalization, one bit each.
TAP_MUST_USE tap_status tap_variance_axes(const tap_node *node, unsigned *axes);

// For GroupNormalization, and for InstanceNormalization, where each channel is a group.
int64_t tap_norm_group_count(const tap_node *node);

bool tap_batch_norm_is_training(const tap_node *node);
// Reduces a BatchNormalization whose statistics have data to x * scale + shift, per channel.
void tap_batch_norm_affine(const tap_node *node, size_t channel, double *scale, double *shift);
// The same for every channel, into two tensors that have an element for each.
void tap_batch_norm_affines(const tap_node *node, const tap_tensor *scales,
                            const tap_tensor *shifts);

#endif
