// As in api.h, these are the project's own declarations, written from facts about the interface.

#include "backends/qnn/runtime/system.h"

#include <stdio.h>
#include <string.h>

#include "backends/qnn/runtime/errors.h"
#include "base/limits.h"
#include "base/numbers.h"
#include "base/path.h"
#include "os/library.h"
#include "tensor/qnn_types.h"

enum { SYSTEM_MAJOR = 1, OLDEST_SYSTEM_MINOR = 4, NEWEST_INFO_VERSION = 3 };

typedef struct graph_details {
    uint32_t version;
    uint64_t spill_bytes;
    uint32_t vtcm_bytes;
    uint32_t unread[5];
    uint32_t second_version; // the rest is there if this is 2
    uint64_t more_unread[7];
    uint64_t shared_weight_bytes;
} graph_details;

typedef struct context_details {
    uint32_t version;
    uint32_t arch;
} context_details;

typedef struct graph_info {
    uint32_t version;
    const char *name;
    uint32_t input_count;
    const qnn_tensor *inputs;
    uint32_t output_count;
    const qnn_tensor *outputs;
    uint64_t unread[2];
    uint32_t details_size; // these two from version 3
    const graph_details *details;
    uint64_t more_unread;
} graph_info;

typedef struct graph_list {
    uint32_t count;
    const graph_info *at;
} graph_list;

typedef struct binary_info {
    uint32_t version;
    union {
        struct {
            uint64_t unread[14];
            graph_list graphs;
        } before_3;
        struct {
            uint64_t unread[11];
            graph_list graphs;
            const void *platform;
            uint32_t details_size;
            const context_details *details;
            uint32_t soc;
        } from_3;
    } as;
} binary_info;

typedef struct system_functions {
    qnn_error (*system_create)(qnn_handle *system);
    void *unused_1[1];
    qnn_error (*system_get_metadata)(qnn_handle system, const void *binary, uint64_t size,
                                     const binary_info **info);
    qnn_error (*system_free)(qnn_handle system);
} system_functions;

typedef struct system_provider {
    uint32_t id;
    const char *name;
    uint32_t version[3];
    system_functions call;
} system_provider;

typedef qnn_error get_system_providers(const system_provider *const **providers, uint32_t *count);

_Static_assert(sizeof(graph_info) == 88 && offsetof(system_provider, call) == 32, "system layout");
_Static_assert(offsetof(graph_details, shared_weight_bytes) == 104, "graph details layout");
_Static_assert(offsetof(binary_info, as.before_3.graphs) == 120 &&
                   offsetof(binary_info, as.from_3.graphs) == 96 &&
                   offsetof(binary_info, as.from_3.soc) == 136,
               "binary info layout");

static const system_functions *find_functions(tap_library *handle) {
    get_system_providers *get_providers =
        (get_system_providers *)tap_library_find(handle, "QnnSystemInterface_getProviders");
    const system_provider *const *providers = NULL;
    uint32_t count = 0;
    if (!get_providers || get_providers(&providers, &count) != 0) {
        return NULL;
    }
    for (uint32_t i = 0; i < count; i++) {
        const system_provider *p = providers[i];
        if (p->version[0] == SYSTEM_MAJOR && p->version[1] >= OLDEST_SYSTEM_MINOR &&
            p->call.system_create && p->call.system_get_metadata && p->call.system_free) {
            return &p->call;
        }
    }
    return NULL;
}

// Like the backend's, the library stays loaded until the process ends.
static tap_status load_system(const tap_qnn_library *library, const system_functions **call) {
    char path[TAP_MAX_PATH + 32];
    snprintf(path, sizeof path, "%.*s" TAP_LIBRARY_NAME("QnnSystem"),
             tap_folder_length(library->path), library->path);
    const char *reason = "its version is unknown";
    tap_library *handle = tap_library_open(path, &reason);
    *call = handle ? find_functions(handle) : NULL;
    if (!*call) {
        return tap_fail(TAP_BACKEND_FAILED,
                        "cannot use '%s' (%s); a compiled file needs that library from the same "
                        "SDK as the backend's",
                        path, reason);
    }
    return NULL;
}

// Fixed-point codes count as the integers that hold them.
static tap_dtype element_type(uint32_t number) {
    const tap_dtype plain = tap_dtype_from_qnn(number, false);
    return plain ? plain : tap_dtype_from_qnn(number, true);
}

