// The ops of sequences and optionals. Each works out the items of its result, which its shape rule
// measures and its evaluation copies.

#include <string.h>

#include "ops/containers/container.h"
#include "ops/rules.h"

// A container, or with the kind TAP_PLAIN_TENSOR, items that are joined along `axis` into a tensor.
typedef struct result {
    tap_container container;
    int axis;
    int64_t number; // for an item that is one
} result;

// The `detail` of such an op.
typedef struct form {
    tap_status (*work_out)(const tap_node *node, tap_arena *arena, result *r);
    bool gives_container;
} form;

static tap_status add_item(tap_arena *arena, result *r, tap_item item) {
    TAP_APPEND(arena, r->container.items, r->container.count, item);
    return NULL;
}

static tap_status give_number(tap_arena *arena, result *r, tap_dtype dtype, int64_t number) {
    const tap_view view = {dtype, &r->number};
    tap_store_ints((tap_run){dtype, view.data, 0, 1}, 1, &number);
    r->container = (tap_container){TAP_PLAIN_TENSOR};
    return add_item(arena, r, (tap_item){.view = view});
}

static tap_status read_sequence(const tap_node *node, tap_arena *arena, result *r) {
    TAP_TRY(tap_container_read(tap_input(node, 0), arena, &r->container));
    TAP_REQUIRE(r->container.kind == TAP_SEQUENCE, "'%s' is not a sequence", node->inputs[0]->name);
    return NULL;
}

// One of `places`, and by default the last.
static tap_status read_position(const tap_node *node, size_t input, size_t count, size_t places,
                                size_t *position) {
    TAP_TRY(tap_require_count(node, input, 1));
    const tap_tensor *tensor = tap_optional_input(node, input);
    const int64_t given = tensor ? tap_int_at(tensor, 0) : (int64_t)places - 1;
    *position = (size_t)(given < 0 ? given + (int64_t)count : given);
    TAP_REQUIRE(*position < places, "'%s' has %zu items, and so no position %lld",
                node->inputs[0]->name, count, (long long)given);
    return NULL;
}

static tap_status construct(const tap_node *node, tap_arena *arena, result *r) {
    r->container.kind = node->op == &tap_op_optional ? TAP_OPTIONAL : TAP_SEQUENCE;
    for (size_t i = 0; i < node->input_count; i++) {
        TAP_TRY(add_item(arena, r, tap_item_of(tap_input(node, i))));
    }
    return NULL;
}

static tap_status insert(const tap_node *node, tap_arena *arena, result *r) {
    size_t at = 0;
    TAP_TRY(read_sequence(node, arena, r));
    const size_t count = r->container.count;
    TAP_TRY(read_position(node, 2, count, count + 1, &at));
    TAP_TRY(add_item(arena, r, tap_item_of(tap_input(node, 1))));
    tap_item *items = r->container.items;
    const tap_item added = items[count];
    memmove(items + at + 1, items + at, (count - at) * sizeof *items);
    items[at] = added;
    return NULL;
}

static tap_status erase(const tap_node *node, tap_arena *arena, result *r) {
    size_t at = 0;
    TAP_TRY(read_sequence(node, arena, r));
    TAP_TRY(read_position(node, 1, r->container.count, r->container.count, &at));
    tap_item *items = r->container.items;
    memmove(items + at, items + at + 1, (--r->container.count - at) * sizeof *items);
    return NULL;
}

static tap_status pick(const tap_node *node, tap_arena *arena, result *r) {
    size_t at = 0;
    TAP_TRY(read_sequence(node, arena, r));
    TAP_TRY(read_position(node, 1, r->container.count, r->container.count, &at));
    r->container = (tap_container){TAP_PLAIN_TENSOR, r->container.items + at, 1};
    return NULL;
}

static tap_status count_items(const tap_node *node, tap_arena *arena, result *r) {
    TAP_TRY(read_sequence(node, arena, r));
    return give_number(arena, r, TAP_INT64, (int64_t)r->container.count);
}

static void remove_axis(tap_item *item, int axis) {
    for (item->shape.rank--; axis < item->shape.rank; axis++) {
        item->shape.dims[axis] = item->shape.dims[axis + 1];
        item->view.strides[axis] = item->view.strides[axis + 1];
    }
}

