"""The audit of images and of text."""

import json
import os
from html.parser import HTMLParser

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

import feedline as fl
from feedline import transforms as t
from feedline import vision as v
from feedline.cli.commands import app
from feedline.inspection.audit import images, similar_images
from feedline.inspection.audit.auditing import audit
from feedline.inspection.cancel import Cancel, Cancelled
from support.dirty import COPIED, dirty_folder, jpeg, scene


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    return root


def by_path(table):
    return {row["path"]: row for row in table.to_pylist()}


def flags(table):
    return table["flags"].to_pylist()


def rows_read(ds):
    return audit({"": ds._pipeline}).rows_read


def test_every_planted_fault_is_flagged_and_no_clean_picture(tmp_path):
    planted = dirty_folder(tmp_path, [jpeg(scene(seed)) for seed in range(90)])
    rows = by_path(fl.image_folder(tmp_path).shuffle().map(v.Decode()).batch(4).take(1).audit())
    assert len(rows) == len(list(tmp_path.rglob("*.jpg")))
    assert {path: flag for path, flag in planted.items() if flag not in rows[path]["flags"]} == {}
    assert {path for path, row in rows.items() if row["flags"]} == set(planted)
    assert all(
        bool(row["error"]) == (row["flags"] == ["unreadable"]) == (row["width"] is None)
        for row in rows.values()
    )


def test_the_measures_are_those_of_the_pixels():
    ramp = np.tile(np.arange(200, dtype=np.uint8), (100, 1))
    (row,) = fl.arrays({"image": ramp[None]}).audit().to_pylist()
    assert (row["path"], row["width"], row["height"]) == ("row 0", 200, 100)
    measured = [row[name] * 255 for name in ("brightness", "contrast", "shadows", "highlights")]
    np.testing.assert_allclose(measured, [ramp.mean(), ramp.std(), *np.percentile(ramp, [1, 99])], atol=1.1)


def test_a_group_tells_its_labels_its_sides_and_which_row_to_keep(tmp_path):
    a, b = scene(0), scene(1)
    write(tmp_path / "train", {"cat/a.jpg": jpeg(a), "dog/a.jpg": jpeg(a), "cat/b.jpg": COPIED["halved"](b)})
    write(tmp_path / "val", {"cat/big.jpg": jpeg(b), "dog/c.jpg": jpeg(scene(2))})
    rows = by_path(fl.image_folder(tmp_path / "train").audit(fl.image_folder(tmp_path / "val").batch(2)))
    names = ("flags", "group", "is_copy", "labels_differ", "crosses_split", "side")
    assert {path: tuple(map(row.get, names)) for path, row in rows.items()} == {
        "cat/a.jpg": (["duplicate"], 1, False, True, False, "dataset 1"),
        "dog/a.jpg": (["duplicate"], 1, True, True, False, "dataset 1"),
        "cat/b.jpg": (["near_duplicate"], 2, True, False, True, "dataset 1"),
        "cat/big.jpg": (["near_duplicate"], 2, False, False, True, "dataset 2"),
        "dog/c.jpg": ([], None, False, False, False, "dataset 2"),
    }


