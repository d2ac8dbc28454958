// Coordinates are whole numbers, which print alike in every locale.

#include "debug/report/charts.h"

#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "debug/report/html.h"

enum { LEFT = 56, RIGHT = 16, TOP = 22, BOTTOM = 26 };
enum { MOST_COLUMNS = 460, MOST_DECADES = 10, MOST_LABELS = 3, LONGEST_LABEL = 40 };

// The plot's area, inside the margins.
typedef struct frame {
    FILE *out;
    int width;
    int height;
} frame;

static frame open_chart(FILE *out, int width, int height, const char *description) {
    fprintf(out, "<svg viewBox='0 0 %d %d' role='img' aria-label='%s'>", LEFT + width + RIGHT,
            TOP + height + BOTTOM, description);
    return (frame){out, width, height};
}

static int x_at(const frame *f, double share) {
    return LEFT + (int)lround(share * f->width);
}

// A value off the scale, infinity included, is drawn at its edge.
static int y_at(const frame *f, double share) {
    return TOP + f->height - (int)lround(fmin(fmax(share, 0), 1) * f->height);
}

static void draw_level(const frame *f, double share, const char *label) {
    const int y = y_at(f, share);
    fprintf(f->out, "<path class='grid' d='M%d %dh%d'/>", LEFT, y, f->width);
    fprintf(f->out, "<text x='%d' y='%d' text-anchor='end'>%s</text>", LEFT - 6, y + 4, label);
}

static tap_text number_text(double value, int digits) {
    tap_text text;
    snprintf(text.chars, sizeof text.chars, "%.*g", digits, value);
    return text;
}

static void label_ends(const frame *f, tap_text first, tap_text last) {
    const int y = TOP + f->height + 18;
    fprintf(f->out, "<text x='%d' y='%d'>%s</text>", LEFT, y, first.chars);
    fprintf(f->out, "<text x='%d' y='%d' text-anchor='end'>%s</text>", LEFT + f->width, y,
            last.chars);
}

// Error against depth ----------------------------------------------------------------------------

typedef struct depth_chart {
    frame frame;
    const tap_report *report;
    size_t columns; // each shows the worst of its layers
    int lowest;     // powers of ten
    int highest;
} depth_chart;

typedef enum figure { OWN, EXPECTED, ACCUMULATED, ROUNDED, FIGURE_COUNT } figure;

static double figure_of(const tap_layer_error *layer, figure which) {
    const double figures[] = {layer->own, layer->expected, layer->accumulated, layer->rounded};
    return figures[which];
}

bool tap_shows_fault(const tap_report *report, const tap_layer_error *layer) {
    for (size_t i = 0; i < report->culprit_count; i++) {
        if (strcmp(report->culprits[i].tensor, layer->tensor) == 0) {
            return true;
        }
    }
    return false;
}

static void choose_scale(depth_chart *chart) {
    double least = INFINITY;
    double most = 0;
    bool has_infinity = false;
    for (size_t i = 0; i < chart->report->layer_count; i++) {
        for (figure which = OWN; which < FIGURE_COUNT; which++) {
            const double error = figure_of(&chart->report->layers[i], which);
            has_infinity |= isinf(error) != 0;
            if (error > 0 && isfinite(error)) {
                least = fmin(least, error);
                most = fmax(most, error);
            }
        }
    }
    chart->highest = most > 0 ? (int)ceil(log10(most)) : 0;
    if (has_infinity) {
        chart->highest = (int)tap_max(chart->highest + 1, 1);
    }
    const int lowest = most > 0 ? (int)floor(log10(least)) : 0;
    chart->lowest =
        (int)tap_max(tap_min(lowest, chart->highest - 2), chart->highest - MOST_DECADES);
}

static int y_of_error(const depth_chart *chart, double error) {
    return y_at(&chart->frame, (log10(error) - chart->lowest) / (chart->highest - chart->lowest));
}

static int x_of_column(const depth_chart *chart, size_t column) {
    return x_at(&chart->frame, ((double)column + 0.5) / (double)chart->columns);
}

static size_t column_of(const depth_chart *chart, size_t layer) {
    return layer * chart->columns / chart->report->layer_count;
}

// A line through the columns or, with `as_dots`, a dot in each.
static void draw_series(const depth_chart *chart, figure which, const char *style, bool as_dots) {
    FILE *out = chart->frame.out;
    const size_t count = chart->report->layer_count;
    bool has_started = false;
    fprintf(out, "<path class='%s' d='", style);
    for (size_t column = 0, i = 0; column < chart->columns; column++) {
        double worst = NAN;
        for (; i < count && column_of(chart, i) == column; i++) {
            worst = fmax(worst, figure_of(&chart->report->layers[i], which));
        }
        if (!isnan(worst)) {
            const bool is_joined = has_started && !as_dots;
            fprintf(out, "%c%d %d%s", is_joined ? 'L' : 'M', x_of_column(chart, column),
                    y_of_error(chart, worst), is_joined ? "" : "h0");
            has_started = true;
        }
    }
    fputs("'/>", out);
}

