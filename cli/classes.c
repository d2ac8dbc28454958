#include "classes.h"

#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"

// A tensor with more rows is a map or a sequence, and not the scores of a batch.
enum { MOST_ROWS = 256 };

// Along its last axis that is longer than 1; 0 if it is no tensor of scores.
static size_t class_count(const tap_tensor *tensor) {
    const tap_shape *shape = tap_tensor_shape(tensor);
    int axis = shape->rank - 1;
    while (axis >= 0 && shape->dims[axis] == 1) {
        axis--;
    }
    const size_t count = axis < 0 ? 0 : (size_t)shape->dims[axis];
    return count && tap_tensor_count(tensor) / count <= MOST_ROWS ? count : 0;
}

tap_status check_labels(const tap_model *model, const tap_session *session,
                        const tap_strings *labels) {
    size_t most = 0;
    for (size_t i = 0; i < tap_model_output_count(model); i++) {
        const size_t count = class_count(tap_session_output(session, i));
        if (labels ? count == labels->count : count > 0) {
            return NULL;
        }
        most = tap_max_size(most, count);
    }
    TAP_REQUIRE(most, "--top has no effect, since no output is up to %d rows of scores", MOST_ROWS);
    return tap_fail(TAP_INVALID,
                    "--labels has %zu lines, but the model has %zu classes; give one line for each",
                    labels ? labels->count : 0, most);
}

// The order is by score and then by number, so the next is the best that comes after the last.
static size_t next_best(const double *scores, size_t count, size_t last) {
    size_t best = SIZE_MAX;
    for (size_t i = 0; i < count; i++) {
        const bool follows =
            last == SIZE_MAX ? !isnan(scores[i])
                             : scores[i] < scores[last] || (scores[i] == scores[last] && i > last);
        best = follows && (best == SIZE_MAX || scores[i] > scores[best]) ? i : best;
    }
    return best;
}

tap_status rank_classes(const tap_tensor *tensor, size_t count, const tap_strings *labels,
                        json_t **rows) {
    const size_t classes = class_count(tensor);
    tap_tensor *wide = NULL;
    *rows = NULL;
    if (!classes) {
        return NULL;
    }
    TAP_TRY(tap_tensor_create(TAP_FLOAT64, tap_tensor_shape(tensor), &wide));
    tap_status status = tap_tensor_copy(tensor, wide);
    *rows = status ? NULL : json_array();
    for (size_t first = 0; *rows && first < tap_tensor_count(wide); first += classes) {
        const double *scores = (const double *)tap_tensor_data(wide) + first;
        json_t *row = json_array();
        for (size_t n = 0, at = SIZE_MAX;
             n < count && (at = next_best(scores, classes, at)) != SIZE_MAX; n++) {
            json_t *label = labels && labels->count == classes ? json_text(labels->at[at]) : NULL;
            json_array_append_new(row,
                                  json_pack("{s:I, s:o, s:o*}", "class", (json_int_t)at, "score",
                                            json_measure(scores[at]), "label", label));
        }
        json_array_append_new(*rows, row);
    }
    tap_tensor_free(wide);
    return status;
}

void print_classes(FILE *stream, const json_t *rows) {
    for (size_t r = 0; r < json_array_size(rows); r++) {
        const json_t *row = json_array_get(rows, r);
        if (json_array_size(rows) > 1) {
            fprintf(stream, "    row %zu:\n", r);
        }
        for (size_t i = 0; i < json_array_size(row); i++) {
            const json_t *entry = json_array_get(row, i);
            const char *label = json_string_value(json_object_get(entry, "label"));
            say(stream, "    %zu. class %lld%s%s: %.4g\n", i + 1,
                (long long)json_integer_value(json_object_get(entry, "class")), label ? ", " : "",
                label ? label : "", json_number_value(json_object_get(entry, "score")));
        }
    }
}
