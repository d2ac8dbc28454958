#include <string.h>

#include "ops/containers/container.h"
#include "ops/elementwise/cast.h"
#include "ops/shaping/movement.h"
#include "passes/fold_structure.h"
#include "passes/match.h"

// Builds the nodes that replace `root`. The first failure is remembered, and ends all further work.
typedef struct folder {
    const tap_rewriter *rewriter;
    tap_node *root;
    tap_value **items;
    size_t count;
    size_t parts;
    tap_status status;
} folder;

#define OF(...) (tap_value *[]){__VA_ARGS__}, TAP_COUNT_OF(((tap_value *[]){__VA_ARGS__}))

static const char *next_role(folder *f) {
    return tap_arena_format(f->rewriter->graph->arena, "part_%zu", f->parts++);
}

// A list that counts up from `first`, or with a `count` of 0, that number alone.
static tap_value *numbers(folder *f, tap_dtype dtype, int64_t first, int64_t count) {
    const char *role = next_role(f);
    tap_value *made =
        role ? tap_graph_add_constant(f->rewriter->graph, f->root, role, TAP_VALUE_WEIGHT, dtype,
                                      &(tap_shape){count > 0, {count}})
             : NULL;
    for (int64_t i = 0; made && i < tap_max(count, 1); i++) {
        tap_set_int(&made->tensor, (size_t)i, first + i);
    }
    f->status = f->status || made ? f->status : tap_out_of_memory();
    return made;
}

static tap_value *list_of(folder *f, int64_t number) {
    return numbers(f, TAP_INT64, number, 1);
}

// NULL stands for the op's default parameters.
static tap_value *part(folder *f, const tap_op *op, const void *params, tap_value **inputs,
                       size_t count) {
    tap_value *made = NULL;
    const tap_node_spec spec = {op, params ? params : op->defaults, NULL, inputs, count};
    f->status = f->status ? f->status
                          : tap_patch_add_part(f->rewriter, f->root, &spec, next_role(f), &made);
    return made;
}

static tap_status become(folder *f, const tap_op *op, const void *params, tap_value **inputs,
                         size_t count) {
    TAP_TRY(f->status);
    return tap_patch_node(
        f->rewriter, "fold a sequence or an optional", f->root,
        &(tap_node_spec){op, params ? params : op->defaults, NULL, inputs, count});
}

static const void *with_axis(folder *f, const tap_op *op, int64_t axis) {
    void *params = tap_arena_copy(f->rewriter->graph->arena, op->defaults, op->params_size);
    const tap_attribute attribute = {"axis", TAP_ATTRIBUTE_INT, {.integer = axis}};
    f->status = f->status ? f->status
                : params  ? tap_read_attributes(op->fields, &attribute, 1, params)
                          : tap_out_of_memory();
    return params;
}

static const tap_node *source_of(const tap_value *value) {
    while (tap_operand_of(value, &tap_op_identity, 0)) {
        value = value->producer->inputs[0];
    }
    return value ? value->producer : NULL;
}

// Reads a constant position, or the last of `places` if it is left out.
static bool read_position(const tap_value *given, size_t count, size_t places, size_t *position) {
    if (given && (!tap_is_constant(given) || tap_tensor_count(&given->tensor) != 1)) {
        return false;
    }
    const int64_t number = given ? tap_int_at(&given->tensor, 0) : (int64_t)places - 1;
    *position = (size_t)(number < 0 ? number + (int64_t)count : number);
    return *position < places;
}

static bool edits_sequence(const tap_node *node) {
    return node && (node->op == &tap_op_sequence_insert || node->op == &tap_op_sequence_erase);
}

// Sets the folder's items, if the nodes that made the sequence show them all.
static bool list_items(folder *f, const tap_node *last, tap_arena *scratch) {
    size_t edit_count = 0;
    const tap_node *first = last;
    for (; edits_sequence(first); first = source_of(first->inputs[0])) {
        edit_count++;
    }
    if (!first ||
        (first->op != &tap_op_sequence_construct && first->op != &tap_op_sequence_empty)) {
        return false;
    }
    const tap_node **edits = TAP_NEW(scratch, const tap_node *, edit_count);
    tap_value **items = f->items = TAP_NEW(scratch, tap_value *, first->input_count + edit_count);
    for (size_t i = 0; edits && i < edit_count; i++, last = source_of(last->inputs[0])) {
        edits[i] = last;
    }
    for (; items && f->count < first->input_count; f->count++) {
        items[f->count] = first->inputs[f->count];
    }
    for (size_t i = edit_count, at = 0; edits && items && i-- > 0;) {
        const bool inserts = edits[i]->op == &tap_op_sequence_insert;
        if (!read_position(tap_input_value(edits[i], 1 + inserts), f->count, f->count + inserts,
                           &at)) {
            return false;
        }
        memmove(items + at + inserts, items + at + !inserts,
                (f->count - at - !inserts) * sizeof *items);
        items[at] = inserts ? edits[i]->inputs[1] : items[at];
        f->count = inserts ? f->count + 1 : f->count - 1;
    }
    return edits && items;
}

