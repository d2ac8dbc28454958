// Compiling ahead of time, from the user's options to the file.

#include <string.h>

#include "base/sized.h"
#include "formats/onnx/compiled/export.h"
#include "os/string.h"
#include "session/aot.h"
#include "session/backends.h"
#include "session/buckets/compiled_sets.h"
#include "session/check/subject.h"
#include "session/fixed.h"
#include "session/internal.h"
#include "session/model.h"
#include "session/session.h"
#include "session/shapes.h"

static bool matches_filter(void *filter, const char *name) {
    return tap_matches_pattern(filter, name);
}

// An observer without one taps nothing.
static tap_status ignore_tensor(void *user, const tap_event *event) {
    (void)user;
    (void)event;
    return NULL;
}

static tap_status settle_shape(const tap_port *port, bool is_resizable, const tap_shape *given,
                               tap_shape *shape) {
    bool is_known = given->rank >= 0 && given->rank <= TAP_MAX_RANK;
    for (int axis = 0; is_known && axis < given->rank; axis++) {
        is_known = given->dims[axis] >= 0;
    }
    TAP_REQUIRE(is_known || port->default_value,
                "input '%s' has shape %s, and compiling needs every size; give them with --shape",
                port->name, given->rank > TAP_MAX_RANK ? "?" : tap_shape_text(given).chars);
    *shape = is_known ? *given : port->default_value->shape;
    TAP_TRY_IN(tap_shape_check(shape), "input '%s'", port->name);
    return tap_check_input_shape(port, is_resizable, shape);
}

// `entry` is an index into the options' lists. The tensor has data only if that is needed.
static tap_status settle_input(const tap_aot_planner *aot, const tap_compile_options *how,
                               size_t input, size_t entry, tap_tensor *tensor) {
    const tap_port *port = &aot->source->inputs[input];
    TAP_REQUIRE(port->dtype, "input '%s' has no declared type; export it with one", port->name);
    const tap_tensor *fixed = tap_fixed_value(&aot->runtime->environment.options, port->name);
    if (fixed) {
        *tensor = *fixed;
        return NULL;
    }
    tap_shape shape;
    TAP_TRY(settle_shape(port, aot->source->resizes_inputs,
                         how->shape_count ? &how->shapes[entry] : &port->shape, &shape));
    *tensor = tap_tensor_plain(port->dtype, &shape);
    if (!tap_aot_needs_value(aot, input)) {
        return NULL;
    }
    const tap_tensor *value = how->shape_count && how->values ? how->values[entry] : NULL;
    value = value ? value : port->default_value;
    TAP_REQUIRE(value,
                "the values of input '%s' decide shapes, so compiling needs them; give samples "
                "with -i, or run the model itself with --backend qnn",
                port->name);
    TAP_REQUIRE(value->dtype == port->dtype && tap_shape_equal(&value->shape, &shape),
                "input '%s' needs a value that is %s %s", port->name, tap_dtype_name(port->dtype),
                tap_shape_text(&shape).chars);
    return tap_tensor_clone(value, &aot->runtime->planning_arena, tensor);
}

// A set that is given twice counts once.
static tap_status add_variant(tap_aot_planner *aot, const tap_compile_options *how, size_t set,
                              tap_compiled *compiled) {
    tap_arena *arena = &aot->runtime->planning_arena;
    tap_compilation *info = &compiled->info;
    const size_t count = aot->graph->input_count;
    const size_t index = info->shape_count;
    tap_shape *shapes = (tap_shape *)info->shapes + index * count;
    const tap_tensor **values = (const tap_tensor **)info->values + index * count;
    const tap_tensor **inputs = TAP_NEW(arena, const tap_tensor *, count);
    tap_tensor *tensors = TAP_NEW(arena, tap_tensor, count);
    TAP_CHECK_ALLOC(inputs && tensors);
    for (size_t i = 0; i < count; i++) {
        TAP_TRY(settle_input(aot, how, i, set * count + i, &tensors[i]));
        inputs[i] = &tensors[i];
        shapes[i] = tensors[i].shape;
        values[i] = tensors[i].data ? &tensors[i] : NULL;
    }
    for (size_t earlier = 0; earlier < index; earlier++) {
        if (tap_inputs_match(info, earlier, inputs, count)) {
            return NULL;
        }
    }
    info->shape_count++;
    TAP_TRY_IN(tap_aot_build(aot, inputs, &compiled->variants[index]), "for shape %s",
               tap_shapes_text(arena, shapes, count));
    return NULL;
}

// Returns false if the set lacks an input.
static bool gather_sample(const tap_model *model, const tap_options *options,
                          const tap_tensor *const *values, tap_feed *feeds, size_t *count) {
    *count = 0;
    for (size_t i = 0; i < tap_model_input_count(model); i++) {
        const tap_port *port = tap_model_input(model, i);
        if (values[i]) {
            feeds[(*count)++] = (tap_feed){port->name, values[i]};
        } else if (!port->default_value && !tap_fixed_value(options, port->name)) {
            return false;
        }
    }
    return true;
}

