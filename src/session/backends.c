#include "session/backends.h"

#include <string.h>

#include "backends/cpu/cpu.h"
#include "backends/qnn/qnn.h"
#include "backends/qnn/runtime/library.h"
#include "backends/qnn/runtime/shared_memory.h"
#include "backends/reference/reference.h"
#include "base/sized.h"
#include "os/cores.h"
#include "session/edits.h"
#include "tensor/tensor.h"

// The first is the default.
static const struct {
    const tap_backend_type *type;
    const tap_backend_type *fallback; // NULL if it runs everything
} backends[] = {
    {&tap_cpu_backend, NULL},
    {&tap_qnn_backend, &tap_cpu_backend},
    {&tap_reference_backend, NULL},
};

enum { DEFAULT_MAX_PLANS = 16, DEFAULT_MAX_PLAN_BYTES = 1 << 30, DEFAULT_MAX_CONTEXT_MB = 1024 };

static tap_status check_overrides(const tap_options *options) {
    for (size_t i = 0; i < options->override_count; i++) {
        const tap_override *override = options->overrides ? &options->overrides[i] : NULL;
        TAP_REQUIRE(override && override->name && (unsigned) override->kind <= TAP_RESCALE,
                    "override %zu needs a kind and a name", i + 1);
    }
    return NULL;
}

// The first of the options that mean something only on the NPU, as a flag; or NULL.
static const char *npu_option(const tap_options *options) {
    const struct {
        bool is_given;
        const char *flag;
    } list[] = {
        {options->soc, "--soc"},
        {options->no_fallback, "--no-fallback"},
        {options->htp_performance_mode, "--htp-performance-mode"},
        {options->htp_graph_finalization_optimization_mode,
         "--htp-graph-finalization-optimization-mode"},
        {options->vtcm_mb, "--vtcm-mb"},
        {options->hvx_threads, "--hvx-threads"},
    };
    for (size_t i = 0; i < TAP_COUNT_OF(list); i++) {
        if (list[i].is_given) {
            return list[i].flag;
        }
    }
    return NULL;
}

static tap_status follow_npu_options(tap_options *options) {
    const char *flag = npu_option(options);
    options->backend = flag && !options->backend ? tap_qnn_backend.name : options->backend;
    TAP_REQUIRE(!flag || strcmp(options->backend, tap_qnn_backend.name) == 0,
                "%s is for the NPU, but the backend is '%s'; leave one of them out", flag,
                options->backend);
    return NULL;
}

tap_status tap_read_options(const tap_options *given, tap_options *options) {
    TAP_TRY(TAP_READ_SIZED(tap_options, given, options));
    TAP_REQUIRE(options->threads >= 0 && options->threads <= TAP_MAX_THREADS,
                "cannot use %d threads; choose from 1 to %d", options->threads, TAP_MAX_THREADS);
    if (options->shared_threads) {
        options->threads = (int)tap_threads_count(options->shared_threads);
    } else if (!options->threads && !options->device) {
        options->threads = (int)tap_min(tap_big_core_count(), TAP_MAX_THREADS);
    }
    options->max_plans = options->max_plans ? options->max_plans : DEFAULT_MAX_PLANS;
    TAP_REQUIRE(options->max_context_mb >= 0, "max_context_mb cannot be negative");
    options->max_context_mb =
        options->max_context_mb ? options->max_context_mb : DEFAULT_MAX_CONTEXT_MB;
    options->max_plan_bytes =
        options->max_plan_bytes ? options->max_plan_bytes : DEFAULT_MAX_PLAN_BYTES;
    TAP_TRY(follow_npu_options(options));
    return check_overrides(options);
}

static tap_status find_backend(const char *name, size_t *index) {
    for (*index = 0; *index < TAP_COUNT_OF(backends); ++*index) {
        if (!name || strcmp(name, backends[*index].type->name) == 0) {
            return NULL;
        }
    }
    return tap_fail(TAP_INVALID, "there is no backend '%s'; choose cpu, qnn or reference", name);
}

// A compiled file, and compiling one, leave no choice of backend.
static tap_status follow_compiled(tap_environment *environment) {
    tap_options *options = &environment->options;
    const tap_compiled *compiled = environment->compiled;
    const bool is_qnn = !options->backend || strcmp(options->backend, tap_qnn_backend.name) == 0;
    TAP_REQUIRE(is_qnn || compiled, "only the qnn backend compiles ahead of time, not '%s'",
                options->backend);
    TAP_REQUIRE(
        is_qnn,
        "the file is compiled for the qnn backend; to use '%s', give the model that it came from",
        options->backend);
    TAP_REQUIRE(
        !compiled || !options->override_count,
        "a compiled file takes no overrides; compile the model that it came from with them");
    options->backend = tap_qnn_backend.name;
    if (compiled && compiled->info.format_version) {
        TAP_REQUIRE(!options->weights || options->weights == compiled->weights,
                    "the file's weights were settled when it was compiled; compile it again with "
                    "--weights");
        options->weights = compiled->weights;
        options->no_fusion |= compiled->no_fusion;
    }
    return NULL;
}

