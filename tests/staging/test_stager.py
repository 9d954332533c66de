import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

from lymphstage.errors import InputError
from lymphstage.project.rows import Category
from lymphstage.project.settings import StagerSettings
from lymphstage.staging.findings import NO_TISSUE, OK, Finding, Region
from lymphstage.staging.forest import Forest
from lymphstage.staging.stager import Stager

# A detector that sees lesions larger than they are, and finds something on every slide.
EXAMPLES = [
    (um + jitter, label) for um, label in zip((50, 300, 2500, 6000), Category, strict=True) for jitter in range(5)
]


def finding(diameter_um, status=OK):
    return Finding(status, 0.9, Region(diameter_um, diameter_um**2, 0.9, 0.7), 0.25)


def fitted(examples):
    return Stager.fit([(finding(um), label) for um, label in examples], StagerSettings())


def test_a_stored_forest_corrects_the_detectors_sizes(tmp_path):
    fitted(EXAMPLES).save(tmp_path / "stager")
    stager = Stager.load(tmp_path / "stager")
    categories = stager.categorise({str(um): finding(um) for um in (40, 310, 2400, 9000)})
    assert list(categories.values()) == list(Category)
    assert stager.description == "random forest fitted on 20 slides"


@pytest.mark.parametrize(
    ("diameter_um", "category"),
    [(0, "negative"), (8, "itc"), (200, "itc"), (201, "micro"), (2000, "micro"), (2001, "macro")],
)
def test_without_stage_train_slides_the_size_rules_apply(diameter_um, category):
    stager = fitted([])
    assert stager.categorise({"a": finding(diameter_um)}) == {"a": category}
    assert stager.description == "size rules (0.2 mm and 2 mm): no stage_train slides"


def test_a_forest_that_has_seen_no_macro_is_not_used():
    stager = fitted(EXAMPLES[:15])
    assert stager.categorise({"a": finding(9000)}) == {"a": "macro"}
    assert "no macro stage_train slides" in stager.description


def test_a_slide_without_tissue_is_not_negative():
    assert fitted(EXAMPLES).categorise({"a": finding(0, NO_TISSUE)}) == {}


def test_a_file_with_other_objects_is_refused(tmp_path):
    (tmp_path / "stager").write_text("no tensors")
    with pytest.raises(InputError, match="is no stager"):
        Stager.load(tmp_path / "stager")


@pytest.mark.parametrize("kind", [RandomForestClassifier, ExtraTreesClassifier])
def test_the_stored_trees_predict_as_scikit_learn_does(kind):
    rng = np.random.default_rng(0)
    features, others = rng.normal(size=(2, 200, 5))
    fitted = kind(30, class_weight="balanced", min_samples_split=5, random_state=0).fit(
        features, rng.choice([0, 2, 3], 200)
    )
    np.testing.assert_array_equal(list(map(Forest.of(fitted).predict, others)), fitted.predict(others))
