// Fuses element-wise nodes into the epilogues of their producers.

#include <math.h>

#include "backends/cpu/epilogue/run.h"
#include "backends/cpu/passes/passes.h"
#include "backends/cpu/products.h"

enum { FEWEST_SCATTERED_CHANNELS = 32 };

static bool is_unary(const tap_post_op *post_op, tap_unary_kind kind) {
    return !post_op->is_binary && post_op->unary.kind == kind;
}

static bool is_factor(const tap_post_op *post_op) {
    return is_unary(post_op, TAP_UNARY_AFFINE) && post_op->unary.beta == 0 &&
           signbit(post_op->unary.beta);
}

static bool is_offset(const tap_post_op *post_op) {
    return is_unary(post_op, TAP_UNARY_AFFINE) && post_op->unary.alpha == 1;
}

// Whether `quantize` already keeps its results within the bounds of `clamp`.
static bool makes_needless(const tap_post_op *quantize, const tap_post_op *clamp) {
    const tap_unary_params *q = &quantize->unary;
    return is_unary(quantize, TAP_UNARY_FAKE_QUANTIZE) && is_unary(clamp, TAP_UNARY_CLAMP) &&
           clamp->unary.alpha <= q->alpha * q->gamma && clamp->unary.beta >= q->beta * q->gamma;
}

// Appends a post-op, or merges it with the last where that changes no result.
static void append(tap_epilogue *epilogue, const tap_post_op *post_op) {
    tap_post_op *last = epilogue->count ? &epilogue->post_ops[epilogue->count - 1] : NULL;
    if (last && is_factor(last) && is_offset(post_op)) {
        last->unary.beta = post_op->unary.beta;
    } else if (!last || !makes_needless(last, post_op)) {
        epilogue->post_ops[epilogue->count++] = *post_op;
    }
}

static bool is_elementwise(const tap_node *node) {
    return node->op == &tap_op_elementwise;
}

// Sets `product` to the post-ops that give x times what `gate` makes of x, if there are such.
static bool multiply_gate(const tap_epilogue *gate, tap_epilogue *product) {
    const tap_post_op *first = &gate->post_ops[0];
    const tap_post_op *second = &gate->post_ops[1];
    tap_post_op post_op = {.input = TAP_NO_INPUT};
    if (gate->count == 1 && is_unary(first, TAP_UNARY_SIGMOID)) {
        post_op.unary = (tap_unary_params){TAP_UNARY_SWISH, 1};
    } else if (gate->count == 1 && is_unary(first, TAP_UNARY_HARD_SIGMOID)) {
        post_op.unary =
            (tap_unary_params){TAP_UNARY_HARD_SWISH, first->unary.alpha, first->unary.beta};
    } else if (gate->count == 2 && is_factor(first) && is_unary(second, TAP_UNARY_SIGMOID)) {
        post_op.unary = (tap_unary_params){TAP_UNARY_SWISH, first->unary.alpha};
    } else if (gate->count == 2 && is_offset(first) && is_unary(second, TAP_UNARY_CLAMP) &&
               second->unary.alpha == 0 && second->unary.beta > 0 && isnormal(second->unary.beta)) {
        const float top = second->unary.beta;
        post_op.unary = (tap_unary_params){TAP_UNARY_HARD_SWISH, 1 / top, first->unary.beta / top};
        append(product, &post_op);
        post_op.unary = (tap_unary_params){TAP_UNARY_AFFINE, top, -0.0F};
    } else {
        return false;
    }
    append(product, &post_op);
    return true;
}

// Rewrites x * sigmoid(x) and similar gates as one post-op. x then has one consumer, so the gate
// can fuse into x's producer.
static tap_status merge_gate(const tap_rewriter *rewriter, tap_node *node) {
    tap_elementwise_params params = *(const tap_elementwise_params *)node->params;
    const tap_post_op first = params.epilogue.post_ops[0];
    if (params.epilogue.count != 1 || !tap_post_op_reads_input(&first) ||
        first.binary != TAP_BINARY_MUL) {
        return NULL;
    }
    params.epilogue.count = 0;
    for (size_t side = 0; side < 2; side++) {
        const tap_node *gate = tap_private_producer(node->inputs[side], &tap_op_elementwise);
        tap_value *x = node->inputs[1 - side];
        if (gate && gate->inputs[0] == x &&
            multiply_gate(tap_epilogue_of(gate), &params.epilogue)) {
            const void *kept = tap_arena_copy(rewriter->graph->arena, &params, sizeof params);
            TAP_CHECK_ALLOC(kept);
            return tap_patch_node(rewriter, "merge a gate", node,
                                  &(tap_node_spec){node->op, kept, NULL, &x, 1});
        }
    }
    return NULL;
}

// Exporters leave Casts that change nothing, which would keep a node from its producer.
static tap_status skip_casts(const tap_rewriter *rewriter, tap_node *node) {
    tap_value *inputs[TAP_MAX_FUSED_INPUTS];
    bool skips = false;
    for (size_t i = 0; i < node->input_count; i++) {
        const tap_node *cast = tap_private_producer(node->inputs[i], &tap_op_cast);
        const bool is_idle = cast && tap_input(cast, 0)->dtype == tap_output(cast, 0)->dtype;
        inputs[i] = is_idle ? cast->inputs[0] : node->inputs[i];
        skips |= is_idle;
    }
    const tap_node_spec same = {node->op, node->params, NULL, inputs, node->input_count};
    return skips ? tap_patch_node(rewriter, "skip a Cast", node, &same) : NULL;
}

