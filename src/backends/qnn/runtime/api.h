// The part of QNN's binary interface that tensortap uses, on 64-bit systems.
//
// These are the project's own declarations, written from a sheet of facts about the interface
// (offsets, slots and numbers), and checked against the x86-64 library of QAIRT 2.51. They are not
// Qualcomm's headers. Qualcomm does not promise a stable ABI, so the version is checked at load.

#ifndef TAP_BACKENDS_QNN_RUNTIME_API_H
#define TAP_BACKENDS_QNN_RUNTIME_API_H

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

typedef void *qnn_handle;
typedef uint64_t qnn_error; // 0 is success; the code is in the low 16 bits

enum {
    QNN_UNDEFINED = 0x7FFFFFFF, // of nearly every enum; 0 is a real value
    QNN_HTP_BACKEND_ID = 6,
    QNN_API_MAJOR = 2,
    QNN_OLDEST_API_MINOR = 27,
    QNN_LOG_ERRORS = 1,
};

typedef enum qnn_role {
    QNN_APP_WRITE = 0,
    QNN_APP_READ = 1,
    QNN_NATIVE = 3,
    QNN_STATIC = 4,
    QNN_LEFT_OUT = 5, // an optional input
} qnn_role;

enum { QNN_PER_TENSOR = 0, QNN_PER_AXIS = 1, QNN_NARROW_PER_AXIS = 3, QNN_PER_BLOCK = 4 };
enum { QNN_LPBQ = 5, QNN_FLOAT_BLOCKS = 11 };

// real = (q + offset) * scale
typedef struct qnn_scale_offset {
    float scale;
    int32_t offset;
} qnn_scale_offset;

// real = q * the block's multiple * the channel's scale
typedef struct qnn_lpbq {
    int32_t axis;
    const qnn_scale_offset *pairs; // by channel
    uint32_t blocks_per_channel;
    uint32_t multiple_bits;
    uint32_t multiple_storage; // 0 for bytes
    const uint8_t *multiples;  // channel-major
} qnn_lpbq;

typedef struct qnn_quantization {
    uint32_t definition; // 1 if there is an encoding
    uint32_t encoding;
    union {
        qnn_scale_offset per_tensor;
        struct {
            int32_t axis;
            uint32_t count;
            const qnn_scale_offset *pairs;
        } per_axis;
        struct {
            uint32_t bits;
            int32_t axis;
            uint32_t count;
            const float *scales;
            const int32_t *offsets; // NULL if all are zero
        } narrow_per_axis;
        struct {
            const uint32_t *size; // along each axis
            const qnn_scale_offset *pairs;
        } per_block;
        struct {
            uint32_t bits;
            const uint32_t *size;
            const float *pairs; // a scale and an offset: real = (code + offset) * scale
        } float_blocks;
        const qnn_lpbq *lpbq;
    } as;
} qnn_quantization;

typedef struct qnn_tensor {
    uint32_t version;
    _Alignas(8) uint32_t id; // assigned by the library
    const char *name;
    uint32_t role;
    uint32_t format;
    uint32_t data_type;
    qnn_quantization quantization;
    uint32_t rank;
    uint32_t *dimensions;
    uint32_t memory_type;
    void *data; // or, with QNN_MEMORY_HANDLE, the handle
    uint32_t data_size;
    uint8_t *is_dynamic;
    uint32_t sparse_layout;
    uint32_t sparse_counts[2];
    uint8_t is_produced;
} qnn_tensor;

enum { QNN_MEMORY_HANDLE = 1, QNN_MEMORY_CUSTOM = 2, QNN_HTP_SHARED_BUFFER = 1 };

// Where a tensor lies in a block that the NPU shares.
typedef struct qnn_htp_region {
    uint32_t kind;
    uint64_t block_size;
    int32_t descriptor;
    uint64_t offset;
} qnn_htp_region;

typedef struct qnn_memory {
    uint32_t rank;
    uint32_t *dimensions;
    const char *shape_config;
    uint32_t data_type;
    uint32_t kind;
    const qnn_htp_region *region;
    uint64_t room;
} qnn_memory;

