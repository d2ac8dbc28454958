// Runs the bodies of If, Loop and Scan.

#include "ops/control.h"

#include "ops/rules.h"
#include "ops/shaping/random.h"
#include "plan/dynamic.h"
static const tap_node *node_of(const tap_dynamic *dynamic) {
    return dynamic->subgraph.graph->first;
}

// Runs a body whose formal inputs are set.
static tap_status run_body(tap_dynamic *dynamic, size_t index, tap_extent extent) {
    const tap_node *node = node_of(dynamic);
    size_t captured = tap_node_own_input_count(node);
    for (size_t b = 0; b < index; b++) {
        captured += node->bodies[b]->capture_count;
    }
    const tap_graph *body = node->bodies[index];
    for (size_t i = body->input_count - body->capture_count; i < body->input_count; i++) {
        body->inputs[i]->tensor = *tap_input(node, captured++);
    }
    return dynamic->run_body(dynamic->bodies[index], extent);
}

// Reads a condition or a count, in any storage.
static tap_status read_number(const tap_node *node, const tap_value *value, int64_t *number) {
    if (tap_tensor_count(&value->tensor) != 1) {
        return tap_node_blame(node,
                              tap_fail(TAP_INVALID, "'%s' has shape %s but must have 1 element",
                                       value->name, tap_shape_text(&value->tensor.shape).chars));
    }
    *number = tap_int_at(&value->tensor, 0);
    return NULL;
}

static tap_status run_if(tap_dynamic *dynamic) {
    const tap_node *node = node_of(dynamic);
    int64_t condition = 0;
    TAP_TRY(read_number(node, node->inputs[0], &condition));
    const size_t branch = condition ? 0 : 1;
    TAP_TRY(run_body(dynamic, branch, TAP_RUN_ALL));
    for (size_t i = 0; i < node->output_count; i++) {
        *tap_output(node, i) = node->bodies[branch]->outputs[i]->tensor;
    }
    return NULL;
}

// Adds one trip's result to an output that stacks them along a new first axis.
static tap_status stack(tap_slot *slot, tap_value *output, const tap_tensor *item, int64_t trip) {
    TAP_TRY(tap_rank_check((size_t)item->shape.rank + 1));
    tap_shape shape = tap_shape_pad(&item->shape, item->shape.rank + 1);
    shape.dims[0] = trip;
    TAP_REQUIRE(!trip || (tap_shape_equal(&shape, &output->tensor.shape) &&
                          item->dtype == output->tensor.dtype),
                "'%s' cannot be stacked, because its type or shape changes to %s on trip %lld",
                output->name, tap_shape_text(&item->shape).chars, (long long)trip);
    const size_t filled = tap_shape_count(&shape);
    shape.dims[0]++;
    TAP_TRY(tap_tensor_check(item->dtype, &shape));
    output->tensor = tap_tensor_plain(item->dtype, &shape);
    TAP_TRY(tap_buffer_reserve(&slot->buffer, tap_tensor_bytes(&output->tensor),
                               tap_dtype_bytes(item->dtype, filled)));
    output->tensor.data = slot->buffer.data;
    tap_tensor place = tap_tensor_plain(item->dtype, &item->shape);
    place.data = slot->buffer.data;
    tap_view target = tap_tensor_view(&place);
    target.offset = (int64_t)filled;
    tap_copy_view(&item->shape, tap_tensor_view(item), target);
    return NULL;
}

// An empty stack of items like `item`, in which a size that is unknown counts as 0.
static tap_status stack_nothing(tap_slot *slot, tap_value *output, const tap_tensor *item) {
    tap_shape shape = {.rank = (int)tap_max(item->shape.rank, 0) + 1};
    TAP_TRY(tap_rank_check((size_t)shape.rank));
    for (int axis = 1; axis < shape.rank; axis++) {
        shape.dims[axis] = tap_max(item->shape.dims[axis - 1], 0);
    }
    TAP_TRY(tap_shape_check(&shape));
    output->tensor = tap_tensor_plain(item->dtype ? item->dtype : TAP_FLOAT32, &shape);
    return tap_slot_claim(slot, output);
}

// Loop and Scan both carry their first outputs from trip to trip, and stack the rest.
typedef struct iteration {
    size_t carried;
    size_t first_input;  // of the carried values, among the node's inputs and the body's
    size_t first_output; // of the node's outputs, among the body's
} iteration;

static void begin_trips(tap_dynamic *dynamic, iteration it) {
    const tap_node *node = node_of(dynamic);
    for (size_t i = 0; i < it.carried; i++) {
        *tap_output(node, i) = *tap_input(node, it.first_input + i);
    }
}

