// An .npy or .npz file. What was read must also survive being written and read again.

#include <stdlib.h>
#include <string.h>

#include "io/npy.h"
#include "support.h"

static void check_round_trip(const tap_tensor *tensor, tap_arena *arena) {
    tap_bytes file;
    tap_tensor again;
    if (!succeeds(tap_npy_format(tensor, arena, &file)) ||
        !succeeds(tap_npy_parse(file, arena, &again)) || again.dtype != tensor->dtype ||
        !tap_shape_equal(&again.shape, &tensor->shape) ||
        memcmp(again.data, tensor->data, tap_tensor_bytes(tensor)) != 0) {
        abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    tap_arena arena = {0};
    tap_tensor tensor;
    tap_feed *feeds = NULL;
    size_t count = 0;
    if (size && data[0] == 'P') {
        write_file("arrays.npz", data, size);
        succeeds(tap_npz_read("arrays.npz", &arena, &feeds, &count));
    } else if (succeeds(tap_npy_parse((tap_bytes){data, size}, &arena, &tensor))) {
        check_round_trip(&tensor, &arena);
    }
    tap_arena_release(&arena);
    return 0;
}
