import csv

import pytest

from factories import row_of
from lymphstage.project.rows import Category
from lymphstage.staging.patients import Patient, pn_stage, stage_patients


def test_the_rules_give_all_100_camelyon17_stages(data):
    with (data / "labels/camelyon17_stage_labels.csv").open() as file:
        table = list(csv.reader(file))[1:]
    categories = {name: Category(label) for name, label in table if name.endswith(".tif")}
    rows = [row_of(name, patient=name.split("_node")[0] + ".zip") for name in categories]
    staged = {patient.patient: patient.stage for patient in stage_patients(rows, categories, ["breast"])}
    assert len(staged) == 100
    assert staged == {name: stage for name, stage in table if name.endswith(".zip")}


@pytest.mark.parametrize(
    ("itc", "micro", "macro", "stage"),
    [
        (0, 0, 0, "pN0"),
        (12, 0, 0, "pN0(i+)"),
        (1, 5, 0, "pN1mi"),
        (5, 2, 1, "pN1"),
        (0, 3, 1, "pN2"),
        (1, 0, 9, "pN2"),
        (0, 9, 1, "pN3"),
    ],
)
def test_stage_boundaries(itc, micro, macro, stage):
    assert (
        pn_stage([Category.NEGATIVE] + [Category.ITC] * itc + [Category.MICRO] * micro + [Category.MACRO] * macro)
        == stage
    )


def test_slides_of_one_node_count_once_with_their_worst_category():
    rows = [row_of(slide, patient="p", node="e") for slide in "abcd"] + [row_of("e", patient="p")]
    categories = dict.fromkeys("abde", Category.MICRO) | {"c": Category.MACRO}
    assert stage_patients(rows, categories, ["breast"]) == [Patient("p", "pN1", 2, 2)]


def test_a_patient_with_an_unknown_slide_gets_no_stage():
    patients = stage_patients([row_of(slide, patient="p") for slide in "ab"], {"a": Category.NEGATIVE}, ["breast"])
    assert patients == [Patient("p", None, 2, None, "no category for b")]


def test_other_cancers_get_counts_and_no_breast_stage():
    patients = stage_patients([row_of("a", patient="p", dataset="colon")], {"a": Category.MACRO}, ["breast"])
    assert patients == [Patient("p", None, 1, 1, "no pN scheme for colon")]
