// Stands in front of Qualcomm's real library, and does what only a device would. The environment
// directs it:
//   THIN_REAL    the real library
//   THIN_CHIP    "<id> <VTCM in MB> <architecture>" to report as the hardware
//   THIN_FAIL    "<call> <code> <calls to pass first> <calls to fail> [line to log]"; a code of 0
//   hangs THIN_SHARES  if set, shared buffers and spill-fill groups are taken THIN_SWAP    "<op>
//   <op>": builds the second in place of the first THIN_LOG     a file that gets a line for each
//   thing of interest
// After a 1007, every graph made so far is stale, as it is when the NPU has restarted.

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "backends/qnn/runtime/api.h"

enum { RESTARTED = 1007, MOST = 4096 };

typedef struct region {
    qnn_handle context; // NULL once it is deregistered
    qnn_htp_region place;
    char *block;
} region;

static qnn_functions real;
static qnn_power_functions power;
static qnn_error (*real_set_power)(uint32_t, const qnn_power_setting *const *);
static qnn_log_callback *callback;
static const char *chip;
static qnn_handle live_graphs[MOST];
static size_t live_count;
static region regions[MOST];
static size_t region_count;

__attribute__((format(printf, 1, 2))) static void note(const char *format, ...) {
    const char *path = getenv("THIN_LOG");
    FILE *file = path ? fopen(path, "ae") : NULL;
    if (file) {
        va_list arguments;
        va_start(arguments, format);
        vfprintf(file, format, arguments);
        va_end(arguments);
        fputc('\n', file);
        fclose(file);
    }
}

__attribute__((format(printf, 1, 2))) static void log_line(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    callback(format, QNN_LOG_ERRORS, 0, arguments);
    va_end(arguments);
}

// What follows `word` and a space in a variable that starts with them; or NULL.
static char *after(const char *variable, const char *word) {
    char *text = getenv(variable);
    const size_t length = strlen(word);
    return text && strncmp(text, word, length) == 0 && text[length] == ' ' ? text + length + 1
                                                                           : NULL;
}

static qnn_error injected(const char *call) {
    static unsigned long calls;
    char *rest = after("THIN_FAIL", call);
    if (!rest) {
        return 0;
    }
    const qnn_error code = strtoul(rest, &rest, 10);
    const unsigned long first = strtoul(rest, &rest, 10);
    if (calls++ - first >= strtoul(rest, &rest, 10)) {
        return 0;
    }
    note("fail %s", call);
    if (!code) {
        pause();
    }
    log_line("%s", rest);
    live_count = code == RESTARTED ? 0 : live_count;
    return code;
}

#define OR_INJECTED(name, call)                                                                    \
    __extension__({                                                                                \
        const qnn_error error = injected(name);                                                    \
        error ? error : (call);                                                                    \
    })

static qnn_error log_create(qnn_log_callback *given, uint32_t level, qnn_handle *log) {
    callback = given;
    return real.log_create(given, level, log);
}

static qnn_error get_platform(qnn_handle log, const qnn_platform **platform) {
    static qnn_htp_hardware htp;
    static const qnn_hardware hardware = {.htp = &htp};
    static const qnn_platform own = {1, 1, &hardware};
    char text[64];
    char *rest = text;
    snprintf(text, sizeof text, "%s", chip);
    (void)log;
    htp.soc = (uint32_t)strtoul(rest, &rest, 10);
    htp.vtcm_megabytes = strtoul(rest, &rest, 10);
    htp.arch = (uint32_t)strtoul(rest, &rest, 10);
    *platform = &own;
    return 0;
}

static qnn_error free_platform(qnn_handle log, const qnn_platform *platform) {
    (void)log;
    (void)platform;
    return 0;
}

static qnn_error device_create(qnn_handle log, qnn_configs configs, qnn_handle *device) {
    const char *path =
        getenv("DSP_LIBRARY_PATH") ? getenv("DSP_LIBRARY_PATH") : getenv("ADSP_LIBRARY_PATH");
    note("skels %s", path ? path : "");
    return OR_INJECTED("device_create", real.device_create(log, configs, device));
}

static qnn_error set_power(uint32_t id, const qnn_power_setting *const *settings) {
    if (settings[0]->option != QNN_POWER_CLOCKS) {
        return OR_INJECTED("set_polling", real_set_power(id, settings));
    }
    note("vote %#x%s", settings[0]->as.clocks.core.target, settings[1] ? " and more" : "");
    return OR_INJECTED("set_power", real_set_power(id, settings));
}

static qnn_error get_infrastructure(const qnn_power_functions **functions) {
    const qnn_error error = real.device_get_infrastructure(functions);
    power = **functions;
    real_set_power = power.set_power;
    power.set_power = set_power;
    *functions = &power;
    return error;
}

static qnn_error context_create(qnn_handle backend, qnn_handle device, qnn_configs configs,
                                qnn_handle *context) {
    return OR_INJECTED("context_create", real.context_create(backend, device, configs, context));
}

static qnn_error load(qnn_handle backend, qnn_handle device, qnn_configs configs,
                      const void *binary, uint64_t size, qnn_handle *context, qnn_handle profile) {
    const qnn_htp_spill_group *group = configs && getenv("THIN_SHARES") ? configs[0]->value : NULL;
    const qnn_error result =
        OR_INJECTED("load", real.context_create_from_binary(backend, device, group ? NULL : configs,
                                                            binary, size, context, profile));
    if (!result) {
        note("load %p %p %lu", *context, group ? group->first : NULL,
             group && group->option == QNN_HTP_CONTEXT_SPILL_GROUP ? group->bytes : 0);
    }
    return result;
}

