from scripts.check_includes import violations


def test_it_finds_includes_that_point_the_wrong_way(tmp_path):
    files = {
        "src/base/status.h": "",
        "src/backends/cpu/cpu.h": '#include "base/status.h"',
        "src/backends/qnn/qnn.c": '#include "backends/cpu/cpu.h"',
        "src/kernels/neon/simd.h": "#include <arm_neon.h>",
        "src/ops/add.c": "#include <arm_neon.h>",
        "src/plan/plan.c": "#include <jansson.h>",
        "cli/main.c": '#include "../src/base/status.h"',
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    culprits = [line.split()[0] for line in violations(tmp_path)]
    assert culprits == ["src/backends/qnn/qnn.c", "src/ops/add.c", "src/plan/plan.c", "cli/main.c"]
