// A graph on its way to a tap_builder. Equal work is drafted once, and what no output needs is left
// out. A failure is remembered until draft_finish, and calls after it give a harmless term.

#ifndef TAP_GGML_DRAFT_H
#define TAP_GGML_DRAFT_H

#include "host.h"
#include "pool.h"

typedef struct draft draft;
typedef struct term term;

enum { MOST_INPUTS = 4, MOST_ATTRIBUTES = 4 };

// A node. Its lists end at the first empty place, and its strings are literals.
typedef struct recipe {
    const char *op;
    term *inputs[MOST_INPUTS];
    tap_attribute attributes[MOST_ATTRIBUTES];
    const char *domain;
} recipe;

// clang-format off
#define INT_ATTRIBUTE(name, number) {name, TAP_ATTRIBUTE_INT, {.integer = (number)}}
#define FLOAT_ATTRIBUTE(name, number) {name, TAP_ATTRIBUTE_FLOAT, {.real = (number)}}
#define STRING_ATTRIBUTE(name, text) {name, TAP_ATTRIBUTE_STRING, {.string = (text)}}
#define INTS_ATTRIBUTE(name, at, count) {name, TAP_ATTRIBUTE_INTS, {.ints = {at, (size_t)(count)}}}
// clang-format on

typedef enum term_kind {
    TERM_INPUT,
    TERM_LENT,
    TERM_CONSTANT,
    TERM_RESULT,
    TERM_SECOND_RESULT,
} term_kind;

// A tensor of the graph.
struct term {
    draft *draft;
    term_kind kind;
    tap_dtype dtype;
    tap_shape shape;
    const char *name; // once the draft is finished, if an output needs it; else NULL
    // The rest is the draft's own.
    recipe recipe;
    term *second;
    const void *data;
    const char *stem;
    const char *role;
    const void *key;
    size_t key_size;
    int64_t number;
    bool is_output;
    bool is_needed;
    term *previous;
    term *next;
};

// Starts zeroed, and must not move.
struct draft {
    pool pool;
    tap_status status;
    const char *subject; // the name of the ggml node that is being drafted
    // Once it is finished: bytes that are equal only for drafts that give the same model.
    char *key;
    size_t key_size;
    tap_map terms;
    tap_map names;
    term *first;
    term *last;
    term spare;
};

void draft_release(draft *d);
// Keeps the first failure. Accepts success.
void draft_note(draft *d, tap_status status);

term *draft_input(draft *d, const char *name, tap_dtype dtype, tap_shape shape);
// Borrows the data.
term *draft_lent(draft *d, const char *name, tap_dtype dtype, tap_shape shape, const void *data);
// Copies the data, which is float32 or int64.
term *draft_constant(draft *d, tap_dtype dtype, tap_shape shape, const void *data);
term *draft_node(recipe node, tap_dtype dtype, tap_shape shape);
// The second output of the node that gives `first`. It has the same type and shape.
term *draft_second(term *first);
// The same values under the subject's own name. Other terms are named "<subject>/<op>".
term *draft_result(term *value);
// Outputs are numbered in the order in which their terms were drafted.
void draft_output(term *result);

// Settles the names and the key.
TAP_MUST_USE tap_status draft_finish(draft *d);
// Whether a finished draft has a node or tensor of this name.
bool draft_has(const draft *d, const char *name);
TAP_MUST_USE tap_status draft_build(const draft *d, tap_builder **builder);

#endif
