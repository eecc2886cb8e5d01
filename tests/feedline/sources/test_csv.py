import csv
import gzip
import io
import math
import random
from contextlib import suppress

import numpy as np
import pytest

import feedline as fl
from feedline.formats.tables import delimited, lines
from support.tables import plain, saved, scanned

CLEAN = 'id,text,price,n\n007,"good, very",1.5,3\n008,NA,-2.25,40\n010,"say ""é""",30.0,-5\n'
ROWS = [
    {"id": "007", "text": "good, very", "price": 1.5, "n": 3},
    {"id": "008", "text": "NA", "price": -2.25, "n": 40},
    {"id": "010", "text": 'say "é"', "price": 30.0, "n": -5},
]
SEMICOLONS = 'id;text;price;n\n007;good, very;1,5;3\n008;NA;-2,25;40\n010;"say ""é""";30,0;-5\n'
AS_SAVED = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN[:-1],
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,,\n \n\n"),
    "title": "Sales\n\n" + CLEAN,
    "padded title": "Sales,,,\n" + CLEAN,
    "notes": "Exported,2024-01-01\nBy,me\n\n" + CLEAN,
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "spaces": ' id , text,price ,n\n007, "good, very" , 1.5, 3\n008,NA ,-2.25,40\n010,"say ""é""",30.0,-5\n',
    "semicolons and decimal commas": SEMICOLONS,
    "delimiter hint": "sep=;\n" + SEMICOLONS,
    "tabs": SEMICOLONS.replace(";", "\t"),
    "typeset minus": CLEAN.replace("-", "−"),
}


def read(folder, content, **options):
    return fl.csv(saved(folder, "t.csv", content), **options)


@pytest.mark.parametrize("form", AS_SAVED)
def test_a_file_as_people_save_it_gives_the_clean_rows(tmp_path, form):
    dataset = read(tmp_path, AS_SAVED[form])
    assert plain(dataset) == ROWS
    assert [str(spec) for spec in dataset.schema.values()] == [
        "str[] text",
        "str[] text",
        "float64[]",
        "int64[]",
    ]


@pytest.mark.parametrize(
    ("content", "message", "options", "last"),
    [
        ("a,b\n1,2\n2,NA\n", r"line 3.*'b' holds 'NA'.*missing=", {"missing": ["NA"], "fill": {"b": -1}}, -1),
        ("a,b\n1,2\n2,\n", r"line 3.*'b' has no value.*fill=", {"fill": {"b": 0}}, 0),
        ("a,b\n1,2\n2,3\n4,-\n", r"line 4.*'b' holds '-'.*types=", {"types": {"b": str}}, "-"),
        ('a,b\n1,"1,234.5"\n', r"line 2.*thousands", {"thousands": ","}, 1234.5),
        ("a;b\n1;1.234,5\n", r"line 2.*thousands", {"thousands": "."}, 1234.5),
        ("a;b\n1;1,234\n", r"line 2.*decimal", {"decimal": ","}, 1.234),
        ("a;b\n1;1.234\n", r"'b' holds 1.234.*thousands", {"thousands": "."}, 1234),
        ("Made,2024-01-01\n\na,b\nx,y\n", r"line 1.*skip_lines=2", {"skip_lines": 2}, "y"),
        ("Title\n\nb\nx\n", r"line 1.*skip_lines=2", {"skip_lines": 2}, "x"),
        ("# exported 2024-05-01, v2\na,b\nx,y\n", r"line 1.*title.*skip_lines=1", {"skip_lines": 1}, "y"),
        ("# by me, you\n# more\na,b\nx,y\n", r"line 1.*title.*skip_lines=2", {"skip_lines": 2}, "y"),
        ("Reviews, May 2024\na,b\nx,y\n", r"line 1.*title.*skip_lines=1", {"skip_lines": 1}, "y"),
        ("Reviews, 2024\na,b\nx,1\ny,0\n", r"line 1.*title.*skip_lines=1", {"skip_lines": 1}, 0),
        ("Reviews,final\na,b\nx,1\ny,0\n", r"line 1.*title.*skip_lines=1", {"skip_lines": 1}, 0),
        ("Reviews,final\nBy,me\na,b\n" + "x,1\n" * 3, r"line 1.*title.*skip_lines=2", {"skip_lines": 2}, 1),
        ("Scores\nb\n1\n2\n", r"line 1.*title.*skip_lines=1", {"skip_lines": 1}, 2),
        ("# a,b\nv,w\nx,y\n", r"line 1.*title.*skip_lines=0", {"skip_lines": 0}, "y"),
        ("a,b\nx,y\na,b\n", r"line 3.*header comes again", {"tidy": False}, "b"),
        ("a,b\n1,$5\n", r"line 2.*unit", {"types": {"b": "str"}}, "$5"),
        ("1,2\n3,4\n", r"line 1.*column_names", {"column_names": ["a", "b"]}, 4),
        ("x,y\na,b,c\nd,e,f\n", r"line 1.*skip_lines=1", {"skip_lines": 1}, "e"),
        ("b,b\n1,2\n", r"'b' twice.*skip_lines=1", {"column_names": ["a", "b"], "skip_lines": 1}, 2),
        ('a\tb\n1\t"Hi" she said\n', r"line 2.*quote=''", {"quote": ""}, '"Hi" she said'),
        ("a,b\nx,2\nTotal,2\n", r"line 3.*total", {"tidy": False}, 2),
        ("a,b\n1,é\n".encode("cp1252"), r"line 2.*encoding", {"encoding": "cp1252"}, "é"),
        ("a,b\n1,é\n".encode("utf-16"), r"line 1.*encoding", {"encoding": "utf-16"}, "é"),
    ],
)
def test_a_doubtful_file_names_the_option_that_settles_it(tmp_path, content, message, options, last):
    with pytest.raises(fl.DataError, match=message):
        list(read(tmp_path, content))
    assert plain(read(tmp_path, content, **options))[-1]["b"] == last


