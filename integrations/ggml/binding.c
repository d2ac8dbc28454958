#include "binding.h"

static tap_dtype dtype_of(enum ggml_type type) {
    switch (type) {
    case GGML_TYPE_F32:
        return TAP_FLOAT32;
    case GGML_TYPE_F16:
        return TAP_FLOAT16;
    case GGML_TYPE_BF16:
        return TAP_BFLOAT16;
    case GGML_TYPE_I32:
        return TAP_INT32;
    case GGML_TYPE_I64:
        return TAP_INT64;
    default:
        return TAP_UINT8;
    }
}

static size_t element_bytes(enum ggml_type type) {
    return dtype_of(type) == TAP_UINT8 ? 1 : ggml_type_size(type);
}

bool can_bind(const struct ggml_tensor *tensor) {
    const size_t size = element_bytes(tensor->type);
    bool can = tensor->view_offs % size == 0;
    for (int i = 0; i < RANK; i++) {
        can &= tensor->nb[i] % size == 0;
    }
    return can &&
           (dtype_of(tensor->type) != TAP_UINT8 || tensor->nb[0] == ggml_type_size(tensor->type));
}

binding binding_of(const struct ggml_tensor *tensor) {
    const size_t size = element_bytes(tensor->type);
    binding b = {
        .root = tensor->view_src ? tensor->view_src : (struct ggml_tensor *)tensor,
        .type = tensor->type,
        .dtype = dtype_of(tensor->type),
        .shape.rank = RANK,
        .offset = tensor->view_src ? (int64_t)(tensor->view_offs / size) : 0,
    };
    for (int axis = 0; axis < RANK; axis++) {
        b.shape.dims[axis] = tensor->ne[COLUMNS - axis];
        b.strides[axis] = b.shape.dims[axis] > 1 ? (int64_t)(tensor->nb[COLUMNS - axis] / size) : 0;
    }
    if (b.dtype == TAP_UINT8) {
        b.shape.dims[COLUMNS] = (int64_t)ggml_row_size(b.type, tensor->ne[0]);
        b.strides[COLUMNS] = b.shape.dims[COLUMNS] > 1;
    }
    return b;
}

binding binding_part(binding b, int axis, int64_t first, int64_t count) {
    b.offset += first * b.strides[axis];
    b.shape.dims[axis] = count;
    b.strides[axis] = count > 1 ? b.strides[axis] : 0;
    return b;
}

binding binding_swapped(binding b, int axis, int other) {
    const binding old = b;
    b.shape.dims[axis] = old.shape.dims[other];
    b.shape.dims[other] = old.shape.dims[axis];
    b.strides[axis] = old.strides[other];
    b.strides[other] = old.strides[axis];
    return b;
}

bool binding_equals(const binding *a, const binding *b) {
    return a->root == b->root && a->type == b->type && a->offset == b->offset &&
           memcmp(a->shape.dims, b->shape.dims, sizeof a->strides) == 0 &&
           memcmp(a->strides, b->strides, sizeof a->strides) == 0;
}

bool binding_is_dense(const binding *b) {
    int64_t stride = 1;
    for (int axis = COLUMNS; axis >= 0; stride *= b->shape.dims[axis--]) {
        if (b->shape.dims[axis] > 1 && b->strides[axis] != stride) {
            return false;
        }
    }
    return true;
}

int64_t binding_end(const binding *b) {
    int64_t last = b->offset;
    for (int axis = 0; axis < RANK; axis++) {
        last += (b->shape.dims[axis] - 1) * b->strides[axis];
    }
    return last + 1;
}

void *binding_data(const binding *b) {
    return (char *)b->root->data + (size_t)b->offset * element_bytes(b->type);
}

static tap_status wrap(const binding *b, tap_tensor **tensor) {
    const tap_storage strided = {b->dtype, .strides = b->strides};
    return tap_tensor_wrap(b->dtype, &b->shape, binding_is_dense(b) ? NULL : &strided,
                           binding_data(b), tensor);
}

