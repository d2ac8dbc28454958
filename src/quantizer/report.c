#include "quantizer/report.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "debug/report/html.h"
#include "debug/report/line_writer.h"
#include "io/text.h"
#include "os/stdio.h"
#include "quantizer/snr.h"

static int by_harm(const void *a, const void *b) {
    const tap_tensor_cost *x = a;
    const tap_tensor_cost *y = b;
    return x->snr_db != y->snr_db ? (x->snr_db > y->snr_db) - (x->snr_db < y->snr_db)
                                  : strcmp(x->name, y->name);
}

tap_status tap_list_costs(const tap_scheme *scheme, tap_arena *arena, tap_quantize_report *report) {
    tap_tensor_cost *costs = TAP_NEW(arena, tap_tensor_cost, scheme->tensor_count);
    TAP_CHECK_ALLOC(costs);
    for (size_t i = 0; i < scheme->tensor_count; i++) {
        const tap_encoded *tensor = scheme->tensors[i];
        const tap_storage *stored = &tensor->encodings[tensor->is_stored_wide];
        costs[i] = (tap_tensor_cost){
            .name = tensor->value->name,
            .node = tensor->writer ? tensor->writer->name : NULL,
            .elements = tensor->elements,
            .bits = (int)tap_dtype_bits(stored->dtype),
            .is_ever_wide = tensor->is_ever_wide,
            .low = (double)stored->scale * -stored->zero_point,
            .high = stored->scale * (tap_dtype_highest(stored->dtype) - stored->zero_point),
            .snr_db = tap_noise_to_snr_db(tensor->noise),
        };
        TAP_TRY(tap_arena_keep(arena, &costs[i].name));
        TAP_TRY(tap_arena_keep(arena, &costs[i].node));
    }
    qsort(costs, scheme->tensor_count, sizeof *costs, by_harm);
    report->tensors = costs;
    report->tensor_count = scheme->tensor_count;
    return NULL;
}

static void describe_figures(tap_line_writer *n, const tap_quantize_report *report) {
    size_t wide = 0;
    for (size_t i = 0; i < report->tensor_count; i++) {
        wide += report->tensors[i].is_ever_wide;
    }
    tap_tell(n,
             "%.1f dB on %zu sample%s held out from the %zu fitted; %.1f dB from the weights alone",
             report->snr_db, report->held_out_samples, tap_plural(report->held_out_samples),
             report->fitted_samples, report->weights_snr_db);
    tap_end_line(n, "SNR");
    tap_tell(n, "%.1f%% of the activations' elements, in %zu of %zu tensors",
             100 * report->wide_share, wide, report->tensor_count);
    tap_end_line(n, "Wide");
    if (!isnan(report->emulator_snr_db)) {
        tap_tell(n, "%.1f dB for %s, where the CPU gives %.1f dB on the same samples",
                 report->emulator_snr_db, report->soc, report->cpu_snr_db);
    }
    tap_end_line(n, "Emulator");
}

tap_status tap_quantize_report_describe(const tap_quantize_report *report, tap_line_visitor *visit,
                                        void *user) {
    tap_line_writer n = {NULL, visit, user};
    tap_tell(&n, "%s", report->file);
    tap_end_line(&n, "Wrote");
    if (report->held_out_samples) {
        describe_figures(&n, report);
    }
    if (report->shortfall) {
        tap_tell(&n, "%s", report->shortfall);
        tap_end_line(&n, "Shortfall");
    }
    for (size_t i = 0; i < report->note_count; i++) {
        tap_tell(&n, "%s", report->notes[i]);
        tap_end_line(&n, "Note");
    }
    if (report->page) {
        tap_tell(&n, "%s", report->page);
        tap_end_line(&n, "Page");
    }
    TAP_CHECK_ALLOC(!n.has_failed);
    return NULL;
}

tap_status tap_quantize_report_json(const tap_quantize_report *r, char **text) {
    json_t *notes = json_array();
    json_t *tensors = json_array();
    for (size_t i = 0; i < r->note_count; i++) {
        json_array_append_new(notes, tap_json_text(r->notes[i]));
    }
    for (const tap_tensor_cost *t = r->tensors; t && t < r->tensors + r->tensor_count; t++) {
        json_array_append_new(tensors,
                              json_pack("{s:o, s:o, s:I, s:i, s:b, s:f, s:f, s:f}", "name",
                                        tap_json_text(t->name), "node", tap_json_text(t->node),
                                        "elements", (json_int_t)t->elements, "bits", t->bits,
                                        "is_ever_wide", t->is_ever_wide, "low", t->low, "high",
                                        t->high, "snr_db", t->snr_db));
    }
    return tap_format_json(
        json_pack("{s:o, s:o, s:o, s:I, s:I, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "shortfall",
                  tap_json_text(r->shortfall), "file", tap_json_text(r->file), "page",
                  tap_json_text(r->page), "fitted_samples", (json_int_t)r->fitted_samples,
                  "held_out_samples", (json_int_t)r->held_out_samples, "snr_db",
                  tap_json_real(r->snr_db), "weights_snr_db", tap_json_real(r->weights_snr_db),
                  "wide_share", tap_json_real(r->wide_share), "soc", tap_json_text(r->soc),
                  "emulator_snr_db", tap_json_real(r->emulator_snr_db), "cpu_snr_db",
                  tap_json_real(r->cpu_snr_db), "notes", notes, "tensors", tensors),
        text);
}

static void write_line(void *out, const char *label, const char *text) {
    if (strcmp(label, "Page") != 0) {
        tap_html_fact(out, label, text);
    }
}

static void write_costs(FILE *out, const tap_quantize_report *report) {
    static const tap_html_column columns[] = {
        {"Tensor", 27},     {"Node", 23},     {"Elements", 10, true}, {"Bits", 10},
        {"From", 10, true}, {"To", 10, true}, {"SNR, dB", 10, true},
    };
    fputs(
        "<h2>What each tensor costs</h2><p>The outputs' SNR if only that tensor were quantised, to "
        "8 bits. The most harmful is first. Those that were widened are in colour.</p>"
        "<input type='search' placeholder='Filter' aria-label='Filter'>",
        out);
    tap_html_open_table(out, "layers", columns, TAP_COUNT_OF(columns));
    for (size_t i = 0; i < report->tensor_count; i++) {
        const tap_tensor_cost *cost = &report->tensors[i];
        fputs(cost->is_ever_wide ? "<tr class='anomalous'>" : "<tr>", out);
        tap_html_element(out, "td", cost->name);
        tap_html_element(out, "td", cost->node);
        fprintf(out, "<td>%zu</td><td>%d%s</td><td>%.4g</td><td>%.4g</td><td>%.1f</td></tr>\n",
                cost->elements, cost->bits,
                cost->is_ever_wide && cost->bits == 8 ? ", read as 16" : "", cost->low, cost->high,
                cost->snr_db);
    }
    tap_html_close_table(out);
}

tap_status tap_quantize_page(const tap_quantize_report *report, char **text) {
    size_t size = 0;
    FILE *out = tap_open_text_stream(text, &size);
    TAP_CHECK_ALLOC(out);
    tap_html_open_page(out, "quantised", report->shortfall ? "faulty" : "healthy");
    fprintf(out, "<h1>Quantised%s</h1><dl>", report->shortfall ? ", with a shortfall" : "");
    tap_status status = tap_quantize_report_describe(report, write_line, out);
    fputs("</dl></header>\n", out);
    write_costs(out, report);
    tap_html_close_page(out);
    return tap_close_text_stream(out) || status ? status : tap_out_of_memory();
}
