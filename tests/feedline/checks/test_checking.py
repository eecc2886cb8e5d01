"""Documents with several Outputs, real files, silencing, and the bounds on sampling."""

import itertools
import os
import random
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest

import feedline as fl
from feedline import vision as v
from feedline.checks import check_build, check_document
from feedline.checks import row_reader as sampler
from feedline.document.building.builder import Builder
from feedline.document.files.loading import read_document
from feedline.document.files.saving import write_document
from feedline.document.model import edits
from feedline.document.model.graph import output_name
from feedline.inspection.cancel import Cancel, Cancelled
from support.checking import clicked_clean, fixed, folder, pictures, rules, saved
from support.documents import chain, dataset_of, extend

EXAMPLES = Path(__file__).parents[3] / "assets" / "examples"
TRAIN, EVAL = ("output", {"name": "train"}), ("output", {"name": "val", "purpose": "eval"})


def source(path):
    return "image_folder", {"path": path}


def files_of(document, output, epoch=0):
    rows = next(iter(dataset_of(document, output).epochs(1, start=epoch)))
    return [row["image"].tobytes() for row in rows]


def take_and_skip(path, shuffle, evaluation=EVAL):
    document = chain(source(path), *shuffle)
    last = list(document.nodes)[-1]
    document = extend(document, last, ("take", {"count": 12}), TRAIN)
    return extend(document, last, ("skip", {"count": 12}), evaluation)


@pytest.mark.parametrize("path", sorted(set(EXAMPLES.glob("*.feedline")) - {EXAMPLES / "mistakes.feedline"}))
def test_a_bundled_example_checks_clean(path):
    assert check_document(read_document(path)) == []


def test_the_example_of_mistakes_can_be_clicked_clean_in_any_order():
    document = read_document(EXAMPLES / "mistakes.feedline")
    found = check_document(document)
    assert len(set(rules(found))) >= 6
    for output in map(output_name, document.outputs):
        assert fl.load(EXAMPLES / "mistakes.feedline", output=output).check() == check_document(
            document, output=output
        )
    for order in (found, found[::-1]):
        edited = document
        for finding in order:
            edited = finding.fix(edited)
        assert not Builder().build(edited).problems
        assert check_document(edited) == []


def test_the_fix_of_a_leaking_split_keeps_the_sides_apart_and_training_shuffled(tmp_path):
    document = take_and_skip(folder(tmp_path, {"a": 12, "b": 12}), ["shuffle"])
    (finding,) = check_document(document)
    assert (finding.rule, finding.severity) == ("split-after-shuffle", "warning")
    document = fixed(document, finding)
    first, second = files_of(document, "train"), files_of(document, "train", 1)
    assert first != second
    assert set(first) == set(second)
    assert not set(first) & set(files_of(document, "val", 2))


def test_outputs_with_different_seeds_leak_through_a_fixed_shuffle(tmp_path):
    path, shuffle = folder(tmp_path, {"a": 12, "b": 12}), [("shuffle", {"reshuffle": False})]
    assert check_document(take_and_skip(path, shuffle)) == []
    document = take_and_skip(path, shuffle, ("output", {**EVAL[1], "seed": 5}))
    assert rules(check_document(document, sample=False)) == ["split-after-shuffle"]
    assert check_document(clicked_clean(document)) == []


def test_take_and_skip_of_sorted_rows_become_a_stratified_split(tmp_path):
    document = take_and_skip(folder(tmp_path, {"a": 12, "b": 12}), [])
    (finding,) = check_document(document)
    assert "take(12) has no rows of 'b'" in finding.message
    assert len(files_of(fixed(document, finding), "train")) == 12


def test_a_transform_shared_with_training_is_taken_out_of_evaluation_only(tmp_path):
    split = ("split", {"fractions": [0.5, 0.5], "stratify": "label"})
    document = chain(source(folder(tmp_path, {"a": 8, "b": 8})), "Decode", "RandomHorizontalFlip", split)
    document = extend(extend(document, ("split", "part0"), TRAIN), ("split", "part1"), EVAL)
    (finding,) = check_document(document)
    mended = fixed(document, finding)
    assert files_of(mended, "train") == files_of(document, "train")
    assert files_of(mended, "val") == files_of(mended, "val", 1)
    assert check_document(mended) == []


LEVELS = ("Normalize", {"mean": [123.675, 116.28, 103.53], "std": [58.395, 57.12, 57.375]})
UNITS = ("Normalize", {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]})
HALVES = ("Normalize", {"mean": [0.5], "std": [0.5]})
BATCH = ("batch", {"batch_size": 2})


def two_outputs(tmp_path, training, evaluation, shared=()):
    document = chain(source(folder(tmp_path, {"a": 2, "b": 2})), "Decode", *shared)
    last = list(document.nodes)[-1]
    return extend(extend(document, last, *training, TRAIN), last, *evaluation, EVAL)


def unlike(document, **choice):
    return [
        f for f in check_document(document, sample=False, **choice) if f.rule == "evaluation-pixels-differ"
    ]


