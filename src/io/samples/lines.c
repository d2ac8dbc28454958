// Samples from files that are named on the lines of a list, or as items.

#include <string.h>

#include "base/numbers.h"
#include "base/path.h"
#include "io/npy.h"
#include "io/ports.h"
#include "io/raw.h"
#include "io/samples/set.h"
#include "io/tensor_file.h"

static tap_status find_port(const tap_samples *s, tap_named_path file, size_t position,
                            const tap_port **port) {
    size_t index = 0;
    TAP_TRY_IN(!file.name             ? tap_input_at_position(s->model, position, &index)
               : s->source.input_list ? tap_find_listed_input(s->model, file.name, &index)
                                      : tap_model_find_input(s->model, file.name, &index),
               "'%s'", file.path);
    *port = &s->ports[index];
    return NULL;
}

// The first file tells whether each line is a part of a batch. A fault in it is reported later.
tap_status tap_list_lines(tap_samples *s, const char *list) {
    TAP_TRY(tap_read_input_list(list, &s->arena, &s->lines, &s->line_count));
    const tap_named_path first = s->lines[0].entries[0];
    const tap_port *port = NULL;
    tap_status_free(find_port(s, first, 0, &port));
    s->parts = port && tap_is_raw_file(first.path, &s->source)
                   ? tap_raw_files_per_batch(first.path, port, &s->source)
                   : 1;
    s->count = tap_divide_up(s->line_count, s->parts);
    return tap_file_set_add(&s->files, &s->arena, list);
}

static tap_status add_file(tap_samples *s, tap_named_path file, size_t position) {
    if (!file.name && tap_has_extension(file.path, ".npz")) {
        tap_feed *arrays = NULL;
        size_t count = 0;
        TAP_TRY(tap_npz_read(file.path, &s->current, &arrays, &count));
        TAP_TRY_IN(tap_add_feeds(s, (tap_feeds){arrays, count}), "'%s'", file.path);
        return NULL;
    }
    const tap_port *port = NULL;
    TAP_TRY(find_port(s, file, position, &port));
    tap_port part = *port;
    TAP_REQUIRE(s->parts == 1 ||
                    (part.shape.rank > 0 && part.shape.dims[0] % (int64_t)s->parts == 0),
                "the list's first file holds 1/%zu of a batch, which '%s' cannot; give whole ones",
                s->parts, file.path);
    part.shape.dims[0] /= (int64_t)s->parts;
    const bool is_raw = tap_is_raw_file(file.path, &s->source);
    tap_tensor tensor;
    s->has_image |= tap_is_image_file(file.path);
    TAP_TRY(tap_read_tensor_file(file.path, &part, &s->source, &s->current, &tensor));
    TAP_TRY_IN(tap_add_feed(s, port, &tensor, is_raw), "'%s'%s", file.path,
               is_raw ? " is read as float32 (" TAP_NATIVE_HINT ")" : "");
    return NULL;
}

static tap_status add_line(tap_samples *s, const tap_list_line *line) {
    for (size_t i = 0; i < line->count; i++) {
        tap_status status = add_file(s, line->entries[i], i);
        if (status && s->source.input_list) {
            return tap_annotate(status, "%s, line %zu", s->source.input_list, line->number);
        }
        TAP_TRY(status);
    }
    return NULL;
}

// The feeds are those of one line after another. As in qnn-net-run, zeros fill the last batch.
static tap_status join_parts(tap_samples *s, size_t line_count) {
    const size_t width = s->sample.feed_count / tap_max_size(line_count, 1);
    for (size_t i = 0; i < width; i++) {
        const tap_tensor *first = s->feeds[i].tensor;
        const size_t bytes = tap_tensor_bytes(first);
        tap_tensor *whole = tap_arena_copy(&s->current, first, sizeof *first);
        TAP_CHECK_ALLOC(whole);
        whole->shape.dims[0] *= (int64_t)s->parts;
        whole->data = tap_arena_alloc(&s->current, s->parts, bytes);
        TAP_CHECK_ALLOC(whole->data);
        for (size_t line = 0; line < line_count; line++) {
            const tap_feed *part = &s->feeds[line * width + i];
            TAP_REQUIRE(width * line_count == s->sample.feed_count &&
                            part->name == s->feeds[i].name &&
                            tap_shape_equal(&part->tensor->shape, &first->shape),
                        "%s: the lines of one batch must give the same inputs, in the same order "
                        "and shapes",
                        s->sample.label);
            memcpy((char *)whole->data + line * bytes, part->tensor->data, bytes);
        }
        s->feeds[i].tensor = whole;
    }
    s->sample.feed_count = width;
    s->sample.notice = tap_arena_format(&s->current, "each line holds 1/%zu of a batch%s", s->parts,
                                        line_count < s->parts ? ", and zeros fill the last" : "");
    TAP_CHECK_ALLOC(s->sample.notice);
    return NULL;
}

static const char *name_files(const tap_list_line *line, tap_arena *arena) {
    enum { MOST_NAMED = 4 };
    const char *name = "";
    for (size_t i = 0; name && i < line->count && i <= MOST_NAMED; i++) {
        name = tap_arena_format(arena, "%s%s%s", name, i ? ", " : "",
                                i < MOST_NAMED ? tap_file_name(line->entries[i].path) : "...");
    }
    return name;
}

tap_status tap_add_lines(tap_samples *s, size_t index) {
    const char *list = s->source.input_list;
    const tap_list_line *lines = s->lines + index * s->parts;
    const size_t count = tap_min_size(s->parts, s->line_count - index * s->parts);
    s->sample.label = list ? tap_arena_format(&s->current, "%s, line %zu", list, lines->number)
                      : s->folder_item < lines->count ? lines->entries[s->folder_item].path
                                                      : TAP_GIVEN_LABEL;
    s->sample.name = !list && s->folder_item < lines->count ? tap_file_name(s->sample.label)
                                                            : name_files(lines, &s->current);
    TAP_CHECK_ALLOC(s->sample.label && s->sample.name);
    for (size_t i = 0; i < count; i++) {
        TAP_TRY(add_line(s, &lines[i]));
    }
    return s->parts > 1 ? join_parts(s, count) : NULL;
}