typedef struct qnn_param {
    uint32_t is_tensor;
    const char *name;
    union {
        struct {
            uint32_t data_type;
            uint64_t bits;
        } scalar;
        qnn_tensor tensor;
    } as;
} qnn_param;

typedef struct qnn_op {
    uint32_t version;
    const char *name;
    const char *package;
    const char *type;
    uint32_t param_count;
    qnn_param *params;
    uint32_t input_count;
    qnn_tensor *inputs;
    uint32_t output_count;
    qnn_tensor *outputs;
} qnn_op;

// Configs are passed as NULL-terminated lists of pointers. Option 0 points to an HTP setting.
typedef struct qnn_config {
    uint32_t option;
    const void *value;
} qnn_config;

// HTP's settings are unions that grow between releases, so each gets generous zeroed room.
typedef struct qnn_htp_setting {
    _Alignas(8) uint32_t words[32];
} qnn_htp_setting;

typedef struct qnn_htp_spill_group {
    uint32_t option;
    qnn_handle first; // NULL starts a group
    uint64_t bytes;
    uint64_t room[13];
} qnn_htp_spill_group;

enum {
    QNN_HTP_DEVICE_SOC = 0,
    QNN_HTP_CONTEXT_SHARES_WEIGHTS = 1,
    QNN_HTP_CONTEXT_SPILL_GROUP = 2
};
enum { QNN_HTP_GRAPH_OPTIMIZATION = 1, QNN_HTP_GRAPH_VTCM = 3, QNN_HTP_GRAPH_HVX_THREADS = 6 };
enum { QNN_HTP_OPTIMIZATION_LEVEL = 3 };

enum { QNN_POWER_CLOCKS = 1, QNN_POWER_LATENCY = 2, QNN_POWER_POLLING = 3 };

typedef struct qnn_power_corners {
    uint32_t are_set;
    uint32_t least;
    uint32_t target;
    uint32_t most;
} qnn_power_corners;

typedef struct qnn_power_setting {
    uint32_t option;
    union {
        struct {
            uint32_t id;
            uint32_t sets_scaling;
            uint32_t scales;
            uint32_t mode;
            uint32_t sets_wake_time;
            uint32_t wake_microseconds;
            uint32_t sets_wakefulness;
            uint32_t stays_awake;
            qnn_power_corners bus;
            qnn_power_corners core;
        } clocks;
        uint32_t microseconds;
        uint32_t room[31];
    } as;
} qnn_power_setting;

typedef struct qnn_power_functions {
    uint32_t kind;
    qnn_error (*create_id)(uint32_t device, uint32_t core, uint32_t *id);
    qnn_error (*destroy_id)(uint32_t id);
    qnn_error (*set_power)(uint32_t id, const qnn_power_setting *const *settings);
} qnn_power_functions;

enum { QNN_PROFILE_DETAILED = 2 };
enum { QNN_EVENT_NODE = 404, QNN_EVENT_CYCLES = 3003, QNN_EVENT_MICROSECONDS = 3004 };

typedef struct qnn_event {
    uint32_t type;
    uint32_t unit;
    uint64_t value;
    const char *label;
} qnn_event;

// From a device's description of itself, only the way to its NPU's.
typedef struct qnn_htp_hardware {
    uint32_t kind;
    size_t vtcm_megabytes;
    uint32_t soc;
    uint32_t unread;
    uint32_t arch;
} qnn_htp_hardware;

typedef struct qnn_hardware {
    uint64_t unread[4];
    const qnn_htp_hardware *htp;
} qnn_hardware;

typedef struct qnn_platform {
    uint32_t version;
    _Alignas(8) uint32_t device_count;
    const qnn_hardware *devices;
} qnn_platform;

typedef void qnn_log_callback(const char *format, uint32_t level, uint64_t time, va_list arguments);
typedef const qnn_config *const *qnn_configs;

