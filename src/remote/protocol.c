#include "remote/protocol.h"

#include <stdio.h>

// Raise it whenever a frame or a schema changes.
enum { PROTOCOL_VERSION = 3 };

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

static const tap_member external_file_schema[] = {
    TAP_STRING(tap_external_file, location),
    TAP_BYTES(tap_external_file, bytes),
    {0},
};

static const tap_member override_schema[] = {
    TAP_NUMBER(tap_override, kind),   TAP_STRING(tap_override, name),
    TAP_STRING(tap_override, tensor), TAP_NUMBER(tap_override, factor),
    TAP_TENSOR(tap_override, values), {0},
};

_Static_assert(offsetof(tap_options, max_fusions) + sizeof(size_t) == sizeof(tap_options),
               "add the new option to the schema below");

const tap_member tap_build_schema[] = {
    TAP_BYTES(tap_build_message, model.file),
    TAP_LIST(tap_build_message, model.external, model.external_count, external_file_schema),
    TAP_LIST(tap_build_message, model.borrowed, model.borrowed_count, feed_schema),
    TAP_NUMBER(tap_build_message, taps.all_but),
    TAP_LIST(tap_build_message, taps.names, taps.count, string_schema),
    TAP_STRING(tap_build_message, options.backend),
    TAP_NUMBER(tap_build_message, options.precision),
    TAP_NUMBER(tap_build_message, options.weights),
    TAP_NUMBER(tap_build_message, options.threads),
    TAP_STRING(tap_build_message, options.isa),
    TAP_STRING(tap_build_message, options.soc),
    TAP_STRING(tap_build_message, options.qnn_path),
    TAP_NUMBER(tap_build_message, options.hide_qnn_output),
    TAP_NUMBER(tap_build_message, options.no_fallback),
    TAP_NUMBER(tap_build_message, options.no_workarounds),
    TAP_NUMBER(tap_build_message, options.no_fusion),
    TAP_NUMBER(tap_build_message, options.force_resize),
    TAP_NUMBER(tap_build_message, options.keep_storage),
    TAP_NUMBER(tap_build_message, options.max_plans),
    TAP_NUMBER(tap_build_message, options.max_plan_bytes),
    TAP_STRING(tap_build_message, options.htp_performance_mode),
    TAP_NUMBER(tap_build_message, options.htp_graph_finalization_optimization_mode),
    TAP_NUMBER(tap_build_message, options.vtcm_mb),
    TAP_NUMBER(tap_build_message, options.hvx_threads),
    TAP_LIST(tap_build_message, options.overrides, options.override_count, override_schema),
    TAP_NUMBER(tap_build_message, options.no_check),
    TAP_NUMBER(tap_build_message, options.check_rewrites),
    TAP_NUMBER(tap_build_message, options.max_fusions),
    {0},
};

const tap_member tap_sample_schema[] = {
    TAP_STRING(tap_sample, label),
    TAP_LIST(tap_sample, feeds, feed_count, feed_schema),
    {0},
};

const tap_member tap_event_schema[] = {
    TAP_STRING(tap_event_message, event.name),
    TAP_NUMBER(tap_event_message, event.is_helper),
    TAP_TENSOR(tap_event_message, event.tensor),
    TAP_STRING(tap_event_message, event.layer.name),
    TAP_STRING(tap_event_message, event.layer.op),
    TAP_STRING(tap_event_message, event.layer.backend),
    TAP_STRING(tap_event_message, event.layer.lowering),
    TAP_LIST(tap_event_message, sources, source_count, index_schema),
    {0},
};

static const tap_member placement_schema[] = {
    TAP_STRING(tap_placement, backend),
    TAP_STRING(tap_placement, reason),
    TAP_NUMBER(tap_placement, is_fallback),
    {0},
};

const tap_member tap_reply_schema[] = {
    TAP_NUMBER(tap_reply_message, code),
    TAP_STRING(tap_reply_message, message),
    TAP_STRING(tap_reply_message, outcome.target_failure),
    TAP_LIST(tap_reply_message, outcome.placements, placement_count, placement_schema),
    TAP_LIST(tap_reply_message, outcome.mends, mend_count, string_schema),
    TAP_NUMBER(tap_reply_message, outcome.fusion_count),
    TAP_STRING(tap_reply_message, outcome.last_fusion.name),
    TAP_STRING(tap_reply_message, outcome.last_fusion.node),
    TAP_STRING(tap_reply_message, outcome.info.backend),
    TAP_STRING(tap_reply_message, outcome.info.isa),
    TAP_STRING(tap_reply_message, outcome.info.soc),
    TAP_NUMBER(tap_reply_message, outcome.info.precision),
    TAP_NUMBER(tap_reply_message, outcome.info.weights),
    TAP_NUMBER(tap_reply_message, outcome.info.threads),
    TAP_NUMBER(tap_reply_message, outcome.info.fuses),
    TAP_NUMBER(tap_reply_message, outcome.info.stages),
    TAP_NUMBER(tap_reply_message, outcome.info.plans_built),
    TAP_NUMBER(tap_reply_message, outcome.info.plan_hits),
    TAP_NUMBER(tap_reply_message, outcome.info.plans_evicted),
    TAP_NUMBER(tap_reply_message, outcome.info.plans_cached),
    TAP_NUMBER(tap_reply_message, outcome.info.plan_bytes),
    TAP_NUMBER(tap_reply_message, outcome.info.partitions),
    TAP_NUMBER(tap_reply_message, outcome.info.crossing_bytes),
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
