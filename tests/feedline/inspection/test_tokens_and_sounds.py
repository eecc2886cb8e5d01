import numpy as np
import pytest

import feedline as fl
from feedline import audio, text
from feedline.inspection.cancel import Cancel
from feedline.inspection.preview.sampling import Probe
from feedline.inspection.statistics.cards import cards
from feedline.inspection.statistics.measures import compiled
from feedline.inspection.statistics.mixes import mix_cards
from feedline.inspection.statistics.scan import Cap, Scan
from feedline.inspection.views.sheet import contact_sheet
from support.language import END, MODEL, chats, example_chats, turns
from support.sounds import encoded, tone

CHAT = text.ChatTemplate(MODEL)


def samples_of(dataset, count=1):
    probe = Probe(dataset._pipeline)
    return [probe.render(member) for member in probe.first_members(count)]


def cards_of(dataset):
    return {card.topic: card for card in cards(Scan(dataset._pipeline, Cancel()).in_order()[0])}


def folder_of(root, *sounds):
    for number, (samples, rate) in enumerate(sounds):
        (root / f"{number}.wav").write_bytes(encoded(samples, rate))
    return fl.audio_folder(root)


def test_a_packed_chat_shows_as_text_with_what_is_special_learnt_and_padding():
    packed = (
        chats(turns("Hi 🙂", "né"), turns("a", "b")).map(CHAT).pack(64, method="best_fit", positions=True)
    )
    field = samples_of(packed.batch(1))[0].fields[0]
    assert field.text.startswith("<|turn|>user\nHi 🙂<|end|>\n<|turn|>assistant\nné<|end|>\n<|turn|>")
    assert "".join(token.text for token in field.tokens if token.learnt) == "né<|end|>b<|end|>"
    assert {token.text for token in field.tokens if token.special} == {"<|turn|>", "<|end|>"}
    segments = next(iter(packed))["segment_ids"]
    ends = [place for place, token in enumerate(field.tokens) if token.ends_document]
    assert ends == [(segments == 1).sum() - 1, (segments > 0).sum() - 1]
    assert (field.padding, field.learnt_padding) == ((segments == 0).sum(), 0)


def test_an_end_token_that_also_pads_is_told_from_the_padding():
    ids = fl.arrays({"text": ["Can we"]}).map(text.HuggingFaceTokenizer(MODEL))
    (field,) = samples_of(ids.pack(8, separator=END, method="best_fit", pad_value=END))[0].fields
    assert (field.text, field.padding, field.tokens[-1].ends_document) == ("Can we<|end|>", 5, True)


def test_padding_that_is_learnt_shows():
    batch = chats(turns("a", "b"), turns("a", "b c d")).map(CHAT).padded_batch(2, pad_value=0)
    (field,) = samples_of(batch)[0].fields
    assert field.learnt_padding == field.padding > 0


def test_a_long_question_is_abridged_so_that_its_answer_shows():
    (sample,) = samples_of(chats(turns("we " * 900, "Yes")).map(CHAT))
    tokens = sample.thumbnail(64).fields[0].tokens
    assert len(tokens) < 50
    assert sum(token.stands_for or 1 for token in tokens) == len(sample.fields[0].tokens) > 900


def test_the_shares_that_are_padding_cut_and_learnt():
    rows = example_chats().map(CHAT).map(text.Truncate(100), ["input_ids", "labels"])
    lengths = np.array([len(row["labels"]) for row in rows])
    learnt = sum((row["labels"] != -100).sum() for row in rows)
    found = cards_of(rows.padded_batch(len(lengths)))
    assert found["learnt"].bars == (("not learnt", lengths.sum() - learnt), ("learnt", learnt))
    assert found["truncated"].bars[1] == ("cut to 100", (lengths == 100).sum())
    assert found["padding waste"].bars[1] == ("padding", (100 - lengths).sum())
    assert found["length in tokens"].series[0].mean == pytest.approx(lengths.mean())
    packed = rows.pack(128, method="best_fit").batch(4)
    assert cards_of(packed)["padding waste"].bars[0] == ("data", lengths.sum())


