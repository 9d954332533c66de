from pathlib import Path

import openpyxl
import pytest
import yaml
from typer.testing import CliRunner

from lymphstage.cli.main import app
from lymphstage.errors import InputError
from lymphstage.intake.entries import Entry
from lymphstage.intake.labels.join import join_labels
from lymphstage.intake.labels.table import read_labels
from lymphstage.intake.labels.units import Unit
from lymphstage.intake.labels.words import meanings_of
from lymphstage.project.sheet import read_sheet
from lymphstage.storage import read_own_table

BLOCKS = "Case,Block,Result\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def command(*arguments):
    return CliRunner().invoke(app, list(arguments), catch_exceptions=False).output


def scan(names):
    for name in names.split():
        path = Path("scans", name if name.endswith((".xml", ".svs")) else f"{name}.svs")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(name)


def init(names, table, *options):
    scan(names)
    Path("table.csv").write_bytes(table.encode())
    return command("init", ".", "--slides", "scans", "--labels", "table.csv", *options)


def rows():
    return {row.slide: row for row in read_sheet(Path("slides.csv"))}


def truth():
    """Each slide's label, with its bag's in brackets. Slides with neither must be `predict`, and are not listed."""
    assert all((row.split == "predict") == (not row.label and not row.bag) for row in rows().values())
    known = {name: (row.label or "") + (f"[{row.bag_label}]" if row.bag else "") for name, row in rows().items()}
    return {name: label for name, label in known.items() if label}


def problems():
    return {(row["problem"], row["table_rows"], row["files"]) for row in read_own_table(Path("label_problems.csv"))}


@pytest.mark.parametrize(
    ("label", "texts"),
    [
        ("negative", "neg|Neg.|NO|0|Normal|no metastasis|No  metastases seen|tumour-free|negative for tumor"),
        ("positive", "pos|Yes|1|TRUE|+|Tumour|tumor|metastasis|Metastatic carcinoma|positive for malignancy"),
        ("itc", "ITC|Isolated tumour cells"),
        ("micro", "Micrometastasis|micro-metastases|micromet|MICRO"),
        ("macro", "Macrometastasis|macro met"),
        ("unknown", "-|?|N/A|neg?|no macrometastasis|no ITC|negative (ITC)|not negative|pN0|pN0(i+)|micro/macro|0/3"),
        ("unknown", "no tissue|tumour-|-tumour|suspicious|pending|no result|negative control|carcinoma"),
    ],
)
def test_a_label_is_read_whole_or_not_at_all(label, texts):
    assert meanings_of(texts.split("|"), "Result", {}) == dict.fromkeys(texts.split("|"), label)


@pytest.mark.parametrize(("heading", "texts"), [("Result", "012"), ("Result", "12"), ("Tumour-free", ["no", "0"])])
def test_codes_that_could_mean_something_else_are_unknown(heading, texts):
    assert set(meanings_of(list(texts), heading, {}).values()) == {"unknown"}


@pytest.mark.parametrize(
    "table",
    [
        "File name,Diagnosis\na.1.svs,pos\n007.svs,neg\n",
        "\ufeffNodes, 2026\r\n\r\nSlide ID;Remark;RESULT\r\nA.1;x, y;1\r\n;;\r\n7;;0\r\n",
        "File,Label\na.1,1.0\n7.0,0.0\nTotal,2.0\n",
        "label\tpath\ntumour\tD:\\scans\\a.1.tif\nnormal\t/mnt/old/007.SVS\n",
        "Slide,Filename,Diagnosis,Result\n1,a.1,Ductal carcinoma,yes\n2,007,Lobular carcinoma,no\n",
    ],
)
def test_files_are_found_by_name_however_the_table_is_written(table):
    init("a.1 deeper/007 a.10", table)
    assert truth() == {"a.1": "positive", "007": "negative"}
    assert problems() == {("Slides without a row", "", "a.10.svs")}
    assert "bag" not in Path("slides.csv").read_text()


def test_a_workbook_with_numbers_for_cases_and_labels():
    workbook = openpyxl.Workbook()
    for row in (["Sentinel nodes"], [], ["Accession no.", "Block", "Metastasis"], [12, 1, True], [12, 2, 0]):
        workbook.active.append(row)
    workbook.save("table.xlsx")
    scan("0012_1 0012_2")
    command("init", ".", "--slides", "scans", "--labels", "table.xlsx")
    assert truth() == {"0012_1": "positive", "0012_2": "negative"}


def test_cases_and_blocks_match_whole_tokens_and_what_is_left_is_reported():
    output = init("12_A1 12_A10 123_A1 12-a-2_HE 9_A12 9_A1_12", BLOCKS + "12,A1,neg\n12,12-A2,micro\n77,A1,macro\n")
    assert truth() == {"12_A1": "negative", "12-a-2_HE": "micro"}
    assert {name for name, row in rows().items() if row.patient == "12"} == {"12_A1", "12_A10", "12-a-2_HE"}
    unmatched = {("Slides without a row", "", f"{name}.svs") for name in ("12_A10", "123_A1", "9_A12", "9_A1_12")}
    assert problems() == unmatched | {("Rows without a slide", "4", "")}
    assert "Rows without a slide (1): 77 A1 (row 4)" in output


