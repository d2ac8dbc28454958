// Attributes are read once, when a model loads, into the op's own struct of parameters. In a list,
// `at` is NULL if the attribute is absent.

#ifndef TAP_OPS_ATTRIBUTE_H
#define TAP_OPS_ATTRIBUTE_H

#include "tensor/tensor.h"

// Where an attribute goes. A list of these ends with `{0}`.
typedef struct tap_field {
    const char *name;
    tap_attribute_kind kind; // NONE: it is accepted with any value, and stored nowhere
    bool is_required;
    size_t offset;
    const char *const *choices; // if set, the field is an int: the string's place in this list
} tap_field;

// clang-format off
#define TAP_KIND_OF(type, member) _Generic(((type *)0)->member, \
    int64_t: TAP_ATTRIBUTE_INT, \
    float: TAP_ATTRIBUTE_FLOAT, \
    const char *: TAP_ATTRIBUTE_STRING, \
    const tap_tensor *: TAP_ATTRIBUTE_TENSOR, \
    tap_ints: TAP_ATTRIBUTE_INTS, \
    tap_floats: TAP_ATTRIBUTE_FLOATS, \
    tap_strings: TAP_ATTRIBUTE_STRINGS)

// A member takes the attribute of its own name, and its C type says which kind that must be.
#define TAP_FIELD(type, member) \
    {#member, TAP_KIND_OF(type, member), false, offsetof(type, member), NULL}
#define TAP_REQUIRED_FIELD(type, member) \
    {#member, TAP_KIND_OF(type, member), true, offsetof(type, member), NULL}
// `names` ends with NULL.
#define TAP_CHOICE_FIELD(type, member, names) \
    {#member, TAP_ATTRIBUTE_STRING, false, offsetof(type, member), names}
#define TAP_IGNORED_FIELD(name) {name, TAP_ATTRIBUTE_NONE, false, 0, NULL}
// clang-format on

// Writes the attributes into `params`. One that no field names is refused, since to ignore it
// could change the result. `fields` may be NULL.
TAP_MUST_USE tap_status tap_read_attributes(const tap_field *fields,
                                            const tap_attribute *attributes, size_t count,
                                            void *params);

// The reverse, for one field. Returns false if leaving the attribute out means the same.
bool tap_field_as_attribute(const tap_field *field, const void *params, const void *defaults,
                            tap_attribute *attribute);

#endif
