#include "os/cores.h"

#include <limits.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

const char *tap_read_system_fact(tap_text *text, const char *format, ...) {
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    FILE *file = fopen(path, "re");
    if (!file) {
        return "";
    }
    const char *line = fgets(text->chars, sizeof text->chars, file);
    fclose(file);
    return line ? line : "";
}

// With no limit, version 2 gives a quota of "max", and version 1 one of -1.
static int64_t cores_in_group(const char *root, bool is_version_1, const char *group) {
    tap_text text;
    char *rest = NULL;
    int64_t quota = 0;
    int64_t period = 0;
    if (is_version_1) {
        const char *const format = "%s/sys/fs/cgroup/cpu%s/cpu.cfs_%s_us";
        quota = strtoll(tap_read_system_fact(&text, format, root, group, "quota"), NULL, 10);
        period = strtoll(tap_read_system_fact(&text, format, root, group, "period"), NULL, 10);
    } else {
        quota = strtoll(tap_read_system_fact(&text, "%s/sys/fs/cgroup%s/cpu.max", root, group),
                        &rest, 10);
        period = strtoll(rest, NULL, 10);
    }
    return quota > 0 && period > 0 ? (quota + period - 1) / period : INT_MAX;
}

// A line is "0::/path" in version 2, and like "4:cpu,cpuacct:/path" in version 1. Each group on the
// path may set a limit. In a container only the last is mounted, at the top.
static int64_t cores_in_hierarchy(const char *root, char *line) {
    (void)strsep(&line, ":");
    char *controllers = strsep(&line, ":");
    char *group = strsep(&line, "\n");
    if (!controllers || !group) {
        return INT_MAX;
    }
    const bool is_version_1 = *controllers;
    bool has_cpu = !is_version_1;
    while (controllers) {
        has_cpu |= strcmp(strsep(&controllers, ","), "cpu") == 0;
    }
    int64_t cores = INT_MAX;
    for (char *end = group + strlen(group); has_cpu && end; end = strrchr(group, '/')) {
        *end = '\0';
        cores = tap_min(cores, cores_in_group(root, is_version_1, group));
    }
    return cores;
}

int tap_cgroup_cores(const char *root) {
    char line[PATH_MAX];
    snprintf(line, sizeof line, "%s/proc/self/cgroup", root);
    FILE *file = fopen(line, "re");
    int64_t cores = INT_MAX;
    while (file && fgets(line, sizeof line, file)) {
        cores = tap_min(cores, cores_in_hierarchy(root, line));
    }
    if (file) {
        fclose(file);
    }
    return (int)cores;
}

bool tap_is_little_core(const char *root, int core) {
    // The implementer and part number in MIDR_EL1.
    enum { IDENTITY = 0x7F00FFF0 };
    static const unsigned long in_order[] = {
        0x4100D030, 0x4100D040, 0x4100D050, // Cortex-A53, A35 and A55
        0x4100D460, 0x4100D800,             // Cortex-A510 and A520
        0x51008010, 0x51008030, 0x51008050, // Qualcomm's Kryo Silver
    };
    tap_text text;
    const char *midr = tap_read_system_fact(
        &text, "%s/sys/devices/system/cpu/cpu%d/regs/identification/midr_el1", root, core);
    for (size_t i = 0; i < TAP_COUNT_OF(in_order); i++) {
        if ((strtoul(midr, NULL, 16) & IDENTITY) == in_order[i]) {
            return true;
        }
    }
    return false;
}

static int count_cores(bool skips_little) {
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) != 0) {
        return 1;
    }
    int big = 0;
    for (size_t core = 0; skips_little && core < CPU_SETSIZE; core++) {
        big += CPU_ISSET(core, &cores) && !tap_is_little_core("", (int)core);
    }
    return (int)tap_min(big ? big : CPU_COUNT(&cores), tap_cgroup_cores(""));
}

int tap_core_count(void) {
    return count_cores(false);
}

int tap_big_core_count(void) {
    return count_cores(true);
}
