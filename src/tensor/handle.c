// Tensors that the caller owns.

#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "tensor/tensor.h"

// One allocation holds the tensor and whatever it owns.
typedef struct handle {
    tap_tensor tensor;
    int64_t strides[TAP_MAX_RANK];
    const tap_allocator *allocator;
    _Alignas(TAP_DATA_ALIGNMENT) char data[];
} handle;

static tap_status check_storage(const tap_storage *storage) {
    TAP_REQUIRE(tap_dtype_is_known(storage->dtype), "the storage needs an element type");
    TAP_REQUIRE(storage->layout == TAP_LAYOUT_ONNX || storage->layout == TAP_LAYOUT_CHANNELS_LAST,
                "there is no layout %d", (int)storage->layout);
    TAP_REQUIRE(storage->scale == 0 || (storage->scale > 0 && isfinite(storage->scale) &&
                                        !tap_dtype_is_float(storage->dtype)),
                "a storage's scale must be positive, and goes with an integer type");
    return NULL;
}

static handle *allocate(const tap_allocator *allocator, tap_dtype dtype, const tap_shape *shape,
                        size_t bytes) {
    const size_t size = tap_round_up(sizeof(handle) + bytes, TAP_DATA_ALIGNMENT);
    handle *made = tap_allocate_from(allocator, size);
    if (made) {
        memset(made, 0, size);
        made->tensor = tap_tensor_plain(dtype, shape);
        made->tensor.data = made->data;
        made->allocator = allocator;
    }
    return made;
}

tap_status tap_tensor_create_in(const tap_allocator *allocator, tap_dtype dtype,
                                const tap_shape *shape, const tap_storage *storage,
                                tap_tensor **tensor) {
    TAP_TRY(tap_dtype_from_onnx(dtype, &dtype));
    TAP_TRY(storage ? check_storage(storage) : NULL);
    TAP_REQUIRE(!storage || !storage->strides, "a new tensor is dense; give it no strides");
    const tap_dtype stored = storage ? storage->dtype : dtype;
    TAP_TRY(tap_tensor_check(stored, shape));
    handle *made =
        allocate(allocator, dtype, shape, tap_dtype_bytes(stored, tap_shape_count(shape)));
    TAP_CHECK_ALLOC(made);
    if (storage) {
        made->tensor.storage = *storage;
    }
    *tensor = &made->tensor;
    return NULL;
}

tap_status tap_tensor_create(tap_dtype dtype, const tap_shape *shape, tap_tensor **tensor) {
    return tap_tensor_create_in(NULL, dtype, shape, NULL, tensor);
}

tap_status tap_tensor_wrap(tap_dtype dtype, const tap_shape *shape, const tap_storage *storage,
                           void *data, tap_tensor **tensor) {
    TAP_TRY(tap_dtype_from_onnx(dtype, &dtype));
    TAP_TRY(tap_shape_check(shape));
    TAP_REQUIRE(data || tap_shape_count(shape) == 0, "a tensor of shape %s needs data",
                tap_shape_text(shape).chars);
    if (storage) {
        TAP_TRY(check_storage(storage));
    }
    handle *made = allocate(NULL, dtype, shape, 0);
    TAP_CHECK_ALLOC(made);
    if (data) {
        made->tensor.data = data;
    }
    if (storage) {
        made->tensor.storage = *storage;
    }
    if (storage && storage->strides) {
        memcpy(made->strides, storage->strides, (size_t)shape->rank * sizeof *made->strides);
        made->tensor.storage.strides = made->strides;
    }
    *tensor = &made->tensor;
    return NULL;
}

tap_status tap_tensor_create_plain(const tap_tensor *source, tap_tensor **tensor) {
    tap_tensor *made = NULL;
    TAP_TRY(tap_tensor_create(source->dtype, &source->shape, &made));
    tap_status status = tap_tensor_copy(source, made);
    if (status) {
        tap_tensor_free(made);
        return status;
    }
    *tensor = made;
    return NULL;
}

void tap_tensor_free(tap_tensor *tensor) {
    if (tensor) {
        tap_free_to(((handle *)tensor)->allocator, tensor);
    }
}
