#include "plan/coverage.h"

#include "base/half.h"
#include "base/numbers.h"
#include "plan/facts/facts.h"

// A check is taken to cover this much beyond the range that it saw, so that similar inputs need no
// new check.
#define MARGIN 0.125

enum { PLUS_INFINITY = 1 << 0, MINUS_INFINITY = 1 << 1, NOT_A_NUMBER = 1 << 2, SATURATED = 1 << 3 };

static void raise_doubt(tap_watch *watch, tap_doubt doubt) {
    watch->doubt = doubt > watch->doubt ? doubt : watch->doubt;
}

// Zeros have the first bit, and each other bit spans a factor of 4.
static uint64_t bit_of_peak(tap_interval range) {
    const double peak = tap_interval_peak(range);
    return (uint64_t)1 << (peak > 0 ? tap_clamp((ilogb(peak) + 64) / 2, 1, 63) : 0);
}

static void cover(tap_watch *watch, tap_interval range, unsigned non_finite,
                  tap_coverage *coverage) {
    const bool is_new = coverage->epoch != watch->epoch + 1;
    if (is_new) {
        *coverage = (tap_coverage){watch->epoch + 1, TAP_NO_NUMBER};
    }
    if (!is_new && tap_interval_holds(coverage->range, range) &&
        (coverage->peaks & bit_of_peak(range)) && !(non_finite & ~coverage->non_finite)) {
        return;
    }
    raise_doubt(watch, TAP_DOUBT_UNCHECKED);
    if (range.low <= range.high) {
        // A bound of zero is not extended, since a change of sign can change a result greatly.
        const tap_interval wider = {range.low - MARGIN * fabs(range.low),
                                    range.high + MARGIN * fabs(range.high)};
        coverage->range = tap_interval_hull(coverage->range, wider);
        coverage->peaks |= bit_of_peak(wider) |
                           bit_of_peak((tap_interval){0, (1 - MARGIN) * tap_interval_peak(range)});
    }
    coverage->peaks |= bit_of_peak(range);
    coverage->non_finite |= non_finite;
}

static unsigned non_finite_in(const tap_contents *contents) {
    return (contents->has_plus_infinity ? PLUS_INFINITY : 0) |
           (contents->has_minus_infinity ? MINUS_INFINITY : 0) |
           (contents->has_nan ? NOT_A_NUMBER : 0);
}

static tap_status check_fit(tap_watch *watch, const tap_value *input,
                            const tap_contents *contents) {
    const tap_facts *facts = tap_facts_of(input);
    const bool is_half = input->tensor.storage.dtype == TAP_FLOAT16;
    if (contents->has_nan && is_half && !facts->is_only_moved) {
        raise_doubt(watch, TAP_DOUBT_NAN);
        return tap_fail(TAP_INVALID, "it holds a NaN, which the NPU would take for a number; "
                                     "replace that, or run on the CPU");
    }
    const tap_interval safe =
        input->tensor.storage.dtype == TAP_INT32
            ? tap_interval_common(facts->safe, (tap_interval){INT32_MIN, INT32_MAX})
            : facts->safe;
    const tap_interval finite = contents->finite;
    if (finite.low > finite.high || tap_interval_holds(safe, finite)) {
        return NULL;
    }
    raise_doubt(watch, TAP_DOUBT_UNFIT);
    const double value = finite.high > safe.high ? finite.high : finite.low;
    return tap_fail(TAP_INVALID,
                    "the value %.17g does not fit in %s; scale it down, or let the self-check move "
                    "its readers to the CPU: run the model itself, or compile it with this input",
                    value, is_half || fabs(value) < INT32_MAX / 2.0 ? "float16" : "int32");
}

tap_status tap_watch_input(tap_watch *watch, const tap_value *input, const tap_tensor *given,
                           tap_coverage *coverage) {
    // Quantising clips on purpose.
    if ((input->tensor.storage.scale != 0 || watch->admits_any_value) && !watch->is_checking) {
        return NULL;
    }
    const tap_contents contents = tap_contents_of(given);
    if (input->tensor.storage.scale == 0 && given->storage.scale == 0) {
        TAP_TRY(check_fit(watch, input, &contents));
    }
    if (watch->is_checking) {
        cover(watch, contents.finite, non_finite_in(&contents), coverage);
    }
    return NULL;
}

static uint64_t overflow_places(const tap_tensor *halves) {
    const uint16_t *bits = halves->data;
    uint64_t hash = 0;
    for (size_t i = 0, count = tap_tensor_bytes(halves) / sizeof *bits; i < count; i++) {
        const bool overflows = (bits[i] & 0x7C00) == 0x7C00 && bits[i] != 0xFC00;
        hash = overflows ? (hash + i + 1) * 0x9E3779B97F4A7C15U : hash;
    }
    return hash;
}

// On the NPU an overflow may also end as the largest finite number.
void tap_watch_output(tap_watch *watch, const tap_tensor *output, tap_coverage *coverage) {
    if (!watch->is_checking) {
        return;
    }
    const tap_contents contents =
        output->storage.dtype == TAP_FLOAT16 ? tap_contents_of(output) : (tap_contents){0};
    const bool is_saturated = tap_interval_peak(contents.finite) >= TAP_LARGEST_HALF;
    cover(watch, (tap_interval){0, 0}, non_finite_in(&contents) | (is_saturated ? SATURATED : 0),
          coverage);
    // A mask may move from run to run. Any other such value in a new place may be a new overflow.
    if (contents.has_nan || contents.has_plus_infinity) {
        const uint64_t places = overflow_places(output);
        raise_doubt(watch, places == coverage->places ? TAP_NO_DOUBT : TAP_DOUBT_UNCHECKED);
        coverage->places = places;
    }
}
