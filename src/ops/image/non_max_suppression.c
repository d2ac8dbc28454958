// Overlaps are worked out in float32, the op's only type, so that one which is exactly at the
// threshold there is not pushed past it.

#include <math.h>
#include <stdlib.h>

#include "ops/rules.h"

enum { BOXES, SCORES, MOST_PER_CLASS, IOU_THRESHOLD, SCORE_THRESHOLD };

typedef struct suppression_params {
    int64_t center_point_box;
} suppression_params;

typedef struct box {
    float low[2];
    float high[2];
} box;

typedef struct candidate {
    double score;
    size_t index;
} candidate;

// Room for one class of one image at a time.
typedef struct selector {
    size_t count; // of boxes
    box *boxes;
    double *scores;
    candidate *candidates;
} selector;

// An empty tensor counts as absent.
static double setting(const tap_node *node, size_t input, double absent) {
    const tap_tensor *tensor = tap_optional_input(node, input);
    return tensor && tap_tensor_count(tensor) ? tap_real_at(tensor, 0) : absent;
}

static box read_box(const tap_node *node, size_t index) {
    const suppression_params *params = node->params;
    double values[4];
    tap_load_doubles(tap_tensor_run(tap_input(node, BOXES), 4 * index), 4, values);
    box b;
    for (size_t axis = 0; axis < 2; axis++) {
        const float first = (float)values[axis];
        const float second = (float)values[2 + axis];
        b.low[axis] = params->center_point_box ? first - second / 2 : fminf(first, second);
        b.high[axis] = params->center_point_box ? first + second / 2 : fmaxf(first, second);
    }
    return b;
}

static float area(const box *b) {
    return (b->high[0] - b->low[0]) * (b->high[1] - b->low[1]);
}

static bool overlaps(const box *a, const box *b, float threshold) {
    box shared;
    for (size_t axis = 0; axis < 2; axis++) {
        shared.low[axis] = a->low[axis] > b->low[axis] ? a->low[axis] : b->low[axis];
        shared.high[axis] = a->high[axis] < b->high[axis] ? a->high[axis] : b->high[axis];
        if (shared.high[axis] <= shared.low[axis]) {
            return false;
        }
    }
    return area(&shared) / (area(a) + area(b) - area(&shared)) > threshold;
}

static int best_first(const void *left, const void *right) {
    const candidate *a = left;
    const candidate *b = right;
    if (a->score != b->score) {
        return a->score > b->score ? -1 : 1;
    }
    return (a->index > b->index) - (a->index < b->index);
}

// Leaves the boxes that are kept at the front of the candidates, and returns how many they are.
static size_t select_in_class(const tap_node *node, const selector *s) {
    const double most = setting(node, MOST_PER_CLASS, 0);
    const float overlap = (float)setting(node, IOU_THRESHOLD, 0);
    const double least_score = setting(node, SCORE_THRESHOLD, NAN);
    size_t count = 0;
    for (size_t i = 0; i < s->count; i++) {
        if (isnan(least_score) || s->scores[i] > least_score) {
            s->candidates[count++] = (candidate){isnan(s->scores[i]) ? -INFINITY : s->scores[i], i};
        }
    }
    qsort(s->candidates, count, sizeof *s->candidates, best_first);
    size_t kept = 0;
    for (size_t i = 0; i < count && (double)kept < most; i++) {
        const box *next = &s->boxes[s->candidates[i].index];
        size_t rival = 0;
        while (rival < kept && !overlaps(next, &s->boxes[s->candidates[rival].index], overlap)) {
            rival++;
        }
        if (rival == kept) {
            s->candidates[kept++] = s->candidates[i];
        }
    }
    return kept;
}

// Counts the boxes that are kept and, unless `output` is NULL, lists them there.
static tap_status select_all(const tap_node *node, tap_arena *scratch, const tap_tensor *output,
                             size_t *total) {
    const tap_tensor *scores = tap_input(node, SCORES);
    *total = 0;
    if (!tap_tensor_count(scores)) {
        return NULL;
    }
    const size_t count = (size_t)scores->shape.dims[2];
    const selector s = {count, TAP_NEW(scratch, box, count), TAP_NEW(scratch, double, count),
                        TAP_NEW(scratch, candidate, count)};
    TAP_CHECK_ALLOC(s.boxes && s.scores && s.candidates);
    tap_run next_scores = tap_tensor_run(scores, 0);
    for (int64_t image = 0; image < scores->shape.dims[0]; image++) {
        for (size_t i = 0; i < count; i++) {
            s.boxes[i] = read_box(node, (size_t)image * count + i);
        }
        for (int64_t label = 0; label < scores->shape.dims[1]; label++) {
            tap_load_doubles(next_scores, count, s.scores);
            next_scores = tap_run_advance(next_scores, count);
            const size_t kept = select_in_class(node, &s);
            for (size_t i = 0; output && i < kept; i++) {
                const int64_t row[] = {image, label, (int64_t)s.candidates[i].index};
                tap_store_ints(tap_tensor_run(output, 3 * (*total + i)), 3, row);
            }
            *total += kept;
        }
    }
    return NULL;
}

static tap_status infer(const tap_node *node) {
    TAP_TRY(tap_require_rank(node, SCORES, 3, 3));
    const tap_shape *scores = &tap_input(node, SCORES)->shape;
    const tap_shape *boxes = &tap_input(node, BOXES)->shape;
    const tap_shape needed = {3, {scores->dims[0], scores->dims[2], 4}};
    TAP_REQUIRE(tap_shape_equal(boxes, &needed), "'%s' has shape %s but needs %s to match '%s'",
                node->inputs[BOXES]->name, tap_shape_text(boxes).chars,
                tap_shape_text(&needed).chars, node->inputs[SCORES]->name);
    const double overlap = setting(node, IOU_THRESHOLD, 0);
    TAP_REQUIRE(overlap >= 0 && overlap <= 1, "'%s' is %g but must be from 0 to 1",
                node->inputs[IOU_THRESHOLD]->name, overlap);
    tap_arena scratch = {0};
    size_t total = 0;
    tap_status status = select_all(node, &scratch, NULL, &total);
    tap_arena_release(&scratch);
    tap_declare(node, 0, TAP_INT64, &(tap_shape){2, {(int64_t)total, 3}});
    return status;
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    size_t total = 0;
    return select_all(node, scratch, tap_output(node, 0), &total);
}

const tap_op tap_op_non_max_suppression = {
    .name = "NonMaxSuppression",
    .inputs = {2, 5},
    .flags = TAP_OP_DYNAMIC,
    .fields = (const tap_field[]){TAP_FIELD(suppression_params, center_point_box), {0}},
    TAP_PARAMS(suppression_params, 0),
    .infer = infer,
    .evaluate = evaluate,
};
