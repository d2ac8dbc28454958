#include "ops/attribute.h"

#include <stdio.h>
#include <string.h>

static const struct {
    const char *description;
    size_t size;
} kinds[] = {
    [TAP_ATTRIBUTE_INT] = {"an integer", sizeof(int64_t)},
    [TAP_ATTRIBUTE_FLOAT] = {"a float", sizeof(float)},
    [TAP_ATTRIBUTE_STRING] = {"a string", sizeof(const char *)},
    [TAP_ATTRIBUTE_TENSOR] = {"a tensor", sizeof(const tap_tensor *)},
    [TAP_ATTRIBUTE_INTS] = {"a list of integers", sizeof(tap_ints)},
    [TAP_ATTRIBUTE_FLOATS] = {"a list of floats", sizeof(tap_floats)},
    [TAP_ATTRIBUTE_STRINGS] = {"a list of strings", sizeof(tap_strings)},
};

static tap_status read_choice(const tap_field *field, const char *given, void *member) {
    char known[256] = "";
    for (int i = 0; field->choices[i]; i++) {
        if (strcmp(given, field->choices[i]) == 0) {
            memcpy(member, &i, sizeof i);
            return NULL;
        }
        const size_t length = strlen(known);
        snprintf(known + length, sizeof known - length, "%s%s", i ? ", " : "", field->choices[i]);
    }
    return tap_fail(TAP_UNSUPPORTED, "attribute '%s' is '%s', which is not one of: %s", field->name,
                    given, known);
}

static tap_status read_attribute(const tap_field *fields, const tap_attribute *attribute,
                                 void *params) {
    const tap_field *field = fields;
    while (field && field->name && strcmp(field->name, attribute->name) != 0) {
        field++;
    }
    if (!field || !field->name) {
        return tap_fail(TAP_UNSUPPORTED, "attribute '%s' is not supported; export without it",
                        attribute->name);
    }
    if (field->kind == TAP_ATTRIBUTE_NONE) {
        return NULL;
    }
    TAP_REQUIRE(attribute->kind == field->kind, "attribute '%s' must be %s", field->name,
                kinds[field->kind].description);
    void *member = (char *)params + field->offset;
    if (field->choices) {
        return read_choice(field, attribute->value.string, member);
    }
    memcpy(member, &attribute->value, kinds[field->kind].size);
    return NULL;
}

tap_status tap_read_attributes(const tap_field *fields, const tap_attribute *attributes,
                               size_t count, void *params) {
    for (size_t i = 0; i < count; i++) {
        TAP_TRY(read_attribute(fields, &attributes[i], params));
    }
    for (const tap_field *field = fields; field && field->name; field++) {
        bool is_met = !field->is_required;
        for (size_t i = 0; i < count && !is_met; i++) {
            is_met = strcmp(field->name, attributes[i].name) == 0;
        }
        TAP_REQUIRE(is_met, "attribute '%s' is missing", field->name);
    }
    return NULL;
}

bool tap_field_as_attribute(const tap_field *field, const void *params, const void *defaults,
                            tap_attribute *attribute) {
    if (field->kind == TAP_ATTRIBUTE_NONE) {
        return false;
    }
    const void *member = (const char *)params + field->offset;
    const size_t size = field->choices ? sizeof(int) : kinds[field->kind].size;
    if (!field->is_required && memcmp(member, (const char *)defaults + field->offset, size) == 0) {
        return false;
    }
    *attribute = (tap_attribute){field->name, field->kind};
    if (field->choices) {
        attribute->value.string = field->choices[*(const int *)member];
    } else {
        memcpy(&attribute->value, member, size);
    }
    return true;
}
