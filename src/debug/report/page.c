#include "debug/report/page.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "debug/report/charts.h"
#include "debug/report/files.h"
#include "debug/report/html.h"
#include "debug/report/json.h"
#include "debug/report/line_writer.h"
#include "os/stdio.h"

static void write_snr_cell(FILE *out, double snr_db) {
    if (isfinite(snr_db)) {
        fprintf(out, "<td>%.1f</td>", snr_db);
    } else {
        fprintf(out, "<td>%s%s</td>", snr_db < 0 ? "-" : "", tap_error_text(snr_db).chars);
    }
}

static void write_summary_line(void *out, const char *label, const char *text) {
    if (strcmp(label, "Verdict") == 0) {
        tap_html_element(out, "h1", text);
        fputs("<dl>", out);
    } else if (strcmp(label, "Next") == 0) {
        fputs("<dt>Next</dt><dd>", out);
        tap_html_element(out, "code", text);
        fputs("</dd>", out);
    } else {
        tap_html_fact(out, label, text);
    }
}

static void write_links(FILE *out, const tap_report *report) {
    fputs("<dt>Files</dt><dd>", out);
    if (tap_has_fix_file(report)) {
        fputs("<a href='" TAP_FIX_FILE "'>" TAP_FIX_FILE "</a>, ", out);
    }
    if (report->reproducer_count) {
        fputs("<a href='" TAP_REPORT_REPRODUCER "/" TAP_REPRODUCER_README "'>a small case that "
              "fails</a>, ",
              out);
    }
    fputs("<a href='" TAP_REPORT_JSON "'>" TAP_REPORT_JSON "</a></dd>", out);
}

static void write_depth(FILE *out, const tap_report *report) {
    fputs("<h2>Error against depth</h2>"
          "<p>Own error is what a layer adds, given the target's inputs to it. Far above the "
          "expected error, it is more than rounding. Each is an L2 norm, relative to the right "
          "values.</p><p class='key'>"
          "<b class='own'>●</b>own<b class='expected'>●</b>expected"
          "<b class='accumulated'>━</b>accumulated"
          "<b class='rounded'>╍</b>accumulated by rounding alone<b class='mark'>○</b>culprit</p>",
          out);
    tap_draw_depth(out, report);
}

static tap_text encoding_text(const tap_storage *storage) {
    tap_text text;
    const char *dtype = tap_dtype_name(storage->dtype);
    const char *layout = storage->layout == TAP_LAYOUT_CHANNELS_LAST ? ", channels last" : "";
    if (storage->scale != 0) {
        snprintf(text.chars, sizeof text.chars, "%s, scale %g, zero point %d%s", dtype,
                 (double)storage->scale, (int)storage->zero_point, layout);
    } else {
        snprintf(text.chars, sizeof text.chars, "%s%s", dtype, layout);
    }
    return text;
}

static void write_layer_facts(FILE *out, const tap_layer_error *layer) {
    fputs("<dt>Tensor</dt><dd>", out);
    tap_html_text(out, layer->tensor);
    fprintf(out, ", %s</dd>", tap_shape_text(&layer->shape).chars);
    tap_html_fact(out, "Encoding", encoding_text(&layer->storage).chars);
    if (layer->layer.lowering) {
        tap_html_fact(out, "QNN ops", layer->layer.lowering);
    }
    fputs("<dt>Own error</dt><dd>", out);
    fputs(isinf(layer->own) ? "some results are not finite" : tap_error_text(layer->own).chars,
          out);
    if (isinf(layer->expected)) {
        fprintf(out, "; the right results do not fit in %s", tap_dtype_name(layer->storage.dtype));
    } else if (isfinite(layer->expected)) {
        fprintf(out, ", where rounding gives %s", tap_error_text(layer->expected).chars);
    }
    if (isfinite(layer->own_steps)) {
        fprintf(out, "; %.2f steps RMS, where rounding gives 0.29", layer->own_steps);
    }
    fputs("</dd>", out);
}

static void write_profile(FILE *out, const char *axis, const tap_error_profile *profile) {
    fprintf(out, "<figure><figcaption>Largest error by %s; worst at %zu</figcaption>", axis,
            profile->worst);
    tap_draw_profile(out, profile);
    fputs("</figure>", out);
}

static void write_portrait(FILE *out, const tap_portrait *portrait) {
    fputs("<div class='figures'><figure><figcaption>Values, counted on a log scale: "
          "<b class='own'>━</b> actual <b class='expected'>■</b> right</figcaption>",
          out);
    tap_draw_histograms(out, portrait);
    fputs("</figure>", out);
    write_profile(out, "channel", &portrait->by_channel);
    write_profile(out, "position", &portrait->by_position);
    fputs("</div>", out);
}