static tap_status check_each(const tap_model *model, const tap_compile_options *how,
                             tap_session *session, tap_arena *arena, tap_compiled *compiled) {
    const size_t input_count = tap_model_input_count(model);
    tap_feed *feeds = TAP_NEW(arena, tap_feed, input_count);
    compiled->info.mends = TAP_NEW(arena, const char *, tap_model_node_count(model));
    TAP_CHECK_ALLOC(feeds && compiled->info.mends);
    for (size_t set = 0, count = 0; set < how->shape_count && tap_session_checks(session)->is_on;
         set++) {
        if (gather_sample(model, &session->runtime.environment.options,
                          how->values + set * input_count, feeds, &count)) {
            tap_session_forget_checks(session);
            TAP_TRY_IN(tap_session_run(session, feeds, count), "with sample %zu", set);
            compiled->info.checked_count++;
        }
    }
    for (size_t i = 0; i < tap_model_node_count(model); i++) {
        compiled->info.mends[i] = tap_session_mend(session, i);
        TAP_TRY(tap_arena_keep(arena, &compiled->info.mends[i]));
    }
    return NULL;
}

// The session has the file's taps, since a tap can change what the NPU computes.
static tap_status check_samples(const tap_model *model, const tap_compile_options *how,
                                tap_runtime *runtime, tap_compiled *compiled) {
    tap_options options = runtime->environment.options;
    if (!how->values || compiled->info.is_fixed_point || options.no_check ||
        options.no_workarounds) {
        return NULL;
    }
    options.shared_threads = runtime->environment.threads;
    tap_session *session = NULL;
    TAP_TRY(tap_session_create_here(model, &options, &session));
    tap_status status = check_each(model, how, session, &runtime->planning_arena, compiled);
    tap_session_free(session);
    runtime->mends = compiled->info.mends;
    return status;
}

static tap_status finish_binaries(tap_aot_planner *aot, tap_compiled *compiled) {
    const tap_serializer *serializer = aot->runtime->target->type->serializer;
    // Only such a file is of full use to another runtime.
    const bool is_portable =
        compiled->info.shape_count == 1 && !compiled->info.dump_filter && !aot->shares_weights;
    for (size_t i = 0; is_portable && i < compiled->variants->graph_count; i++) {
        TAP_TRY(serializer->add_adapters(aot->runtime->target, &aot->runtime->planning_arena,
                                         &compiled->variants->graphs[i]));
    }
    return aot->shares_weights
               ? tap_aot_share_weights(aot, compiled->variants, compiled->info.shape_count)
               : NULL;
}

static tap_status compile(const tap_model *model, tap_compile_options *how, tap_runtime *runtime,
                          const char *path) {
    tap_arena *arena = &runtime->planning_arena;
    tap_options *options = &runtime->environment.options;
    options->observer = (tap_observer){0};
    if (how->dump_filter) {
        options->observer = (tap_observer){(void *)how->dump_filter, ignore_tensor, matches_filter};
    }
    tap_compiled compiled = {
        .info = {.soc = runtime->target->soc,
                 .shares_weights = how->share_weights,
                 .dump_filter = how->dump_filter},
        .no_fusion = options->no_fusion,
        .weights = options->weights,
        // By default this is a little under the 2 GiB that an ONNX file can hold.
        .most_embedded_bytes = ((size_t)options->max_context_mb << 20) / 5 * 9,
    };
    TAP_TRY(runtime->target->type->serializer->sdk_version(runtime->target, arena,
                                                           &compiled.info.sdk_version));
    const size_t input_count = tap_model_input_count(model);
    TAP_REQUIRE(how->shapes || !how->shape_count || !input_count, "the list of shapes is missing");
    TAP_TRY(tap_keep_fixed(model, options, arena));
    compiled.fixed = options->fixed;
    compiled.fixed_count = options->fixed_count;
    TAP_TRY(tap_bucket_sets(model, options, arena, how, &compiled.bucketing));
    const size_t set_count = tap_max_size(how->shape_count, 1);
    compiled.info.shapes = tap_arena_alloc(arena, set_count, input_count * sizeof(tap_shape));
    compiled.info.values = tap_arena_alloc(arena, set_count, input_count * sizeof(tap_tensor *));
    compiled.variants = TAP_NEW(arena, tap_variant, set_count);
    runtime->target->rejections = TAP_NEW(arena, const char *, tap_model_node_count(model));
    TAP_CHECK_ALLOC(compiled.info.shapes && compiled.info.values && compiled.variants &&
                    runtime->target->rejections);
    tap_aot_planner aot = {&model->source, runtime, how->share_weights};
    TAP_TRY(tap_aot_start(&aot, model));
    TAP_TRY(tap_is_fixed_point(aot.graph, &compiled.info.is_fixed_point));
    TAP_TRY(check_samples(model, how, runtime, &compiled));
    for (size_t set = 0; set < set_count; set++) {
        TAP_TRY(add_variant(&aot, how, set, &compiled));
    }
    TAP_TRY(finish_binaries(&aot, &compiled));
    return tap_write_compiled(&model->source, aot.graph, &compiled, path);
}

tap_status tap_model_compile(const tap_model *model, const tap_options *options,
                             const tap_compile_options *compile_options, const char *path) {
    tap_compile_options how;
    TAP_TRY(TAP_READ_SIZED(tap_compile_options, compile_options, &how));
    TAP_REQUIRE(!model->source.compiled,
                "the model is already compiled; compile the one that it came from");
    TAP_TRY(tap_onnx_files_spare(&model->source.files, path, "compiled"));
    tap_runtime runtime = {.environment.builds_ahead = true};
    tap_leases leases;
    tap_status status = tap_onnx_files_lease(&model->source.files, &leases);
    status = status ? status : tap_runtime_open(options, model->weights, &runtime);
    status = status ? status : compile(model, &how, &runtime, path);
    tap_end_leases(&leases);
    tap_runtime_close(&runtime);
    return status;
}
