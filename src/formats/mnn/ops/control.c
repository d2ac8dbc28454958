// If and While. A subgraph is translated at each use. An input of it that never changes becomes the
// outer value itself, which ONNX's bodies may read.

#include "formats/mnn/data.h"
#include "formats/mnn/graph.h"
#include "formats/onnx/import/scope.h"

#define MISMATCH "it does not fit its subgraphs; convert the model again"

// The slots of IfParam and WhileParam, and of SubGraphProto.
enum { FIRST_GRAPH, SECOND_GRAPH, INPUT_NAMES, OUTPUT_NAMES, UPDATES };
enum { INPUTS = 1, OUTPUTS, TENSORS, OPS, DESCRIPTIONS };

typedef struct subgraph {
    tap_mnn_graph graph;
    tap_vector inputs;
    tap_vector outputs;
} subgraph;

// Entry `index` of a list of StringVec.
static tap_vector names_at(const tap_mnn_op *op, size_t slot, size_t index) {
    return tap_table_list(tap_vector_table(tap_table_list(op->params, slot), index), 0);
}

static const char *name_at(tap_mnn_emitter *e, tap_vector names, size_t index) {
    return tap_mnn_text(e, tap_vector_string(names, index));
}

static tap_status open_subgraph(tap_mnn_emitter *e, const tap_mnn_op *op, size_t slot,
                                const char *role, subgraph *s) {
    const char *name = tap_mnn_text(e, tap_table_vector(op->params, slot, 1));
    const tap_table *table = tap_map_get_name(&op->importer->subgraphs, name);
    TAP_REQUIRE(table, "the file has no subgraph '%s'; convert the model again", name);
    *s = (subgraph){{tap_table_list(*table, OPS), tap_table_list(*table, TENSORS),
                     tap_table_list(*table, DESCRIPTIONS),
                     tap_body_path(&e->arena, (*e->source)->name, role)},
                    tap_table_list(*table, INPUTS),
                    tap_table_list(*table, OUTPUTS)};
    TAP_CHECK_ALLOC(s->graph.path);
    return tap_mnn_open_graph(op->importer, &s->graph);
}

// Each value goes to the inputs that the op names for its place.
static tap_status bind_by_name(tap_mnn_emitter *e, const tap_mnn_op *op,
                               tap_mnn_value *const *values, const subgraph *s) {
    for (size_t i = 0; i < op->inputs.count; i++) {
        const tap_vector names = names_at(op, INPUT_NAMES, i);
        TAP_TRY(tap_mnn_count_work(op->importer, names.count));
        for (size_t k = 0; k < names.count; k++) {
            tap_mnn_tensor *tensor = tap_map_get_name(&s->graph.by_name, name_at(e, names, k));
            if (tensor) {
                tensor->value = values[i];
            }
        }
    }
    return NULL;
}

static tap_status translate(tap_mnn_emitter *e, const tap_mnn_op *op, subgraph *s) {
    const tap_source *const *source = e->source;
    TAP_TRY(tap_check_nesting(++op->importer->depth));
    TAP_TRY(tap_mnn_translate(op->importer, &s->graph));
    op->importer->depth--;
    e->source = source;
    return NULL;
}

static tap_status output_at(const subgraph *s, size_t index, tap_mnn_value **value) {
    tap_mnn_tensor *tensor = NULL;
    TAP_REQUIRE(index < s->outputs.count, MISMATCH);
    TAP_TRY(tap_mnn_find_tensor(&s->graph, tap_vector_int(s->outputs, index), &tensor));
    *value = tensor->value;
    TAP_REQUIRE(*value, MISMATCH);
    return NULL;
}

static tap_status output_named(const subgraph *s, const char *name, tap_mnn_value **value) {
    const tap_mnn_tensor *tensor = tap_map_get_name(&s->graph.by_name, name);
    TAP_REQUIRE(tensor && tensor->value, MISMATCH);
    *value = tensor->value;
    return NULL;
}

// New nodes go to the body until end_body.
static tap_status start_body(tap_mnn_emitter *e, const char *attribute, tap_builder_body *body) {
    tap_builder *builder = NULL;
    TAP_TRY(tap_builder_create_body(e->main, &builder));
    *body = (tap_builder_body){attribute, builder};
    e->builder = builder;
    return NULL;
}

