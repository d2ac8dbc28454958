#include "session/edits.h"

#include <math.h>
#include <string.h>

#include "base/map.h"
#include "ops/quantized/linear.h"
#include "passes/rescale.h"
#include "passes/widen.h"

typedef struct editor {
    const tap_override *overrides;
    size_t count;
    tap_arena *arena;
    tap_edits *edits;
    tap_map widenings; // by tensor name
    bool *is_used;     // by override
} editor;

bool tap_has_edits(const tap_options *options) {
    for (size_t i = 0; i < options->override_count; i++) {
        if (options->overrides[i].kind != TAP_ON_CPU) {
            return true;
        }
    }
    return false;
}

static tap_status enter(editor *e, const tap_override *override) {
    if (override->kind == TAP_RESCALE) {
        TAP_REQUIRE(override->tensor && isfinite(override->factor) && override->factor > 0,
                    "the override that rescales '%s' needs a tensor, and a factor above 0",
                    override->name);
    } else if (override->kind == TAP_WIDEN) {
        TAP_REQUIRE(override->factor == 0 || override->factor >= 1,
                    "the override that widens '%s' has a range of %g; give 1 or more",
                    override->name, override->factor);
        TAP_REQUIRE(!tap_map_get_name(&e->widenings, override->name),
                    "two overrides widen '%s'; remove one", override->name);
        return tap_map_put_name(&e->widenings, e->arena, override->name, (void *) override);
    }
    return NULL;
}

// The widening that names this value, or NULL.
static const tap_override *take(const editor *e, const tap_value *value) {
    const tap_override *found = value ? tap_map_get_name(&e->widenings, value->name) : NULL;
    if (found) {
        e->is_used[found - e->overrides] = true;
    }
    return found;
}

// A quantised tensor goes by up to three names: before, between and after its two nodes.
static const tap_override *take_quantized(const editor *e, const tap_node *node) {
    const tap_node *first = node->inputs[0]->producer;
    const tap_override *before = first && tap_is_quantize(first) ? take(e, first->inputs[0]) : NULL;
    const tap_override *between = take(e, node->inputs[0]);
    const tap_override *after = take(e, node->outputs[0]);
    if (after) {
        return after;
    }
    return between ? between : before;
}

static tap_status widen(tap_graph *graph, tap_node *node, const tap_override *override) {
    if (tap_is_dequantized_constant(node->outputs[0])) {
        return tap_widen_weight(graph, node, override->values);
    }
    TAP_REQUIRE(!override->values, "it is not a weight, so it takes no \"values\"");
    return tap_widen_pair(graph, node, fmax(override->factor, 1));
}

static tap_status widen_quantized(editor *e, tap_graph *graph) {
    TAP_EACH_NODE (node, graph) {
        for (size_t b = 0; b < node->body_count; b++) {
            TAP_TRY(widen_quantized(e, node->bodies[b]));
        }
        const tap_override *override = tap_is_dequantize(node) ? take_quantized(e, node) : NULL;
        if (override) {
            TAP_TRY_IN(widen(graph, node, override), "cannot widen '%s'", override->name);
        }
    }
    return NULL;
}

static tap_status note_if_widened(editor *e, const tap_node *node, const tap_value *value) {
    const tap_override *override = value && value->producer ? take(e, value) : NULL;
    if (!override) {
        return NULL;
    }
    TAP_REQUIRE(!override->values && override->factor <= 1,
                "tensor '%s' is not quantised, so widening it takes no \"range\" or \"values\"",
                value->name);
    if (value->producer == node) {
        TAP_APPEND(e->arena, e->edits->writers, e->edits->writer_count, node);
    } else {
        TAP_APPEND(e->arena, e->edits->readers, e->edits->reader_count, node);
    }
    return NULL;
}

static tap_status note_floats(editor *e, const tap_graph *graph) {
    TAP_EACH_NODE (node, graph) {
        for (size_t b = 0; b < node->body_count; b++) {
            TAP_TRY(note_floats(e, node->bodies[b]));
        }
        for (size_t i = 0; i < node->input_count; i++) {
            TAP_TRY(note_if_widened(e, node, node->inputs[i]));
        }
        for (size_t i = 0; i < node->output_count; i++) {
            TAP_TRY(note_if_widened(e, node, node->outputs[i]));
        }
    }
    return NULL;
}

static tap_node *find_node(const tap_graph *graph, const char *name) {
    TAP_EACH_NODE (node, graph) {
        if (strcmp(node->name, name) == 0) {
            return node;
        }
    }
    return NULL;
}

static tap_status rescale(editor *e, tap_graph *graph) {
    TAP_EACH_NODE (node, graph) {
        for (size_t b = 0; b < node->body_count; b++) {
            TAP_TRY(rescale(e, node->bodies[b]));
        }
    }
    // The products take their nodes' names, so every node is found before any is added.
    tap_node **nodes = TAP_NEW(e->arena, tap_node *, e->count);
    TAP_CHECK_ALLOC(nodes);
    for (size_t i = 0; i < e->count; i++) {
        const tap_override *override = &e->overrides[i];
        nodes[i] = override->kind == TAP_RESCALE ? find_node(graph, override->name) : NULL;
    }
    for (size_t i = 0; i < e->count; i++) {
        if (nodes[i]) {
            e->is_used[i] = true;
            TAP_TRY_IN(tap_rescale(graph, nodes[i], e->overrides[i].tensor, e->overrides[i].factor),
                       "cannot rescale node '%s'", nodes[i]->name);
        }
    }
    return NULL;
}

static tap_status require_used(const editor *e) {
    for (size_t i = 0; i < e->count; i++) {
        const tap_override *override = &e->overrides[i];
        TAP_REQUIRE(e->is_used[i] || override->kind != TAP_WIDEN,
                    "an override widens tensor '%s', which the model neither computes nor "
                    "quantises; 'tensortap run --dump-intermediate-outputs' lists the tensors",
                    override->name);
        TAP_REQUIRE(e->is_used[i] || override->kind != TAP_RESCALE,
                    "an override rescales node '%s', which is constant or unused; remove it",
                    override->name);
    }
    return NULL;
}

tap_status tap_edit_graph(const tap_graph *graph, const tap_override *overrides, size_t count,
                          tap_arena *arena, tap_edits *edits) {
    editor e = {overrides, count, arena, edits, .is_used = TAP_NEW(arena, bool, count)};
    TAP_CHECK_ALLOC(e.is_used);
    *edits = (tap_edits){0};
    for (size_t i = 0; i < count; i++) {
        TAP_TRY(enter(&e, &overrides[i]));
    }
    TAP_TRY(tap_graph_clone(graph, arena, &edits->graph));
    TAP_TRY(widen_quantized(&e, edits->graph));
    for (size_t i = 0; i < count; i++) {
        // What is left in the map is then the tensors that were never quantised.
        TAP_TRY(e.is_used[i] ? tap_map_put_name(&e.widenings, arena, overrides[i].name, NULL)
                             : NULL);
    }
    TAP_TRY(note_floats(&e, edits->graph));
    TAP_TRY(rescale(&e, edits->graph));
    return require_used(&e);
}
