// The page's charts, as inline SVG. Its style sheet gives them their colours.

#ifndef TAP_DEBUG_REPORT_CHARTS_H
#define TAP_DEBUG_REPORT_CHARTS_H

#include <stdio.h>

#include "tensortap/tools.h"

// Whether a culprit's fault shows in this layer.
bool tap_shows_fault(const tap_report *report, const tap_layer_error *layer);

// Error against depth, on a log scale. Its size does not grow with the number of layers.
void tap_draw_depth(FILE *out, const tap_report *report);
void tap_draw_histograms(FILE *out, const tap_portrait *portrait);
void tap_draw_profile(FILE *out, const tap_error_profile *profile);

#endif
