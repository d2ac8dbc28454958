#include "formats/onnx/import/expansion.h"

#include <string.h>

// The node is always the latest step. The first failure is remembered, and ends all further work.
typedef struct expansion {
    tap_graph *graph;
    tap_node_proto *proto;
    tap_node *node;
    tap_status status;
} expansion;

#define VALUES(...) (tap_value *[]){__VA_ARGS__}, TAP_COUNT_OF(((tap_value *[]){__VA_ARGS__}))

static void *checked(expansion *e, void *allocated) {
    e->status = e->status || allocated ? e->status : tap_out_of_memory();
    return allocated;
}

// Removes an attribute from the node. One that is absent, or of another kind, gives `absent`.
static tap_attribute take(expansion *e, tap_attribute absent) {
    tap_node_proto *proto = e->proto;
    for (size_t i = 0; i < proto->attribute_count; i++) {
        const tap_attribute found = proto->attributes[i];
        if (found.kind == absent.kind && strcmp(found.name, absent.name) == 0) {
            proto->attributes[i] = proto->attributes[--proto->attribute_count];
            return found;
        }
    }
    return absent;
}

static float take_float(expansion *e, const char *name, float absent) {
    return take(e, (tap_attribute){name, TAP_ATTRIBUTE_FLOAT, {.real = absent}}).value.real;
}

static int64_t take_int(expansion *e, const char *name, int64_t absent) {
    return take(e, (tap_attribute){name, TAP_ATTRIBUTE_INT, {.integer = absent}}).value.integer;
}

static tap_floats take_floats(expansion *e, const char *name) {
    return take(e, (tap_attribute){name, TAP_ATTRIBUTE_FLOATS, {.floats = {0}}}).value.floats;
}

static tap_status append(tap_arena *arena, tap_node_proto *proto, tap_attribute attribute) {
    TAP_APPEND(arena, proto->attributes, proto->attribute_count, attribute);
    return NULL;
}

static void give(expansion *e, tap_attribute attribute) {
    e->status = e->status ? e->status : append(e->graph->arena, e->proto, attribute);
}

static void give_float(expansion *e, const char *name, float value) {
    give(e, (tap_attribute){name, TAP_ATTRIBUTE_FLOAT, {.real = value}});
}

static void give_int(expansion *e, const char *name, int64_t value) {
    give(e, (tap_attribute){name, TAP_ATTRIBUTE_INT, {.integer = value}});
}

static tap_value *number(expansion *e, const char *role, double value) {
    return checked(e, tap_graph_add_scalar(e->graph, e->node, role, TAP_FLOAT32, value));
}

static tap_value *constant(expansion *e, const char *role, tap_dtype dtype, const tap_shape *shape,
                           const void *elements) {
    tap_value *made =
        checked(e, tap_graph_add_constant(e->graph, e->node, role, TAP_VALUE_WEIGHT, dtype, shape));
    if (made && tap_shape_count(shape)) {
        memcpy(made->tensor.data, elements, tap_tensor_bytes(&made->tensor));
    }
    return made;
}

static void become(expansion *e, const tap_op *op, tap_value **inputs, size_t count) {
    tap_value **kept = checked(e, tap_arena_copy(e->graph->arena, inputs, count * sizeof *inputs));
    e->node->op = op;
    e->node->inputs = kept;
    e->node->input_count = kept ? count : 0;
}

static tap_status add_step(tap_graph *graph, tap_node_proto *proto, tap_node step,
                           tap_value *result) {
    void *params = tap_arena_copy(graph->arena, step.op->defaults, step.op->params_size);
    TAP_CHECK_ALLOC(params);
    TAP_TRY(
        tap_read_attributes(step.op->fields, proto->attributes, proto->attribute_count, params));
    proto->attributes = NULL;
    proto->attribute_count = 0;
    step.params = params;
    step.outputs = &result;
    step.output_count = 1;
    TAP_TRY(tap_node_check_arity(&step));
    TAP_CHECK_ALLOC(tap_graph_add_node(graph, &step, NULL));
    return NULL;
}

// Adds the node as it now is to the graph, which uses up its attributes. Gives its result.
static tap_value *finish(expansion *e, const char *role) {
    tap_value *result = checked(e, tap_graph_add_helper(e->graph, e->node, role));
    e->status = e->status ? e->status : add_step(e->graph, e->proto, *e->node, result);
    return result;
}

