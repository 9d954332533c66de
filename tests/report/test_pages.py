"""The report's pages in a browser, from `file://`. They are made from drawn slides and maps, without the workflow."""

import io
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from factories import PINK, PURPLE, heat_of, row_of
from lymphstage.demo.slides import write_pyramid
from lymphstage.metrics.evaluation import Evaluation, Metric
from lymphstage.metrics.lesions import Spot
from lymphstage.pipeline.arguments import File, Files
from lymphstage.project.paths import exports
from lymphstage.project.rows import Category, Source
from lymphstage.project.run_settings import MetricSettings
from lymphstage.project.settings import DetectionSettings
from lymphstage.quality.doubts import Doubt, Place, Reason
from lymphstage.report.arrivals import News
from lymphstage.report.contents import Contents, Outcome
from lymphstage.report.crops import CropSheet
from lymphstage.report.folder import lift_banner
from lymphstage.report.methods import About
from lymphstage.report.page import write_overview
from lymphstage.report.patient_summaries import write_patient_pages
from lymphstage.report.slide_pages import Drawings, write_slide_pages
from lymphstage.scheduling.outdated import mark_current, mark_outdated
from lymphstage.staging.calls import Call, Review
from lymphstage.staging.checks import Check
from lymphstage.staging.findings import OK, Finding, Region
from lymphstage.staging.pieces import PieceCall
from lymphstage.staging.tables import PATIENT_COLUMNS
from lymphstage.steps import crops, detect, thumbnail
from studies import case_of

NASTY = "<script>alert(1)</script>"
LONG_NAME = "S" + "0123456789" * 12
SLIDES = ["ill", LONG_NAME, *(f"s{number}" for number in range(38))]
# What each experiment calls `ill` and its patient.
CALLED = {"first": (Category.MICRO, "pN1mi", 400), "second": (Category.ITC, "pN0(i+)", 100)}
A4_PRINTABLE_PX = 703


def draw_ill(folder):
    """A faint region of 0.4 mm, and a strong one of 0.1 mm that peaks on a purple square at (804, 204) µm."""
    pixels, likelihood = np.full((1024, 2048, 3), PINK, np.uint8), np.full((64, 128), 0.01)
    pixels[368:448, 1568:1648] = PURPLE
    write_pyramid(folder / "ill.tif", pixels, 0.5)
    likelihood[40:43, 10:60], likelihood[41, 30], likelihood[24:27, 94:106], likelihood[25, 100] = 0.6, 0.7, 0.8, 0.9
    heat_of(likelihood).save(folder / "map.h5")
    Check.of(heat_of(likelihood), 0.5).save(folder / "check.json")
    layers = [folder / f"report/layers.{name}" for name in ("map.png", "mask.png", "json")]
    written = folder / "detections.csv", folder / "finding.json", exports(folder, "ill"), layers[:2], layers[2]
    detect.run(folder / "map.h5", DetectionSettings(), *written, None)
    thumbnail.run(folder / "ill.tif", None, folder / "report/thumbnail.jpg", folder / "report/thumbnail.json")


def cut_crops(folder, scan="scan"):
    names = "finding.json", "detections.csv", "check.json"
    inputs = [Files([File(folder / name, experiment, "ill") for experiment in CALLED]) for name in names]
    written = folder / "report/crops.jpg", folder / "report/crops.json"
    crops.run(folder / "ill.tif", None, scan, *inputs, Files([]), *written)
    return CropSheet.load(folder / "report/crops.json")


def outcome(name, scored):
    category, stage, deposit_um = CALLED[name]
    calls = {slide: Call(Finding(OK, 0.1, Region(), 0.5), Category.NEGATIVE, Category.NEGATIVE) for slide in SLIDES}
    piece = PieceCall(Place(1, 500, 250), True, deposit_um, category, category)
    calls["ill"] = Call(Finding(OK, 0.999987, Region(2200), 0.5), category, category, pieces=(piece,))
    review = Review(("verdict",), (LONG_NAME[:80],), "2026-03-02T07:00:00+00:00", signed_off=False, all_judged=False)
    calls["s1"] = replace(calls["s1"], review=review).doubted(Doubt(Reason.DISPUTED, "two views"))
    positive = str(int(category == Category.MICRO))
    patient = {"patient": NASTY, "stage": stage, "at_least": stage, "largest_deposit_um": str(deposit_um)}
    patient |= {"nodes": "1", "nodes_at_most": "1", "positive_nodes": positive, "positive_at_least": positive}
    evaluation = Evaluation(
        metrics=[Metric(cohort="breast", metric="auc", n=40, value=0.9)] * scored,
        cases=[case_of(slide, "micro" if slide == "ill" else "negative", 0.9) for slide in SLIDES] * scored,
        categories_from=None,
        false_positives=[Spot("ill", 804, 204, 0.9, 0)] * scored,
    )
    about = About(name=name, methods="", spacing_um=0.5, parent=None)
    return Outcome(
        about, evaluation, calls, {NASTY: dict.fromkeys(PATIENT_COLUMNS, "") | patient}, [], "0123456789abcdef"
    )


