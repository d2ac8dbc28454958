#include "io/ports.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "base/numbers.h"
#include "os/string.h"
#include "tensortap/tools.h"

tap_status tap_input_at_position(const tap_model *model, size_t position, size_t *index) {
    size_t seen = 0;
    for (*index = 0; *index < tap_model_input_count(model); ++*index) {
        if (!tap_model_input(model, *index)->default_value && seen++ == position) {
            return NULL;
        }
    }
    return tap_fail(TAP_INVALID, "there is no input number %zu: the model takes %zu", position + 1,
                    seen);
}

tap_status tap_parse_shape(const char *text, tap_shape *shape) {
    *shape = (tap_shape){0};
    if (strcmp(text, "scalar") == 0) {
        return NULL;
    }
    for (const char *rest = text;; rest++) {
        char *end = NULL;
        TAP_TRY(tap_rank_check((size_t)shape->rank + 1));
        shape->dims[shape->rank++] = strtoll(rest, &end, 10);
        TAP_REQUIRE(isdigit((unsigned char)*rest) && (!*end || tolower((unsigned char)*end) == 'x'),
                    "'%s' is not a shape; write it as 1x3x224x224", text);
        rest = end;
        if (!*rest) {
            return tap_shape_check(shape);
        }
    }
}

static tap_status apply_entry(const tap_model *model, char *entry, size_t position,
                              tap_port *ports) {
    char *equals = strrchr(entry, '=');
    size_t index = 0;
    if (equals) {
        *equals = '\0';
        TAP_TRY(tap_model_find_input(model, entry + strspn(entry, " "), &index));
    } else {
        TAP_TRY(tap_input_at_position(model, position, &index));
    }
    return tap_parse_shape(equals ? equals + 1 : entry, &ports[index].shape);
}

static tap_status share_named_sizes(const tap_model *model, tap_port *ports, tap_arena *arena) {
    tap_map sizes = {0};
    for (int is_filling = 0; is_filling < 2; is_filling++) {
        for (tap_port *port = ports; port < ports + tap_model_input_count(model); port++) {
            for (int axis = 0; axis < port->shape.rank; axis++) {
                const char *name = port->dim_names[axis];
                int64_t *size = &port->shape.dims[axis];
                const int64_t *known = name ? tap_map_get_name(&sizes, name) : NULL;
                if (name && !known && *size >= 0) {
                    TAP_TRY(tap_map_put_name(&sizes, arena, name, size));
                } else if (is_filling && known && *size < 0) {
                    *size = *known;
                }
            }
        }
    }
    return NULL;
}

tap_status tap_ports_with_shapes(const tap_model *model, const char *shapes, tap_arena *arena,
                                 tap_port **ports) {
    *ports = TAP_NEW(arena, tap_port, tap_model_input_count(model));
    TAP_CHECK_ALLOC(*ports);
    for (size_t i = 0; i < tap_model_input_count(model); i++) {
        (*ports)[i] = *tap_model_input(model, i);
    }
    if (!shapes) {
        return NULL;
    }
    char *rest = tap_arena_string(arena, shapes, strlen(shapes));
    TAP_CHECK_ALLOC(rest);
    const char *separator = strchr(shapes, '=') ? "," : "_";
    for (size_t position = 0; rest; position++) {
        TAP_TRY_IN(apply_entry(model, tap_take_token(&rest, separator), position, *ports),
                   "shape '%s'", shapes);
    }
    return share_named_sizes(model, *ports, arena);
}

tap_status tap_parse_shapes(const tap_model *model, const char *text, tap_shape *shapes) {
    tap_arena arena = {0};
    tap_port *ports = NULL;
    tap_status status = tap_ports_with_shapes(model, text, &arena, &ports);
    for (size_t i = 0; !status && i < tap_model_input_count(model); i++) {
        shapes[i] = ports[i].shape;
    }
    tap_arena_release(&arena);
    return status;
}

static const char *skip_marks(const char *text) {
    while (*text && !isalnum((unsigned char)*text)) {
        text++;
    }
    return text;
}

// Those tools write '_' for each other character, or for each run of them, and before a digit.
static bool is_mangling_of(const char *mangled, const char *name) {
    mangled += *mangled == '_' && isdigit((unsigned char)*name);
    while (*mangled && *name) {
        if (*mangled == '_' && skip_marks(name) != name) {
            mangled += strspn(mangled, "_");
            name = skip_marks(name);
        } else if (*mangled++ != *name++) {
            return false;
        }
    }
    return !*mangled && !*name;
}

tap_status tap_find_listed_input(const tap_model *model, const char *name, size_t *index) {
    tap_status status = tap_model_find_input(model, name, index);
    size_t matches = 0;
    for (size_t i = 0; status && i < tap_model_input_count(model); i++) {
        if (is_mangling_of(name, tap_model_input(model, i)->name)) {
            *index = i;
            matches++;
        }
    }
    (void)(matches == 1 && tap_dismiss(&status, TAP_INVALID));
    return status;
}