@pytest.mark.parametrize(
    ("training", "evaluation", "shared"),
    [
        ([LEVELS, BATCH], [BATCH], []),
        ([LEVELS], [], [BATCH]),
        ([LEVELS, "HWC2CHW", BATCH], [BATCH, "ToTensor"], []),
        (["ToTensor", UNITS], ["ToTensor"], []),
        (["ToTensor", UNITS], ["ToTensor", HALVES], []),
        (["ToTensor", HALVES, BATCH], [LEVELS, "HWC2CHW", BATCH], []),
    ],
)
def test_evaluation_is_given_the_normalization_of_training(tmp_path, training, evaluation, shared):
    document = two_outputs(tmp_path, training, evaluation, shared)
    (finding,) = unlike(document)
    assert unlike(document, output="train") == unlike(document, output="val") == [finding]
    mended = fixed(document, finding)
    assert files_of(mended, "train") == files_of(document, "train")
    wanted, got = (next(iter(dataset_of(mended, name)))["image"] for name in ("train", "val"))
    assert np.allclose(wanted, got, atol=1e-4)


@pytest.mark.parametrize(
    ("training", "evaluation", "words"),
    [
        (["ToTensor"], ["HWC2CHW"], "is from 0 to 1 in the Output 'train', but from 0 to 255 in 'val'"),
        ([], [LEVELS], "but normalized by the mean [123.675, 116.28, 103.53]"),
        ([("ConvertColor", {"convert_mode": v.ConvertMode.COLOR_RGB2BGR.value})], [], "is BGR in"),
    ],
)
def test_other_differences_in_the_pixels_are_named(tmp_path, training, evaluation, words):
    (finding,) = unlike(two_outputs(tmp_path, training, evaluation))
    assert words in finding.message and finding.fix is None


def test_pixels_that_match_any_training_output_or_are_unknown_get_no_warning(tmp_path):
    assert not unlike(two_outputs(tmp_path / "a", [LEVELS, "HWC2CHW"], ["ToTensor", UNITS]))
    assert not unlike(two_outputs(tmp_path / "b", [LEVELS], ["Python"]), trust=True)
    assert not unlike(two_outputs(tmp_path / "c", ["ToType"], []))
    assert not unlike(extend(two_outputs(tmp_path / "d", [], [LEVELS]), "decode", LEVELS, "output"))


def test_copies_made_before_a_split_are_found():
    rows = fl.arrays({"x": np.arange(20.0), "label": np.arange(20) % 2})
    ones, zeros = (rows.filter(lambda label, k=k: label == k, "label") for k in (1, 0))
    for copied in (rows + ones.repeat(2), fl.mix([rows, rows.map(np.negative)])):
        assert rules(copied.split([0.5, 0.5])[0].check(sample=False)) == ["split-after-copies"]
    for apart in (ones + zeros, rows.repeat(2), rows + fl.arrays({"x": [1.0], "label": [0]})):
        assert not apart.split([0.5, 0.5])[0].check(sample=False)


def test_two_folders_are_compared_by_their_classes_and_their_files(tmp_path):
    train = folder(tmp_path / "train", {"a": 4, "b": 4, "c": 4})
    test = folder(tmp_path / "test", {"a": 4, "c": 4}, seed=1000)
    document = extend(chain(source(train), "Decode", "RandomHorizontalFlip", TRAIN), None, source(test), EVAL)
    numbers, lacking = check_document(document)
    assert (numbers.rule, lacking.rule) == ("class-numbers-differ", "split-lacks-class")
    document = fixed(document, numbers)
    folder(tmp_path / "test", {"b": 4}, seed=2000)
    assert check_document(document) == []
    shutil.copy(tmp_path / "train/c/1.png", tmp_path / "test/c/copy.png")
    (finding,) = check_document(document)
    assert finding.rule == "identical-files-across-split"
    assert "copy.png" in finding.details[0]
    write_document(document, tmp_path / "two.feedline")
    assert fl.load(tmp_path / "two.feedline", output="train").check() == [finding]


def test_copies_on_both_sides_of_a_split_are_found_from_either_side(tmp_path):
    path = folder(tmp_path, {"a": 8})
    assert fl.image_folder(path).split([0.5, 0.5])[0].check() == []
    shutil.copytree(tmp_path / "a", tmp_path / "a" / "again")
    for part in fl.image_folder(path).map([v.Decode(), v.RandomCrop(4)]).split([0.5, 0.5]):
        assert rules(part.check()) == ["identical-files-across-split"]


def test_numbered_folders_are_put_in_the_order_of_their_numbers(tmp_path):
    assert fl.image_folder(folder(tmp_path / "padded", {"01": 2, "02": 2, "10": 2})).check() == []
    document = chain(source(folder(tmp_path / "plain", {"1": 2, "2": 2, "10": 2})), TRAIN)
    (finding,) = check_document(document)
    assert dataset_of(fixed(document, finding)).class_names == ["1", "2", "10"]


