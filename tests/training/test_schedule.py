import pytest

from lymphstage.project.settings import TrainingSettings
from lymphstage.training.schedule import Schedule


def rates(settings, accuracies):
    schedule, used = Schedule(settings), []
    while not schedule.finished:
        used.append(schedule.rate(0.5))
        schedule.end_epoch(accuracies[min(schedule.epochs, len(accuracies) - 1)])
    return used


def test_the_rate_falls_after_each_four_stale_epochs_and_training_stops_after_twenty():
    expected = [1e-4] * 5 + [1e-5] * 4 + [1e-6] * 4 + [1e-7] * 4 + [1e-8] * 4
    assert rates(TrainingSettings(), [0.9]) == pytest.approx(expected)


def test_an_improvement_restarts_both_counts():
    used = rates(TrainingSettings(), [0.5, 0.4, 0.4, 0.4, 0.6, 0.4])
    assert used[:10] == pytest.approx([1e-4] * 9 + [1e-5])
    assert len(used) == 25


def test_the_cosine_schedule_warms_up_and_ends_at_zero():
    used = rates(TrainingSettings(schedule="cosine", max_epochs=21, learning_rate=1), [n / 21 for n in range(21)])
    assert len(used) == 21
    assert [used[0], used[1], used[10], used[20]] == pytest.approx([0.476, 0.987, 0.5, 0.001], abs=1e-3)