static tap_status fold_listed(folder *f) {
    const tap_node *root = f->root;
    size_t at = 0;
    if (root->op == &tap_op_sequence_length) {
        return become(f, &tap_op_identity, NULL, OF(numbers(f, TAP_INT64, (int64_t)f->count, 0)));
    }
    if (root->op == &tap_op_sequence_at) {
        return read_position(root->inputs[1], f->count, f->count, &at)
                   ? become(f, &tap_op_identity, NULL, OF(f->items[at]))
                   : NULL;
    }
    const tap_sequence_params *params = root->params;
    for (size_t i = 0; params->new_axis && i < f->count; i++) {
        f->items[i] = part(f, &tap_op_unsqueeze, NULL, OF(f->items[i], list_of(f, params->axis)));
    }
    return f->count ? become(f, &tap_op_concat, with_axis(f, &tap_op_concat, params->axis),
                             f->items, f->count)
                    : NULL;
}

// The sizes are a list or one number, and only their rank, which is not known yet, says which. So
// the position of each part's size is multiplied by that rank.
static tap_status slice_part(folder *f, const tap_node *split, int64_t position) {
    static const tap_cast_params to_sizes = {TAP_INT64, .saturate = 1};
    const tap_sequence_params *params = split->params;
    tap_value *given = split->inputs[1];
    tap_value *rank = part(f, &tap_op_size, NULL, OF(part(f, &tap_op_shape, NULL, OF(given))));
    tap_value *places =
        part(f, &tap_op_mul, NULL, OF(numbers(f, TAP_INT64, 0, position + 1), rank));
    tap_value *list = part(f, &tap_op_reshape, NULL,
                           OF(part(f, &tap_op_cast, &to_sizes, OF(given)), list_of(f, -1)));
    tap_value *sizes = part(f, &tap_op_gather, NULL, OF(list, places));
    tap_value *end = part(f, &tap_op_reduce_sum, NULL, OF(sizes));
    tap_value *start =
        part(f, &tap_op_sub, NULL,
             OF(end, part(f, &tap_op_gather, NULL, OF(sizes, list_of(f, position)))));
    return become(f, &tap_op_slice, NULL,
                  OF(split->inputs[0], start, end, list_of(f, params->axis)));
}

static tap_status fold_split(folder *f, const tap_node *split) {
    enum { MOST_PARTS = 1 << 16 };
    const tap_sequence_params *params = split->params;
    const tap_value *given = f->root->inputs[1];
    const tap_value *sizes = tap_input_value(split, 1);
    if (!tap_is_constant(given) || tap_tensor_count(&given->tensor) != 1) {
        return NULL;
    }
    int64_t position = tap_int_at(&given->tensor, 0);
    if (!sizes) {
        return become(f, &tap_op_gather, with_axis(f, &tap_op_gather, params->axis),
                      OF(split->inputs[0], numbers(f, TAP_INT64, position, params->keepdims != 0)));
    }
    if (position < 0 && tap_is_constant(sizes) && sizes->tensor.shape.rank) {
        position += (int64_t)tap_tensor_count(&sizes->tensor);
    }
    return position >= 0 && position < MOST_PARTS ? slice_part(f, split, position) : NULL;
}

static tap_status fold_optional(folder *f, const tap_node *source) {
    tap_value *held = tap_input_value(f->root, 0);
    const bool is_tensor = tap_is_constant(held) || (source && !source->body_count &&
                                                     source->op != &tap_op_optional_get_element);
    if (source && source->op == &tap_op_optional) {
        held = tap_input_value(source, 0);
    } else if (held && !is_tensor) {
        return NULL;
    }
    if (f->root->op == &tap_op_optional_has_element) {
        held = numbers(f, TAP_BOOL, held != NULL, 0);
    }
    return held || f->status ? become(f, &tap_op_identity, NULL, OF(held)) : NULL;
}

tap_status tap_fold_container(const tap_rewriter *rewriter, tap_node *node) {
    if (!(node->op->flags & TAP_OP_CONTAINER) || tap_gives_container(node)) {
        return NULL;
    }
    folder f = {rewriter, node};
    const tap_node *source = source_of(tap_input_value(node, 0));
    if (node->op == &tap_op_optional_has_element || node->op == &tap_op_optional_get_element) {
        return fold_optional(&f, source);
    }
    if (source && source->op == &tap_op_split_to_sequence) {
        return node->op == &tap_op_sequence_at ? fold_split(&f, source) : NULL;
    }
    tap_arena scratch = {0};
    tap_status status = list_items(&f, source, &scratch) ? fold_listed(&f) : NULL;
    tap_arena_release(&scratch);
    return status;
}
