// A session whose model runs in another process.

#ifndef TAP_SESSION_PROXY_H
#define TAP_SESSION_PROXY_H

#include "graph/graph.h"

// Where each node ran, and what was done to the graph.
typedef struct tap_plan_state {
    tap_placement *placements; // these two by source index
    const char **mends;
    tap_rewrite *rewrites;
    size_t placement_count;
    size_t mend_count;
    size_t rewrite_count;
} tap_plan_state;

// What the other session's getters gave after its last call.
typedef struct tap_call_state {
    tap_session_info info;
    tap_check_info checks;
    tap_call_info call;
} tap_call_state;

// The link's own struct starts with this.
typedef struct tap_proxy {
    // Runs or prepares, and brings the members below up to date.
    tap_status (*call)(struct tap_proxy *proxy, bool only_prepares, const tap_feed *feeds,
                       size_t count);
    void (*close)(struct tap_proxy *proxy);
    tap_plan_state plan;
    tap_call_state state;
    tap_graph results; // has only outputs
} tap_proxy;

// Takes over the proxy, unless it fails.
TAP_MUST_USE tap_status tap_session_create_proxied(const tap_model *model,
                                                   const tap_options *options, tap_proxy *proxy,
                                                   tap_session **session);

#endif
