// What a backend implements, and what it is given.

#ifndef TAP_PLAN_BACKEND_H
#define TAP_PLAN_BACKEND_H

#include "base/isa.h"
#include "base/threads.h"
#include "ops/prebuilt.h"
#include "plan/timings.h"
#include "plan/weights.h"
#include "quant/rounding.h"
#include "rewrite/pass.h"

// What one session's backends share. It outlives them.
typedef struct tap_environment {
    tap_options options; // defaults filled in; its strings are valid only while a backend opens
    tap_isa isa;
    tap_threads *threads;
    tap_weight_store *weights;
    tap_rewrite_log rewrites;
    tap_timings timings;
    size_t tap_count;             // in this attempt at a run
    size_t taps_to_skip;          // since an earlier attempt delivered them
    tap_arena temporaries;        // for tap_node_evaluate
    const tap_compiled *compiled; // NULL unless the model has EPContext nodes
    const tap_variant *variant;   // for the shapes being run, if the model records any
    bool builds_ahead;            // what is compiled will be saved, not run
    bool is_muted;  // what runs now is no part of the result, so the observer hears nothing
    bool is_replay; // see session/internal.h
} tap_environment;

typedef struct tap_backend_type tap_backend_type;

// A backend's own struct starts with this.
typedef struct tap_backend {
    const tap_backend_type *type;
    tap_environment *environment;
    bool lacks_floats; // it computes only in fixed point and integers
    // These two are the options' for the target. A fallback keeps its own defaults.
    tap_dtype precision;
    tap_dtype weights;
    const char *soc; // if it builds for one
    bool is_emulated;
    const tap_allocator *allocator; // of memory that it shares with its device; or NULL
    const char *notice;             // as in tap_call_info
    // By source index: why the plan being made must keep a node off this backend, or NULL.
    const char **rejections;
    size_t rejection_count;
} tap_backend;

// For running the backend's passes on a graph whose shapes are known.
static inline tap_rewriter tap_backend_rewriter(const tap_backend *backend, tap_graph *graph) {
    tap_environment *environment = backend->environment;
    return (tap_rewriter){graph, true, environment->options.no_fusion, &environment->rewrites,
                          backend};
}

// See tap_store_packed.
TAP_MUST_USE static inline tap_status tap_pack_constant(const tap_environment *environment,
                                                        const tap_value *constant,
                                                        const tap_packing *packing,
                                                        tap_arena *arena, const void **packed) {
    return tap_store_packed(environment->weights, environment->threads, constant, packing, arena,
                            packed);
}

// For a compile that is about to fail because of this node, which `refuses` had let through. The
// plan is then made again with the node on the fallback. `reason` is a static string.
void tap_reject(tap_backend *backend, const tap_node *node, const char *reason);

// One compiled partition. A backend's own struct starts with this.
typedef struct tap_executable {
    size_t scratch_bytes;  // what each run needs; nothing in it survives from one run to the next
    size_t retained_bytes; // held outside the graph's arena; counts towards the cache's limit
} tap_executable;

struct tap_partition;

// How a backend saves what it compiles under `builds_ahead`. Results live in `arena`.
typedef struct tap_serializer {
    // The build of the vendor's library.
    tap_status (*sdk_version)(const tap_backend *backend, tap_arena *arena, const char **version);
    // Describes a partition, with its binary unless that is to be shared.
    tap_status (*describe)(const struct tap_partition *partition, bool with_binary,
                           tap_arena *arena, tap_prebuilt *prebuilt);
    // Makes one binary for partitions that may have been released, storing each weight once.
    tap_status (*share_weights)(tap_backend *backend, const struct tap_partition *const *partitions,
                                size_t count, tap_arena *arena, tap_bytes *binary);
    // Adds what other runtimes need to convert a graph's inputs and outputs, as far as it can.
    tap_status (*add_adapters)(const tap_backend *backend, tap_arena *arena,
                               tap_prebuilt *prebuilt);
} tap_serializer;

struct tap_backend_type {
    const char *name;
    tap_dtype precisions[2];                // those that it can compute in, its default first
    const tap_weight_scheme *weight_scheme; // NULL if it cannot round weights
    const tap_pass *const *portable_passes; // for each session that has it as its target; or NULL
    const tap_serializer *serializer;       // NULL if it cannot compile ahead of time

    tap_status (*open)(tap_environment *environment, tap_backend **backend);
    // NULL if it can run the node, whose shapes are known; otherwise why not, as a static string.
    const char *(*refuses)(tap_backend *backend, const tap_node *node);
    // Takes over the graph and may rewrite it. Sets the storage that it wants for each input, which
    // may come with an encoding that it gave earlier, and that it gives for each output.
    // Memory from the graph's arena lives as long as the executable.
    tap_status (*compile)(tap_backend *backend, tap_graph *graph, tap_executable **executable);
    // The caller has bound every input and output of the graph by setting its data.
    tap_status (*run)(tap_executable *executable, void *scratch);
    // Optional: prepares one node again, in which only attention's cache or a mask has a new size.
    tap_status (*resize)(tap_executable *executable, const tap_node *node);
    // Optional: after TAP_DEVICE_FAILED, whether the same work may succeed if it is built again.
    bool (*may_recover)(const tap_backend *backend);
    // If so, is called once every executable has been released, and drops what else is stale.
    void (*recover)(tap_backend *backend);
    void (*release)(tap_executable *executable); // NULL if the arena holds everything
    void (*close)(tap_backend *backend);
};

#endif
