from dataclasses import fields

from truing.inputs.options import ReadingOptions, ReadOptions, descriptions, lists_options


def test_every_reading_option_is_a_described_keyword():
    assert list(descriptions(ReadingOptions)) == [field.name for field in fields(ReadOptions)]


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