// Copies between a binding and as much of a plain tensor, from `first` along `axis`.
static tap_status copy(const binding *b, const tap_tensor *plain, int axis, int64_t first,
                       bool is_to_plain) {
    int64_t strides[RANK] = {[COLUMNS] = 1};
    for (int i = COLUMNS; i > 0; i--) {
        strides[i - 1] = strides[i] * tap_tensor_shape(plain)->dims[i];
    }
    char *corner = tap_tensor_data(plain);
    corner += (size_t)(first * strides[axis]) * element_bytes(b->type);
    tap_tensor *theirs = NULL;
    tap_tensor *ours = NULL;
    TAP_TRY(wrap(b, &theirs));
    tap_status status = tap_tensor_wrap(
        b->dtype, &b->shape, &(tap_storage){b->dtype, .strides = strides}, corner, &ours);
    if (!status) {
        status = is_to_plain ? tap_tensor_copy(theirs, ours) : tap_tensor_copy(ours, theirs);
    }
    tap_tensor_free(ours);
    tap_tensor_free(theirs);
    return status;
}

static tap_status fill_padded(const binding *b, int axis, const tap_tensor *padded) {
    const int64_t count = b->shape.dims[axis];
    binding repeats = binding_part(*b, axis, count - 1, 1);
    repeats.shape.dims[axis] = tap_tensor_shape(padded)->dims[axis] - count;
    TAP_TRY(copy(b, padded, axis, 0, true));
    return copy(&repeats, padded, axis, count, true);
}

tap_status binding_open(const binding *b, const tap_shape *shape, tap_tensor **tensor) {
    for (int axis = 0; axis < RANK; axis++) {
        if (shape->dims[axis] > b->shape.dims[axis]) {
            TAP_TRY(tap_tensor_create(b->dtype, shape, tensor));
            tap_status status = fill_padded(b, axis, *tensor);
            if (status) {
                tap_tensor_free(*tensor);
                *tensor = NULL;
            }
            return status;
        }
    }
    return wrap(b, tensor);
}

tap_status binding_store(const binding *target, const tap_tensor *result) {
    // A cache that grew in place is there already.
    const bool is_there = tap_tensor_data(result) == binding_data(target);
    return is_there ? NULL : copy(target, result, 0, 0, false);
}

// The indices' axes are one further in than those of the rows, and repeat.
static int64_t index_at(const binding *indices, const int64_t place[RANK]) {
    binding one = *indices;
    for (int axis = BATCH; axis < COLUMNS; axis++) {
        one = binding_part(one, axis + 1, place[axis] % indices->shape.dims[axis + 1], 1);
    }
    const void *data = binding_data(&one);
    return one.dtype == TAP_INT32 ? *(const int32_t *)data : *(const int64_t *)data;
}

static tap_status store_row(const binding *target, const binding *indices,
                            const int64_t place[RANK], const float *row, int64_t length) {
    const int64_t index = indices ? index_at(indices, place) : place[ROWS];
    if (index < 0 || index >= target->shape.dims[ROWS]) {
        return tap_fail(TAP_INVALID, "'%s' has %lld rows, so it has no row %lld",
                        target->root->name, (long long)target->shape.dims[ROWS], (long long)index);
    }
    binding one = binding_part(*target, ROWS, index, 1);
    one = binding_part(binding_part(one, BATCH, place[BATCH], 1), HEADS, place[HEADS], 1);
    if (target->type == GGML_TYPE_F32) {
        memcpy(binding_data(&one), row, (size_t)length * sizeof *row);
    } else {
        ggml_get_type_traits(target->type)->from_float_ref(row, binding_data(&one), length);
    }
    return NULL;
}

tap_status binding_store_rows(const binding *target, const binding *indices,
                              const tap_tensor *result) {
    const int64_t *room = tap_tensor_shape(result)->dims;
    const int64_t *sizes = target->shape.dims;
    const int64_t rows = indices ? indices->shape.dims[COLUMNS] : sizes[ROWS];
    for (int64_t i = 0; i < sizes[BATCH] * sizes[HEADS] * rows; i++) {
        const int64_t place[RANK] = {i / rows / sizes[HEADS], i / rows % sizes[HEADS], i % rows};
        const int64_t row = (place[BATCH] * room[HEADS] + place[HEADS]) * room[ROWS] + place[ROWS];
        const float *values = (const float *)tap_tensor_data(result) + row * room[COLUMNS];
        TAP_TRY(store_row(target, indices, place, values, room[COLUMNS]));
    }
    return NULL;
}
