import pytest

from lymphstage.errors import InputError
from lymphstage.project.sheet import read_sheet

CLEAN = """\
slide,path,dataset,split,label,patient,annotation,mpp
007,a.tif,breast,train,micro,NA,a.xml,0.25
None,b.tif,breast,test,negative,008,,
"""
HEADER = "slide,path,dataset,split,label,patient\n"
BAGS = "path,dataset,split,label,bag,bag_label,annotation\n"


@pytest.fixture
def read(tmp_path):
    for name in ("a.tif", "b.tif", "a.xml", "né 1,$.v2.tif"):
        (tmp_path / name).write_text(name)
    (tmp_path / "copy.tif").write_text("a.tif")

    def read(text, encoding="utf-8"):
        (tmp_path / "slides.csv").write_bytes(text.encode(encoding))
        return read_sheet(tmp_path / "slides.csv")

    return read


def test_ids_stay_text_and_paths_follow_the_sheet(read, tmp_path):
    first, second = read(CLEAN)
    assert (first.slide, first.patient, first.mpp, first.file.path) == ("007", "NA", 0.25, tmp_path / "a.tif")
    assert (second.slide, second.patient, second.cohort, second.mpp) == ("None", "008", "breast", None)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace(",", ";").replace("0.25", "0,25"),
        CLEAN.replace(",", "\t"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "Our slides, 2026\n\n" + CLEAN.replace("\n", "\n,,,\n\n"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("slide,path", "Slide,PATH").replace("breast,train,micro", "Breast,TRAIN,Micro"),
        "\n".join(CLEAN.splitlines()[index] for index in (0, 2, 1)),
    ],
)
def test_a_sheet_as_people_save_it_equals_the_clean_one(read, saved):
    assert read(saved) == read(CLEAN)


def test_the_users_own_columns_are_kept_apart_and_never_stored(read):
    rows = read(CLEAN.replace("mpp\n", "mpp,Our remarks\n").replace("0.25\n", '0.25,"recut, twice"\n'))
    assert [row.cell("our_remarks") for row in rows] == ["recut, twice", None]
    assert [row.model_dump() for row in rows] == [row.model_dump() for row in read(CLEAN)]


@pytest.mark.parametrize("spelling", ["head_neck.", "Head neck", "\N{FULLWIDTH LATIN SMALL LETTER H}ead_neck"])
def test_a_dataset_in_two_spellings_is_refused(read, spelling):
    with pytest.raises(InputError, match="rows 2, 3: one dataset seems to be written as"):
        read(f"path,dataset,split\na.tif,head_neck,predict\nb.tif,{spelling},predict")


def test_the_id_defaults_to_the_stem_in_safe_characters(read):
    assert read('path,dataset,split\n"né 1,$.v2.tif",breast,predict')[0].slide == "ne_1_.v2"


