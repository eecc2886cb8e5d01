import json
from pathlib import Path

import pytest

import feedline as fl
from feedline.document.building.builder import Builder
from feedline.document.files.loading import parse_document, read_document
from feedline.document.files.saving import write_document
from feedline.document.model import edits
from support.documents import dataset_of
from support.rows import assert_same_rows, column

CASES = Path(__file__).parents[2] / "conformance" / "corpus" / "cases"
SEQUENTIAL = {"sampler_name": "SequentialSampler", "num_samples": 0, "start_index": 0}
DIGITS = {"op_type": "MnistDataset", "dataset_dir": "../data/mnist", "usage": "train", "sampler": SEQUENTIAL}
LABELS = [1, 2, 3, 5, 9, 7, 8, 4, 6, 0]


def imported(tree):
    return parse_document(json.dumps(tree).encode(), CASES)


def mapped(child, columns, *operations):
    listed = [{"tensor_op_name": name, "tensor_op_params": params} for name, params in operations]
    return {
        "op_type": "Map",
        "children": [child],
        "input_columns": columns,
        "output_columns": [],
        "operations": listed,
    }


def test_a_lost_function_marks_its_node_until_it_is_filled_in(tmp_path):
    write_document(read_document(CASES / "errors_python_function.json"), tmp_path / "a.feedline")
    document = read_document(tmp_path / "a.feedline")
    ((node_id, problem),) = Builder().build(document).problems.items()
    assert (problem.kind, "<lambda>" in problem.message) == ("lost", True)
    filled = edits.set_param(document, node_id, "function", "lambda label: label + 1")
    assert column(dataset_of(filled), "label") == [label + 1 for label in LABELS]


def test_lost_parameters_that_have_defaults_are_not_guessed():
    document = imported(
        mapped(DIGITS, ["label"], ("TypeCast", {"data_type": "string"}), ("NormalizeUTF8", None))
    )
    ((node_id, problem),) = Builder().build(document).problems.items()
    assert "normalize_form" in problem.message
    assert not Builder().build(edits.set_param(document, node_id, "normalize_form", "nfc")).problems


def test_an_imported_graph_is_saved_as_an_ordinary_document(tmp_path):
    path = CASES / "text_bert_tokenizer.json"
    write_document(read_document(path), tmp_path / "a.feedline")
    assert_same_rows(fl.load(tmp_path / "a.feedline"), fl.load(path))


def test_a_constant_is_cast_to_the_column_in_the_parameter():
    mask = {"op": 0, "dtype": 1, "constant": {"data": [2.5], "shape": [], "type": "float64"}}
    document = imported(mapped(DIGITS, ["label"], ("Mask", mask)))
    assert document.nodes["mask"].params["constant"] == 2
    assert column(dataset_of(document), "label") == [label == 2 for label in LABELS]
    without_data = imported(mapped({**DIGITS, "dataset_dir": "absent"}, ["label"], ("Mask", mask)))
    assert without_data.nodes["mask"].lost


def test_a_map_without_columns_takes_the_first_whatever_it_holds():
    swapped = {"op_type": "Project", "columns": ["label", "image"], "children": [DIGITS]}
    assert imported(mapped(swapped, [], ("Invert", {}))).nodes["invert"].params["columns"] == ["label"]


def test_a_sampler_with_an_offset_starts_dealing_there_and_does_not_pad():
    sampler = {
        "sampler_name": "DistributedSampler",
        "num_samples": 0,
        "num_shards": 3,
        "shard_id": 2,
        "offset": 1,
    }
    assert column(dataset_of(imported({**DIGITS, "sampler": sampler})), "label") == LABELS[1::3]


def test_a_damaged_tree_names_the_op_and_what_it_lacks():
    with pytest.raises(fl.DocumentError, match=r"Take.*lacks 'count'"):
        imported({"op_type": "Take", "children": [DIGITS]})
