#include "io/samples.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "io/case.h"
#include "io/input_list.h"
#include "io/manifest.h"
#include "io/npy.h"
#include "io/ports.h"
#include "io/tensor_file.h"

struct tap_samples {
    const tap_model *model;
    tap_sample_source source;
    tap_arena arena;
    tap_port *ports;
    size_t count;
    const char **data_sets;      // if they come from a case
    tap_list_line *lines;        // if they come from a list
    const tap_dump_folder *dump; // if they come from a dump

    tap_arena current; // holds the sample last read
    tap_sample sample;
    tap_feed *feeds;
};

static tap_status list_samples(tap_samples *s) {
    const tap_sample_source *source = &s->source;
    TAP_TRY(tap_ports_with_shapes(s->model, source->shapes, &s->arena, &s->ports));
    if (source->input_list) {
        TAP_REQUIRE(!source->item_count, "give either -i or --input-list, not both");
        return tap_read_input_list(source->input_list, &s->arena, &s->lines, &s->count);
    }
    for (size_t i = 0; i < source->item_count; i++) {
        if (tap_is_folder(source->items[i])) {
            TAP_REQUIRE(source->item_count == 1,
                        "the case '%s' brings all the inputs; give no others", source->items[i]);
            return tap_case_data_sets(source->items[i], &s->arena, &s->data_sets, &s->count);
        }
    }
    s->count = 1;
    return NULL;
}

tap_status tap_samples_create(const tap_model *model, const tap_sample_source *source,
                              tap_samples **samples) {
    TAP_REQUIRE(source->size == sizeof *source,
                "set the source's size to sizeof(tap_sample_source)");
    tap_samples *made = calloc(1, sizeof *made);
    TAP_CHECK_ALLOC(made);
    made->model = model;
    made->source = *source;
    tap_status status = list_samples(made);
    if (status) {
        tap_samples_free(made);
        return status;
    }
    *samples = made;
    return NULL;
}

tap_status tap_samples_of_dump(const tap_model *model, const tap_dump_folder *dump,
                               tap_samples **samples) {
    tap_samples *made = calloc(1, sizeof *made);
    TAP_CHECK_ALLOC(made);
    *made = (tap_samples){model, .count = dump->count, .dump = dump};
    *samples = made;
    return NULL;
}

void tap_samples_free(tap_samples *samples) {
    if (samples) {
        tap_arena_release(&samples->current);
        tap_arena_release(&samples->arena);
        free(samples);
    }
}

size_t tap_samples_count(const tap_samples *samples) {
    return samples->count;
}

// A NULL `path` gives random data.
static tap_status add_feed(tap_samples *s, size_t index, const char *path) {
    const tap_port *port = &s->ports[index];
    tap_tensor *tensor = TAP_NEW(&s->current, tap_tensor, 1);
    TAP_CHECK_ALLOC(tensor);
    TAP_TRY(path ? tap_read_tensor_file(path, port, &s->source, &s->current, tensor)
                 : tap_random_input(port, index, &s->current, tensor));
    const tap_feed feed = {port->name, tensor};
    TAP_APPEND(&s->current, s->feeds, s->sample.feed_count, feed);
    return NULL;
}

static tap_status add_file(tap_samples *s, tap_named_path file, size_t position) {
    if (!file.name && tap_has_extension(file.path, ".npz")) {
        return tap_npz_read(file.path, &s->current, &s->feeds, &s->sample.feed_count);
    }
    size_t index = 0;
    TAP_TRY_IN(file.name ? tap_model_find_input(s->model, file.name, &index)
                         : tap_input_at_position(s->model, position, &index),
               "'%s'", file.path);
    return add_feed(s, index, file.path);
}

static tap_status add_items(tap_samples *s) {
    for (size_t i = 0; i < s->source.item_count; i++) {
        tap_named_path file = {NULL, s->source.items[i]};
        const char *equals = strchr(file.path, '=');
        if (equals && access(file.path, F_OK) != 0) {
            file.name = tap_arena_string(&s->current, file.path, (size_t)(equals - file.path));
            file.path = equals + 1;
            TAP_CHECK_ALLOC(file.name);
        }
        TAP_TRY(add_file(s, file, i));
    }
    s->sample.label = "the given inputs";
    return NULL;
}

static tap_status add_line(tap_samples *s, const tap_list_line *line) {
    s->sample.label =
        tap_arena_format(&s->current, "%s, line %zu", s->source.input_list, line->number);
    TAP_CHECK_ALLOC(s->sample.label);
    for (size_t i = 0; i < line->count; i++) {
        TAP_TRY_IN(add_file(s, line->entries[i], i), "%s", s->sample.label);
    }
    return NULL;
}

static tap_status add_random(tap_samples *s) {
    const tap_compilation *file = tap_model_compilation(s->model);
    for (size_t i = 0; i < tap_model_input_count(s->model); i++) {
        // A compiled file takes only what it was built for.
        const bool follows_file = file && file->shape_count && !s->source.shapes;
        if (follows_file) {
            s->ports[i].shape = file->shapes[i];
        }
        if (follows_file && file->values[i]) {
            const tap_feed feed = {s->ports[i].name, file->values[i]};
            TAP_APPEND(&s->current, s->feeds, s->sample.feed_count, feed);
        } else if (!s->ports[i].default_value) {
            TAP_TRY(add_feed(s, i, NULL));
        }
    }
    s->sample.label = "seeded random inputs";
    s->sample.is_random = s->sample.feed_count != 0;
    return NULL;
}

static tap_status add_execution(tap_samples *s, const char *path) {
    tap_manifest manifest;
    s->sample.label = path;
    TAP_TRY(tap_read_manifest(path, &s->current, &manifest));
    for (tap_row *row = manifest.rows; row < manifest.rows + manifest.count; row++) {
        if (tap_is_input_row(row)) {
            TAP_TRY(tap_load_row(row, &s->current));
            const tap_feed feed = {row->name, &row->tensor};
            TAP_APPEND(&s->current, s->feeds, s->sample.feed_count, feed);
        }
    }
    return NULL;
}

tap_status tap_samples_read(tap_samples *samples, size_t index, const tap_sample **sample) {
    TAP_REQUIRE(index < samples->count, "there is no data set %zu; they go from 0 to %zu", index,
                samples->count - 1);
    tap_arena_reset(&samples->current);
    samples->sample = (tap_sample){0};
    samples->feeds = NULL;
    *sample = &samples->sample;
    if (samples->data_sets) {
        samples->sample.label = samples->data_sets[index];
        return tap_case_read(samples->model, samples->data_sets[index], &samples->current,
                             &samples->sample);
    }
    if (samples->dump) {
        TAP_TRY(add_execution(samples, samples->dump->executions[index].path));
    } else if (samples->lines) {
        TAP_TRY(add_line(samples, &samples->lines[index]));
    } else {
        TAP_TRY(samples->source.item_count ? add_items(samples) : add_random(samples));
    }
    samples->sample.feeds = samples->feeds;
    samples->sample.expected =
        TAP_NEW(&samples->current, const tap_tensor *, tap_model_output_count(samples->model));
    TAP_CHECK_ALLOC(samples->sample.expected);
    return NULL;
}
