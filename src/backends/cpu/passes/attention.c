#include "backends/cpu/attention/block_cache.h"
#include "backends/cpu/attention/pattern.h"
#include "backends/cpu/attention/views.h"
#include "backends/cpu/passes/passes.h"

enum { QUERY, KEY, VALUE };

// Where the tensors of a pattern are found, once its matrices are divided into a batch and heads.
typedef struct sources {
    tap_source_heads inputs[TAP_FUSED_OPERANDS + TAP_FUSED_MASKS];
    tap_source_heads output;
    size_t copies;
} sources;

static size_t matrix_count(const tap_node *product) {
    const tap_shape *shape = &tap_output(product, 0)->shape;
    return tap_shape_span(shape, 0, shape->rank - 2);
}

static tap_shape divide(const tap_shape *shape, int64_t batch) {
    const int64_t count = (int64_t)tap_shape_span(shape, 0, shape->rank - 2);
    return (tap_shape){
        4, {batch, count / batch, shape->dims[shape->rank - 2], shape->dims[shape->rank - 1]}};
}

static bool see_operand(const tap_node *product, size_t input, int64_t batch,
                        tap_source_heads *seen) {
    const tap_shape *own = &tap_input(product, input)->shape;
    tap_shape shape = tap_output(product, 0)->shape;
    shape.dims[shape.rank - 2] = own->dims[own->rank - 2];
    shape.dims[shape.rank - 1] = own->dims[own->rank - 1];
    const tap_shape sizes = divide(&shape, batch);
    return tap_see_as_heads(product->inputs[input], &shape, &sizes, seen);
}

static tap_heads transposed(tap_heads heads) {
    const tap_heads old = heads;
    heads.tokens = old.width;
    heads.width = old.tokens;
    heads.view.strides[2] = old.view.strides[3];
    heads.view.strides[3] = old.view.strides[2];
    return heads;
}

static bool see_masks(const tap_attention_pattern *p, int64_t batch, tap_source_heads *masks) {
    const tap_shape sizes = divide(&tap_output(p->scoring, 0)->shape, batch);
    for (size_t i = 0; i < p->mask_count; i++) {
        const tap_pattern_mask *mask = &p->masks[p->mask_count - 1 - i];
        if (!tap_see_as_heads(mask->value, mask->shape, &sizes, &masks[i]) ||
            masks[i].heads.view.strides[3] != 1) {
            return false;
        }
        tap_trace_back(&masks[i], 0);
    }
    return true;
}

static bool find_sources(const tap_attention_pattern *p, int64_t batch, sources *s) {
    tap_source_heads *in = s->inputs;
    const tap_shape *result = &tap_output(p->mixing, 0)->shape;
    const tap_shape sizes = divide(result, batch);
    if (!see_operand(p->scoring, 0, batch, &in[QUERY]) ||
        !see_operand(p->scoring, 1, batch, &in[KEY]) ||
        !see_operand(p->mixing, 1, batch, &in[VALUE]) ||
        !see_masks(p, batch, in + TAP_FUSED_OPERANDS) ||
        !tap_see_as_heads(p->mixing->outputs[0], result, &sizes, &s->output)) {
        return false;
    }
    in[KEY].heads = transposed(in[KEY].heads);
    tap_trace_back(&in[QUERY], TAP_READER_SCALES);
    tap_trace_back(&in[KEY], TAP_READER_SCALES | TAP_READER_TRANSPOSES);
    tap_trace_back(&in[VALUE], 0);
    tap_trace_forward(&s->output);
    s->copies = s->output.copies;
    for (size_t i = 0; i < TAP_FUSED_OPERANDS + p->mask_count; i++) {
        s->copies += in[i].copies;
    }
    return true;
}

// Exporters may merge the batch and the heads into one axis, so every division is tried.
static bool find_best_sources(const tap_attention_pattern *p, sources *best) {
    const size_t count = matrix_count(p->scoring);
    bool is_found = false;
    for (size_t factor = 1; factor * factor <= count; factor++) {
        for (size_t side = 0; count % factor == 0 && side < 2; side++) {
            sources tried = {0};
            if (find_sources(p, (int64_t)(side ? count / factor : factor), &tried) &&
                (!is_found || tried.copies > best->copies)) {
                *best = tried;
                is_found = true;
            }
        }
    }
    return is_found;
}

static tap_status fuse(const tap_rewriter *rewriter, const tap_attention_pattern *p,
                       const sources *s) {
    tap_fused_attention *params = TAP_NEW(rewriter->graph->arena, tap_fused_attention, 1);
    TAP_CHECK_ALLOC(params);
    tap_value *inputs[TAP_COUNT_OF(s->inputs)];
    const size_t count = TAP_FUSED_OPERANDS + p->mask_count;
    for (size_t i = 0; i < count; i++) {
        inputs[i] = s->inputs[i].value;
        params->inputs[i] = s->inputs[i].heads;
    }
    // Keys and values that were repeated for a group of queries are packed once for it.
    if (!params->inputs[KEY].view.strides[1] && !params->inputs[VALUE].view.strides[1]) {
        params->inputs[KEY].count = params->inputs[VALUE].count = 1;
    }
    params->output = s->output.heads;
    params->result = s->output.value->tensor.shape;
    params->scale = p->scale * s->inputs[QUERY].factor * s->inputs[KEY].factor;
    params->spelling = p->spelling;
    const tap_node_spec fusion = {&tap_op_fused_attention, params, p->softmax->name, inputs, count};
    return tap_patch_node(rewriter, "fuse attention", s->output.value->producer, &fusion);
}

