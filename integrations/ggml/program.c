#include "program.h"

#include "buffer.h"
#include "inspection.h"

struct program {
    const char *device;
    tap_model *model;
    tap_session *session;
    inspection *inspection;
    bool has_run;
    // During a run: a feed for each input, and then one for each output that is bound.
    tap_feed *feeds;
    size_t feed_count;
};

static tap_status prepare(program *p, const segment *s, const tap_builder *builder,
                          tap_options options) {
    TAP_TRY(tap_model_build(builder, &p->model));
    TAP_TRY(inspection_create(&s->graph_builder, builder, &options, &p->inspection));
    TAP_TRY(tap_session_create(p->model, &options, &p->session));
    p->feeds = calloc(tap_model_input_count(p->model) + tap_model_output_count(p->model),
                      sizeof *p->feeds);
    return p->feeds ? NULL : tap_out_of_memory();
}

tap_status program_create(const char *device, const segment *s, const tap_options *options,
                          program **made) {
    program *p = calloc(1, sizeof *p);
    if (!p) {
        return tap_out_of_memory();
    }
    p->device = device;
    tap_builder *builder = NULL;
    tap_status status = builder_export(&s->graph_builder, &builder);
    status = status ? status : prepare(p, s, builder, *options);
    tap_builder_free(builder);
    if (status) {
        program_free(p);
        return status;
    }
    *made = p;
    return NULL;
}

void program_free(program *p) {
    if (p) {
        succeeded(p->device, p->has_run ? inspection_commit(p->inspection, p->session) : NULL);
        tap_session_free(p->session);
        inspection_free(p->inspection);
        tap_model_free(p->model);
        free(p->feeds);
        free(p);
    }
}

// The program frees the tensor when the run ends, however it ends.
static tap_status open_tensor(program *p, const binding *b, const expr *as, tap_tensor **tensor) {
    TAP_TRY(binding_open(b, &as->shape, tensor));
    p->feeds[p->feed_count++] = (tap_feed){as->name, *tensor};
    return NULL;
}

static tap_status bind_tensors(program *p, const segment *s) {
    for (const load *l = s->loads; l; l = l->next) {
        TAP_TRY(l->input->name ? open_tensor(p, &l->source, l->input, &(tap_tensor *){NULL})
                               : NULL);
    }
    size_t index = 0;
    for (const store *write = s->stores; write; write = write->next) {
        tap_tensor *place = NULL;
        if (write->kind == STORE_IN_PLACE) {
            TAP_TRY(open_tensor(p, &write->target, write->value.expr, &place));
        }
        TAP_TRY(tap_session_bind_output(p->session, index++, place));
    }
    return NULL;
}

// ggml gives a dead tensor's memory to later ones, so the order matters.
static tap_status store_results(const program *p, const segment *s) {
    size_t index = 0;
    for (const store *write = s->stores; write; write = write->next) {
        const tap_tensor *result = tap_session_output(p->session, index++);
        buffer_recall(write->target.root);
        if (write->kind == STORE_ROWS) {
            const binding indices = write->indices ? binding_of(write->indices) : (binding){0};
            TAP_TRY(binding_store_rows(&write->target, write->indices ? &indices : NULL, result));
        } else {
            TAP_TRY(binding_store(&write->target, result));
        }
    }
    return NULL;
}

static void log_placement(const program *p, const segment *s) {
    LOG(WARN, "%s prepared a graph of %d nodes, in %zu partition(s)", p->device, s->end - s->first,
        tap_session_describe(p->session)->partitions);
    for (size_t i = 0; i < tap_model_node_count(p->model); i++) {
        const tap_source *node = tap_model_node(p->model, i);
        const tap_placement placed = tap_session_placement(p->session, i);
        if (placed.is_fallback) {
            LOG(WARN, "'%s' (%s) runs on the CPU: %s", node->name, node->op, placed.reason);
        }
    }
}

static tap_status bind_and_run(program *p, const segment *s) {
    const size_t input_count = tap_model_input_count(p->model);
    TAP_TRY(bind_tensors(p, s));
    TAP_TRY(inspection_before_run(p->inspection, p->feeds, input_count));
    TAP_TRY(tap_session_run(p->session, p->feeds, input_count));
    TAP_TRY(inspection_after_run(p->inspection));
    if (!p->has_run && host_setting("TENSORTAP_VERBOSE")) {
        log_placement(p, s);
    }
    p->has_run = true;
    return store_results(p, s);
}

tap_status program_run(program *p, const segment *s) {
    tap_status status = bind_and_run(p, s);
    while (p->feed_count) {
        tap_tensor_free((tap_tensor *)p->feeds[--p->feed_count].tensor);
    }
    return status;
}
