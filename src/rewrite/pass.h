// Passes, and the one runner that applies and verifies them.

#ifndef TAP_REWRITE_PASS_H
#define TAP_REWRITE_PASS_H

#include "ops/op.h"

// One session's settings for rewrites, and its record of them. Zeroed, it keeps no record.
typedef struct tap_rewrite_log {
    bool checks;        // evaluates both sides of each patch
    size_t max_fusions; // later patches of fusing passes are declined; 0 for no limit
    size_t fusion_count;
    tap_rewrite *entries;
    size_t entry_count;
    tap_arena arena;
} tap_rewrite_log;

static inline bool tap_rewrite_log_is_on(const tap_rewrite_log *log) {
    return log && (log->checks || log->max_fusions);
}

typedef struct tap_pass tap_pass;

// What a pass is given.
typedef struct tap_rewriter {
    tap_graph *graph;
    bool has_shapes;      // every value has a type and shape; otherwise only the constants do
    bool skips_fusion;    // as --no-fusion asks
    tap_rewrite_log *log; // may be NULL
    const void *backend;  // whose passes these are; NULL for portable ones
    const tap_pass *pass; // set by the runner
} tap_rewriter;

struct tap_pass {
    const char *name;
    tap_status (*run)(tap_rewriter *rewriter);
    // It hides tensors from taps. The graph must stay runnable whichever of its patches are
    // declined.
    bool fuses;
};

// Runs a list that ends with NULL on the graph and its bodies, and verifies the graph after each
// pass. A failure names the pass.
TAP_MUST_USE tap_status tap_run_passes(const tap_pass *const *passes, tap_rewriter rewriter);

#endif