static tap_status choose_precision(const tap_backend_type *type, tap_dtype *precision) {
    *precision = *precision ? *precision : type->precisions[0];
    if (*precision != type->precisions[0] && *precision != type->precisions[1]) {
        return tap_fail(TAP_UNSUPPORTED,
                        "the %s backend cannot compute in %s; leave the precision "
                        "at its default, %s",
                        type->name, tap_dtype_name(*precision),
                        tap_dtype_name(type->precisions[0]));
    }
    return NULL;
}

static tap_status check_weights(const tap_backend_type *type, tap_dtype weights) {
    TAP_REQUIRE(!weights || weights == TAP_INT8 || weights == TAP_INT4,
                "weights cannot be quantised to %s; choose int8 or int4", tap_dtype_name(weights));
    if (weights && !type->weight_scheme) {
        return tap_fail(TAP_UNSUPPORTED,
                        "the %s backend does not quantise weights; use the cpu backend",
                        type->name);
    }
    return NULL;
}

static tap_status open_backend(const tap_backend_type *type, tap_environment *environment,
                               tap_backend **backend) {
    TAP_TRY(type->open(environment, backend));
    (*backend)->type = type;
    (*backend)->environment = environment;
    (*backend)->precision = type->precisions[0];
    return NULL;
}

tap_status tap_runtime_open(const tap_options *options, tap_weight_store *weights,
                            tap_runtime *runtime) {
    tap_environment *environment = &runtime->environment;
    tap_options *own = &environment->options;
    size_t chosen = 0;
    TAP_TRY(tap_read_options(options, own));
    TAP_REQUIRE(
        !own->device,
        "a model is compiled on this machine, not on a device; name the device's SoC instead");
    environment->timings.is_on = own->profiles || own->observer.on_time;
    if (environment->compiled || environment->builds_ahead) {
        TAP_TRY(follow_compiled(environment));
    }
    TAP_TRY(find_backend(own->backend, &chosen));
    TAP_TRY(choose_precision(backends[chosen].type, &own->precision));
    TAP_TRY(check_weights(backends[chosen].type, own->weights));
    TAP_TRY(tap_isa_choose(own->isa, &environment->isa));
    environment->threads = own->shared_threads;
    if (!environment->threads) {
        TAP_TRY(tap_threads_create((size_t)own->threads, &environment->threads));
    }
    environment->rewrites = (tap_rewrite_log){own->check_rewrites, own->max_fusions};
    if (!weights || tap_has_edits(own) || own->fixed_count ||
        tap_rewrite_log_is_on(&environment->rewrites)) {
        TAP_TRY(tap_weight_store_create(&runtime->own_weights));
    }
    environment->weights = runtime->own_weights ? runtime->own_weights : weights;
    TAP_TRY(open_backend(backends[chosen].type, environment, &runtime->target));
    runtime->target->precision = own->precision;
    runtime->target->weights = own->weights;
    runtime->scratch.allocator = runtime->target->allocator;
    own->no_fusion |= tap_runtime_is_reference(runtime);
    if (backends[chosen].fallback) {
        return open_backend(backends[chosen].fallback, environment, &runtime->fallback);
    }
    runtime->fallback = runtime->target;
    return NULL;
}

void tap_runtime_close(tap_runtime *runtime) {
    if (runtime->fallback && runtime->fallback != runtime->target) {
        runtime->fallback->type->close(runtime->fallback);
    }
    if (runtime->target) {
        runtime->target->type->close(runtime->target);
    }
    tap_weight_store_free(runtime->own_weights);
    if (!runtime->environment.options.shared_threads) {
        tap_threads_free(runtime->environment.threads);
    }
    tap_arena_release(&runtime->environment.temporaries);
    tap_arena_release(&runtime->environment.timings.arena);
    tap_arena_release(&runtime->environment.rewrites.arena);
    tap_buffer_release(&runtime->scratch);
    tap_arena_release(&runtime->planning_arena);
}

const tap_weight_scheme *tap_backend_weight_scheme(const char *name) {
    size_t index = 0;
    tap_status status = find_backend(name, &index);
    return tap_dismiss(&status, TAP_INVALID) ? NULL : backends[index].type->weight_scheme;
}

bool tap_runtime_is_reference(const tap_runtime *runtime) {
    return runtime->target->type == &tap_reference_backend;
}

tap_status tap_qnn_find(const tap_options *options) {
    tap_options own;
    TAP_TRY(tap_read_options(options, &own));
    return tap_qnn_library_find(&own);
}

tap_status tap_qnn_create_tensor(tap_dtype dtype, const tap_shape *shape, tap_tensor **tensor) {
    return tap_tensor_create_in(tap_qnn_shared_allocator(), dtype, shape, NULL, tensor);
}
