#include "debug/replay/tokens.h"

#include <math.h>
#include <string.h>

// A token diverges past this many nats, or if a top token with this lead in its score is lost.
#define MOST_DIVERGENCE 1e-2
#define CLEAR_MARGIN 0.5
// A layer is off for a token past the bound, and past this many times what rounding alone gives.
#define ROUNDING_ALLOWANCE 4.0

// Exporters and llama.cpp name the scores so. A classifier's have no axis of tokens.
static bool holds_scores(const char *name, const tap_tensor *tensor) {
    return (strstr(name, "logits") || strcmp(name, "result_output") == 0) &&
           tap_dtype_is_float(tensor->dtype) && tensor->shape.rank >= 3 && tap_tensor_count(tensor);
}

typedef struct distribution {
    size_t top;
    double margin; // of the top score over the next
    double log_sum;
} distribution;

static distribution summarize(const double *scores, size_t count) {
    distribution d = {0};
    double second = -INFINITY;
    for (size_t i = 1; i < count; i++) {
        second = fmax(second, fmin(scores[i], scores[d.top]));
        d.top = scores[i] > scores[d.top] ? i : d.top;
    }
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        sum += exp(scores[i] - scores[d.top]);
    }
    return (distribution){d.top, scores[d.top] - second, scores[d.top] + log(sum)};
}

// Returns whether the token diverges.
static bool add_token(tap_decoder_report *report, const double *actual, const double *right,
                      size_t count) {
    const distribution given = summarize(actual, count);
    const distribution wanted = summarize(right, count);
    double divergence = 0;
    for (size_t i = 0; i < count; i++) {
        const double log_chance = right[i] - wanted.log_sum;
        const double chance = exp(log_chance);
        divergence += chance > 0 ? chance * (log_chance - actual[i] + given.log_sum) : 0;
    }
    divergence = isnan(divergence) ? INFINITY : fmax(divergence, 0);
    const double before = (double)report->token_count++;
    report->same_top_count += given.top == wanted.top;
    report->mean_divergence = (report->mean_divergence * before + divergence) / (before + 1);
    report->largest_divergence = fmax(report->largest_divergence, divergence);
    return divergence > MOST_DIVERGENCE ||
           (given.top != wanted.top && wanted.margin > CLEAR_MARGIN);
}

// Whether some leading axes count just the tokens, as those of activations do.
static bool has_rows(const tap_shape *shape, size_t rows) {
    bool has = false;
    for (int axis = 1; axis < shape->rank; axis++) {
        has |= tap_shape_span(shape, 0, axis) == rows;
    }
    return has;
}

static tap_tensor row_of(const tap_tensor *plain, size_t row, size_t rows) {
    const size_t count = tap_tensor_count(plain) / rows;
    tap_tensor one = tap_tensor_plain(plain->dtype, &(tap_shape){1, {(int64_t)count}});
    one.data = (char *)plain->data + tap_dtype_bytes(plain->dtype, row * count);
    return one;
}

static tap_status find_first_tensor(const tap_debug_context *context,
                                    const tap_sample_analysis *analysis, size_t row, size_t rows,
                                    tap_arena *scratch, const char **name) {
    for (size_t i = 0; i < analysis->outcome.taps.count && !*name; i++) {
        const tap_layer_metrics *layer = &analysis->layer_metrics[i];
        const tap_tensor *held = &layer->record->tensor;
        if (!layer->reference || !tap_dtype_is_float(held->dtype) || !tap_tensor_count(held) ||
            !has_rows(&held->shape, rows) ||
            !tap_shape_equal(&held->shape, &layer->reference->tensor.shape)) {
            continue;
        }
        tap_tensor actual;
        tap_tensor right;
        tap_arena_reset(scratch);
        TAP_TRY(tap_record_values(layer->record, scratch, &actual));
        TAP_TRY(tap_record_values(layer->reference, scratch, &right));
        actual = row_of(&actual, row, rows);
        right = row_of(&right, row, rows);
        tap_metrics metrics = {0};
        tap_metrics_add(&metrics, &actual, &right, true);
        tap_record_page_out(layer->record);
        tap_record_page_out(layer->reference);
        // Where rounding alone spoils a tensor, as an overflow does, it excuses nothing.
        const double rounding = ROUNDING_ALLOWANCE * tap_metrics_relative(&layer->rounded);
        if (tap_metrics_relative(&metrics) > fmax(context->bound, rounding < 1 ? rounding : 0)) {
            *name = layer->record->name;
        }
    }
    return *name ? tap_arena_keep(context->arena, name) : NULL;
}

static tap_status add_scores(tap_token_tally *tally, const tap_debug_context *context,
                             const tap_sample_analysis *analysis, const tap_record *const scores[2],
                             tap_arena *scratch) {
    const tap_shape *shape = &scores[1]->tensor.shape;
    const size_t count = (size_t)shape->dims[shape->rank - 1];
    const size_t rows = tap_shape_count(shape) / count;
    tap_tensor values[2];
    double *room = TAP_NEW(scratch, double, 2 * count);
    TAP_CHECK_ALLOC(room);
    TAP_TRY(tap_record_values(scores[0], scratch, &values[0]));
    TAP_TRY(tap_record_values(scores[1], scratch, &values[1]));
    tap_decoder_report *report = &tally->report;
    size_t first_row = SIZE_MAX;
    for (size_t row = 0; row < rows; row++) {
        tap_load_doubles(tap_tensor_run(&values[0], row * count), count, room);
        tap_load_doubles(tap_tensor_run(&values[1], row * count), count, room + count);
        if (add_token(report, room, room + count, count) && report->first_token == SIZE_MAX) {
            report->first_token = report->token_count - 1;
            report->first_sample = analysis->sample;
            first_row = row;
        }
    }
    return first_row == SIZE_MAX ? NULL
                                 : find_first_tensor(context, analysis, first_row, rows, scratch,
                                                     &tally->first_tensor);
}

tap_status tap_tally_tokens(tap_token_tally *tally, const tap_debug_context *context,
                            const tap_sample_analysis *analysis, const tap_trace *outputs) {
    for (size_t i = 0; i < tap_model_output_count(context->model); i++) {
        const char *name = tap_model_output(context->model, i)->name;
        const tap_record *const scores[] = {outputs->records[i],
                                            analysis->right.outputs.records[i]};
        if (holds_scores(name, &scores[1]->tensor) &&
            tap_shape_equal(&scores[0]->tensor.shape, &scores[1]->tensor.shape)) {
            if (!tally->report.output) {
                tally->report =
                    (tap_decoder_report){name, .first_token = SIZE_MAX, .first_sample = SIZE_MAX};
            }
            tap_arena scratch = {0};
            tap_status status = add_scores(tally, context, analysis, scores, &scratch);
            tap_arena_release(&scratch);
            return status;
        }
    }
    return NULL;
}
