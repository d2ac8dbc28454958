#include "backends/cpu/winograd/direct.h"

#include <math.h>

// A tile may hold this many times the energy of its weakest window. One pixel may then be about a
// hundred times as large as the rest, which costs the other outputs two of their seven digits.
#define LARGEST_ENERGY_RATIO 1024.0F

enum { MOST_OUTPUTS = 16 };

static float energy_of(const tap_winograd_tile *tile, const float *const *pixels, size_t count) {
    const tap_winograd_weights *weights = tile->weights;
    return tile->kernels->energy(pixels, count, weights->gains, weights->points.k_steps);
}

static size_t outputs_across(const tap_winograd_kernel *form) {
    return form->points - form->taps + 1;
}

// Lists the pixels under the window of one output, in the order of the filter's taps.
static void list_window(const tap_winograd_tile *tile, size_t output, const float **window) {
    const tap_winograd_kernel *form = tile->form;
    const size_t across = outputs_across(form);
    const float *const *corner = tile->pixels + output / across * form->points + output % across;
    for (size_t i = 0; i < (form->is_square ? form->taps : 1); i++) {
        for (size_t j = 0; j < form->taps; j++) {
            *window++ = corner[i * form->points + j];
        }
    }
}

// A quick test that suffices for most tiles: every window holds one of these few pixels.
static bool has_strong_anchors(const tap_winograd_tile *tile, float least) {
    const tap_winograd_kernel *form = tile->form;
    const size_t last = outputs_across(form) - 1;
    const size_t anchors[] = {form->taps - 1, last};
    const size_t count = last < form->taps ? 1 : 2;
    for (size_t i = 0; i < (form->is_square ? count : 1); i++) {
        const float *const *row = tile->pixels + (form->is_square ? anchors[i] * form->points : 0);
        for (size_t j = 0; j < count; j++) {
            if (energy_of(tile, row + anchors[j], 1) < least) {
                return false;
            }
        }
    }
    return true;
}

bool tap_tile_needs_direct(const tap_winograd_tile *tile, size_t rows, size_t columns) {
    const tap_winograd_kernel *form = tile->form;
    const float whole = energy_of(tile, tile->pixels, tap_winograd_area(form, form->points));
    const float least = whole / LARGEST_ENERGY_RATIO;
    if (!isfinite(whole)) {
        return true;
    }
    if (has_strong_anchors(tile, least)) {
        return false;
    }
    for (size_t i = 0; i < rows; i++) {
        for (size_t j = 0; j < columns; j++) {
            const float *window[TAP_WINOGRAD_MAX_TAPS];
            list_window(tile, i * outputs_across(form) + j, window);
            if (energy_of(tile, window, tap_winograd_area(form, form->taps)) < least) {
                return true;
            }
        }
    }
    return false;
}

// `sums` starts as zeros, and has a row of the panel's width for each output.
static void sum_panel(const tap_winograd_tile *tile, const tap_tensor *filters, size_t panel,
                      float *sums) {
    const tap_panels *source = &tile->weights->taps;
    const size_t channels = tile->weights->points.k_steps;
    const size_t taps = tap_winograd_area(tile->form, tile->form->taps);
    float patches[MOST_OUTPUTS][TAP_STAGED_K_STEPS];
    float lines[TAP_STAGED_K_STEPS * TAP_GEMM_MAX_NR];
    tap_gemm_job job = {
        .rows = tap_winograd_area(tile->form, outputs_across(tile->form)),
        .columns = source->layout.nr,
        .segments = 1,
        .a = patches,
        .a_row_bytes = sizeof *patches,
        .b = lines,
        .c = sums,
        .c_stride = source->layout.nr,
        .epilogue = {.residual = sums, .low = -INFINITY, .high = INFINITY},
    };
    const float *windows[MOST_OUTPUTS][TAP_WINOGRAD_MAX_TAPS];
    const size_t outputs = job.rows;
    for (size_t output = 0; output < outputs; output++) {
        list_window(tile, output, windows[output]);
    }
    for (size_t first = 0; first < channels; first += TAP_STAGED_K_STEPS / taps) {
        const size_t count = tap_min_size(TAP_STAGED_K_STEPS / taps, channels - first);
        for (size_t output = 0; output < outputs; output++) {
            for (size_t c = 0; c < count; c++) {
                for (size_t t = 0; t < taps; t++) {
                    patches[output][c * taps + t] = windows[output][t][first + c];
                }
            }
        }
        job.depth = count * taps;
        tap_read_runs(source, tile->kernels, filters, panel, first * taps, job.depth, lines);
        tile->kernels->floats.run(&job);
    }
}

static float with_epilogue(float sum, const tap_kernel_epilogue *epilogue, size_t column,
                           size_t offset) {
    sum += epilogue->bias ? epilogue->bias[column] : 0;
    sum += epilogue->residual ? epilogue->residual[offset + column] : 0;
    sum = sum < epilogue->low ? epilogue->low : sum;
    return sum > epilogue->high ? epilogue->high : sum;
}

void tap_convolve_tile(const tap_winograd_tile *tile, const tap_tensor *filters, size_t column,
                       size_t columns, const size_t *offsets, float *y,
                       const tap_kernel_epilogue *epilogue) {
    const size_t width = tile->weights->taps.layout.nr;
    const size_t outputs = tap_winograd_area(tile->form, outputs_across(tile->form));
    for (size_t done = 0; done < columns; done += width) {
        float sums[MOST_OUTPUTS * TAP_GEMM_MAX_NR] = {0};
        sum_panel(tile, filters, (column + done) / width, sums);
        for (size_t output = 0; output < outputs; output++) {
            const size_t offset = offsets[output];
            for (size_t c = 0; offset != SIZE_MAX && c < tap_min_size(width, columns - done); c++) {
                y[offset + done + c] =
                    with_epilogue(sums[output * width + c], epilogue, done + c, offset);
            }
        }
    }
}