static tap_status copy_port(const qnn_tensor *given, tap_qnn_binary_port *port) {
    const tap_dtype dtype = element_type(given->data_type);
    const qnn_quantization *encoding = &given->quantization;
    if (!dtype || tap_dtype_bits(dtype) < 8 || given->format != 0 ||
        (encoding->definition == 1 && encoding->encoding != QNN_PER_TENSOR)) {
        return tap_fail(TAP_UNSUPPORTED, "its type (%#x), format or encoding is not supported",
                        given->data_type);
    }
    TAP_TRY(tap_rank_check(given->rank));
    tap_shape shape = {(int)given->rank};
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.dims[axis] = port->tensor.dimensions[axis] = given->dimensions[axis];
    }
    TAP_TRY(tap_shape_check(&shape));
    port->form = tap_tensor_plain(dtype, &shape);
    TAP_REQUIRE(tap_tensor_bytes(&port->form) <= UINT32_MAX, "it has 4 GiB or more");
    port->tensor.bytes = (uint32_t)tap_tensor_bytes(&port->form);
    port->tensor.described = *given;
    port->tensor.described.dimensions = port->tensor.dimensions;
    port->tensor.described.is_dynamic = NULL;
    return NULL;
}

static tap_status copy_ports(const qnn_tensor *given, size_t count, tap_arena *arena,
                             tap_qnn_binary_ports *ports) {
    *ports = (tap_qnn_binary_ports){TAP_NEW(arena, tap_qnn_binary_port, count), count};
    TAP_CHECK_ALLOC(ports->at);
    for (size_t i = 0; i < count; i++) {
        TAP_REQUIRE((given[i].version == 1 || given[i].version == 2) && given[i].name,
                    "it describes a tensor in an unknown way");
        TAP_TRY_IN(copy_port(&given[i], &ports->at[i]), "tensor '%s'", given[i].name);
        ports->at[i].tensor.described.name = tap_arena_format(arena, "%s", given[i].name);
        TAP_CHECK_ALLOC(ports->at[i].tensor.described.name);
    }
    return NULL;
}

static tap_status check_version(uint32_t version) {
    if (version < 1 || version > NEWEST_INFO_VERSION) {
        return tap_fail(TAP_UNSUPPORTED,
                        "its description has version %u, which is unknown; use a newer tensortap",
                        version);
    }
    return NULL;
}

static void add_needs(const graph_info *graph, tap_qnn_binary_info *info) {
    enum { MEGABYTE = 1 << 20 };
    const graph_details *details = graph->version < 3 ? NULL : graph->details;
    if (!details || graph->details_size < offsetof(graph_details, unread) ||
        details->version != 1) {
        return;
    }
    info->vtcm_mb = (int)tap_max(info->vtcm_mb, details->vtcm_bytes / MEGABYTE);
    info->spill_bytes = tap_max_size(info->spill_bytes, details->spill_bytes);
    info->shares_weights |= graph->details_size >= sizeof *details &&
                            details->second_version == 2 && details->shared_weight_bytes;
}

static tap_status copy_info(const binary_info *given, tap_arena *arena, tap_qnn_binary_info *info) {
    TAP_TRY(check_version(given->version));
    const graph_list list =
        given->version < 3 ? given->as.before_3.graphs : given->as.from_3.graphs;
    *info = (tap_qnn_binary_info){TAP_NEW(arena, tap_qnn_binary_graph, list.count), list.count};
    TAP_CHECK_ALLOC(info->graphs);
    if (given->version >= 3) {
        const context_details *details = given->as.from_3.details;
        info->soc = given->as.from_3.soc;
        info->arch =
            details && given->as.from_3.details_size >= sizeof *details ? (int)details->arch : 0;
    }
    for (size_t i = 0; i < list.count; i++) {
        const graph_info *graph = &list.at[i];
        TAP_TRY(check_version(graph->version));
        add_needs(graph, info);
        info->graphs[i].name = tap_arena_format(arena, "%s", graph->name ? graph->name : "");
        TAP_CHECK_ALLOC(info->graphs[i].name);
        TAP_TRY(copy_ports(graph->inputs, graph->input_count, arena, &info->graphs[i].inputs));
        TAP_TRY(copy_ports(graph->outputs, graph->output_count, arena, &info->graphs[i].outputs));
    }
    return NULL;
}

tap_status tap_qnn_read_binary_info(const tap_qnn_library *library, tap_bytes binary,
                                    tap_arena *arena, tap_qnn_binary_info *info) {
    const system_functions *call = NULL;
    qnn_handle system = NULL;
    TAP_TRY(load_system(library, &call));
    TAP_TRY(TAP_QNN_CALL(call, system_create, &system));
    const binary_info *given = NULL;
    const qnn_error error = call->system_get_metadata(system, binary.data, binary.size, &given);
    tap_status status = error || !given
                            ? tap_fail(TAP_INVALID,
                                       "it is damaged or not a QNN context binary (error %u); copy "
                                       "or compile it again",
                                       (unsigned)(error & 0xFFFF))
                            : copy_info(given, arena, info);
    tap_status_free(TAP_QNN_CALL(call, system_free, system));
    return status ? tap_annotate(status, "cannot read the context binary") : NULL;
}