@pytest.mark.parametrize(
    ("names", "table", "expected"),
    [
        ("5_1_2 5_3_1", BLOCKS + "5,1,neg\n5,2,pos", {"5_1_2": "negative"}),
        ("5_A_H-E 5_block_E", BLOCKS + "5,E,neg", {"5_block_E": "negative"}),
        ("S24-5 S24-6_5", "Case,Result\n5,neg", {"S24-5": "negative"}),
        ("1_S24_005 2_S23_005", "Case,Result\nS24/5,neg", {"1_S24_005": "negative"}),
    ],
)
def test_a_level_stain_or_year_is_not_taken_for_a_block_or_case(names, table, expected):
    init(names, table)
    assert truth() == expected


def test_a_pattern_finds_a_case_and_block_that_run_together():
    init("x12A1 x12A10 x123A1", BLOCKS + "12,A1,neg", "--pattern", r"x(?P<patient>\d+)(?P<block>A\d+)")
    assert truth() == {"x12A1": "negative"}


def test_a_positive_block_with_several_slides_is_a_bag_and_its_patient_trains():
    names = " ".join(f"{case}_A1_L1 {case}_A1_L2 {case}_B1" for case in range(1, 7))
    table = "".join(f"{case},A1,{'micro' if case < 4 else 'neg'}\n{case},B1,neg\n" for case in range(1, 7))
    output = init(f"{names} 1_A1_L2.xml", BLOCKS + table)
    assert [truth()[name] for name in ("1_A1_L1", "1_A1_L2", "1_B1", "4_A1_L1", "4_A1_L2")] == [
        "[micro]",
        "positive[micro]",
        *["negative"] * 3,
    ]
    sheet = rows()
    assert sheet["1_A1_L1"].bag == sheet["1_A1_L2"].bag != sheet["2_A1_L1"].bag
    assert sheet["4_A1_L1"].node == sheet["4_A1_L2"].node != sheet["4_B1"].node
    # A block may hold several nodes.
    assert sheet["4_A1_L1"].nodes_on_slide is None
    assert {row.split for row in sheet.values() if row.patient < "4"} == {"train"}
    assert {row.split for row in sheet.values() if row.patient >= "4"} == {"train", "val", "test"}
    assert "6 slides went into 3 bags" in output
    assert "no positive slide in val or test" in output


def test_a_patients_cases_stay_together():
    table = "".join(f"P{case // 2},C{case},neg\n" for case in range(12)).replace("P0,C1", "p0,C1")
    init(" ".join(f"C{case}" for case in range(12)), "Patient,Case,Result\n" + table)
    assert len({(row.patient, row.split) for row in rows().values()}) == 6


@pytest.mark.parametrize(
    ("names", "table", "expected", "problem"),
    [
        ("1_A1", "1,A1,neg\n1,A1,pos", {}, "Conflicts"),
        ("1_A1", "1,A1,micro\n1,a1,macro", {}, "Conflicts"),
        ("1_A1", "1,A1,micro\n1,A1,pos", {"1_A1": "micro"}, None),
        ("1_A1_a 1_A1_b 1_A1_b.xml", "1,A1,neg", {}, "Conflicts"),
        ("normal/1_A1", "1,A1,pos", {}, "Conflicts"),
        ("1_A1 1_A2", "1,,neg\n1,A3,pos", {}, "Conflicts"),
        ("1_A1 1_A2", "1,,pos\n1,A1,neg\n1,A2,neg", {}, "Conflicts"),
        ("1_A1 1_A2", "1,,pos\n1,A1,neg", {"1_A1": "negative", "1_A2": "[positive]"}, None),
        ("1_A1 1_A2", "1,,macro\n1,A1,macro", {"1_A1": "macro"}, "Positive findings that finer rows explain"),
        ("1_A1 1_A2", "1,,neg\n1,A1,atypical cells", {"1_A2": "negative"}, "Unknown labels"),
        ("1_A1", "1,A1,neg\n1,A1,", {}, "Empty labels"),
        ("1_A1 1_A1_A2", "1,A1,pos\n1,A2,neg", {}, "Ambiguous names"),
    ],
)
def test_only_what_all_rows_and_outlines_agree_on_is_taken(names, table, expected, problem):
    output = init(f"{names} 9_A1", f"{BLOCKS}{table}\n9,A1,neg")
    assert truth() == expected | {"9_A1": "negative"}
    assert f"{problem} (" in output if problem else not problems()


