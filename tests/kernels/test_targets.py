"""Which instruction set runs, and that it makes no difference to a fit."""

import os
import re
import subprocess
import sys

import kernel_probes
import pytest

from curvesmith import InputError
from curvesmith.kernels import targets

only_x86 = pytest.mark.skipif(not targets.IS_X86, reason="other processors have one target")

# Prints the exact numbers of a fit by each solver.
FITS = """
import numpy as np
import curvesmith as cs

rng = np.random.default_rng(0)
x = rng.uniform(0.5, 9, 300_001)
noise = rng.normal(0, 0.05, len(x))
y, few = 3 * np.exp(-x / 4) + 1 + noise, slice(61)
for fit in (
    cs.fit(x, y, "cubic"),
    cs.fit(1e6 + x[:999], y[:999], "poly:12", weights=x[:999]),
    cs.fit(x[:50_000], y[:50_000], "quadratic", loss="absolute"),
    cs.fit(x[:5000], y[:5000], loss="huber"),
    cs.fit(x[:5000], y[:5000] > 2, "logit"),
    cs.fit(x[:5000], y[:5000] > 2, "probit"),
    cs.fit(x[:5000], np.round(9 * y[:5000]), "decay", loss="poisson"),
    cs.fit(x[:20_000], y[:20_000], "decay"),
    cs.fit(x[few], np.sin(2 * x[few]) + noise[few], "sine"),
    cs.fit(x[few], y[few], "a*log(x + b) + c*atan(x) + d*erf(x/3)"),
    cs.fit(x[few], y[few], loss="absolute", solver=cs.GradientDescent(rate=0.01, epochs=500)),
    cs.fit(x[few], y[few], solver=cs.Grid((-5, 5, 0.01))),
    *cs.fit_groups(x[:90], y[:90], "quadratic", by=np.arange(90) % 3).values(),
):
    print([float(value).hex() for value in (*fit.params.values(), *fit.predict(x[:3]))])
"""


def features(monkeypatch, *present):
    table = {name: name in (*present, "F16C") for name in targets.__cpu_features__}
    monkeypatch.setattr(targets, "__cpu_features__", table)


@only_x86
@pytest.mark.parametrize(
    ("present", "asked", "expected"),
    [
        (("AVX512_SKX", "AVX2", "FMA3"), "", "avx512"),
        (("AVX512_SKX", "AVX2", "FMA3"), "avx2", "avx2"),
        (("AVX512_SKX", "AVX2", "FMA3"), "baseline", "baseline"),
        (("AVX512F", "AVX2", "FMA3"), "", "avx2"),
        (("AVX2", "FMA3"), "avx512", "avx2"),
        (("AVX2",), "", "baseline"),
        (("AVX", "FMA3"), "avx2", "baseline"),
    ],
)
def test_the_choice_never_exceeds_the_processor(monkeypatch, present, asked, expected):
    features(monkeypatch, *present)
    monkeypatch.setenv("CURVESMITH_INSTRUCTIONS", asked)
    assert targets.chosen().name == expected


def test_an_unknown_name_lists_the_known(monkeypatch):
    monkeypatch.setenv("CURVESMITH_INSTRUCTIONS", "mmx")
    with pytest.raises(InputError, match=r"'mmx'.*baseline"):
        targets.chosen()


@only_x86
def test_each_target_uses_its_own_registers_and_no_wider():
    from curvesmith.kernels.compiler.translate import assembly, translate

    module = translate(kernel_probes.vocabulary.source)
    for target, widest in zip(targets.TARGETS, ("zmm", "ymm", "xmm"), strict=True):
        code = assembly(module, target)
        assert max(re.findall(r"%([xyz]mm)", code)) == widest
        assert ("vfmadd" in code) == (widest != "xmm")


@only_x86
def test_every_instruction_set_gives_the_same_bits():
    def fits(target):
        environment = os.environ | {"CURVESMITH_INSTRUCTIONS": target.name}
        return subprocess.check_output([sys.executable, "-c", FITS], env=environment, text=True)

    best, *others = map(fits, targets.runnable())
    assert len(best.splitlines()) == 15
    assert others == [best] * len(others)
