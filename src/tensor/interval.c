#include "tensor/interval.h"

#include "base/numbers.h"

static void add_chunk(tap_contents *contents, tap_run run, size_t count) {
    double values[TAP_CHUNK];
    tap_load_doubles(run, count, values);
    tap_interval finite = contents->finite;
    for (size_t i = 0; i < count; i++) {
        const double value = values[i];
        if (isfinite(value)) {
            finite.low = value < finite.low ? value : finite.low;
            finite.high = value > finite.high ? value : finite.high;
        } else {
            contents->has_nan |= isnan(value);
            contents->has_plus_infinity |= value > 0;
            contents->has_minus_infinity |= value < 0;
        }
    }
    contents->finite = finite;
}

tap_contents tap_contents_of(const tap_tensor *tensor) {
    const tap_shape shape = tap_shape_stored(&tensor->shape, tensor->storage.layout);
    const tap_view view = tap_view_stored(tap_tensor_view(tensor), tensor);
    tap_contents contents = {TAP_NO_NUMBER};
    tap_walk walk;
    tap_walk_init(&walk, &shape, &view, 1);
    for (size_t row = 0; row < walk.rows; row++) {
        tap_run runs[TAP_WALK_MAX_VIEWS];
        tap_walk_row(&walk, row, runs);
        for (size_t done = 0; done < walk.length; done += TAP_CHUNK) {
            add_chunk(&contents, tap_run_advance(runs[0], done),
                      tap_min_size(TAP_CHUNK, walk.length - done));
        }
    }
    return contents;
}
