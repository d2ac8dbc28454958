"""llama.cpp's own test-backend-ops. It succeeds even if nothing ran, so every count is asserted."""

import re

import pytest

from tests.e2e.program import ROOT
from tests.ggml.host import DEVICES, RELEASE, run, sanitized
from zoo.cache import cache

# In ggml's own measure: the mean squared error over the mean square.
NPU_BOUND = 2e-2
GLUS = "REGLU,GEGLU,SWIGLU,SWIGLU_OAI,GEGLU_ERF,GEGLU_QUICK"
# ggml holds these to bounds that FP16 cannot always meet, even in a copy. docs/ggml.md lists them.
MAY_MISS_ON_THE_NPU = {"ADD", "MUL", "SCALE", "RMS_NORM", "ROPE", "SOFT_MAX", *GLUS.split(",")}
MAY_MISS_ON_THE_NPU |= {"GET_ROWS", "SET_ROWS", "CPY", "CONT", "DUP", "NORM", "GELU"}

# Ops, a pattern for their parameters, and how many such cases the plug-in claims.
QUICK = [
    ("ADD,MUL", r"ne=.10,5,4,3.,nr=.(1,1,1,1|1,2,1,1|2,2,2,2).,nf=1,", 24),
    ("SCALE,RMS_NORM", r"ne=.(10,10|64,5).*(bias=|eps=0.000001)", 6),
    (GLUS, r"f32,ne_a=.5,7.*v=1", 15),
    ("ROPE", r"f32,ne_a=.(128,32|64,8|80,32),2,1.*fs=1.4.*ef=0.7.*af=1.4", 12),
    ("SOFT_MAX", r"ne=.15,15.*scale=0.1", 18),
    ("GET_ROWS", r"n=256,m=5,r=4,be1=(1|7),be2=1,v=0", 10),
    ("SET_ROWS", r"type=(f32|f16|q8_0),.*ne=.256,(5|11),1,.*v=0", 10),
    ("CPY,CONT,DUP", r"^type(_src)?=(f32|f16|q4_0),(type_dst=f..,ne_src=.256,2|ne=.(10|2,3))", 23),
    ("MUL_MAT", r"type_b=f32,m=16,n=(1|9),k=256,bs=.(1,1|3,2).,nr=.(1,1|2,2).,per=.0,1,2,3", 46),
    ("FLASH_ATTN_EXT", r"hsk=64.*nr23=.4,1.,kv=512,nb=3,mask=1.*=f32,.*=.0,1,2,3", 16),
]
ALL_ON_THE_NPU = [
    ("ADD", "", 99),
    ("MUL", "", 91),
    ("SCALE", "", 4),
    ("RMS_NORM", "", 21),
    ("NORM", "", 20),
    ("GELU", "", 8),
    (GLUS, "", 128),
    ("ROPE", "", 272),
    ("SOFT_MAX", "", 212),
    ("GET_ROWS", "", 27),
    ("SET_ROWS", "", 243),
    ("CPY", "", 356),
    ("CONT", "", 36),
    ("DUP", "", 9),
    ("MUL_MAT", "", 651),
    # In parts, so that the workers can share them.
    ("FLASH_ATTN_EXT", "hsk=64,", 899),
    ("FLASH_ATTN_EXT", "hsk=(40|72|80|96),", 897),
    ("FLASH_ATTN_EXT", "hsk=128,", 528),
    ("FLASH_ATTN_EXT", "hsk=(192|256),", 464),
    ("FLASH_ATTN_EXT", "hsk=(320|512),", 368),
    ("FLASH_ATTN_EXT", "hsk=576,", 256),
]
# Every case of any op, in parts, with its count in llama.cpp 9222 and in the newest.
ALL_ON_THE_CPU = {
    "^hsk=64,": (899, 936),
    "^hsk=(?!64,)": (2513, 3067),
    "^type_a=": (657, 1728),
    "^(?!hsk=|type_a=)": (1747, 2819),
}
NEWEST = cache() / "llama.cpp/newest/built/test-backend-ops"


def check(device, ops, pattern, count, env, program="test-backend-ops"):
    words = ["test", "-b", device, *(["-o", ops] if ops else []), "-p", pattern]
    done = run(program, *words, env=env, fails=None)
    assert done.returncode in (0, 1), done.stderr[-4000:]
    text = re.sub(r"\x1b\[[\d;]*m", "", done.stdout)
    cases = re.findall(r"^(.*?)  ((\w+)\(.*\)): (OK|FAIL)$", text, re.MULTILINE)
    assert len(cases) == count
    misses = []
    for remarks, case, op, verdict in cases:
        if verdict == "FAIL":
            assert device == "TAP-HTP" and op in MAY_MISS_ON_THE_NPU, remarks + case
            # Any other remark is a NaN, an infinity, or a write past the tensor.
            assert re.fullmatch(r"(\[\w+\] ERR = [\d.]+ > [\d.]+ )+", remarks), remarks + case
            misses.append((max(map(float, re.findall(r"ERR = ([\d.]+)", remarks))), case))
    assert f"{count - len(misses)}/{count} tests passed" in text
    worst = max(misses, default=(0, "none"))
    print(f"{device} {ops}: {count - len(misses)} of {count} pass; the worst miss is {worst}")
    assert worst[0] <= NPU_BOUND, worst


@pytest.mark.parametrize(("ops", "pattern", "count"), QUICK, ids=[row[0] for row in QUICK])
@pytest.mark.parametrize("device", DEVICES)
def test_some_cases(device, ops, pattern, count):
    check(device, ops, pattern, count, sanitized())


@pytest.mark.slow
@pytest.mark.parametrize("pattern", ALL_ON_THE_CPU)
def test_every_case_on_the_cpu(pattern):
    check("TAP-CPU", "", pattern, ALL_ON_THE_CPU[pattern][0], RELEASE)


@pytest.mark.slow
@pytest.mark.parametrize("pattern", ALL_ON_THE_CPU)
def test_every_case_of_the_newest_ggml(pattern):
    env = {"GGML_BACKEND_PATH": ROOT / "build/ggml-newest/libggml-tensortap.so"}
    check("TAP-CPU", "", pattern, ALL_ON_THE_CPU[pattern][1], env, NEWEST)


@pytest.mark.slow
@pytest.mark.parametrize(("ops", "pattern", "count"), ALL_ON_THE_NPU)
def test_every_case_on_the_npu(ops, pattern, count):
    check("TAP-HTP", ops, pattern, count, RELEASE)