// Replaces `inputs[0]` by `op` of itself and `inputs[operand]`, and empties the place of that.
static tap_status hoist(const tap_rewriter *rewriter, tap_node *node, const tap_op *op,
                        size_t operand, tap_value **inputs) {
    tap_value *operands[] = {inputs[0], inputs[operand]};
    inputs[operand] = NULL;
    return tap_patch_add_part(rewriter, node, &(tap_node_spec){op, op->defaults, NULL, operands, 2},
                              op->name, inputs);
}

static tap_status hoist_projection(const tap_rewriter *rewriter, tap_node *node) {
    enum { SOURCE, WEIGHTS, BIAS };
    const tap_tensor *source = tap_input(node, SOURCE);
    const tap_tensor *bias = tap_optional_input(node, BIAS);
    if (!tap_is_tunable_type(source->dtype) || tap_input(node, WEIGHTS)->dtype != source->dtype ||
        (bias && (bias->dtype != source->dtype || bias->shape.rank != 1))) {
        return NULL;
    }
    tap_value **inputs =
        tap_arena_copy(rewriter->graph->arena, node->inputs, node->input_count * sizeof *inputs);
    TAP_CHECK_ALLOC(inputs);
    TAP_TRY(hoist(rewriter, node, &tap_op_matmul, WEIGHTS, inputs));
    TAP_TRY(bias ? hoist(rewriter, node, &tap_op_add, BIAS, inputs) : NULL);
    const tap_node_spec packed = {&tap_op_packed_attention, node->params, NULL, inputs,
                                  node->input_count};
    return tap_patch_node(rewriter, "hoist attention's projection", node, &packed);
}

// If `value` is a Cast from FP16, the tensor before that Cast; else NULL.
static tap_value *f16_of(const tap_value *value) {
    const tap_node *cast = value->producer;
    const bool widens = cast && cast->op == &tap_op_cast && value->tensor.dtype == TAP_FLOAT32 &&
                        tap_input(cast, 0)->dtype == TAP_FLOAT16;
    return widens ? cast->inputs[0] : NULL;
}

// Reads an FP16 cache directly, so that only the visible keys are widened, a block at a time.
static tap_status absorb_casts(const tap_rewriter *rewriter, tap_node *node) {
    tap_value *inputs[] = {node->inputs[QUERY], f16_of(node->inputs[KEY]),
                           f16_of(node->inputs[VALUE]), tap_input_value(node, TAP_FUSED_OPERANDS)};
    if (!inputs[KEY] || !inputs[VALUE]) {
        return NULL;
    }
    return tap_patch_node(
        rewriter, "read a float16 cache", node,
        &(tap_node_spec){node->op, node->params, node->name, inputs, node->input_count});
}

// The same for a quantised cache, of which the keys or the values may be floats.
static tap_status absorb_dequantizing(const tap_rewriter *rewriter, tap_node *node) {
    tap_value *inputs[] = {node->inputs[QUERY], node->inputs[KEY], node->inputs[VALUE],
                           tap_input_value(node, TAP_FUSED_OPERANDS)};
    tap_block_cache cache = {node->params};
    tap_attention a;
    TAP_TRY(tap_attention_read(node, &a));
    for (size_t i = 0; i < TAP_COUNT_OF(cache.types); i++) {
        tap_value **input = &inputs[KEY + i];
        const tap_dtype blocks = tap_block_cache_type((*input)->producer);
        const bool has_blocks = blocks && (i ? a.value : a.key).width % TAP_BLOCK_DEPTH == 0;
        cache.shapes[i] = (*input)->tensor.shape;
        *input = has_blocks || f16_of(*input) ? (*input)->producer->inputs[0] : *input;
        cache.types[i] = has_blocks ? blocks : (*input)->tensor.dtype;
    }
    if (!tap_is_block_cache(cache.types[0]) && !tap_is_block_cache(cache.types[1])) {
        return absorb_casts(rewriter, node);
    }
    const void *params = tap_arena_copy(rewriter->graph->arena, &cache, sizeof cache);
    TAP_CHECK_ALLOC(params);
    return tap_patch_node(rewriter, "read a quantised cache", node,
                          &(tap_node_spec){&tap_op_block_cache_attention, params, node->name,
                                           inputs, node->input_count});
}

static tap_status hoist_projections(tap_rewriter *rewriter) {
    TAP_EACH_NODE (node, rewriter->graph) {
        if (node->op == &tap_op_microsoft_attention) {
            TAP_TRY(hoist_projection(rewriter, node));
        }
    }
    return NULL;
}

static tap_status run(tap_rewriter *rewriter) {
    TAP_EACH_NODE (node, rewriter->graph) {
        tap_attention_pattern pattern;
        sources found;
        if (tap_has_outside_cache(node)) {
            TAP_TRY(absorb_dequantizing(rewriter, node));
        } else if (tap_match_attention(node, &pattern) &&
                   matrix_count(pattern.scoring) == matrix_count(node) &&
                   find_best_sources(&pattern, &found)) {
            TAP_TRY(fuse(rewriter, &pattern, &found));
        }
    }
    return NULL;
}

const tap_pass tap_cpu_pass_hoist_projections = {"hoist projections", hoist_projections};
const tap_pass tap_cpu_pass_fuse_attention = {"fuse attention", run, .fuses = true};
