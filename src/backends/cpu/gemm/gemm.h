// The loop nest that products and convolutions share. They differ in where the rows of the
// LHS lie, and where their results go. The RHS is always input 1.

#ifndef TAP_BACKENDS_CPU_GEMM_GEMM_H
#define TAP_BACKENDS_CPU_GEMM_GEMM_H

#include "backends/cpu/epilogue/run.h"
#include "backends/cpu/gemm/lhs.h"
#include "backends/cpu/gemm/panels.h"

typedef struct tap_gemm tap_gemm;

// A few rows of one product.
typedef struct tap_strip {
    const tap_lhs_data *lhs;
    size_t product;
    size_t first;
    size_t count;           // may be lowered, but not to 0
    void *room;             // `row_room` bytes for each row
    tap_gemm_job *job;      // to be told where the rows lie
    tap_output_tile result; // to be set but for its width; it may have fewer rows than `count`
} tap_strip;

// A routine's state starts with this.
struct tap_gemm {
    size_t products;
    size_t rows; // of each
    size_t segments;
    tap_rhs rhs;
    size_t bias;     // the input that the op adds to each row, or TAP_NO_INPUT
    size_t row_room; // a multiple of a pointer's size
    void (*locate)(const tap_gemm *gemm, tap_strip *strip);
    size_t (*matrix_of)(const tap_gemm *gemm, size_t product); // NULL: the product's own

    // Set by tap_gemm_prepare.
    const tap_gemm_kernel *kernel;
    tap_panels panels;
    tap_lhs lhs;
    tap_epilogue_plan epilogue;
    size_t depth;       // of a segment
    const char *packed; // NULL if input 1 is packed on every run
    size_t block_panels;
    size_t strip_rows;
    size_t chunk_rows;
    bool has_large_result;
    bool streams_rows;     // past weights that stay in the cache
    bool shares_rows;      // among threads, rather than columns
    size_t expanded_bytes; // at the start of each worker's room, for panels that are kept narrow
    size_t worker_bytes;
    size_t lhs_offset; // these two in the workspace
    size_t packed_offset;
};

// Makes the step run `gemm`, which must live as long as it.
TAP_MUST_USE tap_status tap_gemm_prepare(const tap_cpu *cpu, tap_arena *arena, tap_gemm *gemm,
                                         tap_step *step);

// One run of a gemm.
typedef struct tap_gemm_work {
    const tap_gemm *gemm;
    const tap_node *node;
    char *workspace;
    tap_lhs_data lhs;
    float *result; // where row `result_row` goes
    size_t result_row;
    bool is_result_far;
} tap_gemm_work;

// For a routine that takes a product's rows as it needs them, in place of running its step.
// Prepares the operands.
tap_gemm_work tap_gemm_start(const tap_step *step, tap_threads *threads, void *workspace);
// Computes `count` rows from `first` of the only product, on this thread, into `result`.
void tap_gemm_run_rows(const tap_gemm_work *work, size_t first, size_t count, float *result,
                       size_t worker);

#endif