@pytest.mark.parametrize(
    "content",
    [
        "#,name\nx,u\ny,v\n",
        "#id,x\nx,u\ny,v\n",
        "# x,y\n1,2\n3,4\n",
        "# of legs,name\nNA,u\n4,v\n2,w\n",
        "# name,city\nx,u\ny,u\n",
        "name,status 2024\nx,u\ny,v\n",
        "name, status 2024\nx, u\ny, v\n",
        "name, city\nx,u\ny,v\n",
        "name,grade\nw,K\nx,K\ny,1\nz,2\nv,3\n",
    ],
)
def test_a_header_that_is_a_little_like_a_note_is_the_header(tmp_path, content):
    names = [name.strip() for name in content.partition("\n")[0].split(",")]
    assert list(read(tmp_path, content).schema) == names


@pytest.mark.parametrize("header", ["a,b\n", "a,b\r\n", '"a","b"\n', "a, b,\n", "a\n"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-8"])
def test_the_second_header_of_joined_exports_is_a_bad_row(tmp_path, header, encoding):
    export = "\ufeff" + header + ("x,y\n" if "b" in header else "x\n")
    dataset = read(tmp_path, export * 2, encoding=encoding)
    with pytest.raises(fl.DataError, match=r"line 3.*header comes again"):
        list(dataset)
    assert [row["a"] for row in plain(dataset.with_options(on_error="skip"))] == ["x", "x"]


@pytest.mark.parametrize("start", [b"PK\3\4\24\0", b"\xd0\xcf\x11\xe0"], ids=["xlsx", "xls"])
def test_a_workbook_is_not_blamed_on_its_encoding_alone(tmp_path, start):
    with pytest.raises(fl.DataError, match=r"workbook.*saved or unpacked as text"):
        list(read(tmp_path, start))


def test_a_hint_at_a_delimiter_outside_ascii_is_refused(tmp_path):
    with pytest.raises(fl.DataError, match=r"line 1: the delimiter '§'"):
        list(read(tmp_path, "sep=§\na§b\n1§2\n"))


@pytest.mark.parametrize("late", ["1.5", "007", "x", "9" * 20, "0x10"])
def test_a_type_that_changes_late_is_an_error_at_its_line(tmp_path, late):
    dataset = read(tmp_path, "a,b\n" + "1,2\n" * 3000 + f"1,{late}\n")
    with pytest.raises(fl.DataError, match=r"t\.csv, line 3002: the column 'b' holds"):
        list(dataset.batch(500))
    assert sum(len(batch["a"]) for batch in dataset.project(["a"]).batch(500)) == 3001


def test_bad_rows_keep_their_place_and_can_be_skipped(tmp_path):
    dataset = read(tmp_path, 'a,b\n1,"x\ny"\n2\n3,z,extra\n\n4,"open\n5,w\n6,v\n7,u\n')
    assert [row["a"] for row in plain(dataset.with_options(on_error="skip"))] == [1, 5, 6, 7]
    failed = [cell[0].rpartition(" ")[2] for cell in scanned(dataset, ["a"])["a"] if isinstance(cell, tuple)]
    assert failed == ["4", "5", "7"]


def test_untidy_text_columns_keep_every_character(tmp_path):
    dataset = read(
        tmp_path,
        ' 1;"x\r\ny"\r\n;\r\n',
        delimiter=";",
        column_names=["a", "b"],
        tidy=False,
        infer_types=False,
    )
    assert plain(dataset) == [{"a": " 1", "b": "x\r\ny"}, {"a": "", "b": ""}]


def test_one_column_of_text_is_not_cut_at_a_semicolon(tmp_path):
    assert plain(read(tmp_path, "text\nyes; no\nmaybe\nso\n"))[0] == {"text": "yes; no"}


def test_an_unnamed_column_and_an_empty_float(tmp_path):
    rows = plain(read(tmp_path, ",x\n0,1.5\n1,\n"))
    assert rows[0] == {"column_1": 0, "x": 1.5}
    assert math.isnan(rows[1]["x"])


def test_text_labels_become_class_numbers(tmp_path):
    content = "Label,x\npos,1\nneg,2\npos,3\n"
    assert read(tmp_path, content).schema["Label"].role == "label"
    found = read(tmp_path, content, types={"Label": "class", "x": np.float32})
    assert found.class_names == ["neg", "pos"]
    assert [row["Label"] for row in plain(found)] == [1, 0, 1]
    assert next(iter(found))["x"].dtype == np.float32
    assert [
        row["Label"] for row in plain(read(tmp_path, content, class_names={"Label": ["pos", "neg"]}))
    ] == [0, 1, 0]
    with pytest.raises(fl.DataError, match=r"line 3.*'neg'.*class_names"):
        list(read(tmp_path, content, class_names={"Label": ["pos"]}))


@pytest.mark.parametrize("pair", ["pos POS", "pos pos.", "pos ｐｏｓ", "0 0.0", "1 01", "1 +1", "1 1.00e+00"])
def test_two_spellings_of_a_class_are_not_numbered_apart(tmp_path, pair):
    content = "label,x\n{},1\n{},2\n".format(*pair.split())
    with pytest.raises(fl.PlanError, match="Spell them alike"):
        list(read(tmp_path, content, types={"label": "class"}))
    assert [row["label"] for row in read(tmp_path, content, class_names={"label": pair.split()})] == [0, 1]


@pytest.mark.parametrize("names", [["-1.0", "2.0", "10.0"], [".5", "5"], ["A", "a"], ["10", "2", "x"]])
def test_classes_that_are_all_numbers_are_ordered_by_value_and_others_as_text(tmp_path, names):
    content = "label,x\n" + "".join(f"{name},1\n" for name in reversed(names))
    assert read(tmp_path, content, types={"label": "class"}).class_names == names


@pytest.mark.parametrize(
    "options",
    [
        {"types": {"zz": "str"}},
        {"types": {"n": "date"}},
        {"fill": {"n": "x"}},
        {"delimiter": ",,"},
        {"encoding": "?"},
    ],
)
def test_wrong_options_are_plan_errors(tmp_path, options):
    with pytest.raises(fl.PlanError):
        list(read(tmp_path, CLEAN, **options))


def test_several_files_are_matched_by_column_name(tmp_path):
    saved(tmp_path, "1.csv", "a,b\n1,x\n")
    saved(tmp_path, "2.csv.gz", gzip.compress(b"B;a\ny;2\n"))
    assert plain(fl.csv(tmp_path)) == [{"a": 1, "b": "x"}, {"a": 2, "b": "y"}]
    assert type(fl.csv(tmp_path).plan).recognize(tmp_path) == {"paths": tmp_path}
    saved(tmp_path, "3.csv", "a,c\n1,x\n")
    with pytest.raises(fl.DataError, match=r"3\.csv.*its columns are"):
        list(fl.csv(tmp_path))


def test_an_error_further_on_names_the_line(tmp_path):
    with pytest.raises(fl.DataError, match=r"t\.csv, line 3"):
        list(read(tmp_path, CLEAN).map(lambda n: 1 // (int(n) - 40), "n"))


def test_an_endless_quoted_cell_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "MAX_LINE_CHARACTERS", 1000)
    with pytest.raises(fl.DataError, match=r"line 2.*longer than the limit"):
        list(read(tmp_path, 'a,b\n1,"' + "x\n" * 1000))


@pytest.mark.parametrize("seed", range(20))
def test_what_python_writes_is_read_back_across_blocks(tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(lines, "_FIRST_BLOCK", 3)
    monkeypatch.setattr(lines, "_LARGEST_BLOCK", rng.randint(3, 60))
    names, delimiter = list("abc")[: rng.randint(1, 3)], rng.choice(",;\t|^]")
    rows = [
        ["".join(rng.choices('x é\ufeff",;\n\r\\', k=rng.randint(0, 4))) for _ in names] for _ in range(40)
    ]
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([names, *rows])
    dataset = read(tmp_path, text.getvalue(), delimiter=delimiter, tidy=False, infer_types=False)
    assert list(map(list, zip(*scanned(dataset, names).values(), strict=True))) == rows


def test_damaged_files_give_the_same_cells_whichever_columns_are_read(tmp_path):
    rng, compared = random.Random(0), 0
    for _ in range(150):
        content = bytearray(rng.choice(list(AS_SAVED.values())).encode())
        for _ in range(rng.randint(1, 5)):
            content[rng.randrange(len(content))] = rng.choice(b'",;\n\r\t 0.-x\0\xff')
        dataset = read(tmp_path, bytes(content), tidy=rng.random() < 0.7, quote=rng.choice(['"', '"', ""]))
        with suppress(fl.FeedlineError):
            whole = scanned(dataset, list(dataset.schema))
            name = rng.choice(list(whole))
            assert repr(scanned(dataset, [name])[name]) == repr(whole[name])
            compared += 1
    assert compared > 75
