#include "profile.h"

#include <string.h>

// "Conv+Relu" for a fused group, whose heavy op comes first.
static tap_text ops_of(const tap_layer *layer) {
    enum { MOST_CHARACTERS = 24 };
    tap_text text;
    snprintf(text.chars, sizeof text, "%s", layer->op);
    for (size_t i = 0; i < layer->source_count && strlen(text.chars) < MOST_CHARACTERS; i++) {
        const tap_source *source = layer->sources[i];
        const size_t used = strlen(text.chars);
        const bool is_part_of_op =
            strcmp(layer->sources[0]->op, layer->op) != 0 || strstr(source->op, "uantizeLinear");
        if (!is_part_of_op && strcmp(source->name, layer->name) != 0) {
            snprintf(text.chars + used, sizeof text - used, "+%s", source->op);
        }
    }
    return text;
}

static void print_shapes(const tap_timing *row) {
    for (size_t i = 0; i < sizeof row->inputs / sizeof *row->inputs && row->inputs[i].rank >= 0;
         i++) {
        printf("%s%s", i ? ", " : "", tap_shape_text(&row->inputs[i]).chars);
    }
    if (row->output.rank >= 0) {
        printf(" -> %s", tap_shape_text(&row->output).chars);
    }
    putchar('\n');
}

void print_profile(const tap_profile_summary *summary) {
    int node_width = widen(0, "node");
    int op_width = widen(0, "op");
    for (size_t i = 0; i < summary->row_count; i++) {
        node_width = widen(node_width, summary->rows[i].layer.name);
        op_width = widen(op_width, ops_of(&summary->rows[i].layer).chars);
    }
    if (summary->npu_seconds > 0) {
        printf("of a mean run, %.3f ms on the NPU and %.3f ms outside it\n",
               1e3 * summary->npu_seconds, 1e3 * (summary->seconds - summary->npu_seconds));
    }
    printf("\n%9s %6s %7s  %-*s  %-*s  %-20s  shapes\n", "ms", "share", "GFLOPS", node_width,
           "node", op_width, "op", "kernel");
    for (const tap_timing *row = summary->rows; row < summary->rows + summary->row_count; row++) {
        char rate[32] = "";
        if (row->flops > 0 && row->seconds > 0) {
            snprintf(rate, sizeof rate, "%.1f", row->flops / row->seconds / 1e9);
        }
        tap_text kernel;
        snprintf(kernel.chars, sizeof kernel, "%s/%s", row->layer.backend, row->kernel);
        say(stdout, "%9.3f %5.1f%% %7s  %-*s  %-*s  %-20s  ", 1e3 * row->seconds,
            100 * row->seconds / summary->seconds, rate, node_width, row->layer.name, op_width,
            ops_of(&row->layer).chars, kernel.chars);
        print_shapes(row);
    }
    printf("%9.3f %5.1f%% %7s  (converting inputs and outputs, and planning)\n",
           1e3 * summary->other_seconds, 100 * summary->other_seconds / summary->seconds, "");
}
