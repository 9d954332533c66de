"""The clinical size rules."""

from lymphstage.project.rows import Category

MICRO_ABOVE_UM = 200.0
MACRO_ABOVE_UM = 2000.0
SIZE_RULES = "size rules (0.2 mm and 2 mm)"


def category_by_size(diameter_um: float) -> Category:
    if diameter_um > MACRO_ABOVE_UM:
        return Category.MACRO
    if diameter_um > MICRO_ABOVE_UM:
        return Category.MICRO
    return Category.ITC if diameter_um else Category.NEGATIVE
