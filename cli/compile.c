#include <stdlib.h>

#include "compiled.h"
#include "job.h"

typedef struct compiler {
    job work;
    tap_shape *shapes;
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
        return fail(TAP_INVALID,
                    "'%s' is not a count of shapes; write '2 1x8 2x8', or use --shape for each",
                    text);
    }
    if ((size_t)number != *count) {
        return fail(TAP_INVALID, "the count of shapes is %ld, but %zu follow it", number, *count);
    }
    return NULL;
}

static tap_status read_shapes(compiler *c, const arguments *given, tap_compile_options *how) {
    size_t trailing = 0;
    TRY(count_trailing_shapes(given, &trailing));
    const size_t input_count = tap_model_input_count(c->work.model);
    how->shape_count = given->shape_count + trailing;
    how->shapes = c->shapes = calloc(how->shape_count * input_count + 1, sizeof *c->shapes);
    CHECK_ALLOC(c->shapes);
    for (size_t i = 0; i < how->shape_count; i++) {
        const char *text =
            i < given->shape_count ? given->shapes[i] : given->operands[2 + i - given->shape_count];
        TRY(tap_parse_shapes(c->work.model, text, c->shapes + i * input_count));
    }
    return NULL;
}

static tap_status report(const compiler *c, const arguments *given) {
    const size_t late = tap_model_compilation(c->result)->late_count;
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
        return fail(TAP_INVALID, "'compile' needs -o FILE; see 'tensortap compile --help'");
    }
    TRY(check_dump_flags(given));
    tap_compile_options how = {sizeof how, .share_weights = given->shares_weights};
    if (given->dumps) {
        how.dump_filter = given->dump_filter ? given->dump_filter : "*";
    }
    TRY(load_model(given->operands[0], &c->work));
    TRY(read_shapes(c, given, &how));
    TRY(tap_model_compile(c->work.model, &given->options, &how, given->output));
    TRY(tap_model_load(given->output, &c->result));
    return report(c, given);
}

tap_status command_compile(const arguments *given, exit_status *result) {
    *result = EXIT_FINE;
    compiler c = {0};
    tap_status status = compile(&c, given);
    tap_model_free(c.result);
    free(c.shapes);
    close_job(&c.work);
    return status;
}
