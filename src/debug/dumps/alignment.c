#include "debug/dumps/alignment.h"

#include <math.h>

#include "base/numbers.h"
#include "ops/quantized/linear.h"

// A sketch is a few of a tensor's values, from places that depend only on its size.
enum { SKETCH_SIZE = 256 };
// How far from the last pairing the next is looked for.
enum { REACH = 64 };

typedef struct aligner {
    const tap_recognition *task;
    const tap_stray *strays;
    size_t count;
    tap_alignment *result;
    tap_map guessed; // from a station's number to its stray's pairing
    size_t next;     // the stray after the last one paired
    tap_arena scratch;
} aligner;

static tap_status sketch(const tap_tensor *tensor, tap_layout layout, tap_arena *arena,
                         tap_tensor *result) {
    const size_t count = tap_tensor_count(tensor);
    const size_t size = tap_min_size(count, SKETCH_SIZE);
    const tap_tensor like = {.shape = tensor->shape, .storage.layout = layout};
    const tap_view view = tap_view_stored(tap_tensor_view(tensor), &like);
    const tap_shape stored = tap_shape_stored(&tensor->shape, layout);
    *result = tap_tensor_plain(TAP_FLOAT32, &(tap_shape){1, {(int64_t)size}});
    TAP_TRY(tap_tensor_allocate(result, arena));
    for (size_t i = 0; i < size; i++) {
        size_t place = size == count ? i : tap_hash(&i, sizeof i) % count;
        tap_run element = {view.dtype, view.data, view.offset, 1};
        for (int axis = stored.rank; axis-- > 0; place /= (size_t)stored.dims[axis]) {
            element.offset += (int64_t)(place % (size_t)stored.dims[axis]) * view.strides[axis];
        }
        tap_copy_run(element, tap_tensor_run(result, i), 1);
    }
    return NULL;
}

tap_status tap_sketch_stray(tap_stray *stray, tap_arena *arena) {
    tap_arena scratch = {0};
    tap_tensor values;
    tap_status status = tap_foreign_values(&stray->tensor, &scratch, &values);
    status = status ? status : sketch(&values, TAP_LAYOUT_ONNX, arena, &stray->sketch);
    tap_arena_release(&scratch);
    return status;
}

// Backends add and drop axes of size 1 freely.
static tap_shape squeezed(const tap_shape *shape) {
    tap_shape result = {0};
    for (int axis = 0; axis < shape->rank; axis++) {
        if (shape->dims[axis] != 1) {
            result.dims[result.rank++] = shape->dims[axis];
        }
    }
    return result;
}

double tap_pairing_misfit(const tap_stray *stray, const tap_station *station, tap_layout layout) {
    const tap_shape stored = tap_shape_stored(&station->shape, layout);
    const tap_shape wanted = squeezed(&stored);
    const tap_shape found = squeezed(&stray->tensor.shape);
    if (!tap_shape_equal(&found, &wanted) ||
        tap_dtype_is_float(stray->tensor.dtype) != tap_dtype_is_float(station->dtype) ||
        (layout != TAP_LAYOUT_ONNX && tap_layouts_coincide(&station->shape))) {
        return NAN;
    }
    return tap_misfit(&stray->sketch, &station->sketches[layout], &stray->tensor.storage);
}

tap_tensor tap_paired_tensor(const tap_stray *stray, const tap_station *station,
                             tap_layout layout) {
    tap_tensor tensor = stray->tensor;
    tensor.dtype = station->dtype;
    tensor.shape = station->shape;
    tensor.storage.layout = layout;
    return tensor;
}

// Pairs the newest station with this stray if that is free and their values agree.
static bool try_stray(aligner *a, size_t index) {
    const size_t newest = a->result->station_count - 1;
    tap_station *station = &a->result->stations[newest];
    tap_pairing *pairing = &a->result->pairings[index];
    if (pairing->station != TAP_UNPAIRED) {
        return false;
    }
    const double plain = tap_pairing_misfit(&a->strays[index], station, TAP_LAYOUT_ONNX);
    const double last = tap_pairing_misfit(&a->strays[index], station, TAP_LAYOUT_CHANNELS_LAST);
    const double misfit = fmin(plain, last);
    if (!(misfit <= 1)) {
        return false;
    }
    *pairing = (tap_pairing){newest, misfit == plain ? TAP_LAYOUT_ONNX : TAP_LAYOUT_CHANNELS_LAST};
    station->stray = index;
    a->result->score += 2 - misfit;
    return true;
}

