"""The unit tests of code that is compiled only for arm64."""
import shutil

import pytest

from guest import build


@pytest.mark.kernels("arm64-6.1")
def test_the_flow_of_hotspots_code(guest):
    shutil.copy(*build(guest.arch, "tests/unit/test_hotspot_flow"), guest.share / "bin")
    assert "[  PASSED  ]" in guest.run("test_hotspot_flow")[1]