def test_the_real_shares_of_a_mix_in_rows_and_tokens():
    short, long = (
        fl.arrays({"x": np.ones((rows, size), int)}).with_roles(x="tokens")
        for rows, size in ((90, 1), (10, 21))
    )
    mixed = fl.mix([short.map(text.Truncate(50)), long.map(lambda x: x[: len(x)])], [1, 1]).pack(8)
    rows, tokens = mix_cards(mixed._pipeline, 0, Cap(), Cancel())
    assert [count for _, count in rows.bars] == [90, 10]
    assert [count for _, count in tokens.bars] == [90, 210]
    assert rows.caption == "weights 50% : 50% · all 100 rows"


def test_a_waveform_has_seconds_and_its_sound(tmp_path):
    files = folder_of(tmp_path, (np.stack([tone(440, 8000), tone(100, 8000, level=2)]), 8000))
    for dataset in (files, files.map(audio.Decode()), files.map([audio.Decode(), audio.MuLawEncoding()])):
        (picture,) = samples_of(dataset)[0].pictures
        assert (picture.plot.x.values, picture.plot.lanes, picture.plot.sample_rate) == ((0, 0.5), 2, 8000)
        assert np.abs(picture.plot.samples[0] - tone(440, 8000)).max() < 0.02
        assert "clips" in picture.notes
        assert picture.thumbnail(64).plot.samples is None
    assert contact_sheet(files._pipeline).width > 100


@pytest.mark.parametrize(
    "steps",
    [
        [audio.Spectrogram()],
        [audio.Spectrogram(power=0)],
        [audio.MelSpectrogram(n_mels=64), audio.AmplitudeToDB()],
        [audio.MelSpectrogram(n_mels=64, f_min=300, f_max=6000, mel_scale="slaney")],
    ],
)
def test_a_tone_shows_at_its_frequency_on_the_axis(steps, tmp_path):
    (sample,) = samples_of(folder_of(tmp_path, (tone(2000), 16000)).map([audio.Decode(), *steps]).batch(1))
    (picture,) = sample.pictures
    brightest = picture.rgb.astype(int).sum(axis=(1, 2)).argmax()
    place = 1 - (brightest + 0.5) / len(picture.rgb)
    assert picture.plot.y.at(place) == pytest.approx(2000, rel=0.025)
    assert {label: at for at, label in picture.plot.y.ticks(0.1)}["2 kHz"] == pytest.approx(place, abs=0.01)
    assert picture.plot.x.at(1) == pytest.approx(0.5, abs=0.02)


def test_sounds_and_labels_can_be_sorted_by_their_measures(tmp_path):
    files = folder_of(tmp_path, (tone(440, 8000), 8000))
    for dataset, name, wanted in [
        (files, "audio", {"duration": 0.5, "peak": 0.5, "sample rate": 8000}),
        (files.map(audio.Decode()), "audio", {"duration": 0.5, "peak": 0.5}),
        (chats(turns("a", "b")).map(CHAT), "labels", {"learnt tokens": 2}),
    ]:
        cell, summary = (
            next(iter(dataset))[name],
            Scan(dataset._pipeline, Cancel()).in_order()[0].columns[name],
        )
        found = {
            each.name: compiled(each.code, each.imports)(compiled(each.opening or "{x}", each.imports)(cell))
            for each in summary.measures(cell)
        }
        assert {key: found[key] for key in wanted} == pytest.approx(wanted, rel=1e-3)


def test_durations_rates_silence_and_clipping(tmp_path):
    half_silent = np.concatenate([tone(440), np.zeros(8000)])
    files = folder_of(
        tmp_path, (half_silent, 16000), (tone(100, 8000, level=2), 8000), (np.zeros(24000), 16000)
    )
    (tmp_path / "bad.wav").write_bytes(b"no sound")
    found = cards_of(files)
    assert found["duration in seconds"].series[0].mean == pytest.approx(1)
    assert found["duration in seconds"].warning == "1 unreadable"
    assert found["sample rates"].bars == (("16,000 Hz, mono", 2), ("8,000 Hz, mono", 1))
    assert found["% of each sound below -60 dB"].caption == "50.0% silence · 1 wholly silent"
    assert found["clipping"].bars == (("intact", 2), ("clipped", 1))
