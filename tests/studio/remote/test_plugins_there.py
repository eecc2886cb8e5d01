from pathlib import Path

from feedline.document.model.catalog import node_type
from support.hosts import connect, serve_command
from support.previews import drawn

PLUGINS = Path(__file__).parents[2] / "feedline/plugins"


def test_a_source_a_dataset_op_and_a_role_that_only_the_host_has(user, ssh, home):
    command = serve_command(home, PLUGINS / "collage.py", PLUGINS / "arrows.py")
    connect(user, command)
    assert (
        node_type("join_four").op.__module__ == "remote"
        and "arrows" in user.session.disk.machine.plugins.roles
    )
    user.begin(drawn("numbers"), "numbers")
    user.set("count", "9")
    user.add("join four")
    samples = user.window.show_panel("Samples")
    user.until(lambda: user.session.status("join_four").size == 2 and user.window.bridge.idle)
    assert [cell.sample.fields[0].text for cell in samples.grid.cells.values()] == [
        "[0, 1, 2, 3]",
        "[4, 5, 6, 7]",
    ]
    user.click(samples.bar.trace)
    user.until(lambda: len(samples.closer_grid.cells) == 5)
