import numpy as np
import pytest
from PySide6.QtCore import QPointF, Qt

import feedline as fl
from feedline import audio, text
from feedline.document.building.presets import preset
from feedline.document.model.catalog import node_types
from feedline_studio.editing import choices
from feedline_studio.resources import asset
from support.documents import chain, dataset_of
from support.language import END, MODEL, example_chats
from support.sounds import SOUNDS


def add(user, *names):
    for name in names:
        user.until(lambda: user.session.status(user.session.current).schema)
        user.add(name)


def test_a_dropped_chat_file_needs_only_a_model_to_be_packed_uncut(user):
    user.hand.drop(QPointF(0, 0), asset("examples/data/chats.jsonl"))
    user.until(lambda: user.session.current)
    add(user, "chat")
    user.set("model_folder", str(MODEL))
    add(user, "pack", "output")
    blocks = list(dataset_of(user.session.document))
    assert sum(each["segment_ids"].max() for each in blocks) == len(list(example_chats()))


def test_a_table_of_paths_becomes_log_mels_by_the_inspectors_fix(user, tmp_path):
    (tmp_path / "clips.csv").write_text(f"n,path\n1,{min(SOUNDS.glob('*/*.flac'))}\n")
    user.hand.drop(QPointF(0, 0), tmp_path / "clips.csv")
    user.until(lambda: user.session.current)
    add(user, "decode")
    user.until((button := user.window.inspector.report.fix_button).isVisible)
    assert user.window.inspector.report.focusPolicy() == Qt.FocusPolicy.TabFocus  # typing stays put
    user.click(button)
    add(user, "crop or pad", "log mel", "decibels", "output")
    (row,) = dataset_of(user.session.document)
    assert row["path"].shape == (1, 64, 101)


@pytest.mark.parametrize("rate", [8000, 16000, 44100, 48000])
def test_a_new_mel_spectrogram_takes_the_rate_and_has_no_empty_band(rate):
    schema = fl.audio_folder(SOUNDS).map(audio.Decode(rate)).schema
    params = preset(chain("MelSpectrogram"), "mel_spectrogram", schema).nodes["mel_spectrogram"].params
    noise = np.random.default_rng(0).normal(size=rate).astype(np.float32)
    assert params["sample_rate"] == rate and audio.MelSpectrogram(**params)(noise).any(axis=1).all()


def test_ids_are_offered_pack_which_puts_the_end_token_between_texts():
    schema = fl.arrays({"text": np.array(["Can we"])}).map(text.HuggingFaceTokenizer(MODEL)).schema
    offered = [kind.kind for kind in choices.suited(node_types().values(), schema["text"])]
    assert offered[0] == "pack" and "Lookup" not in offered
    assert preset(chain("pack"), "pack", schema).nodes["pack"].params["separator"] == END


def test_decode_means_the_one_for_the_rows():
    for folder, kind in ((SOUNDS, "DecodeAudio"), (SOUNDS.parent / "photos", "Decode")):
        assert choices.search("decode", node_types().values(), fl.open(folder).schema)[0].kind == kind