static void insert_axis(tap_item *item, int axis) {
    for (int at = item->shape.rank++; at > axis; at--) {
        item->shape.dims[at] = item->shape.dims[at - 1];
        item->view.strides[at] = item->view.strides[at - 1];
    }
    item->shape.dims[axis] = 1;
}

static tap_status split(const tap_node *node, tap_arena *arena, result *r) {
    const tap_sequence_params *params = node->params;
    const tap_tensor *sizes = tap_optional_input(node, 1);
    const tap_item whole = tap_item_of(tap_input(node, 0));
    const bool is_list = sizes && sizes->shape.rank;
    int axis = 0;
    TAP_TRY(tap_axis_resolve(params->axis, whole.shape.rank, &axis));
    r->container.kind = TAP_SEQUENCE;
    int64_t left = whole.shape.dims[axis];
    for (size_t i = 0; is_list ? i < tap_tensor_count(sizes) : left > 0; i++) {
        const int64_t size =
            is_list ? tap_int_at(sizes, i) : tap_min(sizes ? tap_int_at(sizes, 0) : 1, left);
        TAP_REQUIRE(size >= !is_list && size <= left, "'%s' has no room for a part of size %lld",
                    node->inputs[0]->name, (long long)size);
        tap_item part = whole;
        part.view.offset += (whole.shape.dims[axis] - left) * whole.view.strides[axis];
        part.shape.dims[axis] = size;
        left -= size;
        if (!sizes && !params->keepdims) {
            remove_axis(&part, axis);
        }
        TAP_TRY(add_item(arena, r, part));
    }
    TAP_REQUIRE(!left, "the sizes leave %lld of '%s' over", (long long)left, node->inputs[0]->name);
    return NULL;
}

static tap_status concatenate(const tap_node *node, tap_arena *arena, result *r) {
    const tap_sequence_params *params = node->params;
    TAP_TRY(read_sequence(node, arena, r));
    TAP_REQUIRE(r->container.count, "'%s' has no items to join", node->inputs[0]->name);
    r->container.kind = TAP_PLAIN_TENSOR;
    const tap_item first = r->container.items[0];
    const int rank = first.shape.rank + (params->new_axis != 0);
    TAP_TRY(tap_rank_check((size_t)rank));
    TAP_TRY(tap_axis_resolve(params->axis, rank, &r->axis));
    for (tap_item *item = r->container.items; item < r->container.items + r->container.count;
         item++) {
        const unsigned free = params->new_axis ? 0 : 1U << r->axis;
        const tap_shape own = tap_shape_collapse(&item->shape, free);
        const tap_shape wanted = tap_shape_collapse(&first.shape, free);
        TAP_REQUIRE(tap_shape_equal(&own, &wanted) && item->view.dtype == first.view.dtype,
                    "'%s' has items of %s and of %s, which cannot be joined", node->inputs[0]->name,
                    tap_shape_text(&first.shape).chars, tap_shape_text(&item->shape).chars);
        if (params->new_axis) {
            insert_axis(item, r->axis);
        }
    }
    return NULL;
}

// Anything but an optional counts as one that holds itself.
static tap_status read_optional(const tap_node *node, tap_arena *arena, result *r) {
    const tap_tensor *given = tap_optional_input(node, 0);
    TAP_TRY(given ? tap_container_read(given, arena, &r->container) : NULL);
    const bool is_optional = !given || r->container.kind == TAP_OPTIONAL;
    r->container.kind = TAP_PLAIN_TENSOR;
    r->container.count = is_optional ? tap_min_size(r->container.count, 1) : 0;
    r->container.items = is_optional ? r->container.items : NULL;
    return is_optional ? NULL : add_item(arena, r, tap_item_of(given));
}

static tap_status has_element(const tap_node *node, tap_arena *arena, result *r) {
    TAP_TRY(read_optional(node, arena, r));
    return give_number(arena, r, TAP_BOOL, r->container.count != 0);
}

static tap_status get_element(const tap_node *node, tap_arena *arena, result *r) {
    TAP_TRY(read_optional(node, arena, r));
    TAP_REQUIRE(r->container.count, "'%s' is empty", node->inputs[0]->name);
    return NULL;
}