static tap_value *step(expansion *e, const char *role, const tap_op *op, tap_value **inputs,
                       size_t count) {
    become(e, op, inputs, count);
    return finish(e, role);
}

static tap_status activate(expansion *e, const char *name, tap_floats params, tap_value *x) {
    const tap_op *op = tap_op_find("", name);
    TAP_REQUIRE(op && op->inputs.least == 1 && !op->outputs.most && !op->bodies[0],
                "its activation '%s' is not supported; save the model with fewer optimisations",
                name);
    if (op == &tap_op_clip) {
        TAP_REQUIRE(params.count == 2, "its Clip needs two values in 'activation_params'");
        become(e, op, VALUES(x, number(e, "min", params.at[0]), number(e, "max", params.at[1])));
        return NULL;
    }
    become(e, op, VALUES(x));
    for (size_t i = 0; i < tap_min_size(params.count, 2); i++) {
        give_float(e, i ? "beta" : "alpha", params.at[i]);
    }
    return NULL;
}

static const char *take_activation(expansion *e) {
    const tap_attribute none = {"activation", TAP_ATTRIBUTE_STRING, {.string = ""}};
    const char *name = take(e, none).value.string;
    return *name ? name : "Identity";
}

static tap_status fused_conv(expansion *e) {
    enum { ADDEND = 3 };
    const char *activation = take_activation(e);
    const tap_floats params = take_floats(e, "activation_params");
    tap_value *addend = tap_input_value(e->node, ADDEND);
    tap_value *y =
        step(e, "conv", &tap_op_conv, e->node->inputs, tap_min_size(e->node->input_count, ADDEND));
    return activate(e, activation, params,
                    addend ? step(e, "sum", &tap_op_add, VALUES(y, addend)) : y);
}

// The activation's own attributes have a prefix.
static tap_status fused_gemm(expansion *e) {
    static const char prefix[] = "activation_";
    const char *activation = take_activation(e);
    tap_node_proto own = {0};
    for (size_t i = e->proto->attribute_count; i-- > 0;) {
        if (strncmp(e->proto->attributes[i].name, prefix, sizeof prefix - 1) == 0) {
            tap_attribute taken = take(e, e->proto->attributes[i]);
            taken.name += sizeof prefix - 1;
            TAP_TRY(append(e->graph->arena, &own, taken));
        }
    }
    tap_value *y = step(e, "gemm", &tap_op_gemm, e->node->inputs, e->node->input_count);
    e->proto->attributes = own.attributes;
    e->proto->attribute_count = own.attribute_count;
    return activate(e, activation, (tap_floats){0}, y);
}

static void become_transpose(expansion *e, tap_value *x, int rank, bool to_last) {
    int64_t *order = checked(e, TAP_NEW(e->graph->arena, int64_t, (size_t)rank));
    if (order) {
        tap_channel_order(rank, to_last, order);
    }
    become(e, &tap_op_transpose, VALUES(x));
    give(e, (tap_attribute){"perm", TAP_ATTRIBUTE_INTS, {.ints = {order, (size_t)rank}}});
}

// Runs `op` with the channels first, on a tensor that has them last.
static tap_status between_transposes(expansion *e, const tap_op *op, const tap_value *weights) {
    const tap_attribute kernel =
        take(e, (tap_attribute){"kernel_shape", TAP_ATTRIBUTE_INTS, {.ints = {0}}});
    const size_t rank = kernel.value.ints.count    ? kernel.value.ints.count + 2
                        : tap_is_constant(weights) ? (size_t)weights->tensor.shape.rank
                                                   : 0;
    TAP_REQUIRE(rank > 2 && rank <= TAP_MAX_RANK,
                "attribute 'kernel_shape' is missing or too long");
    if (kernel.value.ints.count) {
        give(e, kernel);
    }
    const tap_node_proto given = *e->proto;
    tap_value **inputs = e->node->inputs;
    const size_t count = e->node->input_count;
    e->proto->attributes = NULL;
    e->proto->attribute_count = 0;
    become_transpose(e, inputs[0], (int)rank, false);
    inputs[0] = finish(e, "channels_first");
    *e->proto = given;
    become_transpose(e, step(e, "result", op, inputs, count), (int)rank, true);
    return NULL;
}