def test_the_sides_of_a_split_are_those_that_training_gets(tmp_path):
    write(tmp_path, {f"{k}.jpg": jpeg(scene(k // 2, 64, 64)) for k in range(24)})
    train, val = fl.image_folder(tmp_path, paths=True).split([0.5, 0.5], by="path")
    held_out = {str(row["path"]) for row in val}
    for table, side in ((train.audit(), "part 2"), (train.shuffle().batch(2).audit(val), "dataset 2")):
        rows = by_path(table)
        assert {path for path, row in rows.items() if row["side"] == side} == held_out
        apart = [(f"{k}.jpg" in held_out) != (f"{k ^ 1}.jpg" in held_out) for k in range(24)]
        assert [rows[f"{k}.jpg"]["crosses_split"] for k in range(24)] == apart


def test_excluding_the_copies_leaves_a_clean_audit(tmp_path):
    write(tmp_path, {f"{k}.jpg": jpeg(scene(k % 3)) for k in range(5)})
    ds = fl.image_folder(tmp_path)
    table = ds.audit()
    assert flags(ds.exclude(table.filter(table["is_copy"])["path"]).audit()) == [[]] * 3


def test_a_second_audit_reads_only_what_has_changed(tmp_path):
    write(tmp_path, {f"{k}.jpg": jpeg(scene(k, 64, 64)) for k in range(6)} | {"bad.jpg": b"no"})
    first = fl.image_folder(tmp_path).audit()
    assert (rows_read(fl.image_folder(tmp_path)), fl.image_folder(tmp_path).audit()) == (0, first)
    write(tmp_path, {"00.jpg": jpeg(scene(9, 64, 64)), "3.jpg": (tmp_path / "4.jpg").read_bytes()})
    assert rows_read(fl.image_folder(tmp_path)) == 2
    found = {
        path: row["flags"] for path, row in by_path(fl.image_folder(tmp_path).audit()).items() if row["flags"]
    }
    assert found == {"3.jpg": ["duplicate"], "4.jpg": ["duplicate"], "bad.jpg": ["unreadable"]}


def test_a_damaged_store_and_a_stop_cost_only_time(tmp_path):
    ds = fl.image_folder(write(tmp_path, {f"{k}.jpg": jpeg(scene(k % 2, 32, 32)) for k in range(300)}))
    cancel = Cancel()
    with pytest.raises(Cancelled):
        audit({"": ds._pipeline}, cancel=cancel, progress=lambda done, total: done and cancel.cancel())
    assert rows_read(ds) < 300
    for folder, _, names in os.walk(os.environ["FEEDLINE_CACHE"]):
        write(tmp_path / folder, dict.fromkeys(names, b"PK\3\4 nothing"))
    assert rows_read(ds) == 300


def test_images_are_found_in_tables_and_behind_paths(tmp_path):
    files = [jpeg(scene(0)), jpeg(scene(1)), jpeg(scene(0)), b"no"]
    wanted = [["duplicate"], [], ["duplicate"], ["unreadable"]]
    pq.write_table(pa.table({"photo": files}), tmp_path / "a.parquet")
    assert flags(fl.parquet(tmp_path / "a.parquet").map(v.Decode(), "photo").audit()) == wanted
    write(tmp_path, {f"{k}.jpg": each for k, each in enumerate(files[:3])})
    listed = fl.arrays({"path": np.array([str(tmp_path / f"{k}.jpg") for k in range(4)])})
    assert flags(listed.shuffle().map(t.ReadFile(), "path", "image").map(v.Decode()).audit()) == wanted


def test_a_stream_that_is_cut_off_says_so_and_gives_the_rows_before(tmp_path):
    fl.arrays({"text": np.array([f"line {k}" * 20 for k in range(50)])}).write(tmp_path / "a.tfrecord")
    os.truncate(tmp_path / "a.tfrecord", (tmp_path / "a.tfrecord").stat().st_size - 9)
    with pytest.warns(fl.DataWarning, match="not audited"):
        assert len(fl.tfrecord(tmp_path / "a.tfrecord").audit()) == 49


def test_rows_are_compared_with_a_few_others_not_with_all(monkeypatch):
    compared = []
    monkeypatch.setattr(similar_images, "_show_the_same", lambda *pair: compared.append(1))
    base = np.asarray(scene(0, 32, 32).convert("L"), int)
    alike = (base + np.random.default_rng(0).integers(-20, 20, (600, 32, 32))).clip(0, 255).astype(np.uint8)
    fl.arrays({"image": alike}).audit()
    assert 300 < len(compared) <= 3 * 600
    assert images.RECORD.itemsize < 1100


def sentences(count):
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("etaoinshrdlu"), rng.integers(2, 9))) for _ in range(300)]
    return [" ".join(rng.choice(words, 24)) for _ in range(count)]


def test_text_gets_empty_repeated_and_nearly_repeated_rows_across_a_split(tmp_path):
    texts = sentences(400)
    changed = " ".join([*texts[2].split()[:10], "changed", *texts[2].split()[11:]])
    for name, rows in (
        ("train", [*texts, " "]),
        ("val", [texts[0], texts[1].upper() + "  ", changed, "new"]),
    ):
        lines = [json.dumps({"id": f"{name}-{k}", "text": text, "label": 0}) for k, text in enumerate(rows)]
        (tmp_path / f"{name}.jsonl").write_text("\n".join(lines))
    train, val = (fl.jsonl(tmp_path / f"{name}.jsonl") for name in ("train", "val"))
    table = train.audit(val)
    found = {
        (row["source"], row["row"]): (*row["flags"], row["crosses_split"])
        for row in table.to_pylist()
        if row["flags"]
    }
    near, same = ("near_duplicate", True), ("duplicate", True)
    pairs = {(side, row): same if row == 0 else near for side in (0, 1) for row in range(3)}
    assert found == pairs | {(0, 400): ("blank", False)}
    assert (rows_read(train), train.audit(val)) == (0, table)


def test_a_source_with_neither_images_nor_text_is_refused():
    with pytest.raises(fl.PlanError, match="images or text"):
        fl.arrays({"x": np.arange(3)}).audit()


class Page(HTMLParser):
    def __init__(self, file):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(file.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


@pytest.mark.skipif(os.name == "nt", reason="such names are not allowed there")
def test_the_command_writes_one_page_in_which_names_stay_text(tmp_path):
    name = '<b>&/<script>x("y")&amp;.jpg'
    data = write(tmp_path / "data", {name: jpeg(scene(0)), "b/a.jpg": jpeg(scene(0)), "b/bad.jpg": b""})
    fl.image_folder(data).save(tmp_path / "a.feedline")
    for given in (data, tmp_path / "a.feedline"):
        result = CliRunner().invoke(
            app, ["audit", str(given), "--report", str(tmp_path / "a.html"), "--json"]
        )
        assert result.exit_code == 0, result.output
        assert json.loads(result.stdout)["counts"] == {"unreadable": 1, "duplicate": 2, "labels_differ": 2}
    page = Page(tmp_path / "a.html")
    assert name in page.text and not {"script", "b", "link"} & {tag for tag, _ in page.tags}
    assert [a["src"][:15] for tag, a in page.tags if tag == "img"] == ["data:image/jpeg"] * 4
    result = CliRunner().invoke(app, ["audit", str(data), "--strict"])
    assert (result.exit_code, "3 of 3 rows flagged." in result.stdout) == (1, True)


def test_a_report_does_not_replace_what_is_audited(tmp_path):
    (data := tmp_path / "a.txt").write_text("one line\n")
    fl.text_lines(data).save(tmp_path / "a.feedline")
    for given in (data, tmp_path / "a.feedline"):
        before = given.read_bytes()
        result = CliRunner().invoke(app, ["audit", str(given), "--report", str(given)])
        assert (result.exit_code, given.read_bytes()) == (2, before)


def test_text_in_a_report_stays_text(tmp_path):
    fl.arrays({"text": np.array(["</blockquote><img src=x>"] * 2)}).audit(report=tmp_path / "a.html")
    page = Page(tmp_path / "a.html")
    assert "</blockquote><img src=x>" in page.text and "img" not in dict(page.tags)


def test_the_command_takes_a_folders_splits_as_its_sides(tmp_path):
    files = {"train/a/0.jpg": 0, "train/a/1.jpg": 1, "val/a/2.jpg": 0}
    write(tmp_path, {name: jpeg(scene(seed)) for name, seed in files.items()})
    result = json.loads(CliRunner().invoke(app, ["audit", str(tmp_path), "--json"]).stdout)
    assert (result["rows"], result["counts"]) == (3, {"duplicate": 2, "crosses_split": 2})
    assert [row["side"] for row in result["flagged"]] == ["train", "val"]
