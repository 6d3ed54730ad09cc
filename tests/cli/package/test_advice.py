"""Advice names the package's keywords, and leaves the user's own text alone."""

import kernlaw
import pytest


def add(a, b):
    return a + b


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_cells": 0}, "max_cells"),
        ({"cases": 5, "time": 1}, "cases excludes time"),
        ({"axes": {"k": 3}}, "axes k=3"),
        ({"shapes": [{"k": 3}]}, "shapes k=3"),
        ({"dtype_of": {"out": "float32"}}, "dtype_of is for formulas"),
        ({"exhaustive": True, "time": 1}, "exhaustive=True runs to its end"),
    ],
)
def test_an_error_names_the_keyword(options, message):
    with pytest.raises(kernlaw.NotChecked, match=f"^{message}") as caught:
        kernlaw.check("add", add, **options)
    assert "--" not in str(caught.value)


def test_a_report_gives_keywords_with_their_values():
    report = kernlaw.check("add", add, cases=100, max_cells=256)
    assert "run it with cases=1000 or more" in report.data["summary"][-1]


def test_a_flag_in_the_users_text_stays_as_it_is():
    with pytest.raises(kernlaw.NotChecked, match="'--max-cells'"):
        kernlaw.check("add", add, cases="--max-cells")