static tap_status add_body_input(tap_mnn_emitter *e, tap_dtype dtype, int rank,
                                 tap_mnn_format format, tap_mnn_value **x) {
    const tap_shape shape = tap_mnn_open_shape(rank);
    const char *name =
        tap_mnn_unique(e, &e->names, tap_arena_format(&e->arena, "%s/input", (*e->source)->name));
    TAP_CHECK_ALLOC(name);
    *x = tap_mnn_variable(e, dtype, &shape);
    (*x)->value.name = name;
    (*x)->format = format;
    (*x)->is_written = true;
    return tap_builder_add_input(e->builder, &(tap_port){name, dtype, shape});
}

static tap_status end_body(tap_mnn_emitter *e, tap_builder *outer, tap_mnn_value **results,
                           size_t count) {
    for (size_t i = 0; i < count; i++) {
        const tap_mnn_format format = results[i]->format;
        TAP_TRY(tap_mnn_write(e, &results[i], NULL, 1, true));
        const tap_value *y = &results[i]->value;
        results[i]->format = format;
        TAP_TRY(tap_builder_add_output(e->builder,
                                       &(tap_port){y->name, y->tensor.dtype, y->tensor.shape}));
    }
    e->builder = outer;
    return NULL;
}

static void declare(tap_mnn_value *y, const tap_mnn_value *like, int rank) {
    const tap_shape shape = tap_mnn_open_shape(rank);
    y->value.tensor = tap_tensor_plain(tap_mnn_dtype(like), &shape);
    y->format = like->format;
}

static int common_rank(const tap_mnn_value *a, const tap_mnn_value *b) {
    return tap_mnn_rank(a) == tap_mnn_rank(b) ? tap_mnn_rank(a) : -1;
}

static tap_mnn_value *is_positive(tap_mnn_emitter *e, tap_mnn_value *x) {
    return tap_mnn_scalar(e, tap_mnn_truth(x) ? tap_mnn_truth(x)
                                              : APPLY(e, greater, x, tap_mnn_like(e, x, 0)));
}

static tap_status add_branch(tap_mnn_emitter *e, const tap_mnn_op *op, size_t slot,
                             tap_builder_body *body, tap_mnn_value **results) {
    tap_builder *outer = e->builder;
    subgraph s;
    TAP_TRY(open_subgraph(e, op, slot, tap_op_if.bodies[slot], &s));
    TAP_TRY(start_body(e, tap_op_if.bodies[slot], body));
    TAP_TRY(bind_by_name(e, op, op->inputs.at, &s));
    TAP_TRY(translate(e, op, &s));
    for (size_t i = 0; i < op->output_count; i++) {
        const tap_vector names = names_at(op, OUTPUT_NAMES, i);
        TAP_TRY(names.count ? output_named(&s, name_at(e, names, slot % names.count), &results[i])
                            : output_at(&s, i, &results[i]));
    }
    return end_body(e, outer, results, op->output_count);
}

static tap_status branch(tap_mnn_emitter *e, tap_mnn_op *op) {
    const size_t count = op->output_count;
    tap_mnn_value **results = TAP_NEW(&e->arena, tap_mnn_value *, (2 * count));
    tap_builder_body *bodies = TAP_NEW(&e->arena, tap_builder_body, 2);
    TAP_CHECK_ALLOC(results && bodies);
    TAP_TRY(add_branch(e, op, FIRST_GRAPH, &bodies[0], results));
    TAP_TRY(add_branch(e, op, SECOND_GRAPH, &bodies[1], results + count));
    const tap_mnn_node node = {&tap_op_if, .inputs = VALUES(is_positive(e, op->inputs.at[0])),
                               .bodies = {bodies, 2}};
    tap_mnn_add_node(e, &node, op->outputs, count);
    for (size_t i = 0; i < count; i++) {
        declare(op->outputs[i], results[i], common_rank(results[i], results[count + i]));
    }
    op->keeps_formats = true;
    return NULL;
}

// A While as ONNX's Loop. The lists of values have an entry for each input of the op.
typedef struct loop {
    subgraph body;
    bool *is_carried;       // from trip to trip
    tap_mnn_value **values; // inside the body: at its start, and then at its end; later, the last
    tap_mnn_value *trip;    // the body's number
    tap_mnn_value *goes_on;
    tap_builder *outer;
    tap_builder_body *built;
} loop;

static tap_status open_loop(tap_mnn_emitter *e, const tap_mnn_op *op, loop *l) {
    l->is_carried = TAP_NEW(&e->arena, bool, op->inputs.count);
    l->values = TAP_NEW(&e->arena, tap_mnn_value *, op->inputs.count);
    l->built = TAP_NEW(&e->arena, tap_builder_body, 1);
    l->outer = e->builder;
    TAP_CHECK_ALLOC(l->is_carried && l->values && l->built);
    return open_subgraph(e, op, SECOND_GRAPH, "body", &l->body);
}

