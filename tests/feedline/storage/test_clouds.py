"""The real client libraries: against moto's S3, and against small stand-ins for Google and the Hub."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

pytestmark = pytest.mark.peers
NOTHING_BUT_LOOPBACK = {
    "AWS_ACCESS_KEY_ID": "dummy",
    "AWS_SECRET_ACCESS_KEY": "dummy",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "FSSPEC_GS_TOKEN": "anon",
    "FSSPEC_GCS_TOKEN": "anon",
    "NO_GCE_CHECK": "true",
    "GCSFS_NO_TELEMETRY": "1",
    "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false",
    "HF_TOKEN": "hf_dummy",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_UPDATE_CHECK": "1",
    "HF_HUB_DISABLE_XET": "1",
    "DO_NOT_TRACK": "1",
}


@pytest.mark.parametrize(
    ("protocol", "library"),
    [("s3", "moto"), ("s3_refusals", "s3fs"), ("gs", "gcsfs"), ("hf", "huggingface_hub")],
)
def test_a_service_gives_the_rows_that_a_disk_does(protocol, library, tmp_path):
    if find_spec(library) is None:
        pytest.skip(f"{library} is not installed")
    here = Path(__file__).parent
    paths = os.pathsep.join(filter(None, [str(here.parents[1]), os.environ.get("PYTHONPATH")]))
    own = {"HOME": str(tmp_path), "PATH": os.environ["PATH"], "PYTHONPATH": paths, **NOTHING_BUT_LOOPBACK}
    command = [sys.executable, here / "cloud_scenarios.py", protocol]
    done = subprocess.run(command, cwd=tmp_path, env=own, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-4000:]
