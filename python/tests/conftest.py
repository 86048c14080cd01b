import json
import subprocess
import sysconfig
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture
def samples():
    return ROOT / "samples"


@pytest.fixture(params=["host", "ref", "mesh4", "ddmp", "gpu"])
def target(request):
    return request.param


@pytest.fixture
def photo():
    return np.random.default_rng(1).integers(0, 256, (12, 20), np.uint8)


@pytest.fixture
def command(tmp_path):
    """Runs the `mmap` that was installed with the package, and gives its JSON."""

    def run(*words):
        line = [Path(sysconfig.get_path("scripts"), "mmap"), *words, "--json"]
        return json.loads(subprocess.run(line, cwd=tmp_path, check=True, stdout=subprocess.PIPE).stdout)

    return run
