// NegativeLogLikelihoodLoss, and SoftmaxCrossEntropyLoss, which takes a LogSoftmax first.

#include "ops/layers/loss.h"

#include "ops/layers/normalization.h"
#include "ops/rules.h"

enum { SCORES, LABELS, WEIGHTS };

static tap_status infer(const tap_node *node) {
    const tap_loss_params *params = node->params;
    const tap_tensor *scores = tap_input(node, SCORES);
    TAP_TRY(tap_require_rank(node, SCORES, 2, TAP_MAX_RANK));
    tap_shape samples = {1, {scores->shape.dims[0]}};
    for (int axis = 2; axis < scores->shape.rank; axis++) {
        samples.dims[samples.rank++] = scores->shape.dims[axis];
    }
    TAP_TRY(tap_require_dims(node, LABELS, samples));
    TAP_TRY(tap_require_whole(node, LABELS));
    TAP_TRY(tap_require_count(node, WEIGHTS, (size_t)scores->shape.dims[1]));
    tap_declare(node, 0, scores->dtype,
                params->reduction == TAP_LOSS_EACH ? &samples : &(tap_shape){0});
    tap_declare(node, 1, scores->dtype, &scores->shape);
    return NULL;
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    const tap_loss_params *params = node->params;
    const tap_tensor *weights = tap_optional_input(node, WEIGHTS);
    const tap_lanes lanes = tap_lanes_of(&tap_input(node, SCORES)->shape, 1, 2);
    double *scores = TAP_NEW(scratch, double, lanes.extent);
    TAP_CHECK_ALLOC(scores);
    double total = 0;
    double total_weight = 0;
    for (size_t sample = 0; sample < lanes.outer * lanes.inner; sample++) {
        tap_load_doubles(tap_lane(tap_input(node, SCORES), lanes, sample), lanes.extent, scores);
        if (node->op == &tap_op_softmax_cross_entropy_loss) {
            tap_log_softmax(scores, lanes.extent);
        }
        if (node->output_count > 1) {
            tap_store_doubles(tap_lane(tap_output(node, 1), lanes, sample), lanes.extent, scores);
        }
        const int64_t label = tap_int_at(tap_input(node, LABELS), sample);
        double loss = 0;
        if (label != params->ignore_index) {
            TAP_TRY(tap_require_below(node, LABELS, label, (int64_t)lanes.extent));
            const double weight = weights ? tap_real_at(weights, (size_t)label) : 1;
            loss = -scores[label] * weight;
            total += loss;
            total_weight += weight;
        }
        if (params->reduction == TAP_LOSS_EACH) {
            tap_set_real(tap_output(node, 0), sample, loss);
        }
    }
    if (params->reduction != TAP_LOSS_EACH) {
        tap_set_real(tap_output(node, 0), 0,
                     params->reduction == TAP_LOSS_SUM ? total : total / total_weight);
    }
    return NULL;
}

static const char *const reduction_names[] = {"mean", "sum", "none", NULL};

static const tap_field fields[] = {
    TAP_FIELD(tap_loss_params, ignore_index),
    TAP_CHOICE_FIELD(tap_loss_params, reduction, reduction_names),
    {0},
};

#define LOSS                                                                                       \
    .inputs = {2, 3}, .fields = fields, TAP_PARAMS(tap_loss_params, .ignore_index = INT64_MIN),    \
    .infer = infer, .evaluate = evaluate

const tap_op tap_op_negative_log_likelihood_loss = {
    .name = "NegativeLogLikelihoodLoss",
    LOSS,
};
const tap_op tap_op_softmax_cross_entropy_loss = {
    .name = "SoftmaxCrossEntropyLoss",
    .outputs = {1, 2},
    LOSS,
};
