"""`lymphstage teach`: the verdicts so far become training outlines and hard negatives."""

from collections.abc import Iterator

from lymphstage.phrases import counted, listed
from lymphstage.project.plan import Plan
from lymphstage.project.verdict_files import TAUGHT, VerdictFolder, may_teach
from lymphstage.slides.geometry import polygons_of
from lymphstage.verdicts.lessons import lesson_of, write_lesson
from lymphstage.verdicts.store import verdicts_on_scan


def teach(plan: Plan) -> Iterator[str]:
    """Yield what the user should know."""
    folder, sheet = (
        VerdictFolder(plan.verdicts),
        [row for row in plan.slides.values() if not row.slide.endswith(TAUGHT)],
    )
    reviewed = [row for row in may_teach(sheet) if row.slide in plan.verdict_files]
    # What an archived slide has taught stays as it is, since new outlines would need its file.
    at_hand = [row for row in reviewed if row.file.path.exists()]
    lessons = {row: lesson_of(verdicts_on_scan(folder, row.file.fingerprint)) for row in at_hand}
    for row, lesson in lessons.items():
        write_lesson(folder, row.file.fingerprint, lesson, plan.outlines)

    confirmed = sum(len(polygons_of(each.confirmed)) for each in lessons.values())
    rejected = sum(len(polygons_of(each.rejected)) for each in lessons.values())
    yield (
        f"{folder.lessons} now has {counted(confirmed, 'confirmed lesion')} and "
        f"{counted(rejected, 'rejected region')}, from {counted(len(lessons), 'slide')}."
    )
    if held_out := sorted(plan.verdict_files.keys() - {row.slide for row in reviewed}):
        yield f"Left out, since they or their patients are held out for testing or calibration: {listed(held_out)}"
    if archived := [row.slide for row in reviewed if row not in lessons]:
        yield f"Left as they were, since their files are archived: {listed(archived)}"
    for dataset in sorted({row.dataset for row in lessons}):
        if learners := [name for name, runs in plan.runs_by_experiment.items() if dataset in runs[0].datasets]:
            yield f"The {dataset} slides teach {listed(learners)}. `lymphstage audit` shows what a run would retrain."
        else:
            yield f"No experiment trains on {dataset!r} yet. To learn from them, add one with `datasets: [{dataset}]`."
