#include "remote/protocol.h"

#include <stdio.h>

// Raise it whenever a frame or a schema changes.
enum { PROTOCOL_VERSION = 4 };

tap_text tap_handshake(void) {
    tap_text text = {0};
    snprintf(text.chars, sizeof text.chars, "tensortap %s (protocol %d)", tap_version(),
             PROTOCOL_VERSION);
    return text;
}

static const tap_member string_schema[] = {{TAP_MEMBER_STRING}, {0}};
static const tap_member index_schema[] = {{TAP_MEMBER_NUMBER, 0, sizeof(size_t)}, {0}};

static const tap_member feed_schema[] = {
    TAP_STRING(tap_feed, name),
    TAP_TENSOR(tap_feed, tensor),
    {0},
};

static const tap_member override_schema[] = {
    TAP_NUMBER(tap_override, kind),   TAP_STRING(tap_override, name),
    TAP_STRING(tap_override, tensor), TAP_NUMBER(tap_override, factor),
    TAP_TENSOR(tap_override, values), {0},
};

// The host does the padding.
_Static_assert(offsetof(tap_options, max_context_mb) + sizeof(size_t) == sizeof(tap_options),
               "add the new option to the schema below");

const tap_member tap_options_schema[] = {
    TAP_NUMBER(tap_options, observer.skips_helpers),
    TAP_STRING(tap_options, backend),
    TAP_NUMBER(tap_options, precision),
    TAP_NUMBER(tap_options, weights),
    TAP_NUMBER(tap_options, threads),
    TAP_STRING(tap_options, isa),
    TAP_STRING(tap_options, soc),
    TAP_STRING(tap_options, qnn_path),
    TAP_NUMBER(tap_options, hide_qnn_output),
    TAP_NUMBER(tap_options, no_fallback),
    TAP_NUMBER(tap_options, no_workarounds),
    TAP_NUMBER(tap_options, no_fusion),
    TAP_NUMBER(tap_options, force_resize),
    TAP_NUMBER(tap_options, keep_storage),
    TAP_NUMBER(tap_options, max_plans),
    TAP_NUMBER(tap_options, max_plan_bytes),
    TAP_NUMBER(tap_options, max_context_mb),
    TAP_STRING(tap_options, htp_performance_mode),
    TAP_NUMBER(tap_options, htp_graph_finalization_optimization_mode),
    TAP_NUMBER(tap_options, vtcm_mb),
    TAP_NUMBER(tap_options, hvx_threads),
    TAP_LIST(tap_options, overrides, override_count, override_schema),
    TAP_NUMBER(tap_options, no_check),
    TAP_NUMBER(tap_options, check_rewrites),
    TAP_NUMBER(tap_options, max_fusions),
    TAP_NUMBER(tap_options, profiles),
    TAP_LIST(tap_options, fixed, fixed_count, feed_schema),
    {0},
};

static const tap_member file_schema[] = {
    TAP_STRING(tap_sent_file, name),
    TAP_STRING(tap_sent_file, path),
    TAP_NUMBER(tap_sent_file, hash),
    TAP_NUMBER(tap_sent_file, bytes.size),
    {0},
};

static const tap_member choice_schema[] = {
    TAP_STRING(tap_choice, name),
    TAP_NUMBER(tap_choice, is_wanted),
    {0},
};

const tap_member tap_open_schema[] = {
    TAP_LIST(tap_open_message, files.at, files.count, file_schema),
    TAP_NUMBER(tap_open_message, model_file_count),
    TAP_LIST(tap_open_message, borrowed, borrowed_count, feed_schema),
    TAP_STRUCT(tap_open_message, options, tap_options_schema),
    TAP_NUMBER(tap_open_message, has_taps),
    TAP_NUMBER(tap_open_message, chooses_taps),
    TAP_LIST(tap_open_message, choices, choice_count, choice_schema),
    TAP_NUMBER(tap_open_message, admits_any_value),
    {0},
};

const tap_member tap_call_schema[] = {
    TAP_NUMBER(tap_call_message, only_prepares),
    TAP_LIST(tap_call_message, feeds, feed_count, feed_schema),
    {0},
};

