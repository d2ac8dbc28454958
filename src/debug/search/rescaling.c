// A group of layers is homogeneous if scaling its inputs scales its outputs. No op is assumed to
// be: the host runs the scaled graph, and the gain at each output is measured.

#include "debug/search/rescaling.h"

#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "session/edits.h"
#include "session/model.h"

// A quarter of FP16's range, which leaves room for other samples.
#define HIGHEST_SAFE 16384.0
// The sums and squares inside an op cannot be seen, so its inputs are brought down to this.
#define HIGHEST_ENTRY 32.0
// Factors must be normal FP16 numbers themselves.
enum { MOST_HALVINGS = 14 };

typedef struct member {
    const tap_layer_metrics *measured;
    tap_layer_nodes layer_nodes;
    double gain; // from the reference to the scaled run; measured only at an exit
} member;

typedef struct group {
    const tap_debug_context *context;
    tap_sample_analysis *analysis;
    member *members; // those whose values fit are its exits
    size_t member_count;
    tap_map by_name; // of layer metrics
    tap_map inside;  // the names of the tensors that its nodes write
    // These are of one experiment.
    tap_arena scratch;
    double peak;
    bool is_homogeneous;
} group;

static tap_status add_member(group *s, const tap_layer_metrics *measured,
                             const tap_layer_nodes *layer_nodes) {
    tap_arena *arena = &s->analysis->arena;
    TAP_APPEND(arena, s->members, s->member_count, ((member){measured, *layer_nodes}));
    for (size_t n = 0; n < layer_nodes->node_count; n++) {
        const tap_node *node = layer_nodes->nodes[n];
        for (size_t i = 0; i < node->output_count; i++) {
            TAP_TRY(tap_map_put_name(&s->inside, arena, node->outputs[i]->name, s));
        }
    }
    return tap_map_put_name(&s->by_name, arena, measured->record->name, (void *)measured);
}

static bool carries_scale(const group *s, const char *name) {
    const tap_layer_metrics *measured = tap_map_get_name(&s->by_name, name);
    return measured && !measured->fits;
}

// The suspect, and then each reader of a member's result that does not fit.
static tap_status find_members(group *s, const tap_suspect *suspect) {
    const tap_trace *taps = &s->analysis->outcome.taps;
    TAP_TRY(add_member(s, suspect->measured, &suspect->layer_nodes));
    for (size_t t = suspect->measured->record->index + 1; t < taps->count; t++) {
        tap_layer_nodes layer_nodes;
        bool is_reader = false;
        TAP_TRY(tap_find_layer_nodes(&s->context->graph_index, taps, taps->records[t]->name,
                                     &s->analysis->arena, &layer_nodes));
        for (size_t i = 0; i < layer_nodes.input_count; i++) {
            is_reader |= carries_scale(s, layer_nodes.inputs[i]->name);
        }
        if (is_reader && s->analysis->layer_metrics[t].reference) {
            TAP_TRY(add_member(s, &s->analysis->layer_metrics[t], &layer_nodes));
        }
    }
    return NULL;
}

// The target's tensor, if it is float32 and is an input of the group.
static const tap_record *entry_of(const group *s, const tap_value *input) {
    const tap_record *record =
        input ? tap_trace_find(&s->analysis->outcome.taps, input->name) : NULL;
    const bool enters = record && !tap_map_get_name(&s->inside, input->name);
    return enters && record->tensor.dtype == TAP_FLOAT32 ? record : NULL;
}

static tap_status add_rescaling(const group *s, const tap_node *node, const char *tensor,
                                double factor, tap_overrides *overrides) {
    for (size_t i = 0; i < overrides->count; i++) {
        if (overrides->at[i].name == node->name && strcmp(overrides->at[i].tensor, tensor) == 0) {
            return NULL;
        }
    }
    const tap_override rescaling = {TAP_RESCALE, node->name, tensor, factor};
    TAP_APPEND(s->context->arena, overrides->at, overrides->count, rescaling);
    return NULL;
}

// Lists what enters the first `count` members, with no factors yet, and its largest magnitude.
static tap_status list_entries(group *s, size_t count, tap_overrides *entries, double *largest) {
    *largest = 0;
    for (const member *m = s->members; m != s->members + count; m++) {
        for (size_t n = 0; n < m->layer_nodes.node_count; n++) {
            const tap_node *node = m->layer_nodes.nodes[n];
            for (size_t i = 0; i < node->input_count; i++) {
                const tap_record *record = entry_of(s, node->inputs[i]);
                tap_tensor values;
                if (record) {
                    TAP_TRY(add_rescaling(s, node, node->inputs[i]->name, 0, entries));
                    TAP_TRY(tap_record_values(record, &s->scratch, &values));
                    *largest = fmax(*largest, tap_largest_magnitude(&values, true));
                }
            }
        }
    }
    return NULL;
}