static void carry(tap_dynamic *dynamic, iteration it) {
    const tap_node *node = node_of(dynamic);
    for (size_t i = 0; i < it.carried; i++) {
        node->bodies[0]->inputs[it.first_input + i]->tensor = *tap_output(node, i);
    }
}

// With no trips, the stacks take their other sizes from what a first trip would have given. If the
// body could not make one, its declaration is all that there is. The body's other inputs are set.
static tap_status skip_trips(tap_dynamic *dynamic, iteration it) {
    const tap_node *node = node_of(dynamic);
    if (node->output_count == it.carried) {
        return NULL;
    }
    tap_runtime *runtime = dynamic->runtime;
    carry(dynamic, it);
    const bool was_muted = runtime->environment.is_muted;
    runtime->environment.is_muted = true;
    tap_status status = run_body(dynamic, 0, TAP_INFER_LAST_STAGE);
    runtime->environment.is_muted = was_muted;
    const bool is_inferred = !status;
    TAP_TRY(tap_dismiss(&status, TAP_INVALID) ? NULL : status);
    for (size_t i = it.carried; i < node->output_count; i++) {
        tap_value *output = node->outputs[i];
        const size_t own = it.first_output + i;
        const tap_tensor *item =
            is_inferred ? &node->bodies[0]->outputs[own]->tensor : &dynamic->declared[own];
        TAP_TRY(tap_node_blame(node, stack_nothing(&dynamic->slots[output->id], output, item)));
    }
    return NULL;
}

// Refuses to go on if this many more trips would be past the limit.
static tap_status check_trips(const tap_dynamic *dynamic, int64_t more) {
    if (more <= TAP_MAX_TRIPS - dynamic->runtime->trips) {
        return NULL;
    }
    return tap_node_blame(node_of(dynamic),
                          tap_fail(TAP_UNSUPPORTED,
                                   "the run's loops go past the limit of %d trips; check what "
                                   "should end this one, or split the work among runs",
                                   TAP_MAX_TRIPS));
}

static tap_status make_trip(tap_dynamic *dynamic, iteration it, int64_t trip) {
    const tap_node *node = node_of(dynamic);
    const tap_graph *body = node->bodies[0];
    TAP_TRY(check_trips(dynamic, 1));
    dynamic->runtime->trips++;
    tap_seed_random_ops(dynamic->runtime->seed + (uint64_t)dynamic->runtime->trips);
    carry(dynamic, it);
    TAP_TRY_IN(run_body(dynamic, 0, TAP_RUN_ALL), "trip %lld", (long long)trip);
    for (size_t i = 0; i < node->output_count; i++) {
        tap_value *output = node->outputs[i];
        const tap_tensor *result = &body->outputs[it.first_output + i]->tensor;
        if (i < it.carried) {
            output->tensor = *result;
        } else {
            TAP_TRY(tap_node_blame(node, stack(&dynamic->slots[output->id], output, result, trip)));
        }
    }
    return NULL;
}

static tap_tensor scalar_over(tap_dtype dtype, void *data) {
    tap_tensor tensor = tap_tensor_plain(dtype, &(tap_shape){0});
    tensor.data = data;
    return tensor;
}

static tap_status run_loop(tap_dynamic *dynamic) {
    const tap_node *node = node_of(dynamic);
    const tap_graph *body = node->bodies[0];
    const iteration it = {tap_node_own_input_count(node) - 2, 2, 1};
    int64_t limit = INT64_MAX;
    int64_t condition = 1;
    if (node->inputs[0]) {
        TAP_TRY(read_number(node, node->inputs[0], &limit));
    }
    if (node->inputs[1]) {
        TAP_TRY(read_number(node, node->inputs[1], &condition));
    } else if (node->inputs[0]) {
        TAP_TRY(check_trips(dynamic, limit));
    }
    int64_t trip = 0;
    bool goes_on = true;
    body->inputs[0]->tensor = scalar_over(TAP_INT64, &trip);
    body->inputs[1]->tensor = scalar_over(TAP_BOOL, &goes_on);
    begin_trips(dynamic, it);
    for (; trip < limit && condition; trip++) {
        TAP_TRY(make_trip(dynamic, it, trip));
        // Given only a trip count, ONNX ignores the body's condition.
        if (node->inputs[1] || !node->inputs[0]) {
            TAP_TRY(read_number(node, body->outputs[0], &condition));
        }
    }
    return trip ? NULL : skip_trips(dynamic, it);
}

static int64_t setting(tap_ints list, size_t index) {
    return list.count ? list.at[index] : 0;
}

