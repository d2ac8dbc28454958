// Scaled dot-product attention: the core that every attention op describes its work to.

#ifndef TAP_OPS_ATTENTION_ATTEND_H
#define TAP_OPS_ATTENTION_ATTEND_H

#include "ops/attention/heads.h"

// The steps from a query and its keys to their weights, numbered as in ONNX's Attention.
typedef enum tap_score_stage {
    TAP_SCORES_SCALED,
    TAP_SCORES_CAPPED,
    TAP_SCORES_MASKED,
    TAP_SCORES_WEIGHTS,
} tap_score_stage;

// Where one member of the batch stands among its keys. A query past the last real key is padding,
// and sees what the last real one does.
typedef struct tap_sequence {
    int64_t start;  // the position of its first query; may be negative
    int64_t length; // how many keys are real, at most all
} tap_sequence;

typedef struct tap_attention {
    tap_heads query;
    tap_heads key; // neighbouring query heads share a head of keys and values
    tap_heads value;
    tap_heads output;
    double scale;   // NaN for the inverse root of the width
    double softcap; // 0 for none
    int64_t behind; // how far from its own position a query sees; negative for no limit
    int64_t ahead;
    int64_t start;                 // of every sequence, if `sequences` is NULL
    const tap_sequence *sequences; // optional
    // Optional, with a row for each query. Booleans say which keys are seen, and numbers are added
    // to the scores. Keys past a mask's width are hidden.
    tap_heads masks[2];
    const double *sinks; // optional: for each head, a score that takes weight but has no value
    tap_heads scores;    // optional: receives the scores as they are after `stage`
    tap_score_stage stage;
} tap_attention;

// Reads a node of ONNX's Attention: all but `sequences`, `scores` and the data of `output`.
TAP_MUST_USE tap_status tap_attention_describe(const tap_node *node, tap_attention *a);

// For shape rules. Refuses a query, key and value that do not fit together, and sets the sizes of
// the output.
TAP_MUST_USE tap_status tap_attention_fit(const tap_node *node, tap_attention *attention);
// Refuses past keys and values, in `input` and the next, unless both are left out or both are like
// the new ones but for their length. Sets `tokens` to that length.
TAP_MUST_USE tap_status tap_attention_past(const tap_node *node, size_t input,
                                           const tap_attention *attention, int64_t *tokens);
// Declares outputs 1 and 2 as keys and values of `tokens`.
void tap_declare_present(const tap_node *node, const tap_attention *attention, int64_t tokens);
// Reads an optional mask, whose axes before the last must broadcast to those of the query.
TAP_MUST_USE tap_status tap_attention_mask(const tap_node *node, size_t input,
                                           const tap_heads *query, tap_heads *mask);

// The FLOPs of an inferred node: every query meets every key and value, masked or not. `describe`
// must set `start` to the number of past keys.
double tap_attention_flops(const tap_node *node,
                           tap_status (*describe)(const tap_node *node, tap_attention *attention));

// Writes `past` and then `heads` to `present`, and points `heads` at the whole. `past` and
// `present` may be absent.
TAP_MUST_USE tap_status tap_append_heads(tap_heads past, tap_heads present, tap_heads *heads,
                                         tap_arena *scratch);
// The same for keys and values, with the past in `input` and the next, and the present in outputs
// 1 and 2.
TAP_MUST_USE tap_status tap_attention_append(const tap_node *node, size_t input,
                                             tap_attention *attention, tap_arena *scratch);
// Fills the output. A query that sees no key gives zeros.
TAP_MUST_USE tap_status tap_attend(const tap_attention *attention, tap_arena *scratch);

#endif
