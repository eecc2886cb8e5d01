"""Tables that hold conversations, or the paths of sounds and images."""

import json
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest

import feedline as fl
from feedline import audio, text, transforms, vision
from feedline.checks import check_document, fixes
from feedline.document.building.presets import preset
from feedline.document.model import edits
from feedline.service.requests.recognition import recognize
from support.documents import chain, dataset_of, extend, numbers
from support.language import MODEL, turns
from support.sounds import SOUNDS

CLIPS = sorted(SOUNDS.glob("*/*.flac"))[:3]
PHOTO = min((SOUNDS.parent / "photos").glob("*/*.jpg"))


def table(folder, kind, rows):
    path = folder / f"rows.{kind}"
    if kind == "jsonl":
        path.write_text("\n".join(map(json.dumps, rows)))
    else:
        {"csv": pa.csv.write_csv, "parquet": pa.parquet.write_table}[kind](pa.Table.from_pylist(rows), path)
    return path


def media(folder, kind="csv", prefix=""):
    (folder / "files").mkdir()
    for each in (*CLIPS, PHOTO):
        shutil.copy(each, folder / "files")
    rows = [{"n": 1, "who": "a", "clip": prefix + c.name, "cover": prefix + PHOTO.name} for c in CLIPS]
    return table(folder, kind, rows)


def mended(document, rule):
    (finding,) = (each for each in check_document(document) if each.rule == rule)
    return finding.fix(document)


@pytest.mark.parametrize(("kind", "prefix"), [("csv", ""), ("jsonl", "files/"), ("parquet", "{}/files/")])
def test_a_decoder_after_a_table_gets_its_read_file(tmp_path, kind, prefix):
    source = kind, {"paths": str(media(tmp_path, kind, prefix.format(tmp_path)))}
    sounds = dataset_of(mended(chain(source, "DecodeAudio", "output"), "paths-not-read"))
    assert sounds.schema["clip"].sample_rate == 16000
    for row, file in zip(sounds, CLIPS, strict=True):
        np.testing.assert_array_equal(row["clip"], audio.Decode()(np.fromfile(file, np.uint8)))
    images = dataset_of(mended(chain(source, "Decode", "output"), "paths-not-read"))
    np.testing.assert_array_equal(next(iter(images))["cover"], vision.Decode()(np.fromfile(PHOTO, np.uint8)))


def test_the_fix_works_on_a_dataset_and_keeps_the_chosen_rate(tmp_path):
    ds = fl.csv(media(tmp_path)).map(audio.Decode(8000), "clip")
    (finding,) = ds.check()
    assert finding.fix(ds).schema["clip"].sample_rate == 8000


def test_the_wrong_decoder_is_replaced_and_the_row_of_nodes_makes_room(tmp_path):
    document = chain(("csv", {"paths": str(media(tmp_path)), "types": {}}), ("Decode", {"columns": ["clip"]}))
    document = edits.move(extend(document, "decode", "output"), {"decode": (260, 0), "output": (520, 0)})
    document = mended(document, "paths-not-read")
    assert dataset_of(document).schema["clip"].role == "audio"
    assert [document.nodes[key].position for key in document.order] == [(260 * n, 0) for n in range(4)]


def test_read_file_is_led_to_the_column_and_the_folder(tmp_path):
    ds = fl.csv(media(tmp_path)).map(transforms.ReadFile())
    (finding,) = (each for each in ds.check() if each.rule == "paths-not-read")
    fixed = finding.fix(ds)
    assert [row["clip"].tobytes() for row in fixed] == [each.read_bytes() for each in CLIPS]
    assert fixed.schema["clip"].role == "encoded_audio" and fixed.check() == []


def test_sounds_that_are_read_as_images_get_advice_until_they_are_decoded(tmp_path):
    ds = fl.csv(media(tmp_path)).map(transforms.ReadFile(tmp_path / "files"), "clip")
    (finding,) = (each for each in ds.check() if each.rule == "paths-not-read")
    assert finding.severity == "advice" and finding.fix(ds).schema["clip"].role == "encoded_audio"
    assert ds.map(audio.Decode(), "clip").check() == []


def test_a_drop_and_a_sound_transform_say_what_to_add(tmp_path):
    (found,) = recognize(path := media(tmp_path))
    assert "'clip' names sound files" in found.remark and "add DecodeAudio" in found.remark
    with pytest.raises(fl.PlanError, match="put ReadFile and"):
        list(fl.csv(path).map(audio.MelSpectrogram(), "clip"))


@pytest.mark.parametrize(
    ("kind", "name"), [("jsonl", "messages"), ("parquet", "messages"), ("jsonl", "chat")]
)
def test_conversations_are_kept_whole_by_a_drop_a_new_node_or_a_fix(tmp_path, kind, name):
    path = table(tmp_path, kind, [{"topic": "air", name: (said := turns("Can we fly", "No"))}])
    template = "ChatTemplate", {"model_folder": str(MODEL)}
    (found,) = recognize(path)
    drawn = chain((kind, {"paths": str(path)}), template, "output")
    for document in (
        chain((found.kind, found.params), template, "output"),
        preset(drawn, "chat_template", getattr(fl, kind)(path).schema),
        mended(drawn, "conversation-split-up"),
    ):
        (row,) = dataset_of(document)
        np.testing.assert_array_equal(row["labels"], text.ChatTemplate(MODEL)(said)[1])


def test_mail_is_no_conversation_and_a_shared_source_is_left_alone(tmp_path):
    assert (
        "types" not in recognize(table(tmp_path, "jsonl", [{"mails": [{"from": "a", "to": "b"}]}]))[0].params
    )
    path = table(tmp_path, "jsonl", [{"messages": turns("Can we fly", "No")}])
    document = extend(chain(("jsonl", {"paths": str(path)}), "ChatTemplate"), "jsonl", "output")
    assert preset(document, "chat_template", fl.jsonl(path).schema) is document


def test_a_node_that_a_fix_adds_after_another_stands_in_its_row(tmp_path):
    document = edits.move(chain(numbers(tmp_path), "output"), {"output": (260, 0)})
    document = fixes.adding_after("arrays", "shuffle")(document)
    assert [document.nodes[key].position for key in document.order] == [(260 * n, 0) for n in range(3)]
