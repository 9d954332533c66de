from lymphstage.metrics.evaluation import Evaluation, Metric
from lymphstage.project.settings import MetricSettings
from lymphstage.report.page import render


def test_the_page_shows_values_curves_notes_and_troubled_slides_with_names_as_text():
    froc = Metric(cohort="<script>", metric="froc", n=7, value=0.8125, ci_low=0.5, ci_high=1, curve=([0, 8], [0, 1]))
    kappa = Metric(cohort="<script>", metric="kappa", n=0, note="no patient has a pN stage")
    evaluation = Evaluation(metrics=[froc, kappa], categories_from="size rules")
    page = render("test", {"a": evaluation}, {"blank": "no tissue found"}, MetricSettings())
    assert "<script>" not in page
    for text in ("&lt;script&gt;", "0.812", "[0.50, 1.00] n=7", kappa.note, "size rules", "blank: no tissue found"):
        assert text in page
    assert page.count("<img") == 1
