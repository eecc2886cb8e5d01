from pathlib import Path

from feedline_studio.panels.samples.panel import SamplesPanel
from support.previews import classification, drawn, editor_parts, photo_folder, source_of

SCENES = Path(__file__).parents[4] / "assets/examples/data/scenes"


def test_a_legend_names_the_classes_where_there_are_annotations(qtbot, tmp_path):
    with editor_parts(qtbot) as editor:
        panel = SamplesPanel(editor.session, editor.bridge, editor.runner)
        qtbot.addWidget(panel)
        panel.resize(1050, 380)
        panel.show()
        editor.load(
            drawn(source_of("coco", SCENES / "annotations.json", images=str(SCENES / "images")), "output")
        )
        editor.until(panel.legend.isVisible)
        names = {shape.name for cell in panel.grid.cells.values() for shape in cell.sample.pictures[0].shapes}
        assert {key.name for key in panel.legend.keys} == names
        assert panel.legend.grab().toImage().pixelColor(9, 5).getRgb()[:3] == panel.legend.keys[0].colour
        editor.load(classification(photo_folder(tmp_path)))
        editor.until(panel.legend.isHidden)
