"""Fitting a policy made from a file onto one of the ledger's questions."""

import dataclasses

import numpy as np
from msgspec.structs import replace

from truing.errors import InputError
from truing.policy.policy import Policy
from truing.policy.question import Forecaster, Question
from truing.policy.ranker import Category, Number, Ranker
from truing.policy.rules import CostMatrix, Flag, TopK
from truing.policy.values import name_key
from truing.stats.maps import PerClass


def relabel_policy(policy: Policy, question: Question, forecaster: Forecaster) -> Policy:
    """Give a policy that decides as this one does, in the question's own labels and their order."""
    _check_kind(policy, question)
    if policy.certificate and policy.certificate.per == "document":
        raise InputError(
            "This policy's tolerance is per document. A ledger watches each question against its "
            "own tolerance, of which that certificate says nothing. Use the policy with truing "
            "apply or policy.decide, or fit one for each question without --per."
        )
    names = _renaming(policy.question, question)
    rule, calibration, certificate = policy.rule, policy.calibration, policy.certificate
    if isinstance(rule, Flag | TopK) and rule.answer is not None:
        rule = replace(rule, answer=names[rule.answer])
    if certificate and not certificate.cohort:
        limits = tuple(
            dataclasses.replace(limit, value=names.get(limit.value or "", limit.value))
            for limit in certificate.limits
        )
        certificate = dataclasses.replace(certificate, limits=limits)
    ranker = policy.ranker and _relabel_ranker(policy.ranker, policy.question, question, names)
    if ranker and certificate:
        certificate = dataclasses.replace(certificate, ranker=ranker.digest)
    population = policy.population
    if population:  # The ledger knows each item's question and wording without a cohort.
        answers = tuple(names.get(answer, answer) for answer in population.answers)
        population = replace(population, answers=answers, asked={})
        population = population if str(population) else None
        certificate = certificate and dataclasses.replace(certificate, population=population)
    if policy.needs_vectors:
        if sorted(names.values()) != sorted(question.labels):
            raise InputError(
                f"The policy weighs the probabilities of {len(names)} labels, and "
                f"{question.name!r} has {len(question.labels)}. Fit it on a file that has them all."
            )
        order = [[*names.values()].index(label) for label in question.labels]
        if isinstance(calibration, PerClass):
            calibration = replace(
                calibration,
                slopes=tuple(calibration.slopes[at] for at in order),
                intercepts=tuple(calibration.intercepts[at] for at in order),
            )
        if isinstance(rule, CostMatrix):
            costs = np.array(rule.costs)[np.ix_(order, order)].tolist()
            rule = replace(rule, costs=tuple(map(tuple, costs)))
    return replace(
        policy,
        question=question,
        forecaster=forecaster,
        population=population,
        rule=rule,
        ranker=ranker,
        calibration=calibration,
        certificate=certificate,
    )


def _relabel_ranker(
    ranker: Ranker, fitted: Question, question: Question, names: dict[str, str]
) -> Ranker:
    """Give a ranker that scores the question's answers as this one scored the file's."""
    terms: list[Number | Category] = []
    respelt = any(len(old) != len(new) for old, new in names.items())
    differs = {"length": respelt, "format": fitted.locale not in (None, question.locale)}
    for term in ranker.signals:
        if term.built_in and differs.get(term.name):
            raise InputError(
                f"The policy's signal {term.name!r} would read the answers to {question.name!r} "
                "differently. Fit it again with that question's labels and locale."
            )
        if term.built_in and isinstance(term, Category):
            offsets = {names.get(answer, answer): each for answer, each in term.offsets.items()}
            terms.append(replace(term, offsets=offsets))
        else:
            terms.append(term)
    return replace(ranker, signals=tuple(terms))


def _check_kind(policy: Policy, question: Question) -> None:
    """A choice and a field both have an answer and a confidence, so a file may pass as either."""
    fitted = policy.question
    if fitted.score_is_probability != question.score_is_probability:
        raise InputError(
            f"The policy is for a {fitted.kind} question, and {question.name!r} is a "
            f"{question.kind}. Fit it on a file in the layout of that kind."
        )
    if not fitted.keeps_distances(question):
        stated = f"--within {question.within} and its --order" if question.within else "no --within"
        raise InputError(
            f"The policy's evidence and {question.name!r} differ on which answers are near enough "
            f"to count as right. Fit it again with {stated}."
        )
    if fitted.is_mixed:
        raise InputError(
            f"The policy's evidence is for fields of several types, and {question.name!r} has one. "
            "Fit it again on that question's rows, as with --where."
        )
    if fitted.field_type not in ("text", question.field_type):
        raise InputError(
            f"The policy's evidence compared values as {fitted.field_type}, and {question.name!r} "
            f"compares them as {question.field_type}. Fit it again with that --field-type."
        )
    compared = [{name_key(n): t for n, t in each.members.items()} for each in (fitted, question)]
    if fitted.members and compared[0] != compared[1]:
        raise InputError(
            f"The policy's evidence compared other members than {question.name!r} has, or by other "
            "types. Fit it again with the question's --members."
        )


def _renaming(fitted: Question, question: Question) -> dict[str, str]:
    """Map each label that the policy was fitted on to the question's own."""
    if question.score_is_probability:
        if question.find_label(fitted.labels[1]) == 0:
            raise InputError(
                f"The policy takes the probability of {fitted.labels[1]!r}, and {question.name!r} "
                f"that of {question.labels[1]!r}. Fit it again with --positive."
            )
        return dict(zip(fitted.labels, question.labels, strict=True))
    if not question.has_label_list:
        return {}
    try:
        return {label: question.resolve_label(label) for label in fitted.labels}
    except InputError as error:
        raise InputError(f"The policy was fitted on other labels: {error}") from None