def test_an_unreadable_file_is_named_and_becomes_advice_once_it_is_skipped(tmp_path):
    path = folder(tmp_path, {"a": 20, "b": 20})
    (tmp_path / "b" / "9.png").write_bytes(b"not a picture")
    (finding,) = fl.image_folder(path).shuffle().map([v.Decode(), v.Resize(4)]).batch(4).check()
    assert (finding.rule, finding.node) == ("unreadable-rows", "Decode")
    assert "9.png" in finding.details[0]
    document = chain(source(path), "shuffle", "Decode", "batch", TRAIN)
    (left,) = check_document(fixed(document, *check_document(document)))
    assert (left.rule, left.severity) == ("skipped-rows", "advice")


def test_a_silenced_finding_stays_quiet_for_its_node_only(tmp_path):
    document = saved(
        pictures().map([v.RandomInvert(), v.RandomCrop(4)]).with_options(purpose="eval"), tmp_path
    )
    first, second = check_document(document)
    document = edits.update(document, first.origin, silenced=(first.rule,))
    write_document(document, tmp_path / "quiet.feedline")
    assert check_document(document) == fl.load(tmp_path / "quiet.feedline").check() == [second]
    assert [each.silenced for each in check_build(Builder().build(document), silenced=True)] == [True, False]


def test_a_fix_for_a_node_that_is_gone_says_so(tmp_path):
    document = saved(pictures().batch(4).shuffle(), tmp_path)
    (finding,) = check_document(document)
    with pytest.raises(fl.FeedlineError, match="Check again"):
        finding.fix(edits.remove(document, [finding.origin]))


def test_untrusted_code_is_not_run_and_what_comes_before_it_is_checked(tmp_path):
    code = f"open({str(tmp_path / 'ran')!r}, 'w').close()\nlambda image: image"
    path = folder(tmp_path / "data", {"a": 2})
    document = chain(source(path), "shuffle", "cache", ("Python", {"function": code}), TRAIN)
    assert rules(check_document(document)) == ["cache-freezes-randomness"]
    assert not (tmp_path / "ran").exists()


def test_with_processes_no_code_runs_in_this_one(tmp_path):
    code = "import os, random\nos.environ['CHECKED_HERE'] = '1'\nlambda label: label + random.random()"
    function = ("Python", {"function": code, "columns": ["label"]})
    document = chain(source(folder(tmp_path, {"a": 2})), function, TRAIN)
    build = Builder(True, overrides={"processes": True}).build(document)
    assert rules(check_build(build)) == ["global-randomness"]
    assert "CHECKED_HERE" not in os.environ


def test_stored_code_is_rewritten_to_draw_from_the_generator_of_its_row(tmp_path):
    code = "import numpy as np\n\ndef jitter(é):\n    return é + np.random.randint(9) * np.random.random()\n"
    function = ("Python", {"function": code, "columns": ["label"]})
    document = chain(source(folder(tmp_path, {"a": 2})), function, TRAIN)
    mended = fixed(document, *check_document(document, trust=True)).nodes["python"].params["function"]
    assert mended.endswith("def jitter(é, rng):\n    return é + rng.integers(9) * rng.random()\n")


def test_a_check_leaves_generators_and_caches_as_they_were(tmp_path):
    def jitter(label):
        return label + random.random() + np.random.random()

    dataset = pictures().cache(tmp_path / "cache").map(jitter, "label")
    before = random.getstate(), repr(np.random.get_state())
    assert rules(dataset.check()) == ["global-randomness"]
    assert (random.getstate(), repr(np.random.get_state())) == before
    assert not (tmp_path / "cache").exists()


def test_without_sampling_no_function_is_called():
    calls = []
    assert pictures().map(calls.append, "label").check(sample=False) == []
    assert calls == []


def test_an_endless_source_is_sampled_within_bounds(monkeypatch):
    monkeypatch.setattr(sampler, "SECONDS", 0.3)
    rows = fl.generator(lambda: ({"label": k % 2, "x": 0.5} for k in itertools.count()))
    assert rows.shuffle(8).batch(16).check() == []


def test_a_source_too_large_to_scan_is_sampled_from_end_to_end():
    labels = np.repeat(np.arange(2, dtype=np.int8), 500_000)
    assert rules(fl.arrays({"label": labels}).shuffle(1000).batch(32).check()) == ["shuffle-buffer-too-small"]
    assert fl.arrays({"label": labels}).batch(32).check() == []


def test_a_cancel_ends_a_function_that_never_returns(tmp_path):
    code = f"def hang(label):\n    open({str(tmp_path / 'started')!r}, 'w').close()\n    while True: pass"
    function = ("Python", {"function": code, "columns": ["label"]})
    document = chain(source(folder(tmp_path / "data", {"a": 2})), function, TRAIN)
    cancel, done = Cancel(), threading.Event()

    def cancel_once_started():
        while not (tmp_path / "started").exists() and not done.wait(0.01):
            pass
        cancel.cancel()

    watcher = threading.Thread(target=cancel_once_started)
    watcher.start()
    try:
        with pytest.raises(Cancelled):
            check_build(Builder(True, overrides={"processes": True}).build(document), cancel=cancel)
    finally:
        done.set()
        watcher.join()
