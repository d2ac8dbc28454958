// Matching by value fails for a faulty layer's tensor and for every tensor after it. So that
// tensor's position is guessed from order and shape, and a run on the host tests each guess: with
// the right one, the later tensors match again.

#include "debug/dumps/mnn.h"

#include <math.h>

#include "base/numbers.h"
#include "debug/dumps/alignment.h"
#include "io/manifest.h"

enum { MOST_RUNS = 64, MOST_PLACES = 4, FURTHEST_PLACE = 64 };
// A change of score below this is noise.
#define NOTICEABLE 0.5

typedef struct matcher {
    tap_recognition *task;
    tap_dump_tensor *dump_tensors;
    size_t count;
    tap_pairing *guesses; // by dump tensor
    tap_alignment best;
    tap_alignment tried;
    size_t runs;
    size_t confirmed; // guesses
} matcher;

static tap_status load_dump_tensors(matcher *m, const char *path) {
    tap_arena *arena = m->task->arena;
    tap_manifest manifest;
    TAP_TRY(tap_read_manifest(path, arena, &manifest));
    m->count = manifest.count;
    m->dump_tensors = TAP_NEW(arena, tap_dump_tensor, m->count);
    m->guesses = TAP_NEW(arena, tap_pairing, m->count);
    TAP_CHECK_ALLOC(m->dump_tensors && m->guesses);
    for (size_t i = 0; i < m->count; i++) {
        TAP_TRY(tap_load_row(&manifest.rows[i], arena));
        m->dump_tensors[i].tensor = manifest.rows[i].tensor;
        TAP_TRY(tap_undo_widening(&m->dump_tensors[i].tensor, arena));
        TAP_TRY(tap_fingerprint_dump_tensor(&m->dump_tensors[i], arena));
    }
    return NULL;
}

static tap_status align(matcher *m, tap_alignment *alignment) {
    m->runs++;
    return tap_align(m->task, m->dump_tensors, m->count, m->guesses, alignment);
}

static bool is_paired(const matcher *m, size_t dump_tensor) {
    return m->best.pairings[dump_tensor].reference_tensor != TAP_UNPAIRED;
}

// The reference tensor of the nearest paired dump tensor in one direction, skipping those whose
// position says nothing about order.
static size_t neighbour(const matcher *m, size_t dump_tensor, int direction) {
    for (int step = 1; step <= FURTHEST_PLACE; step++) {
        const size_t other = dump_tensor + (size_t)(step * direction);
        const size_t reference_tensor =
            other < m->count ? m->best.pairings[other].reference_tensor : TAP_UNPAIRED;
        if (reference_tensor < m->best.reference_tensor_count &&
            !m->best.reference_tensors[reference_tensor].value->is_model_output) {
            return reference_tensor;
        }
    }
    return TAP_UNPAIRED;
}

typedef struct candidate {
    tap_pairing pairing;
    double misfit;
    double score;
} candidate;

// Scores a dump tensor against one reference tensor in each layout. Increments `*places` if any
// layout's shape fits.
static tap_status try_place(matcher *m, size_t dump_tensor, size_t reference_tensor, size_t *places,
                            candidate *winner) {
    bool fits = false;
    for (tap_layout layout = 0; layout <= TAP_LAYOUT_CHANNELS_LAST; layout++) {
        candidate next = {{reference_tensor, layout, true}};
        next.misfit = tap_pairing_misfit(&m->dump_tensors[dump_tensor],
                                         &m->best.reference_tensors[reference_tensor], layout);
        if (isnan(next.misfit) || m->runs >= MOST_RUNS) {
            continue;
        }
        fits = true;
        m->guesses[dump_tensor] = next.pairing;
        TAP_TRY(align(m, &m->tried));
        next.score = m->tried.score;
        const bool is_tie = fabs(next.score - winner->score) < NOTICEABLE;
        if (is_tie ? next.misfit < winner->misfit : next.score > winner->score) {
            *winner = next;
        }
    }
    *places += fits;
    return NULL;
}

