#include "quantizer/search.h"

#include "quantizer/sensitivity.h"
#include "quantizer/weights/fitting.h"
#include "quantizer/widths.h"

// Noise that only the page shows needs fewer samples than noise that decides.
enum { DECIDING_SAMPLES = 8, SHOWN_SAMPLES = 2, BISECTIONS = 7 };

// The file's own figure differs a little from the simulation's.
#define MARGIN_DB 0.25
// A fit to narrow activations suits the samples more closely, and other data less well. It must
// gain more than chance gives on a few held-out samples.
#define LEAST_REFIT_GAIN_DB 1

static tap_status keep_if_better(const tap_quantizer *q, const tap_layer_codes *weights,
                                 double least_gain_db, tap_solution *best) {
    tap_solution tried = {weights};
    TAP_TRY(tap_judge_weights(q, weights, true, &tried.score));
    if (!best->weights || tried.score.snr_db > best->score.snr_db + least_gain_db) {
        *best = tried;
    }
    return NULL;
}

static tap_status try_fitting(tap_quantizer *q, double least_gain_db, tap_solution *best) {
    tap_layer_codes *weights = NULL;
    TAP_TRY(tap_fit_weights(q, &weights));
    return keep_if_better(q, weights, least_gain_db, best);
}

// `*share` is known to reach the target.
static tap_status bisect(tap_quantizer *q, tap_simulation *s, double *share, tap_score *score) {
    TAP_TRY(tap_simulation_open(s));
    double failing = 0;
    for (int i = 0; i <= BISECTIONS && *share > 0; i++) {
        const double tried = i ? (failing + *share) / 2 : 0;
        tap_score own;
        TAP_TRY(tap_choose_widths(q, tried));
        TAP_TRY(tap_judge(s, &own));
        if (own.snr_db >= q->how.target_snr_db + MARGIN_DB) {
            *share = tried;
            *score = own;
        } else {
            failing = tried;
        }
    }
    return tap_choose_widths(q, *share);
}

static tap_status narrow_to_target(tap_quantizer *q, double *share, tap_solution *best) {
    tap_simulation s = {q, best->weights, true};
    tap_announce(q, "looking for the narrowest widths that reach the target");
    tap_status status = bisect(q, &s, share, &best->score);
    tap_simulation_close(&s);
    return status;
}

// Weights that are fitted to wide activations suit any widths. Fitting them again to the chosen
// ones also makes up for some of their noise.
tap_status tap_search(tap_quantizer *q, tap_solution *best) {
    const tap_quantize_options *how = &q->how;
    tap_layer_codes *nearest = NULL;
    TAP_TRY(tap_measure_edges(q, how->activations ? SHOWN_SAMPLES : DECIDING_SAMPLES));
    TAP_TRY(tap_choose_widths(q, 1));
    TAP_TRY(tap_nearest_weights(q, &nearest));
    TAP_TRY(keep_if_better(q, nearest, 0, best));
    TAP_TRY(try_fitting(q, 0, best));
    if (how->activations == 16) {
        return NULL;
    }
    if (how->activations == 8 || how->max_wide > 0) {
        TAP_TRY(tap_choose_widths(q, how->max_wide));
        TAP_TRY(tap_judge_weights(q, best->weights, true, &best->score));
        TAP_TRY(keep_if_better(q, nearest, 0, best));
        return try_fitting(q, LEAST_REFIT_GAIN_DB, best);
    }
    double share = 1;
    if (best->score.snr_db < how->target_snr_db + MARGIN_DB) {
        return NULL;
    }
    TAP_TRY(narrow_to_target(q, &share, best));
    TAP_TRY(try_fitting(q, LEAST_REFIT_GAIN_DB, best));
    return narrow_to_target(q, &share, best);
}
