// Runs the quantiser's graph in floats, rounding operands as the quantised model will.

#ifndef TAP_QUANTIZER_SIMULATION_SIMULATION_H
#define TAP_QUANTIZER_SIMULATION_SIMULATION_H

#include "base/buffer.h"
#include "quantizer/quantizer.h"
#include "quantizer/simulation/stepper.h"

// Starts with its first three members set, and must not move. Close it even after a failure.
typedef struct tap_simulation {
    const tap_quantizer *quantizer;
    const tap_layer_codes *weights; // by node id, each read at its node's first step; or NULL
    bool rounds;                    // every edge, at the scheme's widths
    const tap_edge *narrow_edge;    // otherwise only this one, to 8 bits; or NULL
    tap_tensor *values;             // by id, before any rounding; the caller may set them
    tap_value *operands;            // of the last step, as its node took them
    tap_stepper stepper;
    tap_buffer *buffers;
    size_t buffer_count;
    tap_tensor *real_weights; // by node id
} tap_simulation;

// Until the quantiser has a scheme, every node runs and nothing is rounded.
TAP_MUST_USE tap_status tap_simulation_open(tap_simulation *s);
void tap_simulation_close(tap_simulation *s);
// Gives `work` an open simulation that rounds nothing, and closes it afterwards.
TAP_MUST_USE tap_status tap_with_exact_simulation(tap_quantizer *q,
                                                  tap_status (*work)(tap_quantizer *q,
                                                                     tap_simulation *s));

static inline bool tap_is_simulated(const tap_quantizer *q, const tap_node *node) {
    return !q->scheme.nodes || q->scheme.nodes[node->id].role != TAP_ROLE_TAIL;
}

TAP_MUST_USE tap_status tap_simulate_node(tap_simulation *s, const tap_node *node);
// Runs every node on one sample.
TAP_MUST_USE tap_status tap_simulate(tap_simulation *s, const tap_sample_set *set, size_t sample);
// A judged tensor as it leaves the quantised graph. It is valid until the next call or step.
TAP_MUST_USE tap_status tap_read_judged(tap_simulation *s, const tap_judged *judged,
                                        tap_tensor *tensor);
// Gives back the memory that reading a sample's inputs took.
void tap_rest_sample(const tap_quantizer *q, const tap_sample_set *set, size_t sample);

#endif
