#include "job.h"

#include <stdlib.h>
#include <string.h>

#include "base/model_file.h"
#include "os/file.h"
#include "os/string.h"
#include "print.h"

tap_status load_model(const char *operand, job *work) {
    work->operand = operand;
    tap_find_model_file(operand, work->model_path);
    return tap_model_load(work->model_path, &work->model);
}

tap_status load_with_settings(const char *operand, const arguments *given, job *work) {
    work->given = given;
    TAP_TRY(load_model(operand, work));
    return read_settings(work->model, given, &work->settings);
}

tap_sample_source source_for(const job *work, const arguments *given) {
    tap_sample_source source = given->source;
    source.defaults = (tap_feeds){work->settings.defaults, work->settings.default_count};
    if (tap_is_folder(work->operand) && !source.item_count && !source.input_list &&
        !source.shapes) {
        source.items = &work->operand;
        source.item_count = 1;
    }
    return source;
}

tap_status open_job(const char *operand, const arguments *given, job *work) {
    TAP_TRY(load_with_settings(operand, given, work));
    const tap_sample_source source = source_for(work, given);
    return tap_samples_create(work->model, &source, &work->samples);
}

void close_job(job *work) {
    free(work->notice);
    tap_session_free(work->session);
    tap_samples_free(work->samples);
    free_settings(&work->settings);
    tap_model_free(work->model);
}

tap_status check_dump_flags(const arguments *given) {
    if ((given->dump_folder || given->dump_filter) && !given->dumps) {
        return tap_fail(TAP_INVALID,
                        "--dump-%s has no effect alone; add --dump-intermediate-outputs",
                        given->dump_folder ? "dir" : "filter");
    }
    return NULL;
}

tap_status read_sample(job *work, size_t index) {
    TAP_TRY(tap_samples_read(work->samples, index, &work->sample));
    if (work->sample->is_random) {
        say(stderr, "tensortap: no inputs were given, so they are seeded random data\n");
    }
    const char *notice = work->sample->notice;
    if (notice && (!work->notice || strcmp(notice, work->notice) != 0)) {
        say(stderr, "tensortap: %s\n", notice);
        free(work->notice);
        work->notice = tap_format("%s", notice);
    }
    return NULL;
}

static tap_status run_carrying(job *work) {
    const settings *s = &work->settings;
    const size_t count = work->sample->feed_count;
    tap_feed *feeds = calloc(count + 1, sizeof *feeds);
    TAP_CHECK_ALLOC(feeds);
    for (size_t i = 0; i < count; i++) {
        feeds[i] = work->sample->feeds[i];
        for (const carry *c = s->carries; c < s->carries + s->carry_count; c++) {
            feeds[i].tensor =
                c->state && strcmp(c->input, feeds[i].name) == 0 ? c->state : feeds[i].tensor;
        }
    }
    tap_status status = tap_session_run(work->session, feeds, count);
    free(feeds);
    for (carry *c = s->carries; !status && c < s->carries + s->carry_count; c++) {
        tap_tensor_free(c->state);
        c->state = NULL;
        status = tap_tensor_create_plain(tap_session_output(work->session, c->output), &c->state);
    }
    return status;
}

tap_status run_sample(job *work) {
    tap_status status =
        work->settings.carry_count
            ? run_carrying(work)
            : tap_session_run(work->session, work->sample->feeds, work->sample->feed_count);
    if (!status || tap_samples_count(work->samples) == 1) {
        return status;
    }
    tap_status named = tap_fail(tap_status_code(status), "%s: %s", work->sample->label,
                                tap_status_message(status));
    tap_status_free(status);
    return named;
}

void count_fallback(fallbacks *all, const tap_source *node, tap_placement placed,
                    const char *mend) {
    if (!placed.is_fallback && !mend) {
        return;
    }
    // What the self-check found is the greater news.
    if (!all->count++ || (mend && !all->is_mend)) {
        *all = (fallbacks){all->count, node->name, mend ? mend : placed.reason, mend != NULL};
    }
}

void warn_of(const fallbacks *all, bool is_past) {
    if (all->count) {
        say(stderr,
            "tensortap: %zu node%s %s on the CPU instead: '%s' %s because %s ('tensortap "
            "inspect' lists them)\n",
            all->count, all->count == 1 ? "" : "s", is_past ? "ran" : "will run", all->node,
            is_past ? "did" : "will", all->reason);
    }
}

void print_notice(const job *work) {
    const char *notice = tap_session_last_call(work->session)->notice;
    if (notice) {
        say(stderr, "tensortap: %s\n", notice);
    }
}

void warn_of_fallback(const job *work) {
    print_notice(work);
    fallbacks all = {0};
    for (size_t i = 0; i < tap_model_node_count(work->model); i++) {
        count_fallback(&all, tap_model_node(work->model, i),
                       tap_session_placement(work->session, i), tap_session_mend(work->session, i));
    }
    warn_of(&all, true);
    warn_of_idle_flags(work->model, work->given, tap_session_describe(work->session)->backend);
}

json_t *json_checks(const job *work) {
    const tap_check_info *info = tap_session_checks(work->session);
    if (!info->is_on) {
        return json_null();
    }
    json_t *mended = json_array();
    for (size_t i = 0; i < tap_model_node_count(work->model); i++) {
        const char *reason = tap_session_mend(work->session, i);
        if (reason) {
            json_array_append_new(mended, json_pack("{s:o, s:o}", "node",
                                                    json_text(tap_model_node(work->model, i)->name),
                                                    "reason", json_text(reason)));
        }
    }
    return json_pack("{s:I, s:I, s:f, s:o}", "checks", (json_int_t)info->checks, "builds",
                     (json_int_t)info->builds, "ms", 1e3 * info->seconds, "mended", mended);
}