static size_t count_views(const tap_node *node) {
    const tap_epilogue *epilogue = tap_epilogue_of(node);
    size_t count = tap_tensor_count(tap_input(node, 0)) > 1;
    for (const tap_post_op *op = epilogue->post_ops; op < epilogue->post_ops + epilogue->count;
         op++) {
        count += tap_post_op_reads_input(op) && tap_tensor_count(tap_input(node, op->input)) > 1;
    }
    return count;
}

// Whether the node can be appended to the producer of its input `through`.
static bool can_fuse(const tap_node *node, size_t through) {
    const tap_node *producer = node->inputs[through]->producer;
    const tap_tensor *between = tap_input(node, through);
    const tap_tensor *y = tap_output(node, 0);
    if (!producer || node->inputs[through]->uses != 1 ||
        !tap_shape_equal(&between->shape, &y->shape) || between->dtype != y->dtype ||
        between->storage.layout != y->storage.layout ||
        tap_epilogue_of(producer)->count + tap_epilogue_of(node)->count > TAP_MAX_POST_OPS) {
        return false;
    }
    if (is_elementwise(producer)) {
        return count_views(producer) + count_views(node) <= TAP_WALK_MAX_VIEWS + 1;
    }
    const tap_op *op = tap_product_op(producer);
    // A transposed convolution writes each phase with a stride, in runs too short for a vector if
    // there are few channels.
    if (!op || (op == &tap_op_conv_transpose && y->shape.dims[1] < FEWEST_SCATTERED_CHANNELS)) {
        return false;
    }
    for (size_t i = 0; i < node->input_count; i++) {
        tap_f32_operand unused;
        if (!tap_operand_strides(tap_input(node, i), y, &unused)) {
            return false;
        }
    }
    // A product with a vector has no axis of columns.
    return tap_input(producer, 1)->shape.rank > 1 || op == &tap_op_matmul_nbits;
}

// A copy of the producer's parameters, which start with an epilogue.
static tap_epilogue *copy_params(tap_arena *arena, const tap_node *producer) {
    if (is_elementwise(producer)) {
        return tap_arena_copy(arena, producer->params, sizeof(tap_elementwise_params));
    }
    const tap_node main = tap_main_node(producer);
    const tap_fused_params params = {*tap_epilogue_of(producer), main.op, main.params};
    return tap_arena_copy(arena, &params, sizeof params);
}

static tap_status fuse(const tap_rewriter *rewriter, tap_node *node, size_t through) {
    const tap_node *producer = node->inputs[through]->producer;
    tap_epilogue *joined = copy_params(rewriter->graph->arena, producer);
    TAP_CHECK_ALLOC(joined);
    tap_value *inputs[TAP_MAX_FUSED_INPUTS] = {NULL};
    size_t count = 0;
    for (; count < producer->input_count; count++) {
        inputs[count] = producer->inputs[count];
    }
    if (!is_elementwise(producer)) {
        count = tap_max_size(count, tap_product_op(producer)->inputs.most);
    }
    const tap_epilogue *own = tap_epilogue_of(node);
    for (size_t i = 0; i < own->count; i++) {
        tap_post_op post_op = own->post_ops[i];
        if (tap_post_op_reads_input(&post_op)) {
            const bool is_turned = post_op.input == through;
            inputs[count] = node->inputs[is_turned ? 0 : post_op.input];
            post_op.input = count++;
            post_op.is_swapped ^= is_turned;
        }
        append(joined, &post_op);
    }
    tap_node_spec spec = {&tap_op_elementwise, joined, producer->name, inputs, count};
    if (is_elementwise(producer)) {
        return tap_patch_node(rewriter, "join post-ops", node, &spec);
    }
    spec.op = &tap_op_fused;
    return tap_patch_node(rewriter, "fuse an epilogue", node, &spec);
}

// The operands of the first post-op can change places, so there may be two producers to choose
// from. A product is the better one.
static tap_status fuse_into_producer(const tap_rewriter *rewriter, tap_node *node) {
    const tap_epilogue *epilogue = tap_epilogue_of(node);
    const tap_post_op *first = &epilogue->post_ops[0];
    const size_t other = epilogue->count && tap_post_op_reads_input(first) ? first->input : 0;
    const bool takes_first = can_fuse(node, 0);
    if (other && can_fuse(node, other) &&
        (!takes_first || (is_elementwise(node->inputs[0]->producer) &&
                          !is_elementwise(node->inputs[other]->producer)))) {
        return fuse(rewriter, node, other);
    }
    return takes_first ? fuse(rewriter, node, 0) : NULL;
}

static tap_status run(tap_rewriter *rewriter) {
    TAP_EACH_NODE (node, rewriter->graph) {
        if (is_elementwise(node)) {
            TAP_TRY(skip_casts(rewriter, node));
            TAP_TRY(merge_gate(rewriter, node));
            TAP_TRY(fuse_into_producer(rewriter, node));
        }
    }
    return NULL;
}

const tap_pass tap_cpu_pass_fuse_epilogues = {"fuse epilogues", run, .fuses = true};