static qnn_error context_free(qnn_handle context, qnn_handle profile) {
    for (size_t i = 0; i < region_count; i++) {
        if (regions[i].context == context) {
            note("misuse: a context is freed before its memory is deregistered");
        }
    }
    note("free %p", context);
    return real.context_free(context, profile);
}

static qnn_error validate(qnn_handle backend, qnn_op op) {
    return OR_INJECTED("validate", real.backend_validate_op(backend, op));
}

static qnn_error add_node(qnn_handle graph, qnn_op op) {
    const char *other = after("THIN_SWAP", op.type);
    op.type = other ? other : op.type;
    return OR_INJECTED("add_node", real.graph_add_node(graph, op));
}

static qnn_error finalize(qnn_handle graph, qnn_handle profile, qnn_handle signal) {
    live_graphs[live_count++ % MOST] = graph;
    return OR_INJECTED("finalize", real.graph_finalize(graph, profile, signal));
}

static qnn_error retrieve(qnn_handle context, const char *name, qnn_handle *graph) {
    const qnn_error error = real.graph_retrieve(context, name, graph);
    live_graphs[live_count++ % MOST] = *graph;
    return error;
}

static qnn_error memory_register(qnn_handle context, const qnn_memory *memory, uint32_t count,
                                 qnn_handle *handle) {
    const qnn_htp_region *place = memory->region;
    for (size_t i = 0; i < region_count; i++) {
        const region *old = &regions[i];
        if (old->context == context && old->place.descriptor == place->descriptor &&
            old->place.offset == place->offset) {
            note("misuse: memory is registered twice");
        }
    }
    char *block =
        mmap(NULL, place->block_size, PROT_READ | PROT_WRITE, MAP_SHARED, place->descriptor, 0);
    if (count != 1 || memory->kind != QNN_MEMORY_CUSTOM || place->kind != QNN_HTP_SHARED_BUFFER ||
        block == MAP_FAILED || region_count == MOST) {
        abort();
    }
    note("register");
    regions[region_count] = (region){context, *place, block};
    *handle = &regions[region_count++];
    return 0;
}

static qnn_error memory_deregister(const qnn_handle *handle, uint32_t count) {
    region *dropped = *handle;
    (void)count;
    munmap(dropped->block, dropped->place.block_size);
    *dropped = (region){0};
    note("deregister");
    return 0;
}

// Gives the real library addresses in place of handles, and counts those.
static uint32_t resolve(qnn_tensor *tensors, uint32_t count) {
    uint32_t shared = 0;
    for (qnn_tensor *tensor = tensors; tensor < tensors + count; tensor++) {
        if (tensor->memory_type == QNN_MEMORY_HANDLE) {
            const region *found = tensor->data;
            tensor->memory_type = 0;
            tensor->data = found->block + found->place.offset;
            tensor->data_size = (uint32_t)(found->place.block_size - found->place.offset);
            shared++;
        }
    }
    return shared;
}

static qnn_error execute(qnn_handle graph, const qnn_tensor *inputs, uint32_t input_count,
                         qnn_tensor *outputs, uint32_t output_count, qnn_handle profile,
                         qnn_handle signal) {
    static qnn_tensor own[MOST];
    size_t at = 0;
    while (at < live_count && live_graphs[at] != graph) {
        at++;
    }
    if (at == live_count) {
        return RESTARTED;
    }
    memcpy(own, inputs, input_count * sizeof *own);
    memcpy(own + input_count, outputs, output_count * sizeof *own);
    note("execute %u of %u shared", resolve(own, input_count + output_count),
         input_count + output_count);
    return OR_INJECTED("execute", real.graph_execute(graph, own, input_count, own + input_count,
                                                     output_count, profile, signal));
}

static void intercept(qnn_functions *call) {
    call->log_create = log_create;
    call->device_create = device_create;
    call->device_get_infrastructure = get_infrastructure;
    call->context_create = context_create;
    call->context_create_from_binary = load;
    call->context_free = context_free;
    call->backend_validate_op = validate;
    call->graph_add_node = add_node;
    call->graph_finalize = finalize;
    call->graph_retrieve = retrieve;
    call->graph_execute = execute;
    chip = getenv("THIN_CHIP");
    if (chip) {
        call->device_get_platform = get_platform;
        call->device_free_platform = free_platform;
    }
    if (getenv("THIN_SHARES")) {
        call->memory_register = memory_register;
        call->memory_deregister = memory_deregister;
    }
}

qnn_get_providers QnnInterface_getProviders; // NOLINT(readability-identifier-naming): Qualcomm's

qnn_error QnnInterface_getProviders(const qnn_provider *const **providers, uint32_t *count) {
    static qnn_provider own;
    static const qnn_provider *const list[] = {&own};
    qnn_get_providers *get_real = NULL;
    void *symbol = dlsym(dlopen(getenv("THIN_REAL"), RTLD_NOW), "QnnInterface_getProviders");
    memcpy(&get_real, &symbol, sizeof symbol);
    const qnn_error error = get_real(providers, count);
    own = ***providers;
    real = own.call;
    intercept(&own.call);
    *providers = list;
    *count = 1;
    return error;
}
