#include "backend.h"

#include "buffer.h"
#include "os/cores.h"
#include "program.h"
#include "translate.h"

enum {
    MOST_THREADS = 256,
    MOST_SHAPES = 4, // of one stretch of a model; on the NPU each has its own copy of the weights
    MOST_PROGRAMS = 1024,
};

typedef struct entry {
    program *program;
    int threads;
    segment *segment; // the latest that it ran
    uint64_t graph;   // which that came from; 0 if ggml does not say
    char first_name[GGML_MAX_NAME];
    struct entry *next;
} entry;

typedef struct backend {
    struct ggml_backend base;
    bool is_npu;
    int threads;
    tap_threads *pools[MOST_THREADS + 1]; // by size, since prompts and generation may differ
    entry *entries;                       // the most recently used first
    uint64_t generation;                  // of the weights that they borrow
} backend;

static void drop(entry **link) {
    entry *e = *link;
    *link = e->next;
    program_free(e->program);
    segment_free(e->segment);
    free(e);
}

static void drop_all(backend *b) {
    while (b->entries) {
        drop(&b->entries);
    }
}

static void move_to_front(backend *b, entry **link) {
    entry *e = *link;
    *link = e->next;
    e->next = b->entries;
    b->entries = e;
}

static int node_count(const entry *e) {
    return e->segment->end - e->segment->first;
}

// A model that ggml splits in many places needs many programs, so shapes are counted for each.
static void make_room(backend *b, const entry *added) {
    size_t shapes = 1;
    size_t programs = 1;
    size_t bytes = added->segment->npu_bytes;
    for (entry **link = &b->entries; *link;) {
        const bool is_same_stretch = node_count(*link) == node_count(added) &&
                                     strcmp((*link)->first_name, added->first_name) == 0;
        if ((is_same_stretch && ++shapes > MOST_SHAPES) || ++programs > MOST_PROGRAMS ||
            bytes + (*link)->segment->npu_bytes > NPU_BYTES) {
            drop(link);
        } else {
            bytes += (*link)->segment->npu_bytes;
            link = &(*link)->next;
        }
    }
}

static tap_options options_of(const backend *b) {
    tap_options options = {sizeof options, .shared_threads = b->pools[b->threads]};
    if (b->is_npu) {
        options.backend = "qnn";
        options.soc = host_setting("TENSORTAP_SOC");
        options.htp_performance_mode = host_setting("TENSORTAP_HTP_PERFORMANCE_MODE");
        options.no_check = host_setting("TENSORTAP_NO_CHECK");
    }
    return options;
}

// Takes the segment over.
static tap_status add_entry(backend *b, const struct ggml_cgraph *graph, segment *s) {
    entry *e = calloc(1, sizeof *e);
    if (!e) {
        segment_free(s);
        return tap_out_of_memory();
    }
    *e = (entry){NULL, b->threads, s, graph->uid};
    memcpy(e->first_name, graph->nodes[s->first]->name, sizeof e->first_name);
    make_room(b, e);
    tap_threads **threads = &b->pools[b->threads];
    tap_status status = *threads ? NULL : tap_threads_create((size_t)b->threads, threads);
    const tap_options options = options_of(b);
    if (!status && s->stores) {
        status = program_create(ggml_backend_dev_name(b->base.device), s, &options, &e->program);
    }
    e->next = b->entries;
    b->entries = e;
    if (status) {
        drop(&b->entries);
    }
    return status;
}

static bool is_same_model(const graph_builder *a, const graph_builder *b) {
    return a->key_size == b->key_size && memcmp(a->key, b->key, a->key_size) == 0;
}

// Puts the entry for the nodes from `first` at the front.
static tap_status find_entry(backend *b, const struct ggml_cgraph *graph, int first) {
    for (entry **link = &b->entries; graph->uid && *link; link = &(*link)->next) {
        const entry *e = *link;
        if (e->graph == graph->uid && e->segment->first == first && e->threads == b->threads) {
            move_to_front(b, link);
            return NULL;
        }
    }
    segment *s = NULL;
    TAP_TRY(segment_create(graph, first, b->is_npu, &s));
    for (entry **link = &b->entries; *link; link = &(*link)->next) {
        entry *e = *link;
        if (e->threads == b->threads &&
            is_same_model(&e->segment->graph_builder, &s->graph_builder)) {
            segment_free(e->segment);
            e->segment = s;
            e->graph = graph->uid;
            move_to_front(b, link);
            return NULL;
        }
    }
    return add_entry(b, graph, s);
}

static tap_status compute(backend *b, const struct ggml_cgraph *graph) {
    for (int first = 0; first < graph->n_nodes; first = b->entries->segment->end) {
        if (b->generation != buffer_generation()) {
            b->generation = buffer_generation();
            drop_all(b);
        }
        TAP_TRY(find_entry(b, graph, first));
        const entry *e = b->entries;
        TAP_TRY(e->program ? program_run(e->program, e->segment) : NULL);
    }
    return NULL;
}

static const char *get_name(ggml_backend_t handle) {
    return ggml_backend_dev_name(handle->device);
}

static enum ggml_status graph_compute(ggml_backend_t handle, struct ggml_cgraph *graph) {
    tap_status status = compute(handle->context, graph);
    const bool lacks_memory = tap_status_code(status) == TAP_OUT_OF_MEMORY;
    if (succeeded(get_name(handle), status)) {
        return GGML_STATUS_SUCCESS;
    }
    return lacks_memory ? GGML_STATUS_ALLOC_FAILED : GGML_STATUS_FAILED;
}

static void free_backend(ggml_backend_t handle) {
    backend *b = handle->context;
    drop_all(b);
    for (size_t i = 0; i < TAP_COUNT_OF(b->pools); i++) {
        tap_threads_free(b->pools[i]);
    }
    free(b);
}

void backend_set_threads(ggml_backend_t handle, int count) {
    backend *b = handle->context;
    b->threads = MIN(count > 0 ? count : tap_big_core_count(), MOST_THREADS);
}

ggml_backend_t backend_create(ggml_backend_dev_t device, bool is_npu) {
    static ggml_guid guid = "tensortap";
    backend *b = calloc(1, sizeof *b);
    if (!b) {
        succeeded(ggml_backend_dev_name(device), tap_out_of_memory());
        return NULL;
    }
    b->base = (struct ggml_backend){
        .guid = &guid,
        .iface = {.get_name = get_name, .free = free_backend, .graph_compute = graph_compute},
        .device = device,
        .context = b,
    };
    b->is_npu = is_npu;
    backend_set_threads(&b->base, 0);
    // Qualcomm's library prints a line as it loads, and standard output is the generated text.
    // Sessions hide nothing, since the host prints that text from another thread while they run.
    tap_options options = options_of(b);
    options.hide_qnn_output = true;
    if (is_npu && !succeeded(get_name(&b->base), tap_qnn_probe(&options, &(tap_qnn_info){0}))) {
        free(b);
        return NULL;
    }
    return &b->base;
}