// A carried value may change its rank from trip to trip.
static tap_status start_loop(tap_mnn_emitter *e, const tap_mnn_op *op, loop *l) {
    TAP_TRY(start_body(e, "body", l->built));
    TAP_TRY(add_body_input(e, TAP_INT64, 0, TAP_MNN_NCHW, &l->trip));
    TAP_TRY(add_body_input(e, TAP_BOOL, 0, TAP_MNN_NCHW, &l->goes_on));
    for (size_t i = 0; i < op->inputs.count; i++) {
        tap_mnn_value *x = l->values[i] = op->inputs.at[i];
        TAP_TRY(l->is_carried[i] ? add_body_input(e, tap_mnn_dtype(x), -1, x->format, &l->values[i])
                                 : NULL);
    }
    return NULL;
}

// `stacks` are the body's further results, and become the loop's.
static tap_status end_loop(tap_mnn_emitter *e, const tap_mnn_op *op, loop *l, tap_mnn_value *trips,
                           tap_mnn_value *starts, tap_mnn_value **stacks, size_t stack_count) {
    const size_t most = 2 + op->inputs.count + stack_count;
    tap_mnn_value **inputs = TAP_NEW(&e->arena, tap_mnn_value *, (3 * most));
    TAP_CHECK_ALLOC(inputs);
    tap_mnn_value **results = inputs + most;
    tap_mnn_value **outputs = results + most;
    inputs[0] = trips;
    inputs[1] = starts;
    results[0] = l->goes_on;
    size_t carried = 0;
    for (size_t i = 0; i < op->inputs.count; i++) {
        inputs[2 + carried] = op->inputs.at[i];
        results[1 + carried] = l->values[i];
        carried += l->is_carried[i];
    }
    for (size_t i = 0; i < stack_count; i++) {
        results[1 + carried + i] = stacks[i];
    }
    TAP_TRY(end_body(e, l->outer, results, 1 + carried + stack_count));
    const tap_mnn_node node = {&tap_op_loop, .inputs = {inputs, 2 + carried},
                               .bodies = {l->built, 1}};
    tap_mnn_add_node(e, &node, outputs, carried + stack_count);
    for (size_t i = 0, k = 0; i < op->inputs.count; k += l->is_carried[i++]) {
        l->values[i] = l->is_carried[i] ? outputs[k] : op->inputs.at[i];
        if (l->is_carried[i]) {
            declare(outputs[k], results[1 + k], common_rank(results[1 + k], op->inputs.at[i]));
        }
    }
    for (size_t i = 0; i < stack_count; i++) {
        const int rank = tap_mnn_rank(stacks[i]);
        declare(outputs[carried + i], stacks[i], rank < 0 ? -1 : rank + 1);
        stacks[i] = outputs[carried + i];
    }
    return NULL;
}

// A value that the body's ops read must have a name first.
static tap_status bind_by_place(tap_mnn_emitter *e, const subgraph *s, size_t index,
                                tap_mnn_value *x) {
    tap_mnn_tensor *tensor = NULL;
    TAP_TRY(tap_mnn_find_tensor(&s->graph, tap_vector_int(s->inputs, index), &tensor));
    tensor->value = x;
    return *x->value.name ? NULL : tap_mnn_write(e, &tensor->value, &tensor->name, 1, false);
}

static tap_status counted_loop(tap_mnn_emitter *e, tap_mnn_op *op) {
    enum { FIRST = 2 };
    loop l = {0};
    TAP_TRY(open_loop(e, op, &l));
    const size_t count = op->inputs.count;
    TAP_REQUIRE(count >= FIRST && l.body.inputs.count == count &&
                    l.body.outputs.count >= count - 1 && op->output_count < l.body.outputs.count,
                MISMATCH);
    for (size_t i = FIRST; i < count; i++) {
        l.is_carried[i] = tap_vector_int(l.body.inputs, i) != tap_vector_int(l.body.outputs, i - 1);
    }
    TAP_TRY(start_loop(e, op, &l));
    l.values[0] = tap_mnn_cast(e, l.trip, TAP_INT32);
    l.values[1] = tap_mnn_cast(e, l.goes_on, TAP_INT32);
    for (size_t i = 0; i < count; i++) {
        TAP_TRY(bind_by_place(e, &l.body, i, l.values[i]));
    }
    TAP_TRY(translate(e, op, &l.body));
    const size_t stack_count = l.body.outputs.count + 1 - count;
    tap_mnn_value **stacks = TAP_NEW(&e->arena, tap_mnn_value *, stack_count);
    TAP_CHECK_ALLOC(stacks);
    for (size_t i = 1; i <= l.body.outputs.count; i++) {
        TAP_TRY(output_at(&l.body, i - 1, i < count ? &l.values[i] : &stacks[i - count]));
    }
    l.goes_on = is_positive(e, l.values[1]);
    TAP_TRY(end_loop(e, op, &l, tap_mnn_cast(e, tap_mnn_scalar(e, op->inputs.at[0]), TAP_INT64),
                     is_positive(e, op->inputs.at[1]), stacks, stack_count));
    for (size_t i = 0; i < op->output_count; i++) {
        op->outputs[i] = FIRST + i < count ? l.values[FIRST + i] : stacks[FIRST + i - count];
    }
    return NULL;
}