// Divides an output of the group by its gain, as the finished fix would.
static tap_status leave(group *s, member *exit, tap_tensor *tensor) {
    tap_tensor values;
    tap_tensor right;
    tap_metrics scaled = {0};
    tap_metrics restored = {0};
    TAP_TRY(tap_tensor_clone(tensor, &s->scratch, &values));
    TAP_TRY(tap_record_values(exit->measured->reference, &s->scratch, &right));
    tap_metrics_add(&scaled, &values, &right, true);
    const double halvings = round(log2(scaled.expected_energy / scaled.correlation));
    if (!(fabs(halvings) <= MOST_HALVINGS) || (halvings != 0 && values.dtype != TAP_FLOAT32)) {
        s->is_homogeneous = false;
        return NULL;
    }
    exit->gain = exp2(-halvings);
    for (size_t i = 0, count = tap_tensor_count(&values); i < count; i++) {
        tap_set_real(&values, i, tap_real_at(&values, i) / exit->gain);
    }
    tap_metrics_add(&restored, &values, &right, true);
    s->is_homogeneous &= tap_metrics_relative(&restored) <= s->context->threshold / 8;
    return tap_tensor_copy(&values, tensor);
}

static tap_status on_tensor(void *user, const char *name, tap_tensor *tensor) {
    group *s = user;
    if (!tap_map_get_name(&s->inside, name)) {
        return NULL;
    }
    for (size_t i = 0, count = tap_tensor_count(tensor); i < count; i++) {
        s->peak = fmax(s->peak, fabs(tap_real_at(tensor, i)));
    }
    for (member *m = s->members; m != s->members + s->member_count; m++) {
        if (m->measured->fits && m->gain == 0 && strcmp(m->measured->record->name, name) == 0) {
            return leave(s, m, tensor);
        }
    }
    return NULL;
}

static tap_status experiment(group *s, tap_overrides entries, tap_replayer **replayer) {
    const tap_debug_context *context = s->context;
    const tap_sample *sample = NULL;
    tap_edits edits;
    TAP_TRY(
        tap_edit_graph(context->model->folded[0], entries.at, entries.count, &s->scratch, &edits));
    const tap_replayer_options options = {
        .is_quick = true, .threads = context->options.threads, .graph = edits.graph};
    TAP_TRY(tap_replayer_open(context->model, &context->graph_index, &options, replayer));
    TAP_TRY(tap_samples_read(context->samples, s->analysis->sample, &sample));
    return tap_replayer_run(*replayer, sample, on_tensor, s, NULL);
}

static tap_status try_factor(group *s, tap_overrides entries, double factor) {
    for (size_t i = 0; i < entries.count; i++) {
        entries.at[i].factor = factor;
    }
    for (size_t i = 0; i < s->member_count; i++) {
        s->members[i].gain = 0;
    }
    s->peak = 0;
    s->is_homogeneous = true;
    tap_replayer *replayer = NULL;
    tap_status status = experiment(s, entries, &replayer);
    tap_replayer_close(replayer);
    tap_arena_reset(&s->scratch);
    // The scaled graph may not run at all, as when the tensor sizes a later one.
    if (tap_dismiss(&status, TAP_INVALID)) {
        s->is_homogeneous = false;
    }
    return status;
}

static tap_status add_exits(const group *s, tap_overrides *overrides) {
    for (const member *m = s->members; m != s->members + s->member_count; m++) {
        const tap_value *result =
            tap_map_get_name(&s->context->graph_index.values, m->measured->record->name);
        if (m->gain != 0 && m->gain != 1) {
            TAP_TRY(add_rescaling(s, result->producer, result->name, 1 / m->gain, overrides));
        }
    }
    return NULL;
}

// Scales what enters the first `count` members, and leaves `overrides` empty if that is no cure.
static tap_status try_entries(group *s, size_t count, tap_overrides *overrides) {
    tap_overrides entries = {0};
    double largest = 0;
    TAP_TRY(list_entries(s, count, &entries, &largest));
    const int least = (int)fmax(1, ceil(log2(largest / HIGHEST_ENTRY)));
    for (int halvings = least; entries.count && halvings <= MOST_HALVINGS; halvings++) {
        TAP_TRY(try_factor(s, entries, exp2(-halvings)));
        if (!s->is_homogeneous) {
            break;
        }
        if (s->peak <= HIGHEST_SAFE) {
            *overrides = entries;
            return add_exits(s, overrides);
        }
    }
    return NULL;
}

static tap_status propose(group *s, const tap_suspect *suspect, tap_overrides *overrides) {
    TAP_TRY(find_members(s, suspect));
    for (const member *m = s->members; m != s->members + s->member_count; m++) {
        const tap_value *result =
            tap_map_get_name(&s->context->graph_index.values, m->measured->record->name);
        // An output of the model that overflows has no later node that could scale it back.
        if (!result || !m->measured->reference || (result->is_output && !m->measured->fits)) {
            return NULL;
        }
    }
    // A product needs only one of its terms scaled, but a sum needs all.
    TAP_TRY(try_entries(s, 1, overrides));
    return overrides->count || s->member_count == 1 ? NULL
                                                    : try_entries(s, s->member_count, overrides);
}

tap_status tap_propose_rescaling(const tap_debug_context *context, tap_sample_analysis *analysis,
                                 const tap_suspect *suspect, tap_overrides *overrides) {
    group s = {context, analysis};
    *overrides = (tap_overrides){0};
    tap_status status = propose(&s, suspect, overrides);
    tap_arena_release(&s.scratch);
    return status;
}
