// Compress and Unique, which keep some slices along an axis, or some elements if none is given.

#include "ops/reduction/order.h"
#include "ops/rules.h"
#include "ops/shaping/movement.h"

#define NO_AXIS INT64_MIN

typedef struct select_params {
    int64_t axis;
    int64_t sorted;
} select_params;

// The input as the op sees it.
typedef struct slices {
    tap_tensor tensor; // flattened if no axis is given
    int axis;
    size_t count;
} slices;

static tap_status slice_input(const tap_node *node, slices *s) {
    const select_params *params = node->params;
    *s = (slices){.tensor = *tap_input(node, 0)};
    if (params->axis == NO_AXIS) {
        s->tensor.shape = (tap_shape){1, {(int64_t)tap_tensor_count(&s->tensor)}};
    } else {
        TAP_TRY(tap_axis_resolve(params->axis, s->tensor.shape.rank, &s->axis));
    }
    s->count = (size_t)s->tensor.shape.dims[s->axis];
    return NULL;
}

static void declare_kept(const tap_node *node, const slices *s, size_t kept) {
    tap_shape shape = s->tensor.shape;
    shape.dims[s->axis] = (int64_t)kept;
    tap_declare(node, 0, s->tensor.dtype, &shape);
}

enum { CONDITION = 1 };

// Counts the slices that the condition keeps, and lists them unless `kept` is NULL.
static size_t find_kept(const tap_node *node, const slices *s, int64_t *kept) {
    const tap_tensor *condition = tap_input(node, CONDITION);
    const size_t length = tap_min_size(tap_tensor_count(condition), s->count);
    size_t count = 0;
    for (size_t i = 0; i < length; i++) {
        if (!tap_int_at(condition, i)) {
            continue;
        }
        if (kept) {
            kept[count] = (int64_t)i;
        }
        count++;
    }
    return count;
}

static tap_status infer_compress(const tap_node *node) {
    slices s;
    TAP_TRY(slice_input(node, &s));
    TAP_TRY(tap_require_rank(node, CONDITION, 1, 1));
    declare_kept(node, &s, find_kept(node, &s, NULL));
    return NULL;
}

static tap_status evaluate_compress(const tap_node *node, tap_arena *scratch) {
    slices s;
    TAP_TRY(slice_input(node, &s));
    const tap_tensor *y = tap_output(node, 0);
    int64_t *kept = TAP_NEW(scratch, int64_t, (size_t)y->shape.dims[s.axis]);
    TAP_CHECK_ALLOC(kept);
    tap_take(&s.tensor, s.axis, kept, find_kept(node, &s, kept), y);
    return NULL;
}

const tap_op tap_op_compress = {
    .name = "Compress",
    .inputs = {2, 2},
    .flags = TAP_OP_DYNAMIC,
    .fields = (const tap_field[]){TAP_FIELD(select_params, axis), {0}},
    TAP_PARAMS(select_params, .axis = NO_AXIS),
    .infer = infer_compress,
    .evaluate = evaluate_compress,
};

enum { FIRSTS = 1, INVERSE, COUNTS };

// The slices, in groups of equals.
typedef struct grouping {
    size_t count;
    int64_t *firsts;   // by group: its earliest slice
    int64_t *sizes;    // by group
    int64_t *group_of; // by slice
} grouping;

static tap_status load_rows(const slices *s, tap_arena *scratch, tap_key_rows *rows) {
    const tap_lanes lanes = tap_lanes_of(&s->tensor.shape, s->axis, s->axis + 1);
    int64_t *keys = TAP_NEW(scratch, int64_t, tap_tensor_count(&s->tensor));
    TAP_CHECK_ALLOC(keys);
    *rows = (tap_key_rows){keys, s->count, lanes.outer * lanes.inner};
    for (size_t row = 0; row < rows->count && rows->width; row++) {
        for (size_t outer = 0; outer < lanes.outer; outer++) {
            tap_load_keys(tap_tensor_run(&s->tensor, (outer * lanes.extent + row) * lanes.inner),
                          lanes.inner, keys + row * rows->width + outer * lanes.inner);
        }
    }
    return NULL;
}

// Numbers the groups in ascending order of their values, or in order of first appearance.
static tap_status group(const slices *s, bool is_sorted, tap_arena *scratch, grouping *g) {
    *g = (grouping){
        .firsts = TAP_NEW(scratch, int64_t, s->count),
        .sizes = TAP_NEW(scratch, int64_t, s->count),
        .group_of = TAP_NEW(scratch, int64_t, s->count),
    };
    int64_t *order = TAP_NEW(scratch, int64_t, s->count);
    int64_t *first_equal = TAP_NEW(scratch, int64_t, s->count);
    TAP_CHECK_ALLOC(g->firsts && g->sizes && g->group_of && order && first_equal);
    tap_key_rows rows = {0};
    TAP_TRY(load_rows(s, scratch, &rows));
    tap_sort_lowest(rows, s->count, order);
    for (size_t i = 0; i < s->count; i++) {
        const bool repeats = i && tap_compare_rows(rows, order[i - 1], order[i]) == 0;
        first_equal[order[i]] = repeats ? first_equal[order[i - 1]] : order[i];
    }
    // In either order a group's earliest slice comes before its others.
    for (size_t i = 0; i < s->count; i++) {
        const int64_t slice = is_sorted ? order[i] : (int64_t)i;
        if (first_equal[slice] == slice) {
            g->group_of[slice] = (int64_t)g->count;
            g->firsts[g->count++] = slice;
        } else {
            g->group_of[slice] = g->group_of[first_equal[slice]];
        }
        g->sizes[g->group_of[slice]]++;
    }
    return NULL;
}

static tap_status infer_unique(const tap_node *node) {
    slices s;
    TAP_TRY(slice_input(node, &s));
    tap_arena scratch = {0};
    grouping g;
    tap_status status = group(&s, true, &scratch, &g);
    tap_arena_release(&scratch);
    TAP_TRY(status);
    declare_kept(node, &s, g.count);
    tap_declare(node, FIRSTS, TAP_INT64, &(tap_shape){1, {(int64_t)g.count}});
    tap_declare(node, INVERSE, TAP_INT64, &(tap_shape){1, {(int64_t)s.count}});
    tap_declare(node, COUNTS, TAP_INT64, &(tap_shape){1, {(int64_t)g.count}});
    return NULL;
}

static tap_status evaluate_unique(const tap_node *node, tap_arena *scratch) {
    const select_params *params = node->params;
    slices s;
    grouping g;
    TAP_TRY(slice_input(node, &s));
    TAP_TRY(group(&s, params->sorted != 0, scratch, &g));
    tap_take(&s.tensor, s.axis, g.firsts, g.count, tap_output(node, 0));
    const int64_t *lists[] = {[FIRSTS] = g.firsts, [INVERSE] = g.group_of, [COUNTS] = g.sizes};
    for (size_t output = FIRSTS; output <= COUNTS && output < node->output_count; output++) {
        tap_set_ints(tap_output(node, output), lists[output]);
    }
    return NULL;
}

const tap_op tap_op_unique = {
    .name = "Unique",
    .inputs = {1, 1},
    .outputs = {1, 4},
    .flags = TAP_OP_DYNAMIC,
    .fields =
        (const tap_field[]){TAP_FIELD(select_params, axis), TAP_FIELD(select_params, sorted), {0}},
    TAP_PARAMS(select_params, .axis = NO_AXIS, .sorted = 1),
    .infer = infer_unique,
    .evaluate = evaluate_unique,
};
