#include "io/samples/samples.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "base/path.h"
#include "base/sized.h"
#include "io/case.h"
#include "io/manifest.h"
#include "io/ports.h"
#include "io/random_input.h"
#include "io/samples/set.h"
#include "os/file.h"

static tap_status check_spared(const tap_file_set *inputs, const char *path) {
    const char *input = tap_file_set_find(inputs, path);
    TAP_REQUIRE(!input, "that would replace the input '%s'; write somewhere else", input);
    return NULL;
}

tap_status tap_samples_check_spared(const tap_samples *samples, const char *path) {
    return check_spared(&samples->files, path);
}

tap_status tap_check_spared(const char *input, const char *path) {
    tap_arena arena = {0};
    tap_file_set inputs = {0};
    tap_status status = tap_file_set_add(&inputs, &arena, input);
    status = status ? status : check_spared(&inputs, path);
    tap_arena_release(&arena);
    return status;
}

static tap_status list_samples(tap_samples *s, const tap_sample_source *given) {
    const tap_sample_source *source = &s->source;
    TAP_TRY(TAP_READ_SIZED(tap_sample_source, given, &s->source));
    TAP_TRY(tap_ports_with_shapes(s->model, source->shapes, &s->arena, &s->ports));
    TAP_REQUIRE(!source->item_count || !source->input_list,
                "give either -i or --input-list, not both");
    TAP_REQUIRE(!source->given_count || (!source->item_count && !source->input_list),
                "give either tensors or files, not both");
    if (source->input_list) {
        TAP_TRY(tap_list_lines(s, source->input_list));
    } else if (source->item_count) {
        TAP_TRY(tap_list_items(s));
    } else {
        s->count = source->given_count ? source->given_count : 1;
    }
    for (size_t line = 0; line < s->line_count; line++) {
        for (size_t i = 0; i < s->lines[line].count; i++) {
            TAP_TRY(tap_file_set_add(&s->files, &s->arena, s->lines[line].entries[i].path));
        }
    }
    return NULL;
}

tap_status tap_samples_create(const tap_model *model, const tap_sample_source *source,
                              tap_samples **samples) {
    tap_samples *made = calloc(1, sizeof *made);
    TAP_CHECK_ALLOC(made);
    made->model = model;
    tap_status status = list_samples(made, source);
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

static tap_status add_given(tap_samples *s, size_t index) {
    s->sample.label =
        s->count > 1 ? tap_arena_format(&s->current, "sample %zu", index) : TAP_GIVEN_LABEL;
    TAP_CHECK_ALLOC(s->sample.label);
    return tap_add_feeds(s, s->source.given[index]);
}

static bool has_feed(tap_feeds feeds, const char *name) {
    for (size_t i = 0; i < feeds.count; i++) {
        if (feeds.at[i].name && strcmp(feeds.at[i].name, name) == 0) {
            return true;
        }
    }
    return false;
}

static tap_status add_defaults(tap_samples *s) {
    const tap_feeds defaults = s->source.defaults;
    for (size_t i = 0; i < defaults.count; i++) {
        const bool is_given =
            defaults.at[i].name &&
            has_feed((tap_feeds){s->feeds, s->sample.feed_count}, defaults.at[i].name);
        TAP_TRY(is_given ? NULL : tap_add_feeds(s, (tap_feeds){&defaults.at[i], 1}));
    }
    return NULL;
}

static bool shapes_images(const tap_sample_source *source) {
    bool shapes = source->image_fit || source->is_bgr;
    for (size_t c = 0; c < TAP_COUNT_OF(source->mean); c++) {
        shapes |= source->mean[c] != 0 || source->deviation[c] != 0;
    }
    return shapes;
}

static tap_status add_data_set(tap_samples *s, const char *folder) {
    tap_sample own = {0};
    TAP_TRY(tap_case_read(s->model, folder, &s->current, &own));
    s->sample = (tap_sample){folder, .expected = own.expected, .name = tap_file_name(folder)};
    for (size_t i = 0; i < own.feed_count; i++) {
        TAP_APPEND(&s->current, s->feeds, s->sample.feed_count, own.feeds[i]);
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
            TAP_TRY(tap_add_feed(s, &s->ports[i], file->values[i], false));
        } else if (!s->ports[i].default_value && !has_feed(s->source.defaults, s->ports[i].name)) {
            tap_tensor random;
            TAP_TRY(tap_random_input(&s->ports[i], i, &s->current, &random));
            TAP_TRY(tap_add_feed(s, &s->ports[i], &random, false));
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
    samples->converted = 0;
    samples->has_image = false;
    *sample = &samples->sample;
    if (samples->data_sets) {
        TAP_TRY(add_data_set(samples, samples->data_sets[index]));
    } else if (samples->dump) {
        TAP_TRY(add_execution(samples, samples->dump->executions[index].path));
    } else if (samples->lines) {
        TAP_TRY(tap_add_lines(samples, index));
    } else {
        TAP_TRY(samples->source.given_count ? add_given(samples, index) : add_random(samples));
    }
    TAP_TRY(add_defaults(samples));
    if (!samples->sample.notice && !samples->has_image && shapes_images(&samples->source)) {
        samples->sample.notice =
            "--mean, --std, --fit and --bgr have no effect, since no input is an image";
    }
    samples->sample.feeds = samples->feeds;
    samples->sample.name = samples->sample.name ? samples->sample.name : samples->sample.label;
    if (!samples->sample.expected) {
        samples->sample.expected =
            TAP_NEW(&samples->current, const tap_tensor *, tap_model_output_count(samples->model));
    }
    TAP_CHECK_ALLOC(samples->sample.expected);
    return NULL;
}

const tap_sample_source *tap_samples_source(const tap_samples *samples) {
    return &samples->source;
}

const char *tap_samples_describe(const tap_samples *samples, tap_arena *arena) {
    const tap_sample_source *source = &samples->source;
    if (samples->dump) {
        return tap_arena_format(arena, "those in the dump '%s'", samples->dump->path);
    }
    if (source->input_list) {
        return tap_arena_format(arena, "the list '%s'", source->input_list);
    }
    if (samples->data_sets) {
        return tap_arena_format(arena, "the case '%s'", source->items[0]);
    }
    if (source->given_count || !tap_model_input_count(samples->model)) {
        return source->given_count ? "the given tensors" : "none";
    }
    const char *items = source->item_count ? "" : "seeded random data";
    for (size_t i = 0; items && i < source->item_count; i++) {
        items = tap_arena_format(arena, "%s%s%s", items, i ? ", " : "", source->items[i]);
    }
    return items;
}
