#include "quantizer/simulation/stash.h"

tap_status tap_stash_add(tap_stash *stash, const tap_tensor *tensor) {
    TAP_TRY(stash->spill ? NULL : tap_spill_create(&stash->spill));
    tap_tensor copy = *tensor;
    copy.is_mapped = false;
    TAP_TRY(tap_spill_copy(stash->spill, tensor->data, tap_tensor_bytes(tensor), &copy.data));
    TAP_APPEND(&stash->arena, stash->tensors, stash->count, copy);
    return NULL;
}

void tap_stash_rest(const tap_stash *stash, size_t first, size_t count) {
    for (size_t i = first; i < first + count; i++) {
        tap_release_pages(stash->tensors[i].data, tap_tensor_bytes(&stash->tensors[i]));
    }
}

void tap_stash_release(tap_stash *stash) {
    tap_spill_free(stash->spill);
    tap_arena_release(&stash->arena);
    *stash = (tap_stash){0};
}
