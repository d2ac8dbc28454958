from scripts.check_includes import violations


def check(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return list(violations(root))


def test_it_finds_includes_that_point_the_wrong_way(tmp_path):
    files = {
        "src/base/status.h": "#include <stdio.h>",
        "src/backends/cpu/cpu.h": '#include "base/status.h"',
        "src/backends/qnn/qnn.c": '#include "backends/cpu/cpu.h"',
        "src/kernels/neon/simd.h": "#include <arm_neon.h>",
        "src/ops/add.c": "#include <arm_neon.h>",
        "src/plan/plan.c": "#include <jansson.h>",
        "cli/main.c": '#include "../src/backends/cpu/cpu.h"',
    }
    culprits = [line.split()[0] for line in check(tmp_path, files)]
    assert culprits == ["src/backends/qnn/qnn.c", "src/ops/add.c", "src/plan/plan.c", "cli/main.c"]


def test_it_confines_system_headers(tmp_path):
    names = ["src/base/path.c", "src/os/file_posix.c", "cli/main.c"]
    found = check(tmp_path, dict.fromkeys(names, "#include <unistd.h>"))
    assert [line.split()[0] for line in found] == ["src/base/path.c", "cli/main.c"]


def test_it_finds_a_cycle_that_no_header_shows(tmp_path):
    files = {
        "src/plan/a.h": "",
        "src/plan/b.h": "",
        "src/plan/a.c": '#include "plan/a.h"\n#include "plan/b.h"',
        "src/plan/b.c": '#include "plan/b.h"\n#include "plan/a.h"',
    }
    (found,) = check(tmp_path, files)
    assert found.startswith("cycle") and "src/plan/a includes src/plan/b" in found
