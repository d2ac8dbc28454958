// An evaluation, for people and for programs.

#include <math.h>

#include "debug/report/line_writer.h"
#include "io/text.h"

static json_t *output_item(const tap_output_score *score) {
    json_t *worst = json_array();
    for (const tap_sample_score *s = score->worst; s < score->worst + score->worst_count; s++) {
        json_array_append_new(worst,
                              json_pack("{s:I, s:o, s:f}", "index", (json_int_t)s->index, "name",
                                        tap_json_text(s->name), "snr_db", s->snr_db));
    }
    return json_pack(
        "{s:o, s:f, s:o, s:o, s:o, s:o, s:o}", "name", tap_json_text(score->name), "snr_db",
        score->snr_db, "top1_agreement", tap_json_real(score->top1_agreement), "top5_agreement",
        tap_json_real(score->top5_agreement), "accuracy", tap_json_real(score->accuracy),
        "original_accuracy", tap_json_real(score->original_accuracy), "worst", worst);
}

tap_status tap_evaluation_json(const tap_evaluation *evaluation, char **text) {
    json_t *outputs = json_array();
    for (size_t i = 0; i < evaluation->output_count; i++) {
        TAP_CHECK_ALLOC(json_array_append_new(outputs, output_item(&evaluation->outputs[i])) == 0);
    }
    return tap_format_json(json_pack("{s:s, s:I, s:I, s:o, s:o}", "backend",
                                     evaluation->target.backend, "sample_count",
                                     (json_int_t)evaluation->sample_count, "fallback_count",
                                     (json_int_t)evaluation->fallback_count, "fallback",
                                     tap_json_text(evaluation->fallback), "outputs", outputs),
                           text);
}

static void describe_output(tap_line_writer *n, const tap_output_score *score) {
    tap_tell(n, "'%s': SNR %.1f dB", score->name, score->snr_db);
    if (!isnan(score->top1_agreement)) {
        tap_tell(n, ", top-1 agreement %.1f%%, top-5 %.1f%%", 100 * score->top1_agreement,
                 100 * score->top5_agreement);
    }
    tap_end_line(n, "Output");
    if (!isnan(score->accuracy)) {
        tap_tell(n, "%.1f%%, and %.1f%% in the original", 100 * score->accuracy,
                 100 * score->original_accuracy);
    }
    tap_end_line(n, "Accuracy");
    for (size_t i = 0; i < score->worst_count; i++) {
        tap_tell(n, "%s%s (%.1f dB)", i ? ", " : "", score->worst[i].name, score->worst[i].snr_db);
    }
    tap_end_line(n, "Worst");
}

tap_status tap_evaluation_describe(const tap_evaluation *evaluation, tap_line_visitor *visit,
                                   void *user) {
    tap_line_writer n = {NULL, visit, user};
    const tap_session_info *target = &evaluation->target;
    tap_tell(&n, "%zu, on %s (%s)", evaluation->sample_count, target->backend,
             target->soc ? target->soc : target->isa);
    tap_end_line(&n, "Samples");
    if (evaluation->fallback) {
        tap_tell(&n, "%zu node%s ran on the CPU instead, such as %s", evaluation->fallback_count,
                 tap_plural(evaluation->fallback_count), evaluation->fallback);
    }
    tap_end_line(&n, "Fallback");
    for (size_t i = 0; i < evaluation->output_count; i++) {
        describe_output(&n, &evaluation->outputs[i]);
    }
    TAP_CHECK_ALLOC(!n.has_failed);
    return NULL;
}
