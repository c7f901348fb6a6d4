import inspect
from dataclasses import fields
from typing import get_args

import pytest

import truing
from truing.analysis.fit.goals import Goal, GoalOptions
from truing.analysis.sampling.settings import DesignOptions
from truing.analysis.sampling.state import SampleSettings
from truing.inputs.options import ReadingOptions, ReadOptions, descriptions, lists_options


def test_every_reading_option_is_a_described_keyword():
    names = [field.name for field in fields(ReadOptions)]
    names.remove("document")  # only the calls that count documents take it
    assert list(descriptions(ReadingOptions)) == names
    assert all("\ndocument\n" in inspect.getdoc(call) for call in (truing.evaluate, truing.fit))


def test_options_are_listed_between_the_parameters_and_the_result():
    @lists_options(ReadingOptions, omit=["sheet"])
    def read(source, **reading):
        """Read.

        Parameters
        ----------
        source
            A table.

        Returns
        -------
        int
        """

    assert "    A table.\n\nOther Parameters\n----------------\nexpected\n    The" in read.__doc__
    assert read.__doc__.endswith("\n\nReturns\n-------\nint")
    assert "\nencoding\n" in read.__doc__
    assert "\nsheet\n" not in read.__doc__


def test_the_keywords_of_fit_and_sample_match_what_holds_their_values():
    assert list(descriptions(GoalOptions)) == [field.name for field in fields(Goal)]
    held = {*SampleSettings.__struct_fields__, "document"}  # which is kept in `reading`
    assert {*descriptions(DesignOptions), "reading"} == held


@pytest.mark.parametrize(
    "name", ["apply", "compare", "count_table", "drift_table", "evaluate", "fit", "sample"]
)
def test_help_describes_every_keyword(name):
    function = getattr(truing, name)
    *named, rest = inspect.signature(function, eval_str=True).parameters.values()
    [options] = get_args(rest.annotation)
    described = {word for line in function.__doc__.splitlines() for word in line.split(", ")}
    assert {*(each.name for each in named), *descriptions(options)} <= described
