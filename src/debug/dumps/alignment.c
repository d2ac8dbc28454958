#include "debug/dumps/alignment.h"

#include <math.h>

#include "base/numbers.h"
#include "ops/quantized/linear.h"

// A fingerprint is a few of a tensor's values, from places that depend only on its size.
enum { FINGERPRINT_SIZE = 256 };
// How many dump tensors on each side of the last pairing are tried for the next.
enum { REACH = 64 };

typedef struct aligner {
    const tap_recognition *task;
    const tap_dump_tensor *dump_tensors;
    size_t count;
    tap_alignment *result;
    tap_map guessed; // from a reference tensor's number to its dump tensor's pairing
    size_t next;     // the dump tensor after the last one paired
    tap_arena scratch;
} aligner;

static tap_status fingerprint(const tap_tensor *tensor, tap_layout layout, tap_arena *arena,
                              tap_tensor *result) {
    const size_t count = tap_tensor_count(tensor);
    const size_t size = tap_min_size(count, FINGERPRINT_SIZE);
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

tap_status tap_fingerprint_dump_tensor(tap_dump_tensor *dump_tensor, tap_arena *arena) {
    tap_arena scratch = {0};
    tap_tensor values;
    tap_status status = tap_foreign_values(&dump_tensor->tensor, &scratch, &values);
    status =
        status ? status : fingerprint(&values, TAP_LAYOUT_ONNX, arena, &dump_tensor->fingerprint);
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

bool tap_pairing_fits(const tap_tensor *dumped, const tap_reference_tensor *reference_tensor,
                      tap_layout layout) {
    const tap_shape stored = tap_shape_stored(&reference_tensor->shape, layout);
    const tap_shape wanted = squeezed(&stored);
    const tap_shape found = squeezed(&dumped->shape);
    return tap_shape_equal(&found, &wanted) &&
           tap_dtype_is_float(dumped->dtype) == tap_dtype_is_float(reference_tensor->dtype);
}

double tap_pairing_misfit(const tap_dump_tensor *dump_tensor,
                          const tap_reference_tensor *reference_tensor, tap_layout layout) {
    if (!tap_pairing_fits(&dump_tensor->tensor, reference_tensor, layout) ||
        (layout != TAP_LAYOUT_ONNX && tap_layouts_coincide(&reference_tensor->shape))) {
        return NAN;
    }
    return tap_misfit(&dump_tensor->fingerprint, &reference_tensor->fingerprints[layout],
                      &dump_tensor->tensor.storage);
}

tap_tensor tap_paired_tensor(const tap_dump_tensor *dump_tensor,
                             const tap_reference_tensor *reference_tensor, tap_layout layout) {
    tap_tensor tensor = dump_tensor->tensor;
    tensor.dtype = reference_tensor->dtype;
    tensor.shape = reference_tensor->shape;
    tensor.storage.layout = layout;
    return tensor;
}

// Pairs the newest reference tensor with this dump tensor if that is free and their values agree.
static bool try_dump_tensor(aligner *a, size_t index) {
    const size_t newest = a->result->reference_tensor_count - 1;
    tap_reference_tensor *reference_tensor = &a->result->reference_tensors[newest];
    tap_pairing *pairing = &a->result->pairings[index];
    if (pairing->reference_tensor != TAP_UNPAIRED) {
        return false;
    }
    const double plain =
        tap_pairing_misfit(&a->dump_tensors[index], reference_tensor, TAP_LAYOUT_ONNX);
    const double last =
        tap_pairing_misfit(&a->dump_tensors[index], reference_tensor, TAP_LAYOUT_CHANNELS_LAST);
    const double misfit = fmin(plain, last);
    if (!(misfit <= 1)) {
        return false;
    }
    *pairing = (tap_pairing){newest, misfit == plain ? TAP_LAYOUT_ONNX : TAP_LAYOUT_CHANNELS_LAST};
    reference_tensor->dump_tensor = index;
    a->result->score += 2 - misfit;
    return true;
}

// Looks ahead first, and then behind. MNN may list the model's outputs anywhere.
static void pair_by_value(aligner *a, bool is_output) {
    const size_t reach = is_output ? a->count : REACH;
    for (size_t i = a->next; i < tap_min_size(a->count, a->next + reach); i++) {
        if (try_dump_tensor(a, i)) {
            return;
        }
    }
    for (size_t i = a->next; i-- > a->next - tap_min_size(a->next, reach);) {
        if (try_dump_tensor(a, i)) {
            return;
        }
    }
}

// The NPU never holds a tensor that is quantised at once as floats, so the dump has only its codes.
static bool is_only_quantized(const tap_value *value) {
    const tap_node *reader = value->producer->next;
    for (size_t i = 0; reader && i < REACH; i++, reader = reader->next) {
        if (tap_is_quantize(reader) && reader->inputs[0] == value) {
            return value->uses == 1;
        }
    }
    return false;
}

static tap_status add_reference_tensor(aligner *a, const tap_value *value,
                                       const tap_tensor *tensor) {
    tap_alignment *result = a->result;
    const size_t number = result->reference_tensor_count;
    const tap_pairing *guess = tap_map_get(&a->guessed, &number, sizeof number);
    tap_reference_tensor reference_tensor = {value, tensor->dtype, tensor->shape,
                                             .dump_tensor = TAP_UNPAIRED};
    for (tap_layout layout = 0; layout <= TAP_LAYOUT_CHANNELS_LAST; layout++) {
        TAP_TRY(
            fingerprint(tensor, layout, &result->arena, &reference_tensor.fingerprints[layout]));
    }
    if (guess) {
        const size_t index = (size_t)(guess - result->pairings);
        // Another guess may have changed the course of a loop or a branch.
        TAP_REQUIRE(
            !isnan(tap_pairing_misfit(&a->dump_tensors[index], &reference_tensor, guess->layout)),
            "the guess no longer fits");
        reference_tensor.dump_tensor = index;
    }
    TAP_APPEND(&result->arena, result->reference_tensors, result->reference_tensor_count,
               reference_tensor);
    return NULL;
}

static tap_status on_tensor(void *user, const char *name, tap_tensor *tensor) {
    aligner *a = user;
    const tap_graph_index *graph_index = a->task->graph_index;
    const tap_value *value = tap_map_get_name(&graph_index->values, name);
    if (!value || tap_map_get_name(&graph_index->fixed, name) || is_only_quantized(value)) {
        return NULL;
    }
    TAP_TRY(add_reference_tensor(a, value, tensor));
    const tap_reference_tensor *reference_tensor =
        &a->result->reference_tensors[a->result->reference_tensor_count - 1];
    if (reference_tensor->dump_tensor == TAP_UNPAIRED) {
        pair_by_value(a, value->is_model_output);
    }
    if (reference_tensor->dump_tensor == TAP_UNPAIRED) {
        return NULL;
    }
    a->next = value->is_model_output ? a->next : reference_tensor->dump_tensor + 1;
    const tap_layout layout = a->result->pairings[reference_tensor->dump_tensor].layout;
    const tap_tensor stored = tap_paired_tensor(&a->dump_tensors[reference_tensor->dump_tensor],
                                                reference_tensor, layout);
    tap_tensor values;
    tap_arena_reset(&a->scratch);
    TAP_TRY(tap_foreign_values(&stored, &a->scratch, &values));
    return tap_tensor_copy(&values, tensor);
}

tap_status tap_align(const tap_recognition *task, const tap_dump_tensor *dump_tensors, size_t count,
                     const tap_pairing *given, tap_alignment *alignment) {
    tap_arena *arena = &alignment->arena;
    tap_arena_reset(arena);
    *alignment = (tap_alignment){*arena};
    alignment->pairings = TAP_NEW(arena, tap_pairing, count);
    TAP_CHECK_ALLOC(alignment->pairings);
    aligner a = {task, dump_tensors, count, alignment};
    for (size_t i = 0; i < count; i++) {
        tap_pairing *pairing = &alignment->pairings[i];
        *pairing = given[i].is_guess ? given[i] : (tap_pairing){TAP_UNPAIRED};
        if (pairing->is_guess) {
            TAP_TRY(tap_map_put(&a.guessed, arena, &pairing->reference_tensor, sizeof(size_t),
                                pairing));
        }
    }
    tap_status status = tap_try_on_host(task->replayer, task->sample, on_tensor, &a, NULL);
    tap_arena_release(&a.scratch);
    return status;
}