// `unused_N` are the slots from N on that tensortap does not call.
typedef struct qnn_functions {
    void *unused_0[1];
    qnn_error (*backend_create)(qnn_handle log, qnn_configs, qnn_handle *backend);
    void *unused_2[2];
    qnn_error (*backend_get_build_id)(const char **id);
    void *unused_5[2];
    qnn_error (*backend_validate_op)(qnn_handle backend, qnn_op op);
    qnn_error (*backend_free)(qnn_handle backend);
    qnn_error (*context_create)(qnn_handle backend, qnn_handle device, qnn_configs,
                                qnn_handle *context);
    void *unused_10[1];
    qnn_error (*context_get_binary_size)(qnn_handle context, uint64_t *size);
    qnn_error (*context_get_binary)(qnn_handle context, void *buffer, uint64_t capacity,
                                    uint64_t *written);
    qnn_error (*context_create_from_binary)(qnn_handle backend, qnn_handle device, qnn_configs,
                                            const void *binary, uint64_t size, qnn_handle *context,
                                            qnn_handle profile);
    qnn_error (*context_free)(qnn_handle context, qnn_handle profile);
    qnn_error (*graph_create)(qnn_handle context, const char *name, qnn_configs, qnn_handle *graph);
    void *unused_16[2];
    qnn_error (*graph_add_node)(qnn_handle graph, qnn_op op);
    qnn_error (*graph_finalize)(qnn_handle graph, qnn_handle profile, qnn_handle signal);
    qnn_error (*graph_retrieve)(qnn_handle context, const char *name, qnn_handle *graph);
    qnn_error (*graph_execute)(qnn_handle graph, const qnn_tensor *inputs, uint32_t input_count,
                               qnn_tensor *outputs, uint32_t output_count, qnn_handle profile,
                               qnn_handle signal);
    void *unused_22[2];
    qnn_error (*tensor_create)(qnn_handle graph, qnn_tensor *tensor);
    qnn_error (*log_create)(qnn_log_callback *callback, uint32_t level, qnn_handle *log);
    void *unused_26[1];
    qnn_error (*log_free)(qnn_handle log);
    qnn_error (*profile_create)(qnn_handle backend, uint32_t level, qnn_handle *profile);
    void *unused_29[1];
    qnn_error (*profile_get_events)(qnn_handle profile, const uint64_t **ids, uint32_t *count);
    qnn_error (*profile_get_sub_events)(uint64_t id, const uint64_t **ids, uint32_t *count);
    qnn_error (*profile_get_event_data)(uint64_t id, qnn_event *event);
    void *unused_33[1];
    qnn_error (*profile_free)(qnn_handle profile);
    qnn_error (*memory_register)(qnn_handle context, const qnn_memory *memories, uint32_t count,
                                 qnn_handle *handles);
    qnn_error (*memory_deregister)(const qnn_handle *handles, uint32_t count);
    qnn_error (*device_get_platform)(qnn_handle log, const qnn_platform **platform);
    qnn_error (*device_free_platform)(qnn_handle log, const qnn_platform *platform);
    qnn_error (*device_get_infrastructure)(const qnn_power_functions **power);
    qnn_error (*device_create)(qnn_handle log, qnn_configs, qnn_handle *device);
    void *unused_41[2];
    qnn_error (*device_free)(qnn_handle device);
} qnn_functions;

typedef struct qnn_provider {
    uint32_t backend_id;
    const char *name;
    uint32_t core_version[3];
    uint32_t backend_version[3];
    qnn_functions call;
} qnn_provider;

typedef qnn_error qnn_get_providers(const qnn_provider *const **providers, uint32_t *count);

_Static_assert(sizeof(qnn_tensor) == 144 && offsetof(qnn_tensor, quantization) == 40 &&
                   offsetof(qnn_tensor, data) == 104,
               "tensor layout");
_Static_assert(sizeof(qnn_param) == 160 && sizeof(qnn_op) == 80, "op layout");
_Static_assert(sizeof(qnn_memory) == 48 && sizeof(qnn_htp_region) == 32, "memory layout");
_Static_assert(offsetof(qnn_htp_hardware, arch) == 24, "hardware layout");
_Static_assert(offsetof(qnn_provider, call) == 40, "provider layout");
_Static_assert(offsetof(qnn_functions, graph_execute) / 8 == 21 &&
                   offsetof(qnn_functions, device_free) / 8 == 43,
               "slot numbers");

#endif
