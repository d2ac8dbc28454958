#include "tensor/tensor.h"

#include <string.h>

tap_dtype tap_tensor_dtype(const tap_tensor *tensor) {
    return tensor->dtype;
}

const tap_shape *tap_tensor_shape(const tap_tensor *tensor) {
    return &tensor->shape;
}

const tap_storage *tap_tensor_storage(const tap_tensor *tensor) {
    return &tensor->storage;
}

void *tap_tensor_data(const tap_tensor *tensor) {
    return tensor->data;
}

size_t tap_tensor_count(const tap_tensor *tensor) {
    return tap_shape_count(&tensor->shape);
}

size_t tap_tensor_bytes(const tap_tensor *tensor) {
    return tap_dtype_bytes(tensor->storage.dtype, tap_tensor_count(tensor));
}

tap_tensor tap_tensor_plain(tap_dtype dtype, const tap_shape *shape) {
    return (tap_tensor){.dtype = dtype, .shape = *shape, .storage = {.dtype = dtype}};
}

tap_status tap_tensor_check(tap_dtype dtype, const tap_shape *shape) {
    TAP_TRY(tap_shape_check(shape));
    if (tap_dtype_bytes(dtype, tap_shape_count(shape)) > TAP_MAX_TENSOR_BYTES) {
        return tap_fail(TAP_UNSUPPORTED,
                        "%s %s is past the limit of %g GiB for a tensor; check the sizes that "
                        "lead to it",
                        tap_dtype_name(dtype), tap_shape_text(shape).chars,
                        (double)TAP_MAX_TENSOR_BYTES / (1 << 30));
    }
    return NULL;
}

tap_status tap_tensor_allocate(tap_tensor *tensor, tap_arena *arena) {
    tensor->is_mapped = false;
    tensor->data = tap_arena_data(arena, tap_tensor_bytes(tensor));
    TAP_CHECK_ALLOC(tensor->data);
    if (tap_tensor_count(tensor) % 2 && tap_dtype_bits(tensor->storage.dtype) < 8) {
        ((char *)tensor->data)[tap_tensor_bytes(tensor) - 1] = 0; // the half that no element fills
    }
    return NULL;
}

tap_status tap_tensor_clone(const tap_tensor *tensor, tap_arena *arena, tap_tensor *plain) {
    const tap_tensor source = *tensor;
    *plain = tap_tensor_plain(source.dtype, &source.shape);
    TAP_TRY(tap_tensor_allocate(plain, arena));
    return tap_tensor_copy(&source, plain);
}

tap_status tap_tensor_as_plain(const tap_tensor *tensor, tap_arena *arena, tap_tensor *plain) {
    *plain = *tensor;
    return tap_tensor_is_plain(tensor) ? NULL : tap_tensor_clone(tensor, arena, plain);
}

tap_status tap_tensor_as_dense(const tap_tensor *tensor, tap_arena *arena, tap_tensor *dense) {
    *dense = *tensor;
    return tensor->storage.strides ? tap_tensor_clone(tensor, arena, dense) : NULL;
}

bool tap_layouts_coincide(const tap_shape *shape) {
    return shape->rank < 3 || shape->dims[1] == 1 || tap_shape_span(shape, 2, shape->rank) == 1;
}

static bool is_arranged_as(const tap_tensor *tensor, const tap_storage *storage) {
    const tap_storage *own = &tensor->storage;
    return own->dtype == storage->dtype && !own->strides && !storage->strides &&
           own->scale == storage->scale && own->zero_point == storage->zero_point &&
           (own->layout == storage->layout || tap_layouts_coincide(&tensor->shape));
}

bool tap_tensor_is_plain(const tap_tensor *tensor) {
    return is_arranged_as(tensor, &(tap_storage){.dtype = tensor->dtype});
}

bool tap_tensor_is_stored_as(const tap_tensor *tensor, const tap_storage *storage) {
    return is_arranged_as(tensor, storage) &&
           (uintptr_t)tensor->data % tap_dtype_bytes(storage->dtype, 1) == 0;
}