// Views a tensor with `axis` moved to the front, and that axis reversed if asked.
static tap_view leading_with(const tap_tensor *tensor, int axis, bool is_reversed,
                             tap_shape *shape) {
    const tap_view original = tap_tensor_view(tensor);
    tap_view view = original;
    *shape = tensor->shape;
    for (int to = 0; to <= axis; to++) {
        shape->dims[to] = tensor->shape.dims[to ? to - 1 : axis];
        view.strides[to] = original.strides[to ? to - 1 : axis];
    }
    if (is_reversed) {
        view.offset = (shape->dims[0] - 1) * view.strides[0];
        view.strides[0] = -view.strides[0];
    }
    return view;
}

// Copies one trip's slice of a scanned input into the body's input, and learns or checks the
// number of trips. If that is 0, the slice is zeros.
static tap_status slice_input(tap_dynamic *dynamic, size_t input, size_t index, int64_t trip,
                              int64_t *trips) {
    const tap_node *node = node_of(dynamic);
    const tap_scan_params *params = node->params;
    const tap_tensor *whole = tap_input(node, input);
    int axis = 0;
    TAP_TRY(tap_axis_resolve(setting(params->scan_input_axes, index), whole->shape.rank, &axis));
    tap_shape shape;
    tap_view view =
        leading_with(whole, axis, setting(params->scan_input_directions, index), &shape);
    TAP_REQUIRE(!index || shape.dims[0] == *trips, "its scanned inputs differ in length");
    *trips = shape.dims[0];
    view.offset += trip * view.strides[0];
    shape.rank--;
    for (int a = 0; a < shape.rank; a++) {
        shape.dims[a] = shape.dims[a + 1];
        view.strides[a] = view.strides[a + 1];
    }
    tap_value *slice = node->bodies[0]->inputs[input];
    slice->tensor = tap_tensor_plain(whole->dtype, &shape);
    TAP_TRY(tap_slot_claim(&dynamic->slices[input], slice));
    if (*trips) {
        tap_copy_view(&shape, view, tap_tensor_view(&slice->tensor));
    } else {
        tap_tensor_clear(&slice->tensor);
    }
    return NULL;
}

// Moves a stacked output's first axis to where the node wants it, through the slot's spare buffer.
static tap_status arrange_output(tap_slot *slot, tap_value *output, int64_t wanted_axis,
                                 bool is_reversed) {
    const tap_tensor stacked = output->tensor;
    int axis = 0;
    TAP_TRY(tap_axis_resolve(wanted_axis, stacked.shape.rank, &axis));
    for (int to = 0; to <= axis; to++) {
        output->tensor.shape.dims[to] = stacked.shape.dims[to == axis ? 0 : to + 1];
    }
    TAP_TRY(tap_buffer_reserve(&slot->spare, tap_tensor_bytes(&stacked), 0));
    output->tensor.data = slot->spare.data;
    tap_shape shape;
    const tap_view target = leading_with(&output->tensor, axis, is_reversed, &shape);
    tap_copy_view(&shape, tap_tensor_view(&stacked), target);
    return NULL;
}

static tap_status run_scan(tap_dynamic *dynamic) {
    const tap_node *node = node_of(dynamic);
    const tap_scan_params *params = node->params;
    const size_t scanned = (size_t)params->num_scan_inputs;
    const iteration it = {.carried = tap_node_own_input_count(node) - scanned};
    begin_trips(dynamic, it);
    for (int64_t trip = 0, trips = 1; trip < trips; trip++) {
        for (size_t i = 0; i < scanned; i++) {
            TAP_TRY(tap_node_blame(node, slice_input(dynamic, it.carried + i, i, trip, &trips)));
        }
        TAP_TRY(trip ? NULL : check_trips(dynamic, trips));
        TAP_TRY(trips ? make_trip(dynamic, it, trip) : skip_trips(dynamic, it));
    }
    for (size_t i = 0; it.carried + i < node->output_count; i++) {
        tap_value *output = node->outputs[it.carried + i];
        TAP_TRY(tap_node_blame(node, arrange_output(&dynamic->slots[output->id], output,
                                                    setting(params->scan_output_axes, i),
                                                    setting(params->scan_output_directions, i))));
    }
    return NULL;
}

tap_status tap_run_control(tap_dynamic *dynamic) {
    const tap_op *op = node_of(dynamic)->op;
    if (op == &tap_op_if) {
        return run_if(dynamic);
    }
    return op == &tap_op_loop ? run_loop(dynamic) : run_scan(dynamic);
}
