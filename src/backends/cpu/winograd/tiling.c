#include "backends/cpu/winograd/tiling.h"

#include <math.h>

// Rough rates of a recent core. Only their ratios matter.
#define VECTORS_MULTIPLIED_PER_CYCLE 1.8
#define CYCLES_PER_VECTOR_TRANSFORMED 3.5
#define CYCLES_PER_TILE 60.0
#define WEIGHT_BYTES_PER_CYCLE 4.0

enum { FEWEST_CHANNELS = 16, FEWEST_BLOCK_TILES = 24, STREAMED_COLUMNS = 64 };

typedef struct sizes {
    size_t channels;
    size_t filters;
    size_t images;
} sizes;

static bool fits(const tap_winograd_kernel *form, const tap_window_axis axes[TAP_WINDOW_AXES]) {
    const int64_t taps = (int64_t)form->taps;
    if (!tap_window_axis_is_idle(&axes[0]) || axes[2].kernel != taps || axes[2].stride != 1) {
        return false;
    }
    return form->is_square ? axes[1].kernel == taps && axes[1].stride == 1 && axes[1].dilation == 1
                           : tap_window_axis_is_idle(&axes[1]);
}

static size_t weight_bytes(const sizes *s, size_t points) {
    return points * s->channels * s->filters * sizeof(float);
}

// Weights that stay in the cache allow small blocks. The others are read again for each block.
static void choose_blocks(const tap_cpu *cpu, const sizes *s, tap_tiling *t) {
    const bool weights_stay = t->weights_stay = weight_bytes(s, t->points) <= cpu->l2_bytes / 2;
    t->block_columns = weights_stay ? s->filters : tap_min_size(s->filters, STREAMED_COLUMNS);
    const size_t tile_bytes = t->points * (s->channels + t->block_columns) * sizeof(float);
    const size_t room = weights_stay ? cpu->l2_bytes / 64 : cpu->l2_bytes * 3 / 4;
    const size_t tiles = tap_max_size(room / tile_bytes, FEWEST_BLOCK_TILES);
    const size_t blocks = tap_divide_up(t->bundles, tap_divide_up(tiles, t->dilation));
    t->block_bundles = tap_divide_up(t->bundles, blocks);
}

static tap_tiling tile(const tap_cpu *cpu, const tap_winograd_kernel *form, const sizes *s,
                       const tap_window_axis axes[TAP_WINDOW_AXES]) {
    tap_tiling t = {form, tap_winograd_area(form, form->points), form->points - form->taps + 1};
    t.height = form->is_square ? t.width : 1;
    t.dilation = (size_t)axes[2].dilation;
    t.bundles_across = tap_divide_up((size_t)axes[2].output, t.width * t.dilation);
    t.bundles_down = tap_divide_up((size_t)axes[1].output, t.height);
    t.bundles = s->images * t.bundles_down * t.bundles_across;
    choose_blocks(cpu, s, &t);
    return t;
}

// Reading the weights mostly hides behind the arithmetic, or the other way about.
static double product_cycles(const tap_cpu *cpu, const sizes *s, size_t rows, size_t lines,
                             size_t readings) {
    const double vectors = (double)tap_divide_up(s->filters, cpu->kernels.lanes);
    const double multiplying =
        (double)rows * (double)(lines * s->channels) * vectors / VECTORS_MULTIPLIED_PER_CYCLE;
    const double reading =
        (double)weight_bytes(s, lines) * (double)readings / WEIGHT_BYTES_PER_CYCLE;
    return fmax(multiplying, reading) + fmin(multiplying, reading) / 4;
}

static double cycles(const tap_cpu *cpu, const sizes *s, const tap_tiling *t) {
    const size_t tiles = t->bundles * t->dilation;
    const size_t readings = t->weights_stay ? 1 : tap_divide_up(t->bundles, t->block_bundles);
    const size_t vectors = t->points * tap_divide_up(s->channels + s->filters, cpu->kernels.lanes);
    return product_cycles(cpu, s, tiles, t->points, readings) +
           (double)tiles * (CYCLES_PER_TILE + (double)vectors * CYCLES_PER_VECTOR_TRANSFORMED);
}

tap_tiling tap_choose_tiling(const tap_cpu *cpu, const tap_node *node, const tap_window *window) {
    const tap_shape *weights = &tap_input(node, 1)->shape;
    const size_t batch = (size_t)tap_input(node, 0)->shape.dims[0];
    const sizes s = {(size_t)weights->dims[1], (size_t)weights->dims[0],
                     batch * (size_t)window->axes[0].output};
    tap_tiling best = {.gain = 1};
    const double direct =
        product_cycles(cpu, &s, batch * window->output_size, window->kernel_size, 1);
    for (size_t i = 0; i < TAP_WINOGRAD_FORMS && s.channels >= FEWEST_CHANNELS; i++) {
        if (fits(&cpu->kernels.winograd[i], window->axes)) {
            tap_tiling t = tile(cpu, &cpu->kernels.winograd[i], &s, window->axes);
            t.gain = direct / cycles(cpu, &s, &t);
            best = t.gain > best.gain ? t : best;
        }
    }
    return best;
}
