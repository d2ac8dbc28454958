// The entry point, and the two devices.

#include <stdatomic.h>

#include "backend.h"
#include "buffer.h"
#include "os/memory.h"
#include "rules/rule.h"

typedef struct device {
    const char *name;
    const char *description;
    // llama.cpp gives whole layers only to a GPU, and to an integrated one only when it is named.
    enum ggml_backend_dev_type type;
    bool is_npu;
    struct ggml_backend_device base;
    struct ggml_backend_buffer_type buffers;
} device;

static device devices[] = {
    {"TAP-CPU", "tensortap on the CPU", GGML_BACKEND_DEVICE_TYPE_GPU},
    {"TAP-HTP", "tensortap on Qualcomm's NPU", GGML_BACKEND_DEVICE_TYPE_IGPU, .is_npu = true},
};
static size_t device_count;

static device *own(ggml_backend_dev_t handle) {
    return handle->context;
}

static const char *get_name(ggml_backend_dev_t handle) {
    return own(handle)->name;
}

static const char *get_description(ggml_backend_dev_t handle) {
    return own(handle)->description;
}

// As for ggml's own CPU device, all of it counts as free: most of the rest is only a cache.
static void get_memory(ggml_backend_dev_t handle, size_t *available, size_t *total) {
    const size_t limit = own(handle)->is_npu ? NPU_BYTES : SIZE_MAX;
    *available = *total = tap_min_size(tap_physical_memory_bytes(), limit);
}

static enum ggml_backend_dev_type get_type(ggml_backend_dev_t handle) {
    return own(handle)->type;
}

static void get_props(ggml_backend_dev_t handle, struct ggml_backend_dev_props *props) {
    const device *d = own(handle);
    *props = (struct ggml_backend_dev_props){d->name, d->description, .type = d->type};
#if defined(HAS_MMAP_SUPPORT)
    props->caps.mmap_support = true;
#endif
    get_memory(handle, &props->memory_free, &props->memory_total);
}

static ggml_backend_t init_backend(ggml_backend_dev_t handle, const char *parameters) {
    (void)parameters;
    return backend_create(handle, own(handle)->is_npu);
}

static ggml_backend_buffer_type_t get_buffer_type(ggml_backend_dev_t handle) {
    return &own(handle)->buffers;
}

static bool supports_op(ggml_backend_dev_t handle, const struct ggml_tensor *node) {
    (void)handle;
    if (ggml_op_is_empty(node->op) || rule_for(node)) {
        return true;
    }
    static atomic_bool is_logged[GGML_OP_COUNT][GGML_TYPE_COUNT];
    const enum ggml_type type = node->src[0] ? node->src[0]->type : node->type;
    if (node->op < GGML_OP_COUNT && type < GGML_TYPE_COUNT &&
        !atomic_exchange(&is_logged[node->op][type], true)) {
        LOG(WARN, "%s of %s is left to ggml's own backend%s", ggml_op_desc(node),
            ggml_type_name(type), has_floats(node->src[0]) ? ", in some forms" : "");
    }
    return false;
}

static bool supports_buft(ggml_backend_dev_t handle, ggml_backend_buffer_type_t type) {
    return type == get_buffer_type(handle);
}

static const struct ggml_backend_device_i device_calls = {
    .get_name = get_name,
    .get_description = get_description,
    .get_memory = get_memory,
    .get_type = get_type,
    .get_props = get_props,
    .init_backend = init_backend,
    .get_buffer_type = get_buffer_type,
    .supports_op = supports_op,
    .supports_buft = supports_buft,
};

static const char *get_registry_name(ggml_backend_reg_t registry) {
    (void)registry;
    return "tensortap";
}

static size_t get_device_count(ggml_backend_reg_t registry) {
    (void)registry;
    return device_count;
}

static ggml_backend_dev_t get_device(ggml_backend_reg_t registry, size_t index) {
    (void)registry;
    return index < device_count ? &devices[index].base : NULL;
}

static void *get_proc_address(ggml_backend_reg_t registry, const char *name) {
    (void)registry;
    const ggml_backend_set_n_threads_t function = backend_set_threads;
    void *address = NULL;
    if (strcmp(name, "ggml_backend_set_n_threads") == 0) {
        memcpy(&address, &function, sizeof address);
    }
    return address;
}

// Loading the libraries would cost the CPU device's users time and memory, so this only looks.
static bool has_npu(void) {
    tap_status status = tap_qnn_find(NULL);
    if (!status) {
        return true;
    }
    LOG(WARN, "there is no TAP-HTP: %s", tap_status_message(status));
    tap_status_free(status);
    return false;
}

ggml_backend_reg_t ggml_backend_init(void);

ggml_backend_reg_t ggml_backend_init(void) {
    static struct ggml_backend_reg registry = {
        .api_version = GGML_BACKEND_API_VERSION,
        .iface = {get_registry_name, get_device_count, get_device, get_proc_address},
    };
    if (!succeeded("the plug-in cannot be used", host_check())) {
        return NULL;
    }
    for (device *d = devices; d < devices + TAP_COUNT_OF(devices); d++) {
        d->base = (struct ggml_backend_device){device_calls, &registry, d};
        d->buffers = (struct ggml_backend_buffer_type){buffer_type_calls, &d->base};
        d->buffers.iface.get_alloc_size = d->is_npu ? buffer_npu_tensor_size : NULL;
    }
    device_count = has_npu() ? 2 : 1;
    return &registry;
}
