import pytest

from feedline import PlanError
from feedline.document.files.loading import parse_document
from feedline.document.files.saving import document_bytes
from feedline.document.model import edits
from feedline.document.model.catalog import PortType, new_node, node_type, node_types, ports_of
from feedline.document.model.graph import IN, OUT, PASSES, DocNode, Document, Note, Wire
from feedline.document.model.layout import layout
from feedline.passes.order import default_passes
from support.documents import chain, extend


def links(document):
    return [(wire.source, wire.target) for wire in document.wires]


def test_a_new_node_of_every_type_can_be_saved_and_has_a_stream_of_its_own():
    document = Document()
    for kind in node_types():
        document = edits.add(document, new_node(document, kind))
    streams = [node.params["stream"] for node in document.nodes.values() if "stream" in node.params]
    assert len(set(streams)) == len(streams) > 20
    assert parse_document(document_bytes(document)) == document


def test_a_vocabulary_parameter_is_a_port():
    lookup = node_type("Lookup")
    assert [(port.name, port.type) for port in lookup.inputs][1] == ("vocab", PortType.VOCABULARY)
    assert lookup.param("vocab") is None


def test_removing_a_run_of_nodes_heals_the_wire_in_its_place_among_the_inputs():
    document = extend(chain("arrays", "shuffle", "take", "concat"), None, "csv")
    document = edits.connect(document, Wire("csv", OUT, "concat", IN))
    assert links(edits.remove(document, ["shuffle", "take"])) == [("arrays", "concat"), ("csv", "concat")]
    assert links(edits.remove(document, ["take"], heal=False)) == [("arrays", "shuffle"), ("csv", "concat")]


def test_a_wire_replaces_the_one_in_a_port_that_takes_one():
    document = edits.connect(extend(chain("arrays", "take"), None, "csv"), Wire("csv", OUT, "take", IN))
    assert links(document) == [("csv", "take")]


@pytest.mark.parametrize(
    ("wire", "reason"),
    [
        (Wire("take", OUT, "shuffle", IN), "cycle"),
        (Wire("take", OUT, "output", PASSES), "takes passes"),
        (Wire("take", OUT, "arrays", IN), "input port"),
    ],
)
def test_an_unfit_wire_is_refused(wire, reason):
    with pytest.raises(PlanError, match=reason):
        edits.connect(chain("arrays", "shuffle", "take", "output"), wire)


def test_a_node_is_inserted_on_one_wire_or_on_all_that_leave_a_port():
    document = extend(extend(chain("arrays", "take"), "arrays", "skip"), None, "shuffle")
    one = edits.insert_on_wire(document, "shuffle", document.wires[0])
    assert set(links(one)) == {("arrays", "shuffle"), ("shuffle", "take"), ("arrays", "skip")}
    assert edits.insert_after(document, "shuffle", "arrays").upstream("skip") == ["shuffle", "arrays"]


def test_a_split_has_a_port_per_fraction_and_loses_the_wires_of_those_that_go():
    document = extend(chain("arrays", ("split", {"fractions": [0.5, 0.3, 0.2]})), ("split", "part2"), "take")
    assert len(ports_of(document, "split").outputs) == 3
    assert links(edits.set_param(document, "split", "fractions", [0.5, 0.5])) == [("arrays", "split")]


def test_a_pasted_fragment_gets_fresh_ids_streams_and_output_names():
    document = edits.add(chain("arrays", "shuffle", "output"), Note("note"))
    pasted, ids = edits.paste(document, edits.extract(document, ["shuffle", "output", "note"]), (5, 5))
    assert ids == ["shuffle_2", "output_2", "note_2"]
    assert links(pasted)[2:] == [("shuffle_2", "output_2")]
    assert pasted.nodes["shuffle_2"].params["stream"] != pasted.nodes["shuffle"].params["stream"]
    assert pasted.nodes["output_2"].params["name"] == "output_2"


def test_a_placeholder_has_the_ports_of_its_wires():
    document = edits.add(chain("output"), DocNode("odd", "odd")).replace(
        wires=(Wire("odd", "x", "output", PASSES),)
    )
    assert [(port.name, port.type) for port in ports_of(document, "odd").outputs] == [("x", PortType.PASSES)]


def test_the_default_passes_are_laid_out_in_order():
    document, ids = edits.lay_out_default_passes(chain("output"), "output")
    assert document.upstream("output")[::-1] == ids == [each.kind for each in default_passes()]


def test_a_layout_overlaps_nothing_and_wraps_a_long_chain():
    document = extend(chain("arrays", *["skip"] * 60, "output"), "skip_3", "take", "shuffle", "output")
    document, _ = edits.lay_out_default_passes(document, "output")
    sizes = {key: (150 + 30 * (k % 4), 60 + 50 * (k % 3)) for k, key in enumerate(document.nodes)}
    boxes = [(x, y, x + sizes[key][0], y + sizes[key][1]) for key, (x, y) in layout(document, sizes).items()]
    for k, a in enumerate(boxes):
        assert all(a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1] for b in boxes[:k])
    assert 0.8 < max(box[2] for box in boxes) / max(box[3] for box in boxes) < 3