static tap_status qlinear_conv(expansion *e) {
    enum { WEIGHTS = 3 };
    e->node->op = &tap_op_qlinear_conv;
    return take_int(e, "channels_last", 0)
               ? between_transposes(e, e->node->op, tap_input_value(e->node, WEIGHTS))
               : NULL;
}

static tap_status nhwc_max_pool(expansion *e) {
    return between_transposes(e, &tap_op_max_pool, NULL);
}

static tap_status image_scaler(expansion *e) {
    const tap_floats bias = take_floats(e, "bias");
    tap_value *scale = number(e, "scale", take_float(e, "scale", 1));
    become(e, &tap_op_mul, VALUES(e->node->inputs[0], scale));
    if (bias.count) {
        const tap_shape shape = {3, {(int64_t)bias.count, 1, 1}};
        become(e, &tap_op_add,
               VALUES(finish(e, "scaled"), constant(e, "bias", TAP_FLOAT32, &shape, bias.at)));
    }
    return NULL;
}

static tap_status affine(expansion *e) {
    tap_value *alpha = number(e, "alpha", take_float(e, "alpha", 1));
    tap_value *beta = number(e, "beta", take_float(e, "beta", 0));
    become(e, &tap_op_add,
           VALUES(step(e, "scaled", &tap_op_mul, VALUES(e->node->inputs[0], alpha)), beta));
    return NULL;
}

static tap_status scale(expansion *e) {
    become(e, &tap_op_mul,
           VALUES(e->node->inputs[0], number(e, "scale", take_float(e, "scale", 1))));
    return NULL;
}

// alpha * op(beta * x)
static tap_status stretched(expansion *e, const tap_op *op) {
    tap_value *alpha = number(e, "alpha", take_float(e, "alpha", 1));
    tap_value *beta = number(e, "beta", take_float(e, "beta", 1));
    tap_value *x = step(e, "scaled", &tap_op_mul, VALUES(e->node->inputs[0], beta));
    become(e, &tap_op_mul, VALUES(step(e, "activated", op, VALUES(x)), alpha));
    return NULL;
}

static tap_status scaled_tanh(expansion *e) {
    return stretched(e, &tap_op_tanh);
}

static tap_status parametric_softplus(expansion *e) {
    return stretched(e, &tap_op_softplus);
}

// `border` is (left, top, right, bottom). `scale` is a height and width in place of the last two.
static tap_status crop(expansion *e) {
    const tap_ints border =
        take(e, (tap_attribute){"border", TAP_ATTRIBUTE_INTS, {.ints = {0}}}).value.ints;
    const tap_ints size =
        take(e, (tap_attribute){"scale", TAP_ATTRIBUTE_INTS, {.ints = {0}}}).value.ints;
    TAP_REQUIRE(border.count == 4 && (!size.count || size.count == 2),
                "attribute 'border' needs four values, and 'scale' two or none");
    int64_t starts[2];
    int64_t ends[2];
    for (size_t i = 0; i < 2; i++) {
        const int64_t after = tap_clamp(border.at[3 - i], 0, INT32_MAX);
        starts[i] = tap_clamp(border.at[1 - i], 0, INT32_MAX);
        ends[i] = size.count ? starts[i] + tap_clamp(size.at[i], 0, INT32_MAX)
                  : after    ? -after
                             : INT32_MAX;
    }
    const tap_shape pair = {1, {2}};
    become(e, &tap_op_slice,
           VALUES(e->node->inputs[0], constant(e, "starts", TAP_INT64, &pair, starts),
                  constant(e, "ends", TAP_INT64, &pair, ends),
                  constant(e, "axes", TAP_INT64, &pair, (int64_t[]){2, 3})));
    return NULL;
}