def test_a_cases_finding_that_is_copied_to_each_file_can_be_read_as_the_cases():
    table = "File,Case,Result\na,1,pos\nb,1,pos\nc,2,neg\nd,2,neg\ne,3,pos\ngone,3,pos"
    assert "--labels-per case" in init("a b c d e", table)
    for name in ("slides.csv", "config.yaml"):
        Path(name).unlink()
    init("", table, "--labels-per", "case")
    assert truth() == {"a": "[positive]", "b": "[positive]", "c": "negative", "d": "negative"}


def test_columns_and_meanings_can_be_stated():
    options = ["--column", "case=Fall", "--column", "label=Befund", "--column", "file=", "--meaning", "pN0=negative"]
    init("1 2 3", "Titel\nFall;Slide;Befund\n1;x;PN0\n2;y;pN1\n3;z;ITC", *options)
    assert truth() == {"1": "negative", "3": "itc"}


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ("File,Befund\na,neg", [], "--column label=HEADING"),
        ("Fall,Result\na,neg", [], "--column file=HEADING"),
        ("File,Diagnosis,Result\na,tumour,neg", [], "'Diagnosis' or 'Result'"),
        ("File,Result\na,neg", ["--column", "case=Fall"], "no column 'Fall'"),
        ("File,Result\na,neg", ["--column", "Result"], "ROLE=HEADING"),
        ("File,Result\na,neg", ["--meaning", "x=fine"], "TEXT=LABEL"),
        ("File,Result\na,neg", ["--labels-per", "block"], "needs a block column"),
        ("File,Result\na,no tumour, but ITC", [], "row 2 has more cells"),
        ("Case,Result\na,neg\n,pos", [], "row 3 has a label but no case"),
        ("File,Result\n", [], "no row under its header"),
        ("File,Result\na,frei", [], r"Unknown labels \(1\): 'frei'"),
        ("Slide,Case,Result\n1,a,neg", [], "--column file="),
        ("File,Result\na,neg", ["--exclude", "*"], "Left out 1 file"),
    ],
)
def test_a_table_that_cannot_be_told_is_refused_and_nothing_is_written(table, options, message):
    with pytest.raises(InputError, match=message):
        init("a", table, *options)
    assert not Path("slides.csv").exists()


def test_leaving_out_an_immunostain_does_not_pin_the_blocks_lesion_on_the_other_slide():
    table = BLOCKS + "1,A1,ITC\n2,A1,neg\n3,A1,macro"
    globs = ["--exclude", "*_ck", "--exclude", "ihc/*", "--exclude", "*.ndpi"]
    output = init("1_A1_HE 1_A1_CK 2_A1_HE IHC/2_A1 3_A1_HE", table, *globs)
    assert truth() == {"1_A1_HE": "[itc]", "2_A1_HE": "negative", "3_A1_HE": "macro"}
    assert len(rows()) == 3
    assert "Left out 2 files by name: 1_A1_CK.svs, 2_A1.svs" in output
    assert "'*.ndpi' fits no slide" in output
    assert "with a file that was left out (1): 1 A1 (row 2)" in output


def test_add_leaves_out_what_init_did_unless_the_file_is_named():
    scan("a_HE a_CK")
    command("init", ".", "--slides", "scans", "--exclude", "*_ck.*")
    assert yaml.safe_load(Path("config.yaml").read_text())["exclude"] == ["*_ck.*"]
    scan("b_HE b_Ck")
    assert "Left out 2 files" in command("add", "scans")
    command("add", "scans/b_Ck.svs")
    assert set(rows()) == {"a_HE", "b_HE", "b_Ck"}


def test_ten_thousand_slides_each_get_their_own_blocks_label():
    blocks = {(case, block): (case + block) % 3 == 0 for case in range(1000) for block in range(1, 11)}
    lines = (f"{case},A{block},{int(positive)}\n" for (case, block), positive in blocks.items())
    Path("table.csv").write_text(BLOCKS + "".join(lines))
    entries = [Entry(f"{case}_{block}", Path(f"{case}_A{block}_1.svs"), "breast") for case, block in blocks]
    _, found = join_labels(read_labels(Path("table.csv"), {}, {}), entries, [], None, Unit.SLIDE)
    assert not found
    assert [entry.label for entry in entries] == ["positive" if each else "negative" for each in blocks.values()]


def test_a_workbook_with_a_cover_page_is_opened_once(monkeypatch):
    workbook, opened, load = openpyxl.Workbook(), [], openpyxl.load_workbook
    workbook.active.append(["Exported for research"])
    table = workbook.create_sheet()
    for row in (["File", "Label"], ["a", "micro"]):
        table.append(row)
    workbook.save("table.xlsx")
    monkeypatch.setattr(openpyxl, "load_workbook", lambda *file, **how: opened.append(file) or load(*file, **how))
    assert [(row.file, row.label) for row in read_labels(Path("table.xlsx"), {}, {}).rows] == [("a", "micro")]
    assert len(opened) == 1