// Without `needs_proof`, a position between the dump tensor's neighbours is accepted if it does not
// lower the score.
static tap_status guess_place(matcher *m, size_t dump_tensor, bool needs_proof) {
    const size_t before = neighbour(m, dump_tensor, -1);
    const size_t first = before == TAP_UNPAIRED ? 0 : before + 1;
    const size_t after = needs_proof ? TAP_UNPAIRED : neighbour(m, dump_tensor, 1);
    const size_t end =
        tap_min_size(tap_min_size(after, first + FURTHEST_PLACE), m->best.reference_tensor_count);
    candidate winner = {.score = -INFINITY};
    for (size_t reference_tensor = first, places = 0;
         reference_tensor < end && places < MOST_PLACES; reference_tensor++) {
        if (m->best.reference_tensors[reference_tensor].dump_tensor == TAP_UNPAIRED) {
            TAP_TRY(try_place(m, dump_tensor, reference_tensor, &places, &winner));
        }
    }
    const double gain = winner.score - m->best.score;
    const bool is_taken = gain > (needs_proof ? NOTICEABLE : -NOTICEABLE);
    m->guesses[dump_tensor] = is_taken ? winner.pairing : (tap_pairing){0};
    m->confirmed += gain > NOTICEABLE;
    return is_taken ? align(m, &m->best) : NULL;
}

// No later tensor can confirm an output, so it takes the likeliest dump tensor left.
static void guess_output(matcher *m, size_t number) {
    tap_reference_tensor *reference_tensor = &m->best.reference_tensors[number];
    candidate winner = {.misfit = NAN};
    for (size_t dump_tensor = 0; dump_tensor < m->count; dump_tensor++) {
        for (tap_layout layout = 0; layout <= TAP_LAYOUT_CHANNELS_LAST; layout++) {
            const double misfit =
                tap_pairing_misfit(&m->dump_tensors[dump_tensor], reference_tensor, layout);
            if (!is_paired(m, dump_tensor) && !isnan(misfit) && !(misfit > winner.misfit)) {
                winner = (candidate){{number, layout, true}, misfit};
                reference_tensor->dump_tensor = dump_tensor;
            }
        }
    }
    if (reference_tensor->dump_tensor != TAP_UNPAIRED) {
        m->best.pairings[reference_tensor->dump_tensor] = winner.pairing;
    }
}

static tap_status pair_all(matcher *m) {
    TAP_TRY(align(m, &m->best));
    // A single unpaired dump tensor is most often a helper inside a layer, so those are placed
    // last.
    for (size_t dump_tensor = 0; dump_tensor + 1 < m->count; dump_tensor++) {
        const bool starts_gap = !is_paired(m, dump_tensor) && !is_paired(m, dump_tensor + 1);
        TAP_TRY(starts_gap ? guess_place(m, dump_tensor, true) : NULL);
    }
    for (size_t dump_tensor = 0; dump_tensor < m->count; dump_tensor++) {
        TAP_TRY(is_paired(m, dump_tensor) ? NULL : guess_place(m, dump_tensor, false));
    }
    for (size_t number = 0; number < m->best.reference_tensor_count; number++) {
        const tap_reference_tensor *reference_tensor = &m->best.reference_tensors[number];
        if (reference_tensor->value->is_model_output &&
            reference_tensor->dump_tensor == TAP_UNPAIRED) {
            guess_output(m, number);
        }
    }
    return NULL;
}

static tap_status hand_over(const matcher *m) {
    tap_recognition *task = m->task;
    size_t guessed = 0;
    for (size_t number = 0; number < m->best.reference_tensor_count; number++) {
        const tap_reference_tensor *reference_tensor = &m->best.reference_tensors[number];
        if (reference_tensor->dump_tensor != TAP_UNPAIRED) {
            const tap_pairing *pairing = &m->best.pairings[reference_tensor->dump_tensor];
            const tap_tensor tensor = tap_paired_tensor(
                &m->dump_tensors[reference_tensor->dump_tensor], reference_tensor, pairing->layout);
            TAP_TRY(tap_add_foreign(task->taps, reference_tensor->value->name, &tensor));
            guessed += pairing->is_guess;
        }
    }
    const size_t by_value = task->taps->count - guessed;
    const size_t confirmed = tap_min_size(m->confirmed, guessed);
    task->account = tap_arena_format(
        task->arena,
        "of MNN's %zu tensors, %zu match the model's by value, %zu by order and shape with later "
        "values to confirm it, %zu by order and shape alone, and %zu not at all",
        m->count, by_value, confirmed, guessed - confirmed, m->count - task->taps->count);
    TAP_CHECK_ALLOC(task->account);
    if (by_value < guessed && m->count > 1) {
        task->doubt = "too few of the dump's tensors match the model's by value; check that it is "
                      "of this model and of these inputs";
    }
    return NULL;
}

tap_status tap_recognize_mnn(tap_recognition *task, const char *manifest_path) {
    matcher m = {task};
    tap_status status = load_dump_tensors(&m, manifest_path);
    status = status ? status : pair_all(&m);
    status = status ? status : hand_over(&m);
    tap_arena_release(&m.best.arena);
    tap_arena_release(&m.tried.arena);
    return status;
}
