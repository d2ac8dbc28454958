#include <stdlib.h>

#include "compiled.h"
#include "job.h"

typedef struct compiler {
    job work;
    tap_shape *shapes;
    tap_tensor **values;
    size_t value_count;
    tap_model *result;
} compiler;

// After the model there may be a count, and then that many shapes.
static tap_status count_trailing_shapes(const arguments *given, size_t *count) {
    *count = given->operand_count > 1 ? given->operand_count - 2 : 0;
    if (given->operand_count == 1) {
        return NULL;
    }
    const char *text = given->operands[1];
    char *end = NULL;
    const long number = strtol(text, &end, 10);
    if (end == text || *end || number < 1) {
        return tap_fail(TAP_INVALID,
                        "'%s' is not a count of shapes; write '2 1x8 2x8', or use --shape for each",
                        text);
    }
    if ((size_t)number != *count) {
        return tap_fail(TAP_INVALID, "the count of shapes is %ld, but %zu follow it", number,
                        *count);
    }
    return NULL;
}

static tap_status read_shapes(compiler *c, const arguments *given, tap_compile_options *how) {
    size_t trailing = 0;
    TAP_TRY(count_trailing_shapes(given, &trailing));
    const size_t input_count = tap_model_input_count(c->work.model);
    how->shape_count = given->shape_count + trailing;
    how->shapes = c->shapes = calloc(how->shape_count * input_count + 1, sizeof *c->shapes);
    TAP_CHECK_ALLOC(c->shapes);
    for (size_t i = 0; i < how->shape_count; i++) {
        const char *text =
            i < given->shape_count ? given->shapes[i] : given->operands[2 + i - given->shape_count];
        TAP_TRY(tap_parse_shapes(c->work.model, text, c->shapes + i * input_count));
    }
    return NULL;
}

static tap_status read_set(compiler *c, size_t set) {
    const size_t first = set * tap_model_input_count(c->work.model);
    TAP_TRY(tap_parse_shapes(c->work.model, NULL, c->shapes + first));
    TAP_TRY(read_sample(&c->work, set));
    for (size_t i = 0; i < c->work.sample->feed_count; i++) {
        const tap_feed *feed = &c->work.sample->feeds[i];
        size_t input = 0;
        TAP_TRY(tap_model_find_input(c->work.model, feed->name, &input));
        if (c->values[first + input]) {
            return tap_fail(TAP_INVALID, "input '%s' is given twice; give it once", feed->name);
        }
        c->shapes[first + input] = *tap_tensor_shape(feed->tensor);
        TAP_TRY(tap_tensor_create_plain(feed->tensor, &c->values[first + input]));
    }
    return NULL;
}

// Each sample gives a set of shapes, and the values of any input that decides others.
static tap_status read_samples(compiler *c, const arguments *given, tap_compile_options *how) {
    if (given->operand_count > 1 || given->shape_count > 1) {
        return tap_fail(TAP_INVALID, "give either samples or a list of shapes, not both");
    }
    TAP_TRY(tap_samples_create(c->work.model, &given->source, &c->work.samples));
    TAP_TRY(tap_samples_check_spared(c->work.samples, given->output));
    how->shape_count = tap_samples_count(c->work.samples);
    const size_t count = how->shape_count * tap_model_input_count(c->work.model);
    how->shapes = c->shapes = calloc(count + 1, sizeof *c->shapes);
    c->values = calloc(count + 1, sizeof *c->values);
    TAP_CHECK_ALLOC(c->shapes && c->values);
    c->value_count = count;
    how->values = (const tap_tensor *const *)c->values;
    for (size_t set = 0; set < how->shape_count; set++) {
        TAP_TRY(read_set(c, set));
    }
    return NULL;
}

static tap_status report(const compiler *c, const arguments *given) {
    const tap_compilation *file = tap_model_compilation(c->result);
    fallbacks moved = {0};
    for (size_t i = 0; i < tap_model_node_count(c->result); i++) {
        count_fallback(&moved, tap_model_node(c->result, i), file->placements[i], file->mends[i]);
    }
    warn_of(&moved, false);
    warn_of_idle_flags(c->work.model, given, "qnn");
    if (given->shares_weights && file->shape_count == 1) {
        say(stderr,
            "tensortap: --share-weights saved nothing, since the file has one set of shapes\n");
    }
    if (!file->checked_count && !file->is_fixed_point && !given->options.no_check &&
        !given->options.no_workarounds) {
        say(stderr, "tensortap: the file is not checked against the CPU, since there were no "
                    "samples to check it with; give real inputs with -i\n");
    }
    const size_t late = file->late_count;
    if (late) {
        say(stderr,
            "tensortap: %zu node%s cannot be built ahead, since only running the model tells the "
            "shapes there; the file keeps such nodes as they are, to be planned when it runs\n",
            late, late == 1 ? "" : "s");
    }
    if (given->json) {
        return print_json(json_pack("{s:o, s:o}", "file", json_text(given->output), "compiled",
                                    json_compilation(c->result)));
    }
    say(stdout, "Wrote %s\n", given->output);
    print_compilation(c->result);
    return NULL;
}

static tap_status compile(compiler *c, const arguments *given) {
    if (!given->output) {
        return tap_fail(TAP_INVALID, "'compile' needs -o FILE; see 'tensortap compile --help'");
    }
    if (given->overrides) {
        TAP_TRY(tap_check_spared(given->overrides, given->output));
    }
    TAP_TRY(check_dump_flags(given));
    tap_compile_options how = {sizeof how, .share_weights = given->shares_weights};
    if (given->dumps) {
        how.dump_filter = given->dump_filter ? given->dump_filter : "*";
    }
    TAP_TRY(load_with_settings(given->operands[0], given, &c->work));
    const bool has_samples = given->source.item_count || given->source.input_list;
    TAP_TRY(has_samples ? read_samples(c, given, &how) : read_shapes(c, given, &how));
    TAP_TRY(tap_model_compile(c->work.model, &c->work.settings.options, &how, given->output));
    TAP_TRY(tap_model_load(given->output, &c->result));
    return report(c, given);
}

tap_status command_compile(const arguments *given, exit_status *result) {
    *result = EXIT_FINE;
    compiler c = {0};
    tap_status status = compile(&c, given);
    tap_model_free(c.result);
    for (size_t i = 0; i < c.value_count; i++) {
        tap_tensor_free(c.values[i]);
    }
    free(c.values);
    free(c.shapes);
    close_job(&c.work);
    return status;
}
