"""The exported scripts, run under the real frameworks."""

import json

import numpy as np
import pytest

import feedline as fl
from feedline.document.files.loading import read_document
from feedline.document.model.graph import output_name
from feedline.errors import DocumentError
from feedline.export import export
from support import export_cases
from support.peers import run_peer

pytestmark = pytest.mark.peers

RUNNER = """
import json, runpy, sys
import numpy as np
for script, output in json.load(open(sys.argv[2])):
    try:
        made = runpy.run_path(script)["build"](**({"output": output} if output else {}))
        if sys.argv[1] == "mindspore":
            made = made.create_dict_iterator(num_epochs=1, output_numpy=True)
        arrays = {}
        for number, row in enumerate(made):
            for name, value in row.items():
                ragged = isinstance(value, list) and hasattr(value[0], "numpy")
                arrays[f"{number} {name}"] = np.concatenate(value) if ragged else np.asarray(value)
    except Exception as error:
        arrays = {"error": np.array(repr(error))}
    np.savez(f"{script}{output or ''}.npz", names=list(arrays), *arrays.values())
"""
EXACT = (0.001, 0.001)
ROUNDING = (1, 1)
TOLERANCES = {
    "mindspore": {
        **dict.fromkeys(["Resize cubic", "AutoContrast", "AdjustHue", "AdjustGamma"], ROUNDING),
        **dict.fromkeys(["Rotate", "Affine", "Perspective"], (8, 0.1)),
    },
    "torch": {
        **dict.fromkeys(["Resize linear", "Resize pilcubic", "ResizedCrop", "boxes", "batched"], ROUNDING),
        **dict.fromkeys(["Equalize", "AutoContrast", "GaussianBlur", "Grayscale", "AdjustGamma"], ROUNDING),
        **dict.fromkeys(["AdjustBrightness", "AdjustContrast", "AdjustSaturation"], ROUNDING),
        **dict.fromkeys(["Resize cubic", "AdjustHue", "masks"], (6, 0.5)),
        **dict.fromkeys(["Rotate", "Affine", "turned boxes"], (64, 0.25)),
    },
}
"""The largest and the mean difference, where rows are not the same."""
NEITHER = ("example chat", "example mosaic", "example sound")
REFUSED = {
    "mindspore": {
        *NEITHER,
        *("Grayscale", "boxes", "turned boxes", "flat_map", "example detection", "example mistakes"),
        *("random RandomErasing", "random RandomGrayscale", "random RandAugment", "random mix"),
    },
    "torch": {
        *NEITHER,
        *("mindrecord", "tfrecord", "regex", "Resize area", "PadToSize", "Perspective", "ConvertColor"),
        *("random RandomSharpness", "random RandomPosterize", "random RandomSolarize", "random CutOut"),
        *("example records", "example mistakes"),
    },
}


def arrays_of(dataset):
    return {
        f"{number} {name}": np.concatenate(list(value)) if isinstance(value, fl.TensorList) else value
        for number, row in enumerate(dataset)
        for name, value in row.items()
    }


def differences(ours, theirs):
    largest = mean = 0
    for name, value in ours.items():
        if value.dtype.kind == "U":
            assert value.tolist() == theirs[name].tolist()
        elif value.size:
            assert (value.dtype, value.shape) == (theirs[name].dtype, theirs[name].shape)
            gaps = np.abs(np.nan_to_num(value.astype(float), nan=-1) - np.nan_to_num(theirs[name], nan=-1))
            largest, mean = max(largest, gaps.max()), max(mean, gaps.mean())
    return float(largest), float(mean)


def assert_alike(case, ours, theirs, target):
    assert list(theirs) == list(ours), theirs.get("error")
    if case.startswith("example"):
        if "validation" in case or "test" in case:
            assert differences(ours, theirs)[0] < 0.03
        assert {(v.dtype, v.ndim) for v in ours.values()} == {(v.dtype, v.ndim) for v in theirs.values()}
    elif case.startswith("random"):
        column = next(iter(ours)).partition(" ")[2]
        a, b = (
            np.array([v for k, v in each.items() if k.endswith(column)], float) for each in (ours, theirs)
        )
        error = (a.std(0).mean() + b.std(0).mean()) / len(a) ** 0.5
        assert np.abs(a.mean(0) - b.mean(0)).mean() <= 2.5 * error + (a.ndim > 2)
        assert b.std(0).mean() == pytest.approx(a.std(0).mean(), rel=0.25, abs=a.ndim > 2)
    else:
        places = {name: value for name, value in ours.items() if name.endswith(("boxes", "labels"))}
        assert differences(places, theirs)[0] < 0.01
        found, allowed = differences(ours, theirs), TOLERANCES[target].get(case, EXACT)
        assert found[0] <= allowed[0] and found[1] <= allowed[1], found


@pytest.mark.parametrize("target", ["mindspore", "torch"])
@pytest.mark.parametrize("group", ["deterministic", "random"])
def test_scripts_give_our_rows(target, group, tmp_path):
    jobs, refused, documents = {}, set(), {}
    if group == "random":
        cases = {f"random {case}": dataset for case, dataset in export_cases.random().items()}
        documents = {f"example {path.stem}": path for path in export_cases.EXAMPLES.glob("*.feedline")}
    else:
        cases = export_cases.deterministic(tmp_path)
    for case, dataset in cases.items():
        documents[case] = tmp_path / f"{case}.feedline"
        dataset.save(documents[case])
    for case, path in documents.items():
        document, script = read_document(path), tmp_path / f"{case}.py"
        try:
            script.write_text(export(document, target, script), encoding="utf-8")
        except DocumentError:
            refused.add(case)
            continue
        for output in map(output_name, document.outputs) if len(document.outputs) > 1 else [None]:
            jobs[f"{case} {output or ''}".strip()] = (path, str(script), output)
    (tmp_path / "jobs.json").write_text(json.dumps([job[1:] for job in jobs.values()]))
    run_peer(target, RUNNER, target, tmp_path / "jobs.json", env={"OMP_NUM_THREADS": "1"})
    faults = []
    for case, (path, script, output) in jobs.items():
        with np.load(f"{script}{output or ''}.npz") as saved:
            theirs = {name: saved[f"arr_{k}"] for k, name in enumerate(saved["names"].tolist())}
        try:
            assert_alike(case, arrays_of(fl.load(path, output=output, trust=True)), theirs, target)
        except AssertionError as error:
            faults.append(f"{case}: {str(error)[:250].splitlines()[0]}")
    assert not faults, "\n".join(faults)
    assert refused == REFUSED[target] & documents.keys()
