#include "remote/opening.h"

#include <inttypes.h>

#include "base/path.h"
#include "session/model.h"

static tap_status add_file(const char *name, tap_bytes bytes, bool is_kept, tap_arena *arena,
                           tap_sent_files *files) {
    tap_sent_file file = {name, .bytes = bytes};
    if (is_kept) {
        file.hash = tap_hash(bytes.data, bytes.size);
        file.path = tap_arena_format(arena, "models/%016" PRIx64 "-%zu", file.hash, bytes.size);
        TAP_CHECK_ALLOC(file.path);
    }
    TAP_APPEND(arena, files->at, files->count, file);
    return NULL;
}

static tap_status add_choices(const tap_graph *graph, tap_arena *arena, tap_open_message *message) {
    const tap_observer *observer = &message->options.observer;
    TAP_EACH_NODE (node, graph) {
        for (size_t i = 0; i < node->output_count; i++) {
            const char *name = node->outputs[i]->name;
            const tap_choice choice = {name, observer->wants(observer->user, name)};
            TAP_APPEND(arena, message->choices, message->choice_count, choice);
        }
        for (size_t i = 0; i < node->body_count; i++) {
            TAP_TRY(add_choices(node->bodies[i], arena, message));
        }
    }
    return NULL;
}

static tap_status add_model(const tap_model *model, bool is_kept, tap_arena *arena,
                            tap_open_message *message) {
    const tap_onnx_files *files = &model->source.files;
    const tap_onnx_contents *contents = &files->contents;
    TAP_TRY(add_file(files->path ? tap_file_name(files->path) : "the model", contents->file,
                     is_kept, arena, &message->files));
    for (size_t i = 0; i < contents->external_count; i++) {
        const tap_external_file *file = &contents->external[i];
        TAP_TRY(add_file(file->location, file->bytes, is_kept, arena, &message->files));
    }
    message->model_file_count = message->files.count;
    message->borrowed = contents->borrowed;
    message->borrowed_count = contents->borrowed_count;
    const tap_observer *observer = &message->options.observer;
    message->options.profiles |= observer->on_time != NULL;
    message->has_taps = observer->on_tensor;
    message->chooses_taps = observer->on_tensor && observer->wants;
    return message->chooses_taps ? add_choices(model->source.graph, arena, message) : NULL;
}

tap_status tap_describe_opening(const tap_model *model, const tap_link *link, tap_arena *arena,
                                tap_open_message *message) {
    TAP_TRY(model ? add_model(model, link->is_device, arena, message) : NULL);
    for (size_t i = 0; i < link->libraries.files.count; i++) {
        TAP_APPEND(arena, message->files.at, message->files.count, link->libraries.files.at[i]);
    }
    if (link->is_device) {
        message->options.qnn_path = link->libraries.folder;
    }
    return NULL;
}

tap_status tap_send_missing(tap_link *link, tap_sent_files files, tap_bytes are_missing) {
    TAP_REQUIRE(are_missing.size == files.count,
                "the worker asks for files that it was not offered");
    for (size_t i = 0; i < files.count; i++) {
        const tap_frame_header header = {TAP_FRAME_FILE, files.at[i].bytes.size};
        if (are_missing.data[i]) {
            TAP_TRY(tap_send_bytes(&link->connection, &header, sizeof header));
            TAP_TRY(tap_link_transfer(link, files.at[i].name, files.at[i].bytes));
        }
    }
    return NULL;
}
