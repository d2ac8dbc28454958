#include "session/buckets/bucketing.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

static int by_size(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

static tap_status keep_bucket(const tap_bucket *given, tap_arena *arena, tap_bucket *kept) {
    TAP_REQUIRE(given->dimension && given->sizes.at && given->sizes.count,
                "each list of buckets needs a dimension's name and a size");
    int64_t *sizes = tap_arena_copy(arena, given->sizes.at, given->sizes.count * sizeof *sizes);
    TAP_CHECK_ALLOC(sizes);
    qsort(sizes, given->sizes.count, sizeof *sizes, by_size);
    *kept = (tap_bucket){given->dimension, {sizes, given->sizes.count}};
    TAP_REQUIRE(sizes[0] > 0 && sizes[given->sizes.count - 1] <= TAP_MAX_ELEMENTS,
                "the buckets of '%s' must be sizes from 1", given->dimension);
    return tap_arena_keep(arena, &kept->dimension);
}

static const tap_port *port_at(const tap_model *model, size_t index) {
    const size_t inputs = tap_model_input_count(model);
    return index < inputs ? tap_model_input(model, index) : tap_model_output(model, index - inputs);
}

static tap_status refuse_dimension(const tap_model *model, const char *name, tap_arena *arena) {
    tap_map seen = {0};
    const char *list = "";
    for (size_t i = 0; i < tap_model_input_count(model) && seen.count < 16; i++) {
        for (int axis = 0; axis < port_at(model, i)->shape.rank; axis++) {
            const char *own = port_at(model, i)->dim_names[axis];
            if (own && !tap_map_get_name(&seen, own)) {
                list = tap_arena_format(arena, "%s%s'%s'", list, *list ? ", " : "", own);
                TAP_CHECK_ALLOC(list);
                TAP_TRY(tap_map_put_name(&seen, arena, own, &seen));
            }
        }
    }
    return tap_fail(TAP_INVALID, "no input has a dimension '%s' to put in buckets; %s%s", name,
                    *list ? "they have " : "export the model with named dynamic axes", list);
}

static tap_status mark_axes(const tap_model *model, size_t bucket, tap_arena *arena,
                            tap_bucketing *b) {
    const char *name = b->buckets[bucket].dimension;
    bool is_found = false;
    for (size_t i = 0; i < b->port_count; i++) {
        const tap_port *port = port_at(model, i);
        for (int axis = 0; axis < port->shape.rank; axis++) {
            if (port->dim_names[axis] && strcmp(port->dim_names[axis], name) == 0) {
                TAP_REQUIRE(!b->ports[i].buckets[axis], "'%s' has two lists of buckets; give one",
                            name);
                b->ports[i].buckets[axis] = (uint8_t)(bucket + 1);
                is_found |= i < tap_model_input_count(model);
            }
        }
    }
    return is_found ? NULL : refuse_dimension(model, name, arena);
}

static tap_status set_filler(const tap_model *model, const tap_pad *pad, tap_bucketing *b) {
    static const tap_padded_port unpadded = {0};
    size_t index = 0;
    TAP_REQUIRE(pad->input, "each pad needs the name of an input");
    TAP_TRY_IN(tap_model_find_input(model, pad->input, &index), "cannot pad an input");
    TAP_REQUIRE(
        memcmp(b->ports[index].buckets, unpadded.buckets, sizeof unpadded.buckets) != 0,
        "--pad has no effect on input '%s', which has no dimension in buckets; add --buckets",
        pad->input);
    const tap_dtype dtype = tap_model_input(model, index)->dtype;
    TAP_REQUIRE(!dtype || tap_dtype_is_float(dtype) ||
                    (pad->value == trunc(pad->value) && pad->value >= tap_dtype_lowest(dtype) &&
                     pad->value <= tap_dtype_highest(dtype)),
                "input '%s' is %s, and cannot be padded with %g", pad->input, tap_dtype_name(dtype),
                pad->value);
    b->ports[index].filler = pad->value;
    return NULL;
}

tap_status tap_read_bucketing(const tap_model *model, const tap_options *options, tap_arena *arena,
                              tap_bucketing *bucketing) {
    TAP_REQUIRE(options->bucket_count <= TAP_MAX_BUCKETS, "at most %d dimensions may have buckets",
                TAP_MAX_BUCKETS);
    TAP_REQUIRE((options->buckets || !options->bucket_count) &&
                    (options->pads || !options->pad_count),
                "the list of buckets or of pads is missing");
    const size_t port_count = tap_model_input_count(model) + tap_model_output_count(model);
    *bucketing =
        (tap_bucketing){TAP_NEW(arena, tap_bucket, options->bucket_count), options->bucket_count,
                        TAP_NEW(arena, tap_padded_port, port_count), port_count};
    TAP_CHECK_ALLOC(bucketing->buckets && bucketing->ports);
    for (size_t i = 0; i < options->bucket_count; i++) {
        TAP_TRY(keep_bucket(&options->buckets[i], arena, &bucketing->buckets[i]));
        TAP_TRY(mark_axes(model, i, arena, bucketing));
    }
    for (size_t i = 0; i < options->pad_count; i++) {
        TAP_TRY(set_filler(model, &options->pads[i], bucketing));
    }
    return NULL;
}

tap_status tap_note_sizes(const tap_bucketing *bucketing, size_t input, const char *name,
                          const tap_shape *shape, tap_bucket_sizes *sizes) {
    for (int axis = 0; axis < shape->rank; axis++) {
        const size_t number = bucketing->ports[input].buckets[axis];
        if (number && shape->dims[axis] >= 0) {
            int64_t *size = &sizes->of[number - 1];
            TAP_REQUIRE(*size < 0 || *size == shape->dims[axis],
                        "'%s' is %lld in input '%s' but %lld before it; give it one size",
                        bucketing->buckets[number - 1].dimension, (long long)shape->dims[axis],
                        name, (long long)*size);
            *size = shape->dims[axis];
        }
    }
    return NULL;
}

tap_status tap_choose_buckets(const tap_bucketing *bucketing, const tap_bucket_sizes *sizes,
                              tap_bucket_sizes *chosen) {
    *chosen = *sizes;
    for (size_t i = 0; i < bucketing->count; i++) {
        const tap_ints list = bucketing->buckets[i].sizes;
        size_t at = 0;
        while (at < list.count && list.at[at] < sizes->of[i]) {
            at++;
        }
        TAP_REQUIRE(at < list.count,
                    "'%s' is %lld, past its largest bucket of %lld; shorten the inputs, or add a "
                    "larger bucket",
                    bucketing->buckets[i].dimension, (long long)sizes->of[i],
                    (long long)list.at[at - 1]);
        chosen->of[i] = sizes->of[i] < 0 ? -1 : list.at[at];
    }
    return NULL;
}

tap_shape tap_shape_with_sizes(const tap_padded_port *port, const tap_shape *shape,
                               const tap_bucket_sizes *sizes) {
    tap_shape sized = *shape;
    for (int axis = 0; axis < shape->rank; axis++) {
        const int64_t size = port->buckets[axis] ? sizes->of[port->buckets[axis] - 1] : -1;
        sized.dims[axis] = size < 0 ? sized.dims[axis] : size;
    }
    return sized;
}

tap_status tap_fit_to_sizes(const tap_padded_port *port, const tap_tensor *tensor,
                            const tap_bucket_sizes *sizes, tap_arena *arena, tap_tensor *fitted) {
    tap_tensor source;
    TAP_TRY(tap_tensor_as_plain(tensor, arena, &source));
    const tap_shape shape = tap_shape_with_sizes(port, &source.shape, sizes);
    TAP_TRY(tap_tensor_check(source.dtype, &shape));
    *fitted = tap_tensor_plain(source.dtype, &shape);
    TAP_TRY(tap_tensor_allocate(fitted, arena));
    double filler = port->filler;
    tap_copy_view(&shape, (tap_view){TAP_FLOAT64, &filler}, tap_tensor_view(fitted));
    tap_shape common = shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        common.dims[axis] = tap_min(shape.dims[axis], source.shape.dims[axis]);
    }
    tap_copy_view(&common, tap_tensor_view(&source), tap_tensor_view(fitted));
    return NULL;
}
