"""The column ``compare_as``, in which each row says how its values are compared.

A cell is a field type with any members after it, or some reading options as JSON.
"""

from __future__ import annotations

import json
from dataclasses import replace
from typing import Any

import msgspec

from truing.errors import InputError
from truing.inputs.interpret.layout import COMPARE_AS, Layout
from truing.inputs.interpret.ordered import stated_scale
from truing.inputs.interpret.survey import Survey
from truing.inputs.options import ReadOptions
from truing.inputs.scored import RowTypes
from truing.inputs.table import LoadedTable
from truing.policy.question import Question


class _Comparing(msgspec.Struct, forbid_unknown_fields=True):
    field_type: str | None = None
    members: dict[str, str] | None = None
    locale: str | None = None
    within: int | None = None
    order: list[str | int] | None = None


def compare_as(question: Question) -> str | None:
    """Write the cell for a question's rows. Labels that must simply match need none."""
    if question.is_ordered:
        return json.dumps({"within": question.within, "order": question.labels}, ensure_ascii=False)
    if question.has_label_list:
        return None
    more = {"members": question.members, "locale": question.locale}
    if not (more := {name: value for name, value in more.items() if value}):
        return question.field_type
    return json.dumps({"field_type": question.field_type} | more, ensure_ascii=False)


def _options(cell: str) -> ReadOptions:
    stated: dict[str, Any]
    if not cell.startswith("{"):
        field_type, _, members = cell.partition(" ")
        return ReadOptions.of(field_type=field_type.lower(), members=members or None)
    try:
        stated = msgspec.structs.asdict(msgspec.json.decode(cell, type=_Comparing))
    except msgspec.MsgspecError as error:
        raise InputError(f"{error}.") from None
    stated["field_type"] = stated["field_type"] and stated["field_type"].lower()
    stated["members"] = {name: each.lower() for name, each in (stated["members"] or {}).items()}
    return ReadOptions.of(**stated)


def _question(cell: str, options: ReadOptions) -> Question:
    """Give the question that compares a row. The `options` serve where its cell is silent."""
    own = _options(cell) if cell else options
    if own.ordered:
        return stated_scale(own)
    return replace(own, locale=own.locale or options.locale).field()


def settle_types(
    name: str, layout: Layout, found: Survey, options: ReadOptions, question: Question | None
) -> tuple[ReadOptions, Question | None]:
    """Give a mixed question if the rows' types differ, and else options that include their type."""
    is_judged = layout.truth and not options.score_is_confidence
    if question and is_judged and question.is_mixed and not layout.compare_as:
        raise InputError(
            f"The policy is for fields of several types, and {name} does not say which type each "
            f"row is. Add the column {COMPARE_AS}."
        )
    if len(found.types) > 1:
        if question is None and not options.ordered:
            return options, Question(kind="field", field_type="mixed", locale=options.locale)
        if question is None or (is_judged and not question.is_mixed):
            raise InputError(
                f"In {name}, {layout.compare_as!r} gives the rows several types, and "
                f"{'the policy or question' if question else 'within or order'} is for one. Keep "
                "one question's rows, as with --where question=NAME."
            )
    elif question is None and (cell := min(found.types, default="")):
        try:
            return _with_defaults(options, _options(cell)), None
        except InputError as error:
            raise InputError(f"In {name}, {COMPARE_AS} cannot be {cell[:60]!r}: {error}") from None
    return options, question


def _with_defaults(options: ReadOptions, own: ReadOptions) -> ReadOptions:
    """Add the one type that all the rows have, unless the `options` ask for something else."""
    if options.score_is_confidence or options.positive is not None:
        return options
    if own.ordered and not (options.field_type or options.kind == "field"):
        within = own.within if options.within is None else options.within
        return replace(options, within=within, order=options.order or own.order)
    if own.ordered or options.ordered or options.kind == "choice":
        return options
    is_same = options.field_type in (None, own.field_type)
    return replace(
        options,
        field_type=options.field_type or own.field_type,
        members=options.members or (own.members if is_same else None),
        locale=options.locale or own.locale,
    )


def read_types(table: LoadedTable, column: str, options: ReadOptions) -> RowTypes:
    """Give the question by which each row is compared."""
    coded, questions = table.coded(column), []
    cells = ("", *coded.names)
    for code, cell in enumerate(cells, -1):
        try:
            questions.append(_question(cell, options))
        except InputError as error:
            table.fail(int((coded.codes == code).argmax()), column, f"{error}")
    return RowTypes(coded.codes + 1, cells, tuple(questions))
