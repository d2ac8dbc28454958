#include "profile.h"

#include <stdlib.h>

// The strings live as long as the model, so their addresses identify a row.
typedef struct profile_row {
    const char *node;
    const char *op;
    const char *backend;
    const char *kernel;
    double seconds;
    double flops;
} row;

static tap_status add_row(profile *p, const row *wanted) {
    row *made = tap_arena_copy(&p->arena, wanted, sizeof *wanted);
    TAP_CHECK_ALLOC(made);
    TAP_APPEND(&p->arena, p->rows, p->count, made);
    return tap_map_put(&p->by_identity, &p->arena, made, offsetof(row, seconds), made);
}

// NULL if memory runs out.
static row *find_row(profile *p, const row *wanted) {
    if (!tap_map_get(&p->by_identity, wanted, offsetof(row, seconds))) {
        tap_status_free(add_row(p, wanted));
    }
    return tap_map_get(&p->by_identity, wanted, offsetof(row, seconds));
}

static void on_time(void *user, const tap_layer *layer, const char *kernel, double seconds,
                    double flops) {
    profile *p = user;
    row *r = find_row(p, &(row){layer->name, layer->op, layer->backend, kernel});
    if (r && p->is_recording) {
        r->seconds += seconds;
        r->flops += flops;
    }
}

tap_observer profile_observer(profile *p) {
    return (tap_observer){.user = p, .on_time = on_time};
}

void free_profile(profile *p) {
    tap_arena_release(&p->arena);
}

static int slowest_first(const void *a, const void *b) {
    const double difference = (*(row *const *)b)->seconds - (*(row *const *)a)->seconds;
    return (difference > 0) - (difference < 0);
}

static void sort_rows(profile *p) {
    if (p->count) {
        qsort(p->rows, p->count, sizeof *p->rows, slowest_first);
    }
}

static double gflops_of(const row *r) {
    return r->seconds > 0 ? r->flops / r->seconds / 1e9 : 0;
}

double profile_gflop(const profile *p, size_t runs) {
    double flops = 0;
    for (size_t i = 0; i < p->count; i++) {
        flops += p->rows[i]->flops;
    }
    return flops / (double)runs / 1e9;
}

json_t *json_profile(profile *p, size_t runs) {
    sort_rows(p);
    json_t *rows = json_array();
    for (size_t i = 0; i < p->count; i++) {
        const row *r = p->rows[i];
        json_array_append_new(
            rows, json_pack("{s:o, s:s, s:s, s:s, s:f, s:f}", "node", json_text(r->node), "op",
                            r->op, "backend", r->backend, "kernel", r->kernel, "ms",
                            1e3 * r->seconds / (double)runs, "gflops", gflops_of(r)));
    }
    return rows;
}

void print_profile(profile *p, size_t runs) {
    sort_rows(p);
    double total = 0;
    int width = widen(0, "node");
    for (size_t i = 0; i < p->count; i++) {
        total += p->rows[i]->seconds;
        width = widen(width, p->rows[i]->node);
    }
    printf("\n%9s %6s %7s  %-*s  %-20s %s\n", "ms", "share", "GFLOPS", width, "node", "op",
           "kernel");
    for (size_t i = 0; i < p->count; i++) {
        const row *r = p->rows[i];
        char rate[32] = "";
        if (r->flops > 0) {
            snprintf(rate, sizeof rate, "%.1f", gflops_of(r));
        }
        say(stdout, "%9.3f %5.1f%% %7s  %-*s  %-20s %s/%s\n", 1e3 * r->seconds / (double)runs,
            100 * r->seconds / total, rate, width, r->node, r->op, r->backend, r->kernel);
    }
}
