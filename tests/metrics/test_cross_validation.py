import pytest
from sklearn.metrics import cohen_kappa_score, f1_score

from factories import row_of
from lymphstage.errors import InputError
from lymphstage.metrics.cross_validation import cross_validate
from lymphstage.project.rows import Category

ROWS = [row_of(str(index), patient=str(index // 3), label=list(Category)[index % 4]) for index in range(24)]


def test_each_patient_is_held_out_once_and_whole_and_the_scores_are_scikit_learns():
    held, given = [], {row.slide: list(Category)[int(row.slide) % 5 % 4] for row in ROWS}

    def fit_and_apply(training, held_out):
        assert not {row.patient for row in training} & {row.patient for row in held_out}
        assert len(training) + len(held_out) == len(ROWS)
        held.extend(row.slide for row in held_out)
        return {row.slide: given[row.slide] for row in held_out}

    mean, *_ = scores = list(cross_validate(ROWS, 5, 0, fit_and_apply))
    assert sorted(held) == sorted(given)
    ranks = [row.category.rank for row in ROWS], [each.rank for each in given.values()]
    assert mean["kappa"] == pytest.approx(cohen_kappa_score(*ranks, weights="quadratic"))
    assert mean["f_score"] == pytest.approx(f1_score(*ranks, average="macro"))
    assert [(row["task"], row["n"]) for row in scores if row["class"] == "mean"][1:] == [
        ("stage one", 24),
        ("stage two", 12),
    ]


def test_fewer_patients_than_folds_is_an_error():
    with pytest.raises(InputError, match=r"5 folds need as many patients, but .* have 4"):
        list(cross_validate(ROWS[:12], 5, 0, None))