static void mark_culprits(const depth_chart *chart) {
    FILE *out = chart->frame.out;
    for (size_t i = 0, marked = 0; i < chart->report->layer_count; i++) {
        const tap_layer_error *layer = &chart->report->layers[i];
        if (!tap_shows_fault(chart->report, layer)) {
            continue;
        }
        const int x = x_of_column(chart, column_of(chart, i));
        fprintf(out, "<g class='mark'><path d='M%d %dv%d'/><circle cx='%d' cy='%d' r='8'/>", x, TOP,
                chart->frame.height, x, y_of_error(chart, layer->own));
        tap_html_element(out, "title", layer->layer.name);
        if (marked < MOST_LABELS && strlen(layer->layer.name) <= LONGEST_LABEL) {
            const bool is_left = x < x_at(&chart->frame, 0.5);
            fprintf(out, "<text x='%d' y='%zu' text-anchor='%s'>", is_left ? x + 12 : x - 12,
                    TOP - 8 + 22 * marked++, is_left ? "start" : "end");
            tap_html_text(out, layer->layer.name);
            fputs("</text>", out);
        }
        fputs("</g>", out);
    }
}

void tap_draw_depth(FILE *out, const tap_report *report) {
    depth_chart chart = {open_chart(out, 2 * MOST_COLUMNS, 240, "Error against depth"), report,
                         tap_min_size(report->layer_count, MOST_COLUMNS)};
    choose_scale(&chart);
    for (int power = chart.lowest; power <= chart.highest; power++) {
        tap_text label;
        snprintf(label.chars, sizeof label.chars, "%s1e%d", power == chart.lowest ? "≤" : "",
                 power);
        draw_level(&chart.frame, (double)(power - chart.lowest) / (chart.highest - chart.lowest),
                   label.chars);
    }
    tap_text last;
    snprintf(last.chars, sizeof last.chars, "layer %zu", report->layer_count);
    label_ends(&chart.frame, (tap_text){"layer 1"}, last);
    const bool is_dense = chart.columns > MOST_COLUMNS / 4;
    draw_series(&chart, ROUNDED, "line rounded", false);
    draw_series(&chart, ACCUMULATED, "line accumulated", false);
    draw_series(&chart, EXPECTED, is_dense ? "dots small expected" : "dots expected", true);
    draw_series(&chart, OWN, is_dense ? "dots small own" : "dots own", true);
    mark_culprits(&chart);
    fputs("</svg>", out);
}

// A culprit's portrait ---------------------------------------------------------------------------

static frame open_small_chart(FILE *out, const char *description, tap_text top) {
    const frame f = open_chart(out, 5 * TAP_PORTRAIT_BINS, 120, description);
    draw_level(&f, 0, "0");
    draw_level(&f, 1, top.chars);
    return f;
}

// Each share is of the chart's height.
static void draw_bars(const frame *f, const double *shares, size_t count, const char *style) {
    fprintf(f->out, "<path class='%s' d='M%d %d", style, LEFT, y_at(f, 0));
    for (size_t i = 0; i < count; i++) {
        fprintf(f->out, "V%dH%d", y_at(f, shares[i]), x_at(f, (double)(i + 1) / (double)count));
    }
    fprintf(f->out, "V%d'/>", y_at(f, 0));
}

// The scale is logarithmic, since a fault often lies in a few outliers.
static void draw_counts(const frame *f, const size_t *counts, size_t most, const char *style) {
    double shares[TAP_PORTRAIT_BINS];
    for (size_t i = 0; i < TAP_PORTRAIT_BINS; i++) {
        shares[i] = log1p((double)counts[i]) / log1p((double)most);
    }
    draw_bars(f, shares, TAP_PORTRAIT_BINS, style);
}

void tap_draw_histograms(FILE *out, const tap_portrait *portrait) {
    size_t most = 1;
    for (size_t i = 0; i < TAP_PORTRAIT_BINS; i++) {
        most =
            tap_max_size(most, tap_max_size(portrait->actual_counts[i], portrait->right_counts[i]));
    }
    const frame f = open_small_chart(out, "Histograms", number_text((double)most, 7));
    draw_counts(&f, portrait->right_counts, most, "bars expected");
    draw_counts(&f, portrait->actual_counts, most, "line own");
    if (portrait->low <= portrait->high) {
        label_ends(&f, number_text(portrait->low, 4), number_text(portrait->high, 4));
    }
    fputs("</svg>", out);
}

void tap_draw_profile(FILE *out, const tap_error_profile *profile) {
    double most = 0;
    for (size_t i = 0; i < profile->count; i++) {
        most = isfinite(profile->errors[i]) ? fmax(most, profile->errors[i]) : most;
    }
    double shares[TAP_PORTRAIT_BINS];
    double unbounded[TAP_PORTRAIT_BINS];
    for (size_t i = 0; i < profile->count; i++) {
        unbounded[i] = isinf(profile->errors[i]) ? 1 : 0;
        shares[i] = most > 0 && !isinf(profile->errors[i]) ? profile->errors[i] / most : 0;
    }
    const frame f = open_small_chart(out, "Largest error", number_text(most, 2));
    draw_bars(&f, shares, profile->count, "bars own");
    draw_bars(&f, unbounded, profile->count, "bars unbounded");
    label_ends(&f, (tap_text){"0"}, number_text(fmax((double)profile->extent - 1, 0), 12));
    fputs("</svg>", out);
}