// Before opset 7, `axis` is where the second operand's first axis lies in the first.
static void broadcast_from(expansion *e, int64_t axis) {
    static const int64_t ones[TAP_MAX_RANK] = {1, 1, 1, 1, 1, 1, 1, 1};
    const tap_op *op = e->node->op;
    tap_value *a = e->node->inputs[0];
    tap_value *b = e->node->inputs[1];
    tap_value *sizes = step(e, "sizes", &tap_op_shape, VALUES(b));
    give_int(e, "axis", 0);
    sizes =
        step(e, "padded", &tap_op_concat,
             VALUES(sizes, constant(e, "ones", TAP_INT64, &(tap_shape){1, {TAP_MAX_RANK}}, ones)));
    give_int(e, "start", axis);
    tap_value *rank =
        step(e, "rank", &tap_op_shape, VALUES(step(e, "spanned", &tap_op_shape, VALUES(a))));
    tap_value *start = constant(e, "start", TAP_INT64, &(tap_shape){1, {1}}, &(int64_t){0});
    sizes = step(e, "shape", &tap_op_slice, VALUES(sizes, start, rank));
    become(e, op, VALUES(a, step(e, "aligned", &tap_op_reshape, VALUES(b, sizes))));
}

// With `spatial = 0` the statistics may have one value for each position in a sample.
static void normalise_each_position(expansion *e) {
    enum { X, GAIN, BIAS, MEAN, VARIANCE };
    tap_value *const *in = e->node->inputs;
    tap_value *epsilon = number(e, "epsilon", take_float(e, "epsilon", 1e-5F));
    take_float(e, "momentum", 0);
    tap_value *deviation =
        step(e, "deviation", &tap_op_sqrt,
             VALUES(step(e, "padded", &tap_op_add, VALUES(in[VARIANCE], epsilon))));
    tap_value *factor = step(e, "factor", &tap_op_div, VALUES(in[GAIN], deviation));
    tap_value *centred = step(e, "centred", &tap_op_sub, VALUES(in[X], in[MEAN]));
    become(e, &tap_op_add,
           VALUES(step(e, "scaled", &tap_op_mul, VALUES(centred, factor)), in[BIAS]));
}

static bool has_all_inputs(const tap_node *node, size_t count) {
    bool has = node->input_count == count;
    for (size_t i = 0; has && i < count; i++) {
        has = node->inputs[i];
    }
    return has;
}

static void expand_old_form(expansion *e, int64_t opset) {
    const tap_node *node = e->node;
    if (opset < 7 && has_all_inputs(node, 2) && take_int(e, "broadcast", 0) &&
        node->op != &tap_op_gemm) {
        const int64_t axis = take_int(e, "axis", INT64_MIN);
        if (axis != INT64_MIN) {
            broadcast_from(e, axis);
        }
    } else if (opset >= 7 && opset < 9 && node->op == &tap_op_batch_norm &&
               has_all_inputs(node, 5) && tap_input(node, 1)->shape.rank > 1 &&
               !take_int(e, "spatial", 1)) {
        normalise_each_position(e);
    }
}

static const struct rule {
    const char *domain;
    const char *op;
    tap_status (*expand)(expansion *e);
} rules[] = {
    {"com.microsoft", "FusedConv", fused_conv},
    {"com.microsoft", "FusedGemm", fused_gemm},
    {"com.microsoft", "NhwcMaxPool", nhwc_max_pool},
    {"com.microsoft", "QLinearConv", qlinear_conv},
    {"", "Affine", affine},
    {"", "Crop", crop},
    {"", "ImageScaler", image_scaler},
    {"", "ParametricSoftplus", parametric_softplus},
    {"", "Scale", scale},
    {"", "ScaledTanh", scaled_tanh},
};

static const struct rule *find_rule(const tap_node_proto *proto) {
    for (size_t i = 0; i < TAP_COUNT_OF(rules); i++) {
        if (strcmp(proto->op, rules[i].op) == 0 && strcmp(proto->domain, rules[i].domain) == 0) {
            return &rules[i];
        }
    }
    return NULL;
}

bool tap_onnx_expands(const tap_node_proto *proto) {
    return find_rule(proto);
}

tap_status tap_onnx_expand(tap_graph *graph, int64_t opset, tap_node_proto *proto, tap_node *node) {
    expansion e = {graph, proto, node};
    const struct rule *rule = find_rule(proto);
    if (!rule) {
        expand_old_form(&e, *proto->domain ? INT64_MAX : opset);
        return e.status;
    }
    TAP_TRY(tap_require_input(node, 0));
    tap_status refusal = rule->expand(&e);
    tap_status_free(e.status ? refusal : NULL);
    return e.status ? e.status : refusal;
}