static const tap_member layer_schema[] = {
    TAP_STRING(tap_layer_message, layer.name),
    TAP_STRING(tap_layer_message, layer.op),
    TAP_STRING(tap_layer_message, layer.backend),
    TAP_STRING(tap_layer_message, layer.lowering),
    TAP_LIST(tap_layer_message, sources, source_count, index_schema),
    {0},
};

const tap_member tap_event_schema[] = {
    TAP_STRING(tap_event_message, event.name),
    TAP_NUMBER(tap_event_message, event.is_helper),
    TAP_TENSOR(tap_event_message, event.tensor),
    TAP_STRUCT(tap_event_message, layer, layer_schema),
    {0},
};

static const tap_member placement_schema[] = {
    TAP_STRING(tap_placement, backend),
    TAP_STRING(tap_placement, reason),
    TAP_NUMBER(tap_placement, is_fallback),
    {0},
};

static const tap_member rewrite_schema[] = {
    TAP_STRING(tap_rewrite, name),
    TAP_STRING(tap_rewrite, node),
    TAP_NUMBER(tap_rewrite, is_fusion),
    TAP_NUMBER(tap_rewrite, is_checked),
    {0},
};

const tap_member tap_plan_schema[] = {
    TAP_LIST(tap_plan_state, placements, placement_count, placement_schema),
    TAP_LIST(tap_plan_state, mends, mend_count, string_schema),
    TAP_LIST(tap_plan_state, rewrites, rewrite_count, rewrite_schema),
    {0},
};

static const tap_member timing_schema[] = {
    TAP_STRUCT(tap_timing_message, layer, layer_schema),
    TAP_STRING(tap_timing_message, timing.kernel),
    TAP_NUMBER(tap_timing_message, timing.seconds),
    TAP_NUMBER(tap_timing_message, timing.flops),
    TAP_PLAIN(tap_timing_message, timing.inputs),
    TAP_PLAIN(tap_timing_message, timing.output),
    {0},
};

static const tap_member state_schema[] = {
    TAP_STRING(tap_call_state, info.backend),
    TAP_STRING(tap_call_state, info.isa),
    TAP_STRING(tap_call_state, info.soc),
    TAP_NUMBER(tap_call_state, info.precision),
    TAP_NUMBER(tap_call_state, info.weights),
    TAP_NUMBER(tap_call_state, info.threads),
    TAP_NUMBER(tap_call_state, info.fuses),
    TAP_NUMBER(tap_call_state, info.stages),
    TAP_NUMBER(tap_call_state, info.plans_built),
    TAP_NUMBER(tap_call_state, info.plan_hits),
    TAP_NUMBER(tap_call_state, info.plans_evicted),
    TAP_NUMBER(tap_call_state, info.plans_cached),
    TAP_NUMBER(tap_call_state, info.plan_bytes),
    TAP_NUMBER(tap_call_state, info.partitions),
    TAP_NUMBER(tap_call_state, info.crossing_bytes),
    TAP_NUMBER(tap_call_state, checks.is_on),
    TAP_NUMBER(tap_call_state, checks.checks),
    TAP_NUMBER(tap_call_state, checks.builds),
    TAP_NUMBER(tap_call_state, checks.seconds),
    TAP_NUMBER(tap_call_state, checks.mended_count),
    TAP_NUMBER(tap_call_state, call.seconds),
    TAP_NUMBER(tap_call_state, call.base_bytes),
    TAP_NUMBER(tap_call_state, call.peak_bytes),
    TAP_NUMBER(tap_call_state, call.is_emulated),
    TAP_NUMBER(tap_call_state, call.recoveries),
    TAP_STRING(tap_call_state, call.notice),
    {0},
};

const tap_member tap_reply_schema[] = {
    TAP_NUMBER(tap_reply_message, code),
    TAP_STRING(tap_reply_message, message),
    TAP_STRUCT(tap_reply_message, state, state_schema),
    TAP_LIST(tap_reply_message, timings, timing_count, timing_schema),
    TAP_BYTES(tap_reply_message, machine),
    {0},
};

tap_status tap_send_message(tap_connection *connection, tap_frame_kind kind,
                            const tap_member *schema, const void *object) {
    tap_arena scratch = {0};
    const tap_message message = tap_serialize(schema, object, &scratch);
    tap_status status = tap_send_frame(connection, kind, &message);
    tap_arena_release(&scratch);
    return status;
}
