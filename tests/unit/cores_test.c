// Reading the limits on cores from a made-up /proc and /sys.

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "os/cores.h"
#include "os/transaction.h"
#include "support.h"

#define ROOT MODELS "/cores_test"

static void write_fact(const char *name, const char *text) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, ROOT "/%s", name);
    const tap_bytes bytes = {(const uint8_t *)text, strlen(text)};
    tap_transaction *transaction = NULL;
    assert_ok(tap_transaction_begin(ROOT, &transaction));
    assert_ok(tap_transaction_write(transaction, &(tap_new_file){path, &bytes, 1}));
    assert_ok(tap_transaction_commit(transaction));
    tap_transaction_free(transaction);
}

static void the_tightest_quota_on_the_path_counts(void **state) {
    (void)state;
    write_fact("proc/self/cgroup", "0::/pod/job\n");
    write_fact("sys/fs/cgroup/cpu.max", "max 100000\n");
    write_fact("sys/fs/cgroup/pod/cpu.max", "max 100000\n");
    write_fact("sys/fs/cgroup/pod/job/cpu.max", "max 100000\n");
    assert_int_equal(tap_cgroup_cores(ROOT), INT_MAX);
    write_fact("sys/fs/cgroup/pod/job/cpu.max", "800000 100000\n");
    write_fact("sys/fs/cgroup/pod/cpu.max", "250000 100000\n");
    assert_int_equal(tap_cgroup_cores(ROOT), 3);
}

static void a_container_sees_its_own_group_at_the_top(void **state) {
    (void)state;
    write_fact("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n");
    write_fact("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
    write_fact("proc/self/cgroup", "5:cpuset:/docker/1\n");
    assert_int_equal(tap_cgroup_cores(ROOT), INT_MAX);
    write_fact("proc/self/cgroup", "5:cpuset:/docker/1\n4:cpu,cpuacct:/docker/1\n");
    assert_int_equal(tap_cgroup_cores(ROOT), 1);
}

static void little_cores_are_known_whatever_their_revision(void **state) {
    (void)state;
    write_fact("sys/devices/system/cpu/cpu0/regs/identification/midr_el1", "0x00000000411fd461\n");
    write_fact("sys/devices/system/cpu/cpu1/regs/identification/midr_el1", "0x00000000410fd4e0\n");
    assert_true(tap_is_little_core(ROOT, 0));  // Cortex-A510
    assert_false(tap_is_little_core(ROOT, 1)); // Cortex-X3
    assert_false(tap_is_little_core(ROOT, 2));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_tightest_quota_on_the_path_counts),
        cmocka_unit_test(a_container_sees_its_own_group_at_the_top),
        cmocka_unit_test(little_cores_are_known_whatever_their_revision),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