static void write_culprit(FILE *out, const tap_report *report, const tap_culprit *culprit) {
    const tap_portrait *portrait = culprit->portrait;
    fputs("<section><h2>Culprit: ", out);
    tap_html_text(out, culprit->node->name);
    fputs("</h2><dl>", out);
    tap_html_fact(out, "Op", culprit->node->op);
    if (culprit->node->module) {
        tap_html_fact(out, "Module", culprit->node->module);
    }
    for (size_t i = 0; i < culprit->with_count; i++) {
        tap_html_fact(out, i ? "" : "With", culprit->with[i]->name);
    }
    tap_html_fact(out, "Kind", tap_fault_kind_name(culprit->kind));
    tap_html_fact(out, "Evidence", culprit->evidence);
    for (size_t i = 0; i < report->layer_count; i++) {
        if (strcmp(report->layers[i].tensor, culprit->tensor) == 0) {
            write_layer_facts(out, &report->layers[i]);
            break;
        }
    }
    if (portrait) {
        fprintf(
            out,
            "<dt>Best fit</dt><dd>a gain of %.4g and a shift of %.3g</dd>"
            "<dt>Outliers</dt><dd>%.1f%% of the values are clipped, and %zu are not finite</dd>",
            portrait->gain, portrait->shift, 100 * portrait->clipped_share, portrait->not_finite);
    }
    fputs("</dl>", out);
    if (portrait) {
        write_portrait(out, portrait);
    }
    fputs("</section>\n", out);
}

static void write_quantization(FILE *out, const tap_quantization_report *quantization) {
    static const tap_html_column columns[] = {
        {"Tensor", 38}, {"Node", 38}, {"Role", 12}, {"SNR, dB", 12, true}};
    fputs("<h2>What each quantised tensor costs</h2><p>The outputs' SNR against the float model, "
          "if only that tensor were quantised. The most harmful is first.</p>",
          out);
    tap_html_open_table(out, "quantization", columns, TAP_COUNT_OF(columns));
    for (size_t i = 0; i < quantization->tensor_count; i++) {
        const tap_quantized_tensor *tensor = &quantization->tensors[i];
        fputs("<tr>", out);
        tap_html_element(out, "td", tensor->name);
        tap_html_element(out, "td", tensor->node ? tensor->node->name : NULL);
        tap_html_element(out, "td", tensor->is_weight ? "weight" : "activation");
        write_snr_cell(out, tensor->snr_db);
        fputs("</tr>\n", out);
    }
    tap_html_close_table(out);
}

static void write_layer_row(FILE *out, const tap_report *report, size_t index) {
    const tap_layer_error *layer = &report->layers[index];
    const char *style = layer->is_anomalous ? " class='anomalous'" : "";
    fprintf(out, "<tr%s><td>%zu</td>", tap_shows_fault(report, layer) ? " class='culprit'" : style,
            index + 1);
    const char *const texts[] = {layer->layer.name, layer->tensor, layer->layer.op,
                                 layer->layer.backend, tap_dtype_name(layer->storage.dtype)};
    for (size_t i = 0; i < TAP_COUNT_OF(texts); i++) {
        tap_html_element(out, "td", texts[i]);
    }
    fprintf(out, "<td>%s</td><td>%s</td><td>%s</td>", tap_error_text(layer->own).chars,
            tap_error_text(layer->expected).chars, tap_error_text(layer->accumulated).chars);
    write_snr_cell(out, layer->snr_db);
    fputs("</tr>\n", out);
}

static void write_layers(FILE *out, const tap_report *report) {
    static const tap_html_column columns[] = {
        {"#", 5, true},       {"Node", 17},          {"Tensor", 15},
        {"Op", 11},           {"Backend", 8},        {"Type", 7},
        {"Own", 8, true},     {"Expected", 9, true}, {"Accumulated", 12, true},
        {"SNR, dB", 8, true},
    };
    fputs("<h2>Layers</h2><p>Click a heading to sort. Culprits are red; other layers with more "
          "error than their number format explains are amber.</p>"
          "<input type='search' placeholder='Filter by name or op' aria-label='Filter'>",
          out);
    tap_html_open_table(out, "layers", columns, TAP_COUNT_OF(columns));
    for (size_t i = 0; i < report->layer_count; i++) {
        write_layer_row(out, report, i);
    }
    tap_html_close_table(out);
}

static tap_status write_page(FILE *out, const tap_report *report, const char *folder) {
    const char *verdict = tap_verdict_name(report->verdict);
    tap_html_open_page(out, verdict, verdict);
    TAP_TRY(tap_report_describe(report, NULL, write_summary_line, out));
    if (folder) {
        tap_line_writer next = {report, write_summary_line, out};
        write_links(out, report);
        if (tap_has_fix_file(report)) {
            tap_tell_use_of_fix(&next, folder);
        }
        TAP_CHECK_ALLOC(!next.has_failed);
    }
    fputs("</dl></header>\n", out);
    if (report->layer_count) {
        write_depth(out, report);
    }
    for (size_t i = 0; i < report->culprit_count; i++) {
        write_culprit(out, report, &report->culprits[i]);
    }
    if (report->quantization) {
        write_quantization(out, report->quantization);
    }
    if (report->layer_count) {
        write_layers(out, report);
    }
    tap_html_close_page(out);
    return NULL;
}

tap_status tap_report_page(const tap_report *report, const char *folder, char **text) {
    size_t size = 0;
    *text = NULL;
    FILE *out = tap_open_text_stream(text, &size);
    TAP_CHECK_ALLOC(out);
    tap_status status = write_page(out, report, folder);
    if (!tap_close_text_stream(out) && !status) {
        status = tap_out_of_memory();
    }
    if (status) {
        free(*text);
        *text = NULL;
    }
    return status;
}

tap_status tap_report_html(const tap_report *report, char **text) {
    return tap_report_page(report, NULL, text);
}