// Looks ahead first, and then behind. MNN may list the model's outputs anywhere.
static void pair_by_value(aligner *a, bool is_output) {
    const size_t reach = is_output ? a->count : REACH;
    for (size_t i = a->next; i < tap_min_size(a->count, a->next + reach); i++) {
        if (try_stray(a, i)) {
            return;
        }
    }
    for (size_t i = a->next; i-- > a->next - tap_min_size(a->next, reach);) {
        if (try_stray(a, i)) {
            return;
        }
    }
}

// What is quantised at once is never held as real numbers, so the dump has only what comes of it.
static bool is_only_quantized(const tap_value *value) {
    const tap_node *reader = value->producer->next;
    for (size_t i = 0; reader && i < REACH; i++, reader = reader->next) {
        if (tap_is_quantize(reader) && reader->inputs[0] == value) {
            return value->uses == 1;
        }
    }
    return false;
}

static tap_status add_station(aligner *a, const tap_value *value, const tap_tensor *tensor) {
    tap_alignment *result = a->result;
    const size_t number = result->station_count;
    const tap_pairing *guess = tap_map_get(&a->guessed, &number, sizeof number);
    tap_station station = {value, tensor->dtype, tensor->shape, .stray = TAP_UNPAIRED};
    for (tap_layout layout = 0; layout <= TAP_LAYOUT_CHANNELS_LAST; layout++) {
        TAP_TRY(sketch(tensor, layout, &result->arena, &station.sketches[layout]));
    }
    if (guess) {
        const size_t index = (size_t)(guess - result->pairings);
        // Another guess may have changed the course of a loop or a branch.
        TAP_REQUIRE(!isnan(tap_pairing_misfit(&a->strays[index], &station, guess->layout)),
                    "the guess no longer fits");
        station.stray = index;
    }
    TAP_APPEND(&result->arena, result->stations, result->station_count, station);
    return NULL;
}

static tap_status on_tensor(void *user, const char *name, tap_tensor *tensor) {
    aligner *a = user;
    const tap_anatomy *anatomy = a->task->anatomy;
    const tap_value *value = tap_map_get_name(&anatomy->values, name);
    if (!value || tap_map_get_name(&anatomy->fixed, name) || is_only_quantized(value)) {
        return NULL;
    }
    TAP_TRY(add_station(a, value, tensor));
    const tap_station *station = &a->result->stations[a->result->station_count - 1];
    if (station->stray == TAP_UNPAIRED) {
        pair_by_value(a, value->is_model_output);
    }
    if (station->stray == TAP_UNPAIRED) {
        return NULL;
    }
    a->next = value->is_model_output ? a->next : station->stray + 1;
    const tap_layout layout = a->result->pairings[station->stray].layout;
    const tap_tensor stored = tap_paired_tensor(&a->strays[station->stray], station, layout);
    tap_tensor values;
    tap_arena_reset(&a->scratch);
    TAP_TRY(tap_foreign_values(&stored, &a->scratch, &values));
    return tap_tensor_copy(&values, tensor);
}

tap_status tap_align(const tap_recognition *task, const tap_stray *strays, size_t count,
                     const tap_pairing *given, tap_alignment *alignment) {
    tap_arena *arena = &alignment->arena;
    tap_arena_reset(arena);
    *alignment = (tap_alignment){*arena};
    alignment->pairings = TAP_NEW(arena, tap_pairing, count);
    TAP_CHECK_ALLOC(alignment->pairings);
    aligner a = {task, strays, count, alignment};
    for (size_t i = 0; i < count; i++) {
        tap_pairing *pairing = &alignment->pairings[i];
        *pairing = given[i].is_guess ? given[i] : (tap_pairing){TAP_UNPAIRED};
        if (pairing->is_guess) {
            TAP_TRY(tap_map_put(&a.guessed, arena, &pairing->station, sizeof(size_t), pairing));
        }
    }
    tap_status status = tap_try_on_host(task->oracle, task->sample, on_tensor, &a, NULL);
    tap_arena_release(&a.scratch);
    return status;
}
