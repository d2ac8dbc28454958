#include "backends/qnn/runtime/shared_memory.h"

#include <limits.h>
#include <stdlib.h>

#include "backends/qnn/runtime/errors.h"
#include "os/library.h"
#include "os/thread.h"

// A context takes an address once, and its handle serves any tensor that is no larger.
typedef struct registration {
    struct registration *next;
    const qnn_functions *call;
    qnn_handle context;
    const void *data;
    size_t bytes;
    qnn_handle handle; // NULL if the library refused
} registration;

typedef struct block {
    struct block *next;
    char *data;
    size_t size;
    int descriptor;
    registration *registrations;
} block;

// A tensor may pass from one session to another, so the process has one list.
static struct {
    tap_mutex lock;
    void *(*allocate)(int heap, uint32_t flags, int size);
    int (*descriptor_of)(void *data);
    void (*free)(void *data);
    block *blocks;
} rpc;

static void drop(registration **link) {
    registration *dropped = *link;
    if (dropped->handle) {
        tap_status_free(TAP_QNN_CALL(dropped->call, memory_deregister, &dropped->handle, 1));
    }
    *link = dropped->next;
    free(dropped);
}

// Ends at NULL if no block holds the address.
static block **find_block(const void *data) {
    block **link = &rpc.blocks;
    while (*link && (uintptr_t)data - (uintptr_t)(*link)->data >= (*link)->size) {
        link = &(*link)->next;
    }
    return link;
}

static void *allocate(size_t bytes) {
    enum { SYSTEM_HEAP = 25, CACHED = 1 };
    block *made = bytes <= INT_MAX ? malloc(sizeof *made) : NULL;
    char *data = made ? rpc.allocate(SYSTEM_HEAP, CACHED, (int)bytes) : NULL;
    if (!data) {
        free(made);
        return tap_allocate_data(bytes);
    }
    tap_mutex_lock(&rpc.lock);
    *made = (block){rpc.blocks, data, bytes, rpc.descriptor_of(data)};
    rpc.blocks = made;
    tap_mutex_unlock(&rpc.lock);
    return data;
}

static void release(void *data) {
    tap_mutex_lock(&rpc.lock);
    block **link = find_block(data);
    block *found = *link;
    if (found) {
        *link = found->next;
        while (found->registrations) {
            drop(&found->registrations);
        }
    }
    tap_mutex_unlock(&rpc.lock);
    (found ? rpc.free : tap_free_data)(data);
    free(found);
}

const tap_allocator *tap_qnn_shared_allocator(void) {
    static const tap_allocator allocator = {allocate, release};
    const char *reason = NULL;
    tap_mutex_lock(&rpc.lock);
    tap_library *library =
        rpc.free ? NULL : tap_library_open("libcdsprpc" TAP_LIBRARY_SUFFIX, &reason);
    if (library) {
        rpc.allocate = (void *(*)(int, uint32_t, int))tap_library_find(library, "rpcmem_alloc");
        rpc.descriptor_of = (int (*)(void *))tap_library_find(library, "rpcmem_to_fd");
        rpc.free = (void (*)(void *))tap_library_find(library, "rpcmem_free");
    }
    const bool is_whole = rpc.allocate && rpc.descriptor_of && rpc.free;
    tap_mutex_unlock(&rpc.lock);
    return is_whole ? &allocator : NULL;
}

static tap_status add_registration(block *holder, const qnn_functions *call, qnn_handle context,
                                   const qnn_tensor *bound) {
    const qnn_htp_region region = {QNN_HTP_SHARED_BUFFER, holder->size, holder->descriptor,
                                   (uint64_t)((char *)bound->data - holder->data)};
    const qnn_memory memory = {bound->rank,      bound->dimensions, NULL,
                               bound->data_type, QNN_MEMORY_CUSTOM, &region};
    registration *made = malloc(sizeof *made);
    TAP_CHECK_ALLOC(made);
    qnn_handle handle = NULL;
    tap_status status = TAP_QNN_CALL(call, memory_register, context, &memory, 1, &handle);
    *made = (registration){holder->registrations, call, context, bound->data, bound->data_size,
                           status ? NULL : handle};
    holder->registrations = made;
    tap_dismiss(&status, TAP_BACKEND_FAILED);
    return status;
}

static tap_status share(block *holder, const qnn_functions *call, qnn_handle context,
                        qnn_tensor *bound) {
    registration **link = &holder->registrations;
    while (*link && ((*link)->context != context || (*link)->data != bound->data)) {
        link = &(*link)->next;
    }
    if (!*link || (*link)->bytes < bound->data_size) {
        if (*link) {
            drop(link);
        }
        TAP_TRY(add_registration(holder, call, context, bound));
        link = &holder->registrations;
    }
    if ((*link)->handle) {
        bound->memory_type = QNN_MEMORY_HANDLE;
        bound->data = (*link)->handle;
        bound->data_size = 0;
    }
    return NULL;
}

tap_status tap_qnn_share(const qnn_functions *call, qnn_handle context, qnn_tensor *bound) {
    tap_mutex_lock(&rpc.lock);
    block *holder = *find_block(bound->data);
    tap_status status = holder ? share(holder, call, context, bound) : NULL;
    tap_mutex_unlock(&rpc.lock);
    return status;
}

void tap_qnn_forget_context(qnn_handle context) {
    tap_mutex_lock(&rpc.lock);
    for (block *each = rpc.blocks; each; each = each->next) {
        for (registration **link = &each->registrations; *link;) {
            if ((*link)->context == context) {
                drop(link);
            } else {
                link = &(*link)->next;
            }
        }
    }
    tap_mutex_unlock(&rpc.lock);
}
