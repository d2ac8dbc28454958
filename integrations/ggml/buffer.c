#include "buffer.h"

#include <stdatomic.h>

#include "os/memory.h"
#include "os/thread.h"

// A tensor's `extra`. It outlives the tensor, which ggml may free before the buffer.
typedef struct borrowed_tensor {
    tap_matrix matrix; // over the tensor's own bytes
    size_t bytes;
    tap_tensor *tiles; // or NULL
    bool keeps_bytes;  // otherwise tiles take their place
    bool is_constant;  // a graph has borrowed the bytes, and is not given them on each run
    struct borrowed_tensor *next;
} borrowed_tensor;

typedef struct memory {
    void *base;
    size_t size;
    tap_tensor *shared; // that holds the bytes; NULL if they are reserved pages
    tap_mutex lock;
    borrowed_tensor *borrowed;
} memory;

static atomic_uint_fast64_t generation;

uint64_t buffer_generation(void) {
    return generation;
}

static bool find_format(enum ggml_type type, tap_matrix_format *format) {
    static const enum ggml_type types[] = {
        [TAP_MATRIX_F32] = GGML_TYPE_F32,       [TAP_MATRIX_F16] = GGML_TYPE_F16,
        [TAP_MATRIX_Q8_0] = GGML_TYPE_Q8_0,     [TAP_MATRIX_Q4_0] = GGML_TYPE_Q4_0,
        [TAP_MATRIX_Q4_1] = GGML_TYPE_Q4_1,     [TAP_MATRIX_Q5_0] = GGML_TYPE_Q5_0,
        [TAP_MATRIX_Q5_1] = GGML_TYPE_Q5_1,     [TAP_MATRIX_Q4_K] = GGML_TYPE_Q4_K,
        [TAP_MATRIX_Q5_K] = GGML_TYPE_Q5_K,     [TAP_MATRIX_Q6_K] = GGML_TYPE_Q6_K,
        [TAP_MATRIX_IQ4_NL] = GGML_TYPE_IQ4_NL, [TAP_MATRIX_BF16] = GGML_TYPE_BF16,
    };
    for (*format = 0; *format < TAP_COUNT_OF(types); ++*format) {
        if (types[*format] == type) {
            return true;
        }
    }
    return false;
}

bool has_tiled_format(enum ggml_type type) {
    tap_matrix_format format = 0;
    return find_format(type, &format);
}

static bool is_leaf_of_ours(const struct ggml_tensor *root) {
    return root->op == GGML_OP_NONE && root->buffer &&
           root->buffer->buft->iface.alloc_buffer == buffer_type_calls.alloc_buffer;
}

bool is_weight(const struct ggml_tensor *root) {
    return is_leaf_of_ours(root) && root->buffer->usage == GGML_BACKEND_BUFFER_USAGE_WEIGHTS;
}

// Not every program says which buffers hold weights, but few keep rewriting a quantised matrix.
bool is_tileable(const struct ggml_tensor *root) {
    return is_leaf_of_ours(root) && has_tiled_format(root->type) && ggml_is_matrix(root) &&
           ggml_is_contiguous(root) && root->buffer->usage != GGML_BACKEND_BUFFER_USAGE_COMPUTE &&
           (is_weight(root) || ggml_is_quantized(root->type));
}

// These four are called with the lock held.

static void fill_bytes(const borrowed_tensor *l) {
    if (l && l->tiles && !l->keeps_bytes) {
        tap_status_free(tap_tensor_untile(l->tiles, &l->matrix)); // it was made from this matrix
    }
}

static void drop_bytes(const borrowed_tensor *l) {
    if (l && l->tiles && !l->keeps_bytes) {
        tap_release_pages(l->matrix.data, l->bytes);
    }
}

static void release_borrowed(borrowed_tensor *l) {
    if (l && (l->tiles || l->is_constant)) {
        generation++;
        tap_tensor_free(l->tiles);
        l->tiles = NULL;
        l->keeps_bytes = l->is_constant = false;
    }
}

static borrowed_tensor *borrowed_of(memory *m, struct ggml_tensor *root) {
    if (!root->extra) {
        borrowed_tensor *made = malloc(sizeof *made);
        if (!made) {
            return NULL;
        }
        *made = (borrowed_tensor){
            {0, root->ne[1], root->ne[0], root->data}, ggml_nbytes(root), .next = m->borrowed};
        find_format(root->type, &made->matrix.format);
        root->extra = m->borrowed = made;
    }
    return root->extra;
}

static memory *lock(ggml_backend_buffer_t buffer) {
    memory *m = buffer->context;
    tap_mutex_lock(&m->lock);
    return m;
}

static void unlock(memory *m) {
    tap_mutex_unlock(&m->lock);
}

tap_status buffer_lend_tiles(struct ggml_tensor *root, const tap_tensor **tiles) {
    memory *m = lock(root->buffer);
    borrowed_tensor *l = borrowed_of(m, root);
    tap_status status = l ? NULL : tap_out_of_memory();
    if (l && !l->tiles) {
        status = tap_tensor_create_tiled(&l->matrix, &l->tiles);
        drop_bytes(l);
    }
    *tiles = l ? l->tiles : NULL;
    unlock(m);
    return status;
}