def write_report(folder, scored=True):
    file, root = Source(path=folder / "ill.tif", fingerprint="scan"), folder / "report"
    rows = {
        slide: row_of(slide, patient=NASTY if slide == "ill" else None).model_copy(update={"file": file})
        for slide in SLIDES
    }
    outcomes = {name: outcome(name, scored) for name in CALLED}
    news = News("2026-03-01", frozenset(["s7"]))
    contents = Contents("test", rows, outcomes, {}, MetricSettings(), "2026-03-02T08:00:00+00:00", NASTY, news)
    layers, detections = (
        {name: {"ill": path} for name in CALLED} for path in (root / "layers.json", folder / "detections.csv")
    )
    drawings = Drawings({"ill": root / "thumbnail.json"}, {}, layers, detections, {"ill": root / "crops.json"})
    write_overview(contents, folder / "report.html", root / "index.html", root / "test")
    write_slide_pages(contents, drawings, root / "index.html", root / "test")
    write_patient_pages(contents, drawings.crops, root / "index.html", root / "test")
    lift_banner(root / "test")
    return (root / "index.html").as_uri()


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    draw_ill(folder := tmp_path_factory.mktemp("pages"))
    cut_crops(folder)
    write_report(folder)
    return folder


@pytest.fixture
def copy(drawn, tmp_path):
    return shutil.copytree(drawn, tmp_path / "copy")


@pytest.fixture
def page(blank_page, drawn):
    blank_page.goto((drawn / "report/index.html").as_uri())
    return blank_page


