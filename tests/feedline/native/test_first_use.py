import subprocess
import sys

import pytest

from feedline.native import library

AT_ONCE = """
from concurrent.futures import ThreadPoolExecutor
import simplejpeg
from feedline.native import images

def ask(_):
    for _ in range(2000):
        try:
            return images.can_decode.__wrapped__()
        except TypeError:
            pass

simplejpeg.encode_jpeg = None  # so that each call ends right after the binding
print(set(ThreadPoolExecutor(4).map(ask, range(4))))
"""


@pytest.mark.skipif(library.load() is None, reason="the kernels are not compiled")
def test_workers_may_meet_their_first_jpeg_file_at_the_same_moment():
    done = subprocess.run([sys.executable, "-c", AT_ONCE], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
