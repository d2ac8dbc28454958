#include "plan/slot.h"

static bool is_like(const tap_tensor *a, const tap_tensor *b) {
    return a->dtype == b->dtype && tap_shape_equal(&a->shape, &b->shape) &&
           tap_tensor_is_stored_as(a, &b->storage);
}

tap_status tap_slot_claim(tap_slot *slot, tap_value *value) {
    value->tensor.is_mapped = false;
    if (slot->offered && is_like(slot->offered, &value->tensor)) {
        value->tensor.data = slot->offered->data;
        return NULL;
    }
    TAP_TRY_IN(tap_buffer_reserve(&slot->buffer, tap_tensor_bytes(&value->tensor), 0),
               "tensor '%s'", value->name);
    value->tensor.data = slot->buffer.data;
    return NULL;
}

tap_status tap_slot_fill(tap_slot *slot, tap_value *value, const tap_tensor *source) {
    const tap_tensor original = *source;
    value->tensor = tap_tensor_plain(original.dtype, &original.shape);
    TAP_TRY(tap_slot_claim(slot, value));
    TAP_TRY_IN(tap_tensor_copy(&original, &value->tensor), "tensor '%s'", value->name);
    return NULL;
}

void tap_slot_protect(tap_slot *slot, const tap_graph *graph) {
    for (size_t i = 0; i < graph->input_count; i++) {
        if (tap_buffer_holds(&slot->buffer, graph->inputs[i]->tensor.data)) {
            *slot = (tap_slot){slot->spare, slot->buffer, slot->offered};
            return;
        }
    }
}

void tap_slot_release(tap_slot *slot) {
    tap_buffer_release(&slot->buffer);
    tap_buffer_release(&slot->spare);
}
