// Readies queries, keys and values: adds their biases, rotates them, and updates the caches.

#ifndef TAP_BACKENDS_CPU_ATTENTION_OPERANDS_H
#define TAP_BACKENDS_CPU_ATTENTION_OPERANDS_H

#include "backends/cpu/attention/job.h"

typedef enum tap_attention_part { TAP_QUERIES, TAP_KEYS, TAP_VALUES } tap_attention_part;

bool tap_has_float_tables(const tap_node *node, const tap_rotation *rotation);
// Rotates one head of a token, which is counted across the batch. `y` may be `x`.
void tap_rotate_token(const tap_kernels *kernels, const tap_node *node,
                      const tap_rotation *rotation, int64_t token, const float *x, float *y,
                      size_t width);

// One token of an operand, with its bias and rotation. It is either the input itself or `room`.
const float *tap_ready_token(const tap_attention_job *job, tap_attention_part part, int64_t batch,
                             int64_t head, int64_t token, float *room);

// The room for keys and values that must be joined or changed, but that no output holds.
size_t tap_spare_cache_bytes(const tap_attention_job *job);
// Fills the presents, and sets the job's `keys` and `values`.
void tap_update_caches(tap_attention_job *job, char *spare);

#endif