@pytest.mark.parametrize(
    ("cells", "exhaustive"),
    [("negative,,", True), ("micro,a.xml,", True), ("micro,a.xml,No", False), ("micro,,", False), ("micro,,1", False)],
)
def test_only_negative_or_outlined_slides_are_exhaustive(read, cells, exhaustive):
    (row,) = read(f"path,dataset,split,label,annotation,exhaustive\na.tif,breast,train,{cells}")
    assert row.exhaustive is exhaustive


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (HEADER, "lists no slide"),
        ("path,split\na.tif,predict", "'dataset' is missing"),
        ("path,dataset,split,anotation\na.tif,breast,predict,a.xml", "means 'annotation'"),
        ("path,dataset,split,Patient ID\na.tif,breast,predict,p", "means 'patient'"),
        ("path,dataset,split,split\na.tif,breast,predict,test", "'split' appears twice"),
        ("path,dataset,split,mpp\na.tif,breast,predict,352", "row 2: mpp '352'"),
        ("path,dataset,split,mpp\na.tif,breast,predict,0,25", "row 2 has more cells"),
        ("path,dataset,split,node\na.tif,breast,predict,1", "row 2: node is given without a patient"),
        (HEADER + 'a,"a.tif,breast,predict,,\nb,b.tif,breast,predict,,', "cannot be read"),
        (HEADER + "a,gone.tif,breast,predict,,", "row 2: path .*gone.tif cannot be read"),
        (HEADER + "a{b},a.tif,breast,predict,,", "row 2: slide 'a{b}' must"),
        (HEADER + "a,a.tif,breast,test,,", "row 2: label is empty"),
        (HEADER + "a,a.tif,breast,stage_train,positive,", "row 2: label 'positive' gives no size"),
        (HEADER + "a,a.tif,breast,predict,,\nA,b.tif,breast,predict,,", "rows 2, 3: the id 'a'"),
        (HEADER + "a,a.tif,breast,val,itc,p\nb,b.tif,breast,test,itc,p", "rows 2, 3: patient 'p' leaks between splits"),
        (HEADER + "a,a.tif,breast,train,itc,\nb,copy.tif,breast,test,itc,", "rows 2, 3: the same slide file"),
        (HEADER + "a,a.tif,breast,train,itc,p\nb,b.tif,breast,stage_train,itc,p", "in stage_train and train"),
        (HEADER + "a,a.tif,breast,stage_val,itc,\nb,copy.tif,breast,test,itc,", "in stage_val and test"),
        (HEADER + "a,a.tif,breast,test,itc,p\nb,b.tif,breast,test,itc,P", "more than one letter case"),
        (HEADER + "a,a.tif,breast,test,itc,p\nb,b.tif,colon,test,itc,p", "more than one dataset"),
        (BAGS + "a.tif,breast,train,micro,A1,", "row 2: bag is given without a bag_label"),
        (BAGS + "a.tif,breast,train,,,micro", "row 2: bag_label is given without a bag"),
        (BAGS + "a.tif,breast,train,,A1,negative", "row 2: bag_label is negative"),
        (BAGS + "a.tif,breast,train,,A1,huge", "row 2: bag_label 'huge' is none of"),
        (BAGS + "a.tif,breast,val,,A1,micro", "row 2: label is empty.*for train only"),
        (BAGS + "a.tif,breast,train,,A1,micro,a.xml", "row 2: label is empty, but a slide with outlines"),
        (BAGS + "a.tif,breast,train,,A1,micro\nb.tif,breast,train,,a1,macro", "rows 2, 3: .* one bag_label"),
        (BAGS + "a.tif,breast,train,,A1,micro\nb.tif,colon,train,,A1,micro", "rows 2, 3: .* one dataset"),
        (BAGS + "a.tif,breast,train,,A1,micro\nb.tif,breast,val,micro,A1,micro", "rows 2, 3: .* one split"),
        (BAGS + "a.tif,breast,train,negative,A1,itc\nb.tif,breast,train,negative,A1,itc", "each of its slides is neg"),
    ],
)
def test_a_fault_is_named(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_bags_label_is_not_taken_for_that_of_its_slides(read):
    bare, outlined = read(BAGS + "a.tif,breast,train,,A1,Micro\nb.tif,breast,train,micro,a1,micro,a.xml")
    assert (bare.bag, bare.bag_label, bare.label, bare.positive, bare.exhaustive) == ("a1", "micro", None, False, False)
    assert (outlined.bag, outlined.positive, outlined.exhaustive) == ("a1", True, True)


def test_a_column_that_resembles_a_bags_is_the_users_own(read):
    assert read("path,dataset,split,ai_label,bags\na.tif,breast,predict,micro,2")[0].bag is None


def test_all_faults_are_listed_by_the_rows_that_a_spreadsheet_shows(read):
    with pytest.raises(InputError, match=r"row 3: split 'trian'.*\n.*row 5: label 'huge'"):
        read(f"Title\n{HEADER}a,a.tif,breast,trian,itc,\n\nb,b.tif,breast,test,huge,")


def test_another_encoding_is_refused(read):
    with pytest.raises(InputError, match="not UTF-8"):
        read(CLEAN, "utf-16")


NODES = "path,dataset,split,patient,node,cohort,Nodes_On_Slide\n"


@pytest.mark.parametrize(
    ("cohort", "cell", "count"),
    [("", "", None), ("", "3", 3), ("", "2.0", 2), ("", " Pieces", "pieces"), ("camelyon17", "", 1)],
)
def test_the_nodes_on_a_slide_are_read_as_they_are_written(read, cohort, cell, count):
    assert read(f"{NODES}a.tif,breast,predict,p,,{cohort},{cell}\n")[0].nodes_on_slide == count


@pytest.mark.parametrize(
    ("cell", "fault"),
    [("0", "is neither 'pieces' nor"), ("1.5", "is neither"), ("many", "is neither"), ("3", "more than one nodes_on")],
)
def test_an_unclear_number_of_nodes_is_refused(read, cell, fault):
    with pytest.raises(InputError, match=fault):
        read(f"{NODES}a.tif,breast,predict,p,A1,,{cell}\nb.tif,breast,predict,p,a1,,2\n")


@pytest.mark.parametrize(
    ("written", "label"),
    [
        ("Micrometastasis", "micro"),
        ("macro-metastases", "macro"),
        ("Isolated tumor cells", "itc"),
        ("No tumour", "negative"),
        ("Metastasis", "positive"),
    ],
)
def test_a_label_may_be_in_a_reports_words(read, written, label):
    assert read(f"{HEADER}a,a.tif,breast,test,{written},")[0].label == label


@pytest.mark.parametrize("written", ["micro?", "no macrometastasis", "negative, but ITC", "0"])
def test_a_label_that_leaves_doubt_is_refused(read, written):
    with pytest.raises(InputError, match=r"row 2: label .* is none of"):
        read(f'{HEADER}a,a.tif,breast,test,"{written}",')


def test_accents_are_the_same_in_both_unicode_forms(read, tmp_path):
    rows = read(f'{HEADER}a,a.tif,c\u00f4lon,train,itc,\nb,"ne\u0301 1,$.v2.tif",Co\u0302lon,train,itc,')
    assert [row.dataset for row in rows] == ["c\u00f4lon"] * 2
    assert rows[1].file.path.read_text() == "n\u00e9 1,$.v2.tif"
    with pytest.raises(InputError, match="leaks between splits"):
        read(f"{HEADER}a,a.tif,breast,train,itc,Ren\u00e9\nb,b.tif,breast,test,itc,Rene\u0301")


def test_a_heading_may_have_spaces_for_its_underscores(read):
    assert read("Path,Dataset,Split,Nodes on slide\na.tif,breast,predict,3")[0].nodes_on_slide == 3


def test_a_number_with_and_without_decimals_makes_no_second_node_or_patient(read):
    text = "path,dataset,split,patient,node\na.tif,breast,predict,12,1.0\nb.tif,breast,predict,{},1"
    assert [row.node for row in read(text.format("12"))] == ["1", "1"]
    with pytest.raises(InputError, match=r"rows 2, 3: .* 12 and 12\.0"):
        read(text.format("12.0"))
