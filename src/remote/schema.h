// Describes a struct once, for both writing and reading it as a protobuf message. Members are
// numbered from 1 in the order listed, and those that are not listed stay zero.

#ifndef TAP_REMOTE_SCHEMA_H
#define TAP_REMOTE_SCHEMA_H

#include "formats/protobuf/message.h"
#include "tensor/tensor.h"

typedef enum tap_member_kind {
    TAP_MEMBER_END,
    TAP_MEMBER_NUMBER, // an integer, enum, bool or float, as the varint of its bits
    TAP_MEMBER_STRING, // may be NULL
    TAP_MEMBER_BYTES,  // a tap_bytes, which is read in place
    TAP_MEMBER_TENSOR, // may be NULL; it keeps its storage, unless that has strides
    TAP_MEMBER_PLAIN,  // a struct with no pointers, as its bytes
    TAP_MEMBER_STRUCT, // one with a schema
    TAP_MEMBER_LIST,   // a pointer to items, and their count
} tap_member_kind;

// A schema is a list of these that ends with `{0}`.
typedef struct tap_member {
    tap_member_kind kind;
    size_t offset;
    size_t size; // of the member, or of a list's item
    size_t count_offset;
    const struct tap_member *item; // the schema of a struct, or of a list's item
} tap_member;

// clang-format off
#define TAP_NUMBER(type, member) {TAP_MEMBER_NUMBER, offsetof(type, member), sizeof ((type *)0)->member}
#define TAP_STRING(type, member) {TAP_MEMBER_STRING, offsetof(type, member)}
#define TAP_BYTES(type, member) {TAP_MEMBER_BYTES, offsetof(type, member)}
#define TAP_TENSOR(type, member) {TAP_MEMBER_TENSOR, offsetof(type, member)}
#define TAP_PLAIN(type, member) {TAP_MEMBER_PLAIN, offsetof(type, member), sizeof ((type *)0)->member}
#define TAP_STRUCT(type, member, schema) {TAP_MEMBER_STRUCT, offsetof(type, member), .item = (schema)}
#define TAP_LIST(type, items, count, schema) \
    {TAP_MEMBER_LIST, offsetof(type, items), sizeof *((type *)0)->items, offsetof(type, count), schema}
// clang-format on

// The message borrows from the object.
tap_message tap_serialize(const tap_member *schema, const void *object, tap_arena *arena);
// Fills a zeroed object. Strings, tensors and lists are copied into `arena`.
TAP_MUST_USE tap_status tap_deserialize(const tap_member *schema, tap_bytes message,
                                        tap_arena *arena, void *object);

#endif
