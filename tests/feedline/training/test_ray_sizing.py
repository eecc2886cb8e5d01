"""How the work is sized for a cluster, against a stand-in for Ray."""

from unittest.mock import MagicMock

import numpy as np
import pytest

import feedline as fl
from feedline.training import ray_dataset


@pytest.fixture
def ray(monkeypatch):
    ray = MagicMock()
    ray.is_initialized = lambda: ray.init.called
    ray.cluster_resources = lambda: {"CPU": 50.0} if ray.init.called else {}
    monkeypatch.setattr(ray_dataset, "require", lambda name: ray)
    return ray


def test_a_cluster_that_is_not_joined_yet_gets_tasks_for_all_its_cpus(ray):
    fl.arrays({"x": np.arange(1000)}).to_ray()
    ray.range.assert_called_once_with(200, override_num_blocks=200)


@pytest.mark.parametrize(("workers", "threads"), [(None, 1), (3, 3)])
def test_a_task_keeps_to_its_one_cpu_unless_workers_is_set(ray, workers, threads):
    ds = fl.arrays({"x": np.arange(10)}).with_options(workers=workers)
    piece = ray_dataset.ranges_on_ray(ds._pipeline, 0).piece(0, 5)
    assert {pipeline.options.workers for pipeline in piece.pipelines} == {threads}
