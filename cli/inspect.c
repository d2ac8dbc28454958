#include <string.h>

#include "compiled.h"
#include "job.h"
#include "print.h"

typedef const tap_port *port_getter(const tap_model *model, size_t index);

static json_t *json_ports(const tap_model *model, port_getter *get) {
    json_t *ports = json_array();
    for (size_t i = 0; get(model, i); i++) {
        const tap_port *port = get(model, i);
        json_t *shape = json_shape(&port->shape);
        for (int axis = 0; axis < port->shape.rank; axis++) {
            if (port->shape.dims[axis] < 0) {
                const char *name = port->dim_names[axis];
                json_array_set_new(shape, (size_t)axis, name ? json_text(name) : json_null());
            }
        }
        json_array_append_new(ports,
                              json_pack("{s:o, s:s, s:o}", "name", json_text(port->name), "dtype",
                                        tap_dtype_name(port->dtype), "shape", shape));
    }
    return ports;
}

static void count_in(json_t *counts, const char *key) {
    json_object_set_new(counts, key,
                        json_integer(json_integer_value(json_object_get(counts, key)) + 1));
}

static json_t *describe(const job *work, bool is_planned) {
    json_t *nodes = json_array();
    json_t *ops = json_object();
    json_t *backends = json_object();
    for (size_t i = 0; i < tap_model_node_count(work->model); i++) {
        const tap_source *node = tap_model_node(work->model, i);
        const tap_placement placement =
            is_planned ? tap_session_placement(work->session, i) : (tap_placement){"unplanned", ""};
        count_in(ops, node->op);
        count_in(backends, placement.backend);
        json_array_append_new(
            nodes, json_pack("{s:o, s:s, s:s, s:o}", "name", json_text(node->name), "op", node->op,
                             "backend", placement.backend, "reason", json_text(placement.reason)));
    }
    return json_pack("{s:o, s:o, s:o, s:I, s:o, s:o, s:o}", "inputs",
                     json_ports(work->model, tap_model_input), "outputs",
                     json_ports(work->model, tap_model_output), "ops", ops, "stages",
                     (json_int_t)tap_session_describe(work->session)->stages, "backends", backends,
                     "compiled", json_compilation(work->model), "nodes", nodes);
}

static void print_ports(const char *title, const tap_model *model, port_getter *get) {
    printf("%s:\n", title);
    for (size_t i = 0; get(model, i); i++) {
        const tap_port *port = get(model, i);
        say(stdout, "  %s: %s ", port->name, tap_dtype_name(port->dtype));
        for (int axis = 0; axis < port->shape.rank; axis++) {
            const tap_text size = tap_shape_text(&(tap_shape){1, {port->shape.dims[axis]}});
            say(stdout, "%s%s", axis ? " x " : "",
                port->dim_names[axis] ? port->dim_names[axis] : size.chars);
        }
        printf("%s%s\n", port->shape.rank > 0 ? "" : tap_shape_text(&port->shape).chars,
               port->default_value ? " (has a default)" : "");
    }
}

static void print_counts(const char *title, json_t *counts) {
    printf("%s:", title);
    const char *separator = " ";
    for (void *at = json_object_iter(counts); at; at = json_object_iter_next(counts, at)) {
        say(stdout, "%s%s %lld", separator, json_object_iter_key(at),
            (long long)json_integer_value(json_object_iter_value(at)));
        separator = ", ";
    }
    putchar('\n');
}

static void print_nodes(const job *work) {
    int name_width = widen(0, "node");
    int op_width = widen(0, "op");
    for (size_t i = 0; i < tap_model_node_count(work->model); i++) {
        name_width = widen(name_width, tap_model_node(work->model, i)->name);
        op_width = widen(op_width, tap_model_node(work->model, i)->op);
    }
    printf("\n%-*s  %-*s  runs on\n", name_width, "node", op_width, "op");
    for (size_t i = 0; i < tap_model_node_count(work->model); i++) {
        const tap_source *node = tap_model_node(work->model, i);
        const tap_placement placement = tap_session_placement(work->session, i);
        if (strcmp(placement.backend, "folded") != 0) {
            say(stdout, "%-*s  %-*s  %s%s%s\n", name_width, node->name, op_width, node->op,
                placement.backend, *placement.reason ? ": " : "", placement.reason);
        }
    }
}

// The emulator cannot load a file that shares its weights, but what that records can be shown.
static tap_status prepare(job *work) {
    // Real inputs let the self-check say what `run` would move.
    if (tap_session_checks(work->session)->is_on && !work->sample->is_random) {
        return run_sample(work);
    }
    tap_status status =
        tap_session_prepare(work->session, work->sample->feeds, work->sample->feed_count);
    const tap_compilation *file = tap_model_compilation(work->model);
    if (tap_status_code(status) != TAP_UNSUPPORTED || !file || !file->shares_weights) {
        return status;
    }
    say(stderr, "tensortap: %s\n", tap_status_message(status));
    tap_status_free(status);
    return NULL;
}

static bool has_open_shapes(const tap_model *model) {
    for (size_t i = 0; i < tap_model_input_count(model); i++) {
        const tap_port *port = tap_model_input(model, i);
        bool is_open = port->shape.rank < 0;
        for (int axis = 0; axis < port->shape.rank; axis++) {
            is_open |= port->shape.dims[axis] < 0;
        }
        if (is_open && !port->default_value) {
            return true;
        }
    }
    return false;
}

static tap_status show(const job *work, bool is_planned, bool as_json) {
    json_t *document = describe(work, is_planned);
    if (as_json) {
        return print_json(document);
    }
    TAP_CHECK_ALLOC(document);
    print_ports("Inputs", work->model, tap_model_input);
    print_ports("Outputs", work->model, tap_model_output);
    print_compilation(work->model);
    print_counts("Ops", json_object_get(document, "ops"));
    if (is_planned) {
        const tap_session_info *info = tap_session_describe(work->session);
        printf("Target: %s\nStages: %zu\n", target_text(info).chars, info->stages);
        print_counts("Nodes", json_object_get(document, "backends"));
        print_nodes(work);
        print_compiled_tensors(work->model);
    }
    json_decref(document);
    return NULL;
}

// What the file declares is shown even if it cannot be planned.
static tap_status inspect(job *work, const arguments *given) {
    TAP_TRY(open_job(given->operands[0], given, work));
    TAP_TRY(tap_session_create(work->model, &work->settings.options, &work->session));
    const tap_sample_source source = source_for(work, given);
    const bool guesses =
        !source.item_count && !source.input_list && !source.shapes && has_open_shapes(work->model);
    tap_status failure = read_sample(work, (size_t)given->data_set);
    TAP_TRY(guesses ? NULL : failure);
    failure = failure ? failure : prepare(work);
    print_notice(work);
    tap_status status = show(work, !failure, given->json);
    if (!status && guesses && tap_status_code(failure) == TAP_INVALID) {
        fflush(stdout);
        say(stderr,
            "tensortap: to see where each node runs, give the open sizes with --shape, or inputs "
            "with -i; with each at 1, %s\n",
            tap_status_message(failure));
    } else if (!status) {
        return failure;
    }
    tap_status_free(failure);
    return status;
}

tap_status command_inspect(const arguments *given, exit_status *result) {
    *result = EXIT_FINE;
    job work = {0};
    tap_status status = inspect(&work, given);
    close_job(&work);
    return status;
}
