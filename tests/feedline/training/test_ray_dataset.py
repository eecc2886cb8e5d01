"""Ray looks for outside and cloud-metadata addresses, so it starts only where loopback is all there is."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import pytest

pytestmark = [pytest.mark.peers, pytest.mark.timeout(600)]
SCENARIOS = Path(__file__).with_name("ray_scenarios.py")
# With a process namespace too, whatever Ray starts ends with the one process that is started here.
UNSHARE = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
ISOLATED = [*UNSHARE, "sh", "-c", 'ip link set lo up && "$@"', "sh"]


@pytest.fixture(scope="module")
def passed():
    """The names of the scenarios that held on one cluster, and all that was printed."""
    if find_spec("ray") is None:
        pytest.skip("Ray is not installed")
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"], capture_output=True).returncode:
        pytest.skip("no network namespace can be made")
    with tempfile.TemporaryDirectory() as folder:  # a short path, as Ray keeps sockets there
        settings = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_TMPDIR": folder, "HOME": folder}
        outside = {
            k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy") and k != "RAY_ADDRESS"
        }
        with subprocess.Popen(
            [*ISOLATED, sys.executable, SCENARIOS],
            cwd=folder,
            env=outside | settings,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        ) as process:
            try:
                return process.communicate(timeout=560)[0]
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)


@pytest.mark.parametrize(
    "scenario",
    [
        "a_killed_worker_changes_no_byte_and_a_rerun_writes_only_what_is_missing",
        "refusals_and_bad_rows_arrive_as_sentences",
        "ray_data_gets_the_rows_in_order",
        "tasks_seek_in_remote_shards",
        "ray_train_workers_get_disjoint_rows",
    ],
)
def test_on_a_real_cluster(passed, scenario):
    assert f"PASSED {scenario}" in passed, passed[-6000:]
