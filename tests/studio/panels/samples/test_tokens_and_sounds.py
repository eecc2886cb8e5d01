import numpy as np
import soundfile
from PySide6.QtCore import Qt
from PySide6.QtGui import QDesktopServices
from PySide6.QtTest import QTest

from feedline import audio
from feedline.text import Vocab
from feedline_studio.resources import asset
from support.previews import drawn
from support.sounds import SOUNDS


def zoomed(user, example, node):
    assert user.window.files.open(asset(f"examples/{example}.feedline"))
    panel = user.window.show_panel("Samples")
    user.session.select([node])
    user.settle()
    panel.grid.grab()
    QTest.mouseDClick(
        panel.grid.viewport(), Qt.MouseButton.LeftButton, pos=panel.grid.rect_of((0, 0)).center()
    )
    user.settle()
    panel.zoom.grab()
    return panel.zoom


def test_pointing_at_a_token_tells_whether_it_is_learnt(user):
    zoom = zoomed(user, "chat", "chat_template")
    said = []
    for is_learnt in (False, True):
        rect = next(
            rect for rect, _, _, chip in zoom.tokens.placed if chip and chip.token.learnt == is_learnt
        )
        QTest.mouseMove(zoom.tokens.viewport(), rect.center())
        said.append(zoom.readout.text())
    assert said[0] == "token 0    '<|turn|>'    id 1    special    not learnt"
    assert "id " in said[1]
    assert "not learnt" not in said[1]


def test_listen_gives_the_systems_player_the_sound(user, monkeypatch):
    played = []
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: not played.append(url.toLocalFile()))
    user.click(zoomed(user, "sound", "audio_folder").listen)
    samples, rate = soundfile.read(played[0], dtype="float32")
    assert rate == 16000
    assert np.array_equal(samples, audio.Decode()(np.fromfile(SOUNDS / "bell/bell_0.flac", np.uint8))[0])


def test_pointing_at_a_spectrogram_tells_time_frequency_and_level(user):
    zoom = zoomed(user, "sound", "amplitude_to_db")
    QTest.mouseMove(zoom.plot, zoom.plot.area.center())
    assert zoom.readout.text().split()[1::2] == ["s", "kHz", "dB"]
    assert not zoom.listen.isVisible()


def test_a_vocabulary_with_an_empty_cell_is_saved(user, tmp_path):
    (tmp_path / "a.csv").write_text("text,n\ngood good,1\n,2\nbad bad,3\n")
    source = ("csv", {"paths": str(tmp_path / "a.csv")})
    user.begin(drawn(source, "WhitespaceTokenizer", ("build_vocab", {"columns": ["text"]})), "build_vocab")
    button = user.window.inspector.report.save_button
    user.until(button.isVisible)
    user.will_choose(tmp_path / "vocab.txt")
    user.click(button)
    user.until(lambda: user.window.status.message.text().startswith("Saved"))
    assert list(Vocab.from_file(tmp_path / "vocab.txt").vocab())[-3:] == ["bad", "good", ""]