static tap_status test_condition(tap_mnn_emitter *e, const tap_mnn_op *op,
                                 tap_mnn_value *const *values, tap_mnn_value **goes_on) {
    subgraph s;
    TAP_TRY(open_subgraph(e, op, FIRST_GRAPH, "condition", &s));
    TAP_TRY(bind_by_name(e, op, values, &s));
    TAP_TRY(translate(e, op, &s));
    TAP_TRY(output_at(&s, 0, goes_on));
    *goes_on = is_positive(e, *goes_on);
    return NULL;
}

// Maps the names of the inputs, and of the results that replace them, to entries of `values`.
static tap_status map_names(tap_mnn_emitter *e, const tap_mnn_op *op, loop *l, tap_map *places) {
    for (size_t i = 0; i < op->inputs.count; i++) {
        const tap_vector names = names_at(op, INPUT_NAMES, i);
        TAP_TRY(tap_mnn_count_work(op->importer, names.count));
        for (size_t k = 0; k < names.count; k++) {
            TAP_TRY(
                tap_map_put_name(places, &e->arena, name_at(e, names, k), (void *)&l->values[i]));
        }
    }
    TAP_TRY(tap_mnn_count_work(op->importer, tap_table_list(op->params, UPDATES).count));
    for (size_t i = 0; i < tap_table_list(op->params, UPDATES).count; i++) {
        const tap_vector pair = names_at(op, UPDATES, i);
        tap_mnn_value **place = tap_map_get_name(places, name_at(e, pair, 1));
        TAP_REQUIRE(place, MISMATCH);
        l->is_carried[place - l->values] = true;
        if (!tap_map_get_name(places, name_at(e, pair, 0))) {
            TAP_TRY(tap_map_put_name(places, &e->arena, name_at(e, pair, 0), (void *)place));
        }
    }
    return NULL;
}

static tap_status conditional_loop(tap_mnn_emitter *e, tap_mnn_op *op) {
    loop l = {0};
    tap_map places = {0};
    tap_mnn_value *starts = NULL;
    TAP_TRY(test_condition(e, op, op->inputs.at, &starts));
    TAP_TRY(open_loop(e, op, &l));
    TAP_TRY(map_names(e, op, &l, &places));
    TAP_TRY(start_loop(e, op, &l));
    TAP_TRY(bind_by_name(e, op, l.values, &l.body));
    TAP_TRY(translate(e, op, &l.body));
    for (size_t i = 0; i < tap_table_list(op->params, UPDATES).count; i++) {
        const tap_vector pair = names_at(op, UPDATES, i);
        TAP_TRY(output_named(&l.body, name_at(e, pair, 0),
                             tap_map_get_name(&places, name_at(e, pair, 1))));
    }
    TAP_TRY(test_condition(e, op, l.values, &l.goes_on));
    TAP_TRY(end_loop(e, op, &l, NULL, starts, NULL, 0));
    for (size_t i = 0; i < op->output_count; i++) {
        tap_mnn_value **place =
            tap_map_get_name(&places, name_at(e, tap_table_list(op->params, OUTPUT_NAMES), i));
        TAP_REQUIRE(place, MISMATCH);
        op->outputs[i] = *place;
    }
    return NULL;
}

static tap_status repeat(tap_mnn_emitter *e, tap_mnn_op *op) {
    if (!op->params.file) {
        return TAP_MNN_LACKS("%s", "a loop that has been lowered to copies");
    }
    op->keeps_formats = true;
    return tap_table_vector(op->params, FIRST_GRAPH, 1).count ? conditional_loop(e, op)
                                                              : counted_loop(e, op);
}

const tap_mnn_op_type tap_mnn_control_ops[] = {
    {601, "If", branch, 86, 1, TAP_ANY_NUMBER},
    {600, "While", repeat, 85, 1, TAP_ANY_NUMBER},
    {0},
};