def middle_of(picture):
    shown = Image.open(io.BytesIO(picture.screenshot())).convert("RGB")
    return shown.getpixel((shown.width // 2, shown.height // 2))


def test_back_a_reload_and_a_sent_link_show_the_same_view(page):
    page.select_option("#experiment", "second")
    page.get_by_role("button", name="Score").dblclick()
    page.fill("#slide-list-filter", "ITC breast 0.10")
    # `page.url` learns of a change of the address only a moment later.
    sent, link = page.evaluate("location.href"), page.locator("#slide-list a").evaluate("link => link.href")
    assert "experiment=second" in link
    page.click("#slide-list a")
    for arrive in (page.go_back, page.reload, lambda: (page.goto(link), page.click("nav a")), lambda: page.goto(sent)):
        arrive()
        expect(page.locator("#experiment")).to_have_value("second")
        expect(page.locator("#patient-list tbody td")).to_contain_text([NASTY, "pN0(i+)"])
        expect(page.locator("#slide-list tbody a")).to_have_text(["ill"])
        expect(page.locator("#slide-list [aria-sort=descending]")).to_have_text("Score")


def test_a_link_to_an_experiment_that_has_gone_says_so_as_text(page):
    page.goto(page.url.replace("first", NASTY))
    expect(page.locator("#unknown-experiment")).to_contain_text(f'no experiment "{NASTY}". It shows first')


def test_a_false_positives_crop_marks_its_place_and_the_layers_outlast_a_reload(page):
    page.locator(".crop a").first.click()
    page.uncheck("#show-map")
    page.reload()
    expect(page.locator("[data-layer=map]").first).to_be_hidden()
    mark, slide = (page.locator(each).first.bounding_box() for each in ("#mark", "#slide > image"))
    assert (mark["x"] + mark["width"] / 2 - slide["x"]) / slide["width"] == pytest.approx(804 / 1024, abs=0.01)
    assert (mark["y"] + mark["height"] / 2 - slide["y"]) / slide["height"] == pytest.approx(204 / 512, abs=0.01)


def test_each_experiment_shows_its_own_deciding_lesion_first(page):
    page.click("#slide-list a:text-is('ill')")
    for name, likelihood, colour in (("first", "0.7000", PINK), ("second", "0.9000", PURPLE)):
        page.select_option("#experiment", name)
        card = page.locator(".card:visible").first
        expect(card).to_contain_text("1. Deciding lesion")
        expect(card).to_contain_text(f"likelihood {likelihood}")
        assert middle_of(card.locator("svg")) == pytest.approx(colour, abs=12)
    card.locator("button").click()
    assert "mark=804%2C204" in page.url


def test_a_patients_id_opens_the_chosen_experiments_summary_with_its_crop(page):
    page.select_option("#experiment", "second")
    page.locator("#patient-list tbody a").first.click()
    expect(page.locator("h1")).to_have_text(f"Patient {NASTY}")
    facts = ["pN0(i+)", "0", "1, on 1 slide", "0.10 mm", "not reviewed", "second, with the weights 0123456789ab"]
    assert page.locator("dd").all_inner_texts() == facts
    assert middle_of(page.locator("svg")) == pytest.approx(PURPLE, abs=12)
    page.click("td a")
    expect(page.locator("#experiment")).to_have_value("second")


@pytest.mark.parametrize(("media", "width_px"), [("screen", 768), ("print", A4_PRINTABLE_PX)])
def test_no_column_is_lost_on_a_narrow_screen_and_no_row_in_print(page, media, width_px):
    page.select_option("#experiment", "second")
    page.set_viewport_size({"width": width_px, "height": 900})
    page.emulate_media(media=media)
    boxes = "[document.documentElement, ...document.querySelectorAll('.scroll')]"
    assert page.evaluate(f"{boxes}.every(box => box.scrollWidth <= box.clientWidth)")
    if media == "print":
        assert page.evaluate(f"{boxes}.slice(1).every(box => box.scrollHeight <= box.clientHeight)")
        expect(page.locator(".printed:visible")).to_have_text("Experiment second")
        # Each row of the list is a link in the printed file.
        printed = page.pdf(prefer_css_page_size=True)
        assert all(f"slides/{slide}.html".encode() in printed for slide in SLIDES)
    page.click(f"#slide-list a:text-is('{LONG_NAME}')")
    expect(page.locator("h1")).to_have_text(LONG_NAME)
    assert page.evaluate("document.documentElement.scrollWidth") <= width_px


def test_a_weekly_report_names_its_project_date_and_new_slides_and_links_no_empty_table(page, copy):
    page.goto(write_report(copy, scored=False))
    expect(page.locator("h1")).to_have_text(f"{NASTY}: report of 2026-03-02")
    expect(page.locator("a[href$='.csv']")).to_have_text(["slides.csv", "patients.csv"])
    expect(page.get_by_role("cell", name="0.999987")).to_be_visible()
    page.fill("#slide-list-filter", "new")
    expect(page.locator("#slide-list tbody a")).to_have_text(["s7"])


def test_experiments_share_crops_and_an_archived_slide_keeps_them(copy):
    sheet, picture = CropSheet.load(copy / "report/crops.json"), (copy / "report/crops.jpg").read_bytes()
    assert (len(sheet.centres_um), sheet.spacing_um) == (len(sheet.sights["first"]), 0.5)
    (copy / "ill.tif").unlink()
    assert cut_crops(copy).centres_um == sheet.centres_um
    assert (copy / "report/crops.jpg").read_bytes() == picture
    assert not cut_crops(copy, scan="another scan").centres_um


def test_a_slide_archived_before_its_crops_were_cut_says_so_and_keeps_its_category(page, copy):
    for name in ("ill.tif", "report/crops.jpg", "report/crops.json"):
        (copy / name).unlink()
    cut_crops(copy)
    page.goto(write_report(copy))
    page.locator(".crop a").first.click()
    expect(page.get_by_text("Called micro")).to_be_visible()
    expect(page.locator(".card").first).to_contain_text("No crop, since the slide's file was archived")


def test_a_page_shows_that_it_is_out_of_date_without_being_rewritten(page, copy):
    def banner():
        page.goto(path.as_uri())
        return page.evaluate("getComputedStyle(document.body, '::before').content")

    path = copy / "report/test/slides/ill.html"
    inode = path.stat().st_ino
    assert banner() == "none"
    for mend in (lambda: mark_current([copy / "report/test"]), lambda: write_report(copy)):
        mark_outdated([copy / "report/test"])
        assert "Out of date since 2" in banner()
        mend()
        assert (banner(), path.stat().st_ino) == ("none", inode)
