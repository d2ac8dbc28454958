// Depthwise convolution. A few neighbouring outputs are summed together, so that at the common
// sizes each input is loaded once for each row of the kernel.

#ifndef TAP_KERNELS_VECTOR_DEPTHWISE_H
#define TAP_KERNELS_VECTOR_DEPTHWISE_H

#include "base/numbers.h"
#include "kernels/vector/maths.h"

enum { DEPTHWISE_PIXELS = TAP_DEPTHWISE_PIXELS, MOST_HELD_TAPS = 7 };

// The outputs from pixel `first`, in `lanes` channels from `channel`.
typedef struct pixel_run {
    size_t first;
    size_t channel;
    size_t lanes;
} pixel_run;

INLINE void store_pixels(const tap_depthwise_job *job, pixel_run run, const vec *sums) {
    const tap_kernel_epilogue epilogue = job->epilogue;
    const size_t count = job->count - run.first;
    const size_t channels = job->channels;
    float *const y = job->y;
    UNROLLED (p, DEPTHWISE_PIXELS) {
        const size_t offset = (run.first + p) * channels + run.channel;
        if (p < count) {
            vec sum = sums[p];
            if (epilogue.residual) {
                sum += load_some(epilogue.residual + offset, run.lanes);
            }
            store_some(y + offset, vec_clamp(sum, epilogue.low, epilogue.high), run.lanes);
        }
    }
}

INLINE void start_pixels(const tap_depthwise_job *job, pixel_run run, vec *sums) {
    const float *bias = job->epilogue.bias;
    const vec start = bias ? load_some(bias + run.channel, run.lanes) : vec_set(0);
    UNROLLED (p, DEPTHWISE_PIXELS) {
        sums[p] = start;
    }
}

// Positions are unsigned, so that one comparison finds the padding on both sides.
INLINE size_t first_position(const tap_depthwise_job *job, size_t pixel) {
    return (size_t)job->start + pixel * job->stride;
}

static void any_pixels(const tap_depthwise_job *job, pixel_run run) {
    vec sums[DEPTHWISE_PIXELS];
    start_pixels(job, run, sums);
    for (size_t line = 0; line < job->line_count; line++) {
        for (size_t tap = 0; tap < job->taps; tap++) {
            const vec weight =
                load_some(job->weights[line] + tap * job->channels + run.channel, run.lanes);
            UNROLLED (p, DEPTHWISE_PIXELS) {
                const size_t x = first_position(job, run.first + p) + tap * job->dilation;
                if (x < job->width) {
                    const float *pixel = job->lines[line] + x * job->channels + run.channel;
                    sums[p] = vec_accumulate(sums[p], load_some(pixel, run.lanes), weight);
                }
            }
        }
    }
    store_pixels(job, run, sums);
}

INLINE void held_pixels(size_t taps, size_t stride, bool is_inside, const tap_depthwise_job *job,
                        pixel_run run) {
    const size_t channels = job->channels;
    const size_t width = job->width;
    const size_t start = first_position(job, run.first);
    vec sums[DEPTHWISE_PIXELS];
    start_pixels(job, run, sums);
    for (size_t line = 0; line < job->line_count; line++) {
        vec weights[MOST_HELD_TAPS];
        UNROLLED (tap, taps) {
            weights[tap] = load_some(job->weights[line] + tap * channels + run.channel, run.lanes);
        }
        const float *pixels = job->lines[line] + run.channel;
        UNROLLED (i, (DEPTHWISE_PIXELS - 1) * stride + taps) {
            if (is_inside || start + i < width) {
                const vec x = load_some(pixels + (start + i) * channels, run.lanes);
                UNROLLED (p, DEPTHWISE_PIXELS) {
                    if (i - p * stride < taps) {
                        sums[p] = vec_accumulate(sums[p], x, weights[i - p * stride]);
                    }
                }
            }
        }
    }
    store_pixels(job, run, sums);
}

// Does the first `channels`, which are whole vectors unless there are masks.
INLINE void held_line(size_t taps, size_t stride, const tap_depthwise_job *job, size_t channels) {
    for (size_t first = 0; first < job->count; first += DEPTHWISE_PIXELS) {
        const size_t start = first_position(job, first);
        if (start < job->width && start + (DEPTHWISE_PIXELS - 1) * stride + taps <= job->width) {
            for (size_t c = 0; c < channels; c += LANES) {
                held_pixels(taps, stride, true, job,
                            (pixel_run){first, c, HAS_MASKS ? channels - c : LANES});
            }
        } else {
            for (size_t c = 0; c < channels; c += LANES) {
                held_pixels(taps, stride, false, job,
                            (pixel_run){first, c, HAS_MASKS ? channels - c : LANES});
            }
        }
    }
}

// Returns how many channels it did: none, unless the kernel's size is a common one.
static size_t common_line(const tap_depthwise_job *job) {
    const size_t channels = HAS_MASKS ? job->channels : job->channels / LANES * LANES;
    const size_t stride = job->dilation == 1 ? job->stride : 0;
    if (job->taps == 3 && stride == 1) {
        held_line(3, 1, job, channels);
    } else if (job->taps == 3 && stride == 2) {
        held_line(3, 2, job, channels);
    } else if (job->taps == 5 && stride == 1) {
        held_line(5, 1, job, channels);
    } else if (job->taps == 5 && stride == 2) {
        held_line(5, 2, job, channels);
    } else if (job->taps == 7 && stride == 1) {
        held_line(7, 1, job, channels);
    } else {
        return 0;
    }
    return channels;
}

static void depthwise(const tap_depthwise_job *job) {
    const size_t done = common_line(job);
    for (size_t first = 0; done < job->channels && first < job->count; first += DEPTHWISE_PIXELS) {
        for (size_t c = done; c < job->channels; c += LANES) {
            any_pixels(job, (pixel_run){first, c, job->channels - c});
        }
    }
}

#endif
