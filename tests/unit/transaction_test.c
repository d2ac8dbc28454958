// Files change together or not at all.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "os/file.h"
#include "os/mapping.h"
#include "os/transaction.h"
#include "support.h"

#define FOLDER MODELS "/transaction_test"

static void write_text(tap_transaction *transaction, const char *path, const char *text) {
    const tap_bytes bytes = {(const uint8_t *)text, strlen(text)};
    assert_ok(tap_transaction_write(transaction, &(tap_new_file){path, &bytes, 1}));
}

static void assert_holds(const char *path, const char *text) {
    tap_bytes file;
    assert_ok(tap_map_file(path, &file));
    assert_int_equal(file.size, strlen(text));
    assert_memory_equal(file.data, text, file.size);
    tap_unmap_file(&file);
}

static size_t entry_count(void) {
    tap_arena arena = {0};
    const char **paths = NULL;
    size_t count = 0;
    assert_ok(tap_list_folder(FOLDER, "*[!.]", &arena, &paths, &count));
    tap_arena_release(&arena);
    return count;
}

static tap_status replace_all(void) {
    tap_transaction *transaction = NULL;
    assert_ok(tap_transaction_begin(FOLDER, &transaction));
    assert_ok(tap_transaction_delete(transaction, FOLDER "/inner/stale"));
    write_text(transaction, FOLDER "/kept", "new");
    write_text(transaction, FOLDER "/added", "new");
    write_text(transaction, FOLDER "/blocked", "new");
    tap_status status = tap_transaction_commit(transaction);
    tap_transaction_free(transaction);
    return status;
}

static void a_commit_that_fails_at_its_last_step_changes_nothing(void **state) {
    (void)state;
    (void)remove(FOLDER "/added");
    (void)remove(FOLDER "/blocked");
    tap_transaction *transaction = NULL;
    assert_ok(tap_transaction_begin(FOLDER, &transaction));
    write_text(transaction, FOLDER "/kept", "old");
    write_text(transaction, FOLDER "/inner/stale", "old");
    assert_ok(tap_transaction_commit(transaction));
    tap_transaction_free(transaction);
    assert_int_equal(mkdir(FOLDER "/blocked", 0777), 0);

    assert_fails(replace_all(), TAP_IO_FAILED, "blocked");
    assert_holds(FOLDER "/kept", "old");
    assert_holds(FOLDER "/inner/stale", "old");
    assert_int_equal(entry_count(), 3);

    assert_int_equal(remove(FOLDER "/blocked"), 0);
    assert_ok(replace_all());
    assert_holds(FOLDER "/kept", "new");
    assert_false(tap_file_exists(FOLDER "/inner"));
    assert_int_equal(entry_count(), 3);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_commit_that_fails_at_its_last_step_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