static void declare(const tap_node *node, const result *r) {
    const tap_container *c = &r->container;
    if (c->kind != TAP_PLAIN_TENSOR) {
        tap_declare(node, 0, TAP_UINT8, &(tap_shape){1, {(int64_t)tap_container_size(c)}});
        return;
    }
    tap_shape shape = c->items[0].shape;
    for (size_t i = 1; i < c->count; i++) {
        shape.dims[r->axis] += c->items[i].shape.dims[r->axis];
    }
    tap_declare(node, 0, c->items[0].view.dtype, &shape);
}

static tap_status infer(const tap_node *node) {
    tap_arena arena = {0};
    result r = {0};
    tap_status status = ((const form *)node->op->detail)->work_out(node, &arena, &r);
    if (!status) {
        declare(node, &r);
    }
    tap_arena_release(&arena);
    return status;
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    result r = {0};
    TAP_TRY(((const form *)node->op->detail)->work_out(node, scratch, &r));
    if (r.container.kind != TAP_PLAIN_TENSOR) {
        tap_container_write(&r.container, tap_output(node, 0));
        return NULL;
    }
    tap_view target = tap_tensor_view(tap_output(node, 0));
    for (const tap_item *item = r.container.items; item < r.container.items + r.container.count;
         item++) {
        tap_copy_view(&item->shape, item->view, target);
        target.offset += item->shape.rank ? item->shape.dims[r.axis] * target.strides[r.axis] : 0;
    }
    return NULL;
}

bool tap_gives_container(const tap_node *node) {
    return (node->op->flags & TAP_OP_CONTAINER) &&
           ((const form *)node->op->detail)->gives_container;
}

// Folding one would leave its bytes in the graph, which no other runtime could read.
#define CONTAINER_OP(symbol, op_name, least, most, function, makes_one, ...)                       \
    const tap_op tap_op_##symbol = {.name = (op_name),                                             \
                                    .inputs = {least, most},                                       \
                                    .flags =                                                       \
                                        TAP_OP_DYNAMIC | TAP_OP_NEVER_FOLD | TAP_OP_CONTAINER,     \
                                    .infer = infer,                                                \
                                    .evaluate = evaluate,                                          \
                                    .detail = &(const form){function, makes_one},                  \
                                    __VA_ARGS__}

static const tap_field empty_fields[] = {TAP_IGNORED_FIELD("dtype"), {0}};
static const tap_field split_fields[] = {
    TAP_FIELD(tap_sequence_params, axis), TAP_FIELD(tap_sequence_params, keepdims), {0}};
static const tap_field concat_fields[] = {
    TAP_REQUIRED_FIELD(tap_sequence_params, axis), TAP_FIELD(tap_sequence_params, new_axis), {0}};

CONTAINER_OP(concat_from_sequence, "ConcatFromSequence", 1, 1, concatenate, false,
             .fields = concat_fields, TAP_PARAMS(tap_sequence_params, 0));
CONTAINER_OP(optional, "Optional", 0, 1, construct, true, .shape_inputs = 0);
CONTAINER_OP(optional_get_element, "OptionalGetElement", 1, 1, get_element, false,
             .shape_inputs = 0);
CONTAINER_OP(optional_has_element, "OptionalHasElement", 0, 1, has_element, false,
             .shape_inputs = 0);
CONTAINER_OP(sequence_at, "SequenceAt", 2, 2, pick, false, .shape_inputs = TAP_INPUT(1));
CONTAINER_OP(sequence_construct, "SequenceConstruct", 1, TAP_ANY_NUMBER, construct, true,
             .shape_inputs = 0);
CONTAINER_OP(sequence_empty, "SequenceEmpty", 0, 0, construct, true, .fields = empty_fields);
CONTAINER_OP(sequence_erase, "SequenceErase", 1, 2, erase, true, .shape_inputs = TAP_INPUT(1));
CONTAINER_OP(sequence_insert, "SequenceInsert", 2, 3, insert, true, .shape_inputs = TAP_INPUT(2));
CONTAINER_OP(sequence_length, "SequenceLength", 1, 1, count_items, false, .shape_inputs = 0);
CONTAINER_OP(split_to_sequence, "SplitToSequence", 1, 2, split, true, .shape_inputs = TAP_INPUT(1),
             .fields = split_fields, TAP_PARAMS(tap_sequence_params, .keepdims = 1));
