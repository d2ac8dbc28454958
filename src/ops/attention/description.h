// Scaled dot-product attention, as every attention op describes its work to whatever runs it.

#ifndef TAP_OPS_ATTENTION_DESCRIPTION_H
#define TAP_OPS_ATTENTION_DESCRIPTION_H

#include "ops/attention/rotary.h"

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

// Of keys or of values. The present is the past up to each sequence's start, then the new tokens,
// then zeros. If both are the same memory, only the new tokens are written.
typedef struct tap_kv_cache {
    tap_heads past;    // optional
    tap_heads present; // optional; the tokens of a head are dense
} tap_kv_cache;

static inline bool tap_grows_in_place(const tap_kv_cache *cache) {
    return cache->past.view.data == cache->present.view.data &&
           cache->past.tokens == cache->present.tokens;
}

// The operands get their biases, are rotated and join their caches, in that order, and then attend.
// A query that sees no key gives zeros, and a hidden key or value may hold anything.
typedef struct tap_attention {
    tap_heads query;
    tap_heads key; // neighbouring query heads share a head of keys and values
    tap_heads value;
    tap_heads output;
    tap_heads biases[3];    // optional: for the query, key and value
    tap_rotation rotation;  // of the query and key; zeroed for none
    tap_kv_cache caches[2]; // for the key and value
    int64_t total;          // how many keys there is room for, the past included
    double scale;           // NaN for the inverse root of the width
    double softcap;         // 0 for none
    int64_t behind;         // how far from its own position a query sees; negative for no limit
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

// The `detail` of an attention op.
typedef struct tap_attention_form {
    // Reads the attributes and inputs, but no data except that of the op's `shape_inputs`.
    tap_status (*describe)(const tap_node *node, tap_attention *a);
    // Optional. Adds what depends on the data: sequences, positions, sinks and a float32 mask.
    tap_status (*arrange)(const tap_node *node, tap_attention *a, tap_arena *scratch);
} tap_attention_form;

// ONNX Runtime's Attention without its weights and bias, whose places stay empty: input 0 is
// already projected. Only backends make these.
extern const tap_op tap_op_packed_attention;

// What MultiHeadAttention, or ONNX Runtime's Attention, adds to the score of a key that is padding.
double tap_padding_score(const tap_node *node);
// Whether a GroupQueryAttention's heads each have a sink, which is 0 unless an input gives it.
bool tap_has_sinks(const tap_node *node);

// The `describe` of ONNX's Attention.
TAP_MUST_USE tap_status tap_attention_describe(const tap_node *node, tap_attention *a);

// Describes an inferred node of any attention op, outputs included.
TAP_MUST_USE tap_status tap_attention_read(const tap_node *node, tap_attention *a);
// The same for a node that is about to run, with what depends on its data too.
TAP_MUST_USE tap_status tap_attention_arrange(const tap_node *node, tap_attention *a,
                                              tap_arena *scratch);
// The `flops` of an attention op: every query meets every key and value, masked or not.
double tap_attention_flops(const tap_node *node);

// For shape rules. Refuses a query, key and value that do not fit together, and sets the sizes of
// the output, and `total` as if there were no past.
TAP_MUST_USE tap_status tap_attention_fit(const tap_node *node, tap_attention *a);
// Reads past keys and values, in `input` and the next, and counts them in `start` and `total`.
// Refuses them unless both are left out or both are like the new ones but for their length.
TAP_MUST_USE tap_status tap_attention_past(const tap_node *node, size_t input, tap_attention *a);
// Declares outputs 1 and 2 as the present keys and values.
void tap_declare_present(const tap_node *node, const tap_attention *a);
// Reads an optional mask, whose axes before the last must broadcast to those of the query.
TAP_MUST_USE tap_status tap_attention_mask(const tap_node *node, size_t input,
                                           const tap_heads *query, tap_heads *mask);

// The keys from `first` up to `end`. It is empty unless `first` is the smaller.
typedef struct tap_key_range {
    int64_t first;
    int64_t end;
} tap_key_range;

// The keys that a query sees, unless an element of a mask hides them.
tap_key_range tap_visible_keys(const tap_attention *a, int64_t batch, int64_t token);
double tap_attention_scale(const tap_attention *a);

// Fills one head of a cache's present, which must exist, but for the new tokens. Returns the
// position of the first of those.
int64_t tap_carry_past(const tap_attention *a, const tap_kv_cache *cache, int64_t batch,
                       int64_t head);

#endif