tap_view tap_tensor_view(const tap_tensor *tensor) {
    const tap_shape *shape = &tensor->shape;
    tap_view view = {.dtype = tensor->storage.dtype, .data = tensor->data};
    if (tensor->storage.strides) {
        memcpy(view.strides, tensor->storage.strides, (size_t)shape->rank * sizeof *view.strides);
        return view;
    }
    const bool channels_last =
        tensor->storage.layout == TAP_LAYOUT_CHANNELS_LAST && shape->rank > 2;
    int64_t stride = channels_last ? shape->dims[1] : 1;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        if (channels_last && axis == 1) {
            view.strides[axis] = 1;
        } else {
            view.strides[axis] = stride;
            stride *= shape->dims[axis];
        }
    }
    return view;
}

tap_view tap_tensor_broadcast(const tap_tensor *tensor, const tap_shape *shape) {
    const tap_view own = tap_tensor_view(tensor);
    tap_view view = {.dtype = own.dtype, .data = own.data};
    const int added = shape->rank - tensor->shape.rank;
    for (int axis = 0; axis < tensor->shape.rank; axis++) {
        view.strides[added + axis] = tensor->shape.dims[axis] == 1 ? 0 : own.strides[axis];
    }
    return view;
}

tap_view tap_view_stored(tap_view view, const tap_tensor *like) {
    tap_shape strides = {.rank = like->shape.rank};
    memcpy(strides.dims, view.strides, sizeof view.strides);
    strides = tap_shape_stored(&strides, like->storage.layout);
    memcpy(view.strides, strides.dims, sizeof view.strides);
    return view;
}

double tap_real_at(const tap_tensor *tensor, size_t index) {
    double value = 0;
    tap_load_doubles(tap_tensor_run(tensor, index), 1, &value);
    return value;
}

bool tap_tensor_is_uniform(const tap_tensor *tensor) {
    const size_t count = tap_tensor_count(tensor);
    for (size_t i = 1; i < count; i++) {
        if (tap_real_at(tensor, i) != tap_real_at(tensor, 0)) {
            return false;
        }
    }
    return true;
}

int64_t tap_int_at(const tap_tensor *tensor, size_t index) {
    int64_t value = 0;
    tap_load_ints(tap_tensor_run(tensor, index), 1, &value);
    return value;
}

void tap_set_real(const tap_tensor *tensor, size_t index, double value) {
    tap_store_doubles(tap_tensor_run(tensor, index), 1, &value);
}

void tap_set_int(const tap_tensor *tensor, size_t index, int64_t value) {
    tap_store_ints(tap_tensor_run(tensor, index), 1, &value);
}

double *tap_tensor_doubles(const tap_tensor *tensor, tap_arena *arena) {
    double *values = tap_arena_data(arena, tap_tensor_count(tensor) * sizeof *values);
    if (values) {
        tap_load_doubles(tap_tensor_run(tensor, 0), tap_tensor_count(tensor), values);
    }
    return values;
}

int64_t *tap_tensor_ints(const tap_tensor *tensor, tap_arena *arena) {
    int64_t *values = tap_arena_data(arena, tap_tensor_count(tensor) * sizeof *values);
    if (values) {
        tap_load_ints(tap_tensor_run(tensor, 0), tap_tensor_count(tensor), values);
    }
    return values;
}

void tap_tensor_clear(const tap_tensor *tensor) {
    if (tap_tensor_count(tensor)) {
        memset(tensor->data, 0, tap_tensor_bytes(tensor));
    }
}

void tap_set_doubles(const tap_tensor *tensor, const double *values) {
    tap_store_doubles(tap_tensor_run(tensor, 0), tap_tensor_count(tensor), values);
}

void tap_set_ints(const tap_tensor *tensor, const int64_t *values) {
    tap_store_ints(tap_tensor_run(tensor, 0), tap_tensor_count(tensor), values);
}