tap_status buffer_lend_bytes(struct ggml_tensor *root) {
    if (!is_weight(root) && !is_tileable(root)) {
        return NULL;
    }
    memory *m = lock(root->buffer);
    borrowed_tensor *l = borrowed_of(m, root);
    if (l) {
        fill_bytes(l);
        l->keeps_bytes = true;
        l->is_constant = is_weight(root);
    }
    unlock(m);
    return l ? NULL : tap_out_of_memory();
}

void buffer_recall(struct ggml_tensor *root) {
    if (is_leaf_of_ours(root)) {
        memory *m = lock(root->buffer);
        fill_bytes(root->extra);
        release_borrowed(root->extra);
        unlock(m);
    }
}

static void set_tensor(ggml_backend_buffer_t buffer, struct ggml_tensor *tensor, const void *data,
                       size_t offset, size_t size) {
    buffer_recall(tensor->view_src ? tensor->view_src : tensor);
    memcpy((char *)tensor->data + offset, data, size);
    // llama.cpp keeps its file mapped, so the weights would count twice.
    if (buffer->usage == GGML_BACKEND_BUFFER_USAGE_WEIGHTS) {
        tap_release_file_pages(data, size);
    }
}

static void memset_tensor(ggml_backend_buffer_t buffer, struct ggml_tensor *tensor, uint8_t value,
                          size_t offset, size_t size) {
    (void)buffer;
    buffer_recall(tensor->view_src ? tensor->view_src : tensor);
    memset((char *)tensor->data + offset, value, size);
}

static void get_tensor(ggml_backend_buffer_t buffer, const struct ggml_tensor *tensor, void *data,
                       size_t offset, size_t size) {
    memory *m = lock(buffer);
    const borrowed_tensor *l = (tensor->view_src ? tensor->view_src : tensor)->extra;
    fill_bytes(l);
    memcpy(data, (const char *)tensor->data + offset, size);
    drop_bytes(l);
    unlock(m);
}

static void clear(ggml_backend_buffer_t buffer, uint8_t value) {
    memory *m = lock(buffer);
    for (borrowed_tensor *l = m->borrowed; l; l = l->next) {
        release_borrowed(l);
    }
    memset(m->base, value, m->size);
    unlock(m);
}

static void *get_base(ggml_backend_buffer_t buffer) {
    return ((memory *)buffer->context)->base;
}

static void free_buffer(ggml_backend_buffer_t buffer) {
    memory *m = buffer->context;
    while (m->borrowed) {
        borrowed_tensor *next = m->borrowed->next;
        release_borrowed(m->borrowed);
        free(m->borrowed);
        m->borrowed = next;
    }
    if (m->shared) {
        tap_tensor_free(m->shared);
    } else {
        tap_free_pages(m->base, m->size);
    }
    free(m);
}

// Codes take 4 bits or else 8, and their scales and offsets at most one more.
size_t npu_weight_bytes(const struct ggml_tensor *matrix) {
    const enum ggml_type type = matrix->type;
    const bool has_nibbles =
        type == GGML_TYPE_Q4_0 || type == GGML_TYPE_Q4_1 || type == GGML_TYPE_Q4_K;
    const size_t bits = has_nibbles ? 4 + 1 : ggml_is_quantized(type) ? 8 + 1 : 16;
    return (size_t)ggml_nelements(matrix) * bits / 8;
}

// ggml does not say what a buffer is for until it is made, but it asks the size of each tensor
// first.
static _Thread_local bool is_cache_next;

size_t buffer_npu_tensor_size(ggml_backend_buffer_type_t type, const struct ggml_tensor *tensor) {
    (void)type;
    is_cache_next =
        tensor->op == GGML_OP_NONE && strncmp(tensor->name, "cache_", strlen("cache_")) == 0;
    const bool has_blocks = !is_cache_next && tensor->op == GGML_OP_NONE &&
                            ggml_is_quantized(tensor->type) && has_tiled_format(tensor->type);
    return has_blocks ? npu_weight_bytes(tensor) : ggml_nbytes(tensor);
}

static ggml_backend_buffer_t alloc_buffer(ggml_backend_buffer_type_t type, size_t size) {
    static const struct ggml_backend_buffer_i calls = {
        .free_buffer = free_buffer,
        .get_base = get_base,
        .memset_tensor = memset_tensor,
        .set_tensor = set_tensor,
        .get_tensor = get_tensor,
        .clear = clear,
    };
    memory *m = calloc(1, sizeof *m);
    if (m && is_cache_next && type->iface.get_alloc_size) {
        tap_status_free(
            tap_qnn_create_tensor(TAP_UINT8, &(tap_shape){1, {(int64_t)size}}, &m->shared));
    }
    void *base = !m ? NULL : m->shared ? tap_tensor_data(m->shared) : tap_reserve_pages(size);
    is_cache_next = false;
    if (!base) {
        LOG(ERROR, "cannot allocate a buffer of %zu MB", size >> 20);
        free(m);
        return NULL;
    }
    m->base = base;
    m->size = size;
    return ggml_backend_buffer_init(type, calls, m, size);
}

static const char *get_name(ggml_backend_buffer_type_t type) {
    return ggml_backend_dev_name(type->device);
}

static size_t get_alignment(ggml_backend_buffer_type_t type) {
    (void)type;
    return 64;
}

const struct ggml_backend_buffer_type_i buffer_type_calls = {
    .get_name = get_name,
    .alloc_buffer = alloc_buffer,
    .get_alignment = get_alignment,
};
