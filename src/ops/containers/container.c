// The bytes are a header, and then for each item another header and its elements.

#include "ops/containers/container.h"

#include <string.h>

typedef struct header {
    char mark[16];
    int64_t kind;
    uint64_t count;
} header;

typedef struct item_header {
    int64_t dtype;
    int64_t rank;
    int64_t dims[TAP_MAX_RANK];
} item_header;

static const header blank = {"tensortap items"};

static tap_tensor tensor_of(const tap_item *item, const char *data) {
    tap_tensor tensor = tap_tensor_plain(item->view.dtype, &item->shape);
    tensor.data = (void *)data;
    return tensor;
}

static bool read_item(const char **at, const char *end, tap_item *item) {
    item_header own;
    if ((size_t)(end - *at) < sizeof own) {
        return false;
    }
    memcpy(&own, *at, sizeof own);
    *at += sizeof own;
    item->shape.rank = (int)tap_clamp(own.rank, -1, TAP_MAX_RANK + 1);
    memcpy(item->shape.dims, own.dims, sizeof own.dims);
    tap_status unfit = tap_shape_check(&item->shape);
    tap_status_free(unfit);
    if (unfit || !tap_dtype_is_known(own.dtype)) {
        return false;
    }
    item->view.dtype = (tap_dtype)own.dtype;
    const tap_tensor tensor = tensor_of(item, *at);
    item->view = tap_tensor_view(&tensor);
    const bool fits = tap_tensor_bytes(&tensor) <= (size_t)(end - *at);
    *at += fits ? tap_tensor_bytes(&tensor) : 0;
    return fits;
}

tap_status tap_container_read(const tap_tensor *bytes, tap_arena *arena, tap_container *container) {
    header first;
    *container = (tap_container){TAP_PLAIN_TENSOR};
    if (bytes->dtype != TAP_UINT8 || tap_tensor_count(bytes) < sizeof first ||
        memcmp(bytes->data, blank.mark, sizeof blank.mark) != 0) {
        return NULL;
    }
    memcpy(&first, bytes->data, sizeof first);
    const char *at = (const char *)bytes->data + sizeof first;
    const char *end = (const char *)bytes->data + tap_tensor_count(bytes);
    container->kind = first.kind == TAP_SEQUENCE ? TAP_SEQUENCE : TAP_OPTIONAL;
    while (container->count < first.count) {
        tap_item item = {0};
        TAP_REQUIRE(read_item(&at, end, &item),
                    "a sequence or an optional was changed by an op that takes only tensors");
        TAP_APPEND(arena, container->items, container->count, item);
    }
    return NULL;
}

size_t tap_container_size(const tap_container *container) {
    size_t size = sizeof(header);
    for (size_t i = 0; i < container->count; i++) {
        const tap_tensor tensor = tensor_of(&container->items[i], NULL);
        size += sizeof(item_header) + tap_tensor_bytes(&tensor);
    }
    return size;
}

void tap_container_write(const tap_container *container, const tap_tensor *bytes) {
    header first = blank;
    first.kind = container->kind;
    first.count = container->count;
    tap_tensor_clear(bytes);
    char *at = (char *)memcpy(bytes->data, &first, sizeof first) + sizeof first;
    for (size_t i = 0; i < container->count; i++) {
        const tap_item *item = &container->items[i];
        item_header own = {item->view.dtype, item->shape.rank};
        memcpy(own.dims, item->shape.dims, (size_t)item->shape.rank * sizeof *own.dims);
        const tap_tensor tensor =
            tensor_of(item, (char *)memcpy(at, &own, sizeof own) + sizeof own);
        tap_copy_view(&item->shape, item->view, tap_tensor_view(&tensor));
        at += sizeof own + tap_tensor_bytes(&tensor);
    }
}
