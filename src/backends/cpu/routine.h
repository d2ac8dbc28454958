// A routine is the tuned way to run some kind of node: it sizes the work when a plan is made, and
// shares it among threads and kernels on each run.

#ifndef TAP_BACKENDS_CPU_ROUTINE_H
#define TAP_BACKENDS_CPU_ROUTINE_H

#include "kernels/kernels.h"
#include "passes/layout.h"
#include "plan/schedule.h"

typedef struct tap_cpu {
    tap_backend base;
    tap_kernels kernels;
    size_t l2_bytes;
} tap_cpu;

typedef struct tap_routine {
    // Not asked about nodes whose outputs are all empty. Storage may decide only between routines
    // that have the same `prepare`.
    bool (*accepts)(const tap_node *node);
    tap_layout_rule layout;
    unsigned packed_inputs; // TAP_INPUT bits: constants that it takes in any type and alignment
    unsigned half_inputs;   // likewise: variables that it takes as float16, if they are that
    // Fills in the step, whose other floats are all aligned float32. Its state comes from `arena`.
    // A step that it leaves alone goes to the next routine that accepts the node, which must have
    // the same layout and packed inputs, or else to the op's own evaluation.
    tap_status (*prepare)(const tap_cpu *cpu, tap_arena *arena, tap_step *step);
} tap_routine;

#define TAP_ROUTINE(name) extern const tap_routine tap_routine_##name;
#include "backends/cpu/routines/list.h"
#undef TAP_ROUTINE

// Routines compute in float32, which serves the narrower floats too.
static inline bool tap_is_tunable_type(tap_dtype dtype) {
    return dtype == TAP_FLOAT32 || dtype == TAP_FLOAT16 || dtype == TAP_BFLOAT16;
}

// Whether the node has one output, of the same tunable type as its first input, and neither is
// empty.
bool tap_is_tunable(const tap_node *node);

// The elements of a float32 input, or NULL if it is left out.
static inline const float *tap_floats_in(const tap_node *node, size_t index) {
    const tap_tensor *tensor = tap_optional_input(node, index);
    return tensor ? tensor->data : NULL;
}

static inline float *tap_floats_out(const tap_node *node) {
    return tap_output(node, 0)->data;
}

// Rounds up to an odd number of cache lines, so that rows do not compete for the same few sets.
static inline size_t tap_odd_stride(size_t floats) {
    enum { LINE = TAP_DATA_ALIGNMENT / sizeof(float) };
    return (tap_divide_up(floats, LINE) | 1) * LINE;
}

// What a routine's tasks are given.
typedef struct tap_work {
    const tap_node *node;
    const void *state;
    char *workspace;
} tap_work;

// The state of a routine that is one parallel loop starts with this.
typedef struct tap_loop {
    const tap_kernels *kernels;
    tap_task *task; // its context is a tap_work
    size_t count;
    size_t cost;
} tap_loop;

// Makes the step run the loop at the start of `state`, which is copied into the arena.
TAP_MUST_USE tap_status tap_step_loop(tap_step *step, const char *kernel, const void *state,
                                      size_t size, tap_arena *arena);

#endif
