// The samples behind the public handle, and the steps that fill the current one.

#ifndef TAP_IO_SAMPLES_SET_H
#define TAP_IO_SAMPLES_SET_H

#include "base/file_set.h"
#include "io/dump_folder.h"
#include "io/input_list.h"
#include "tensortap/tools.h"

#define TAP_GIVEN_LABEL "the given inputs"

struct tap_samples {
    const tap_model *model;
    tap_sample_source source;
    tap_arena arena;
    tap_port *ports;
    size_t count;
    const char **data_sets; // if they come from a case
    tap_list_line *lines;   // if they come from a list, or from items
    size_t line_count;
    size_t folder_item;          // the first that is a folder of files, or SIZE_MAX
    size_t parts;                // the lines that fill one batch
    const tap_dump_folder *dump; // if they come from a dump
    tap_file_set files;          // those that they are read from

    tap_arena current; // holds the sample last read
    tap_sample sample;
    tap_feed *feeds;
    size_t converted; // of the feeds
    bool has_image;
};

// Converts the tensor to the input's type, and says so in the sample's notice.
TAP_MUST_USE tap_status tap_add_feed(tap_samples *s, const tap_port *port, const tap_tensor *tensor,
                                     bool is_raw);
TAP_MUST_USE tap_status tap_add_feeds(tap_samples *s, tap_feeds feeds);

// Counts the samples of the source's items, and gives each a line unless they are a case.
TAP_MUST_USE tap_status tap_list_items(tap_samples *s);
// Reads an input list, and counts its samples.
TAP_MUST_USE tap_status tap_list_lines(tap_samples *s, const char *list);
// Reads the files of one sample.
TAP_MUST_USE tap_status tap_add_lines(tap_samples *s, size_t index);

#endif
