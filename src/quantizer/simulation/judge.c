#include "quantizer/simulation/judge.h"

#include <math.h>
#include <stdlib.h>

#include "quantizer/snr.h"

static tap_status keep_answers(tap_quantizer *q, tap_simulation *s) {
    for (size_t sample = 0; sample < q->held_out.count; sample++) {
        TAP_TRY(tap_simulate(s, &q->held_out, sample));
        for (size_t i = 0; i < q->scheme.judged_count; i++) {
            TAP_TRY(tap_stash_add(&q->answers, &s->values[q->scheme.judged[i].value->id]));
        }
        tap_rest_sample(q, &q->held_out, sample);
    }
    return NULL;
}

tap_status tap_keep_answers(tap_quantizer *q) {
    return tap_with_exact_simulation(q, keep_answers);
}

static tap_status sum_snr(tap_simulation *s, double *sums) {
    const tap_quantizer *q = s->quantizer;
    const size_t count = q->scheme.judged_count;
    for (size_t sample = 0; sample < q->held_out.count; sample++) {
        TAP_TRY(tap_simulate(s, &q->held_out, sample));
        for (size_t i = 0; i < count; i++) {
            tap_tensor actual;
            double noise = 0;
            TAP_TRY(tap_read_judged(s, &q->scheme.judged[i], &actual));
            TAP_TRY(tap_relative_noise(&actual, &q->answers.tensors[sample * count + i], &noise));
            sums[i] += tap_noise_to_snr_db(noise);
        }
        tap_stash_rest(&q->answers, sample * count, count);
        tap_rest_sample(q, &q->held_out, sample);
    }
    return NULL;
}

tap_status tap_judge(tap_simulation *s, tap_score *score) {
    const tap_quantizer *q = s->quantizer;
    double *sums = calloc(q->scheme.judged_count, sizeof *sums);
    TAP_CHECK_ALLOC(sums);
    tap_status status = sum_snr(s, sums);
    *score = (tap_score){INFINITY};
    for (size_t i = 0; i < q->scheme.judged_count; i++) {
        const tap_score own = {sums[i] / (double)q->held_out.count,
                               q->scheme.judged[i].value->name};
        *score = own.snr_db < score->snr_db ? own : *score;
    }
    free(sums);
    return status;
}

tap_status tap_judge_weights(const tap_quantizer *q, const tap_layer_codes *weights, bool rounds,
                             tap_score *score) {
    tap_simulation s = {q, weights, rounds};
    tap_status status = tap_simulation_open(&s);
    status = status ? status : tap_judge(&s, score);
    tap_simulation_close(&s);
    return status;
}
