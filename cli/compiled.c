#include "compiled.h"

static const char *layout_name(const tap_tensor *tensor) {
    return tap_layout_name(tap_tensor_storage(tensor)->layout);
}

static json_t *json_tensor(const tap_event *event) {
    json_t *nodes = json_array();
    for (size_t i = 0; i < event->layer.source_count; i++) {
        json_array_append_new(nodes, json_text(event->layer.sources[i]->name));
    }
    const tap_tensor *tensor = event->tensor;
    return json_pack("{s:o, s:s, s:o, s:s, s:s, s:o}", "name", json_text(event->name), "dtype",
                     tap_dtype_name(tap_tensor_dtype(tensor)), "shape",
                     json_shape(tap_tensor_shape(tensor)), "stored_dtype",
                     tap_dtype_name(tap_tensor_storage(tensor)->dtype), "layout",
                     layout_name(tensor), "nodes", nodes);
}

static json_t *json_shapes(const tap_model *model, const tap_compilation *file) {
    json_t *sets = json_array();
    const size_t input_count = tap_model_input_count(model);
    for (size_t set = 0; set < file->shape_count; set++) {
        json_t *inputs = json_array();
        json_t *tensors = json_array();
        for (size_t i = 0; i < input_count; i++) {
            json_array_append_new(inputs, json_shape(&file->shapes[set * input_count + i]));
        }
        tap_event event;
        for (size_t i = 0; tap_model_compiled_tensor(model, set, i, &event); i++) {
            json_array_append_new(tensors, json_tensor(&event));
        }
        json_array_append_new(sets, json_pack("{s:o, s:o}", "inputs", inputs, "tensors", tensors));
    }
    return sets;
}

json_t *json_compilation(const tap_model *model) {
    const tap_compilation *file = tap_model_compilation(model);
    if (!file || !file->format_version) {
        return file ? json_pack("{s:i}", "format_version", 0) : json_null();
    }
    return json_pack("{s:i, s:o, s:o, s:o, s:b, s:o, s:I, s:I, s:I, s:o}", "format_version",
                     file->format_version, "soc", json_text(file->soc), "sdk_version",
                     json_text(file->sdk_version), "checksum", json_text(file->checksum),
                     "shares_weights", file->shares_weights, "dump_filter",
                     file->dump_filter ? json_text(file->dump_filter) : json_null(), "graphs",
                     (json_int_t)file->graph_count, "late_nodes", (json_int_t)file->late_count,
                     "checked_samples", (json_int_t)file->checked_count, "shapes",
                     json_shapes(model, file));
}

static void print_shapes(const tap_model *model, const tap_compilation *file, size_t set) {
    const size_t input_count = tap_model_input_count(model);
    for (size_t i = 0; i < input_count; i++) {
        printf("%s%s", i ? "_" : "", tap_shape_text(&file->shapes[set * input_count + i]).chars);
        fputs(file->values[set * input_count + i] ? "(fixed values)" : "", stdout);
    }
}

void print_compilation(const tap_model *model) {
    const tap_compilation *file = tap_model_compilation(model);
    if (!file || !file->format_version) {
        fputs(file ? "Compiled: by another producer, with no checksum\n" : "", stdout);
        return;
    }
    say(stdout, "Compiled: for %s with SDK %s, in format %d\n", file->soc, file->sdk_version,
        file->format_version);
    say(stdout, "Checksum: %s\n", file->checksum);
    printf("Graphs: %zu, with %s weights\n", file->graph_count,
           file->shares_weights ? "shared" : "their own");
    if (!file->is_fixed_point) {
        printf("Samples checked against the CPU: %zu\n", file->checked_count);
    }
    if (file->dump_filter) {
        say(stdout, "Debug build: taps '%s'\n", file->dump_filter);
    }
    printf("Shapes:");
    for (size_t set = 0; set < file->shape_count; set++) {
        fputs(set ? ", " : " ", stdout);
        print_shapes(model, file, set);
    }
    putchar('\n');
    for (size_t index = 0; index < file->bucket_count; index++) {
        const tap_bucket *b = &file->buckets[index];
        say(stdout, "Buckets of %s:", b->dimension);
        for (size_t i = 0; i < b->sizes.count; i++) {
            printf("%s %lld", i ? "," : "", (long long)b->sizes.at[i]);
        }
        putchar('\n');
    }
}

void print_compiled_tensors(const tap_model *model) {
    const tap_compilation *file = tap_model_compilation(model);
    for (size_t set = 0; file && set < file->shape_count; set++) {
        printf("\nTensors that the NPU gives for ");
        print_shapes(model, file, set);
        puts(":");
        tap_event event;
        for (size_t i = 0; tap_model_compiled_tensor(model, set, i, &event); i++) {
            say(stdout, "  %s: %s, as %s %s, from", event.name,
                tap_shape_text(tap_tensor_shape(event.tensor)).chars,
                tap_dtype_name(tap_tensor_storage(event.tensor)->dtype), layout_name(event.tensor));
            for (size_t s = 0; s < event.layer.source_count; s++) {
                say(stdout, "%s %s", s ? "," : "", event.layer.sources[s]->name);
            }
            putchar('\n');
        }
    }
}
