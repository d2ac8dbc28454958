#include "remote/schema.h"

#include <string.h>

#include "formats/protobuf/wire.h"
#include "tensor/dtype.h"

typedef struct tensor_message {
    tap_tensor tensor;
    const int64_t *dims;
    size_t rank;
    tap_bytes data;
} tensor_message;

static const tap_member dim_schema[] = {{TAP_MEMBER_NUMBER, 0, sizeof(int64_t)}, {0}};

static const tap_member tensor_schema[] = {
    TAP_NUMBER(tensor_message, tensor.dtype),
    TAP_LIST(tensor_message, dims, rank, dim_schema),
    TAP_NUMBER(tensor_message, tensor.storage.dtype),
    TAP_NUMBER(tensor_message, tensor.storage.layout),
    TAP_NUMBER(tensor_message, tensor.storage.scale),
    TAP_NUMBER(tensor_message, tensor.storage.zero_point),
    TAP_BYTES(tensor_message, data),
    {0},
};

static const void *pointer_at(const char *member) {
    const void *pointer = NULL;
    memcpy(&pointer, member, sizeof pointer);
    return pointer;
}

static tap_status set_pointer(char *member, const void *allocated) {
    TAP_CHECK_ALLOC(allocated);
    memcpy(member, &allocated, sizeof allocated);
    return NULL;
}

static tap_message serialize_tensor(const tap_tensor *tensor, tap_arena *arena) {
    tensor_message sent = {.dims = tensor->shape.dims, .rank = (size_t)tensor->shape.rank};
    tap_status status = tap_tensor_as_dense(tensor, arena, &sent.tensor);
    if (status) {
        tap_status_free(status);
        return (tap_message){.has_failed = true};
    }
    sent.data = (tap_bytes){sent.tensor.data, tap_tensor_bytes(&sent.tensor)};
    return tap_serialize(tensor_schema, &sent, arena);
}

tap_message tap_serialize(const tap_member *schema, const void *object, tap_arena *arena) {
    tap_message message = {arena};
    for (const tap_member *m = schema; m->kind; m++) {
        const uint32_t number = (uint32_t)(m - schema) + 1;
        const char *member = (const char *)object + m->offset;
        if (m->kind == TAP_MEMBER_NUMBER) {
            int64_t bits = 0;
            memcpy(&bits, member, m->size);
            tap_put_int(&message, number, bits);
        } else if (m->kind == TAP_MEMBER_BYTES) {
            tap_put_bytes(&message, number, *(const tap_bytes *)member);
        } else if (m->kind == TAP_MEMBER_PLAIN) {
            tap_put_bytes(&message, number, (tap_bytes){(const uint8_t *)member, m->size});
        } else if (m->kind == TAP_MEMBER_STRUCT) {
            tap_put_message(&message, number, tap_serialize(m->item, member, arena));
        } else if (!pointer_at(member)) {
            continue;
        } else if (m->kind == TAP_MEMBER_STRING) {
            tap_put_string(&message, number, pointer_at(member));
        } else if (m->kind == TAP_MEMBER_TENSOR) {
            tap_put_message(&message, number, serialize_tensor(pointer_at(member), arena));
        } else {
            const size_t count = *(const size_t *)((const char *)object + m->count_offset);
            for (size_t i = 0; i < count; i++) {
                const char *item = (const char *)pointer_at(member) + i * m->size;
                tap_put_message(&message, number, tap_serialize(m->item, item, arena));
            }
        }
    }
    return message;
}

// A vendor's library may have written anywhere in the other process, so nothing is taken on trust.
static tap_status deserialize_tensor(tap_bytes message, tap_arena *arena, char *member) {
    tensor_message got = {0};
    TAP_TRY(tap_deserialize(tensor_schema, message, arena, &got));
    tap_tensor *tensor = &got.tensor;
    TAP_TRY(tap_dtype_from_onnx(tensor->dtype, &tensor->dtype));
    TAP_TRY(tap_dtype_from_onnx(tensor->storage.dtype, &tensor->storage.dtype));
    TAP_TRY(tap_rank_check(got.rank));
    for (; (size_t)tensor->shape.rank < got.rank; tensor->shape.rank++) {
        tensor->shape.dims[tensor->shape.rank] = got.dims[tensor->shape.rank];
    }
    TAP_TRY(tap_shape_check(&tensor->shape));
    TAP_REQUIRE(got.data.size == tap_tensor_bytes(tensor), "a tensor has %zu bytes, not %zu",
                got.data.size, tap_tensor_bytes(tensor));
    TAP_TRY(tap_tensor_allocate(tensor, arena));
    if (got.data.size) {
        memcpy(tensor->data, got.data.data, got.data.size);
    }
    return set_pointer(member, tap_arena_copy(arena, tensor, sizeof *tensor));
}

static tap_status deserialize_list(const tap_member *m, uint32_t number, tap_bytes message,
                                   tap_arena *arena, char *object) {
    const size_t count = tap_wire_count(message, number);
    char *items = tap_arena_alloc(arena, count, m->size);
    TAP_TRY(set_pointer(object + m->offset, items));
    memcpy(object + m->count_offset, &count, sizeof count);
    for (tap_bytes item; tap_wire_next(&message, number, &item); items += m->size) {
        TAP_TRY(tap_deserialize(m->item, item, arena, items));
    }
    return NULL;
}

tap_status tap_deserialize(const tap_member *schema, tap_bytes message, tap_arena *arena,
                           void *object) {
    TAP_TRY(tap_wire_check(message));
    for (const tap_member *m = schema; m->kind; m++) {
        const uint32_t number = (uint32_t)(m - schema) + 1;
        char *member = (char *)object + m->offset;
        const tap_bytes payload = tap_wire_bytes(message, number);
        if (m->kind == TAP_MEMBER_NUMBER) {
            const int64_t bits = tap_wire_int(message, number);
            memcpy(member, &(int64_t){m->size == sizeof(bool) ? bits != 0 : bits}, m->size);
        } else if (m->kind == TAP_MEMBER_BYTES) {
            *(tap_bytes *)member = payload;
        } else if (!payload.data) {
            continue;
        } else if (m->kind == TAP_MEMBER_PLAIN) {
            memcpy(member, payload.data, payload.size == m->size ? m->size : 0);
        } else if (m->kind == TAP_MEMBER_STRUCT) {
            TAP_TRY(tap_deserialize(m->item, payload, arena, member));
        } else if (m->kind == TAP_MEMBER_STRING) {
            TAP_TRY(set_pointer(member, tap_wire_string(message, number, arena)));
        } else if (m->kind == TAP_MEMBER_TENSOR) {
            TAP_TRY(deserialize_tensor(payload, arena, member));
        } else {
            TAP_TRY(deserialize_list(m, number, message, arena, object));
        }
    }
    return NULL;
}
