#include <stdatomic.h>
#include <stdio.h>

#include "base/map.h"
#include "base/threads.h"
#include "plan/memory.h"
#include "support.h"

static void context_is_added_outermost_first(void **state) {
    (void)state;
    tap_status status = tap_fail(TAP_UNSUPPORTED, "rank %d", 9);
    status = tap_annotate(status, "node '%s'", "n");
    assert_fails(tap_annotate(status, "file"), TAP_UNSUPPORTED, "file: node 'n': rank 9");
}

static void an_arena_refuses_sizes_that_overflow(void **state) {
    (void)state;
    tap_arena arena = {0};
    assert_null(tap_arena_alloc(&arena, SIZE_MAX / 2, 4));
    assert_null(tap_arena_data(&arena, SIZE_MAX - 8));
    assert_non_null(tap_arena_string(&arena, "odd", 3));
    assert_int_equal((uintptr_t)tap_arena_data(&arena, 0) % TAP_DATA_ALIGNMENT, 0);
    tap_arena_release(&arena);
}

static void a_map_keeps_every_key_as_it_grows(void **state) {
    (void)state;
    enum { COUNT = 3000 };
    tap_arena arena = {0};
    tap_map map = {0};
    for (int i = 0; i < COUNT; i++) {
        char *name = tap_arena_format(&arena, "tensor_%d", i);
        assert_ok(tap_map_put_name(&map, &arena, name, name));
    }
    for (int i = 0; i < COUNT; i++) {
        char name[32];
        snprintf(name, sizeof name, "tensor_%d", i);
        assert_string_equal(tap_map_get_name(&map, name), name);
    }
    assert_null(tap_map_get_name(&map, "tensor_"));
    tap_arena_release(&arena);
}

static void visit(const void *context, size_t begin, size_t end, size_t worker) {
    atomic_int *visits = (atomic_int *)context;
    for (size_t i = begin; i < end; i++) {
        visits[i] += worker < 3 ? 1 : 100;
    }
}

static void a_parallel_loop_visits_each_item_once(void **state) {
    (void)state;
    tap_threads *threads = NULL;
    assert_ok(tap_threads_create(3, &threads));
    for (size_t count = 0; count < 40; count++) {
        atomic_int visits[40] = {0};
        tap_parallel_for(threads, count, 1000000, visit, visits);
        for (size_t i = 0; i < TAP_COUNT_OF(visits); i++) {
            assert_int_equal(visits[i], i < count);
        }
    }
    tap_threads_free(threads);
}

static size_t random_below(size_t limit) {
    return (size_t)((random_float() + 1) / 2 * (float)limit);
}

static void live_tensors_never_overlap(void **state) {
    (void)state;
    enum { COUNT = 1500, STEPS = 400 };
    static tap_lifetime lives[COUNT];
    for (size_t i = 0; i < COUNT; i++) {
        const size_t first = random_below(STEPS);
        lives[i] = (tap_lifetime){random_below(5000), first, first + random_below(STEPS - first)};
    }
    tap_arena arena = {0};
    size_t total = 0;
    assert_ok(tap_plan_memory(lives, COUNT, STEPS, &arena, &total));
    for (const tap_lifetime *a = lives; a < lives + COUNT; a++) {
        assert_true(a->offset + a->bytes <= total && a->offset % TAP_DATA_ALIGNMENT == 0);
        for (const tap_lifetime *b = lives; b < a; b++) {
            const bool share_time = a->first <= b->last && b->first <= a->last;
            assert_false(share_time && a->offset < b->offset + b->bytes &&
                         b->offset < a->offset + a->bytes);
        }
    }
    tap_arena_release(&arena);
}

static void a_chain_needs_room_for_two_tensors(void **state) {
    (void)state;
    tap_lifetime lives[50];
    for (size_t i = 0; i < TAP_COUNT_OF(lives); i++) {
        lives[i] = (tap_lifetime){1024, i, i + 1};
    }
    tap_arena arena = {0};
    size_t total = 0;
    assert_ok(tap_plan_memory(lives, TAP_COUNT_OF(lives), 51, &arena, &total));
    assert_int_equal(total, 2048);
    tap_arena_release(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(context_is_added_outermost_first),
        cmocka_unit_test(an_arena_refuses_sizes_that_overflow),
        cmocka_unit_test(a_map_keeps_every_key_as_it_grows),
        cmocka_unit_test(a_parallel_loop_visits_each_item_once),
        cmocka_unit_test(live_tensors_never_overlap),
        cmocka_unit_test(a_chain_needs_room_for_two_tensors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
