"""Read a model provider's response as it comes: the SDK's object or its JSON.

No vendor's package is imported. A response is recognised by the members that only it has.
"""

from collections.abc import Callable, Mapping
from typing import Any

from msgspec.structs import replace

from truing.errors import InputError, LimitError
from truing.inputs.providers import (
    azure,
    batches,
    blueprints,
    decisions,
    document_ai,
    sklearn,
    textract,
    transformers,
)
from truing.inputs.providers.chat import gemini, vendors
from truing.inputs.providers.chat.answer import Reader
from truing.inputs.providers.payloads import as_payload
from truing.inputs.providers.prediction import Asked, Prediction
from truing.policy.given import MAX_VALUE, checked_text
from truing.policy.item import wrong_form
from truing.policy.question import Question

_READERS: dict[str, Callable[[Mapping[str, Any], Asked], Prediction]] = {
    "answers": decisions.read,
    "candidates": Reader(gemini.generate_content),
    "promptFeedback": Reader(gemini.generate_content),
    "model_version": Reader(gemini.generate_content),
    "prompt_feedback": decisions.read,
    "choices": Reader(vendors.chat_completion),
    "output": Reader(vendors.openai_response),
    "stop_reason": Reader(vendors.anthropic),
    "done": Reader(vendors.ollama),
    "response_metadata": Reader(vendors.langchain),
    "Blocks": textract.read,
    "ExpenseDocuments": textract.read,
    "IdentityDocuments": textract.read,
    "JobStatus": textract.read,
    "explainability_info": blueprints.read,
    "analyzeResult": azure.read,
    "modelId": azure.read,
    "predict_proba": sklearn.read,
    "document": document_ai.read,
    "entities": document_ai.read,
    "mimeType": document_ai.read,
    "classifications": transformers.read,
    "labels": transformers.read,
    "label": transformers.read,
}


def read_response(
    response: Any,
    question: Question,
    *,
    request: Any = None,
    key: str | int | None = None,
    confidence_key: str | None = None,
    model: str | None = None,
    wording: str = "",
) -> Prediction:
    """Read the answer to one question from a model provider's response.

    Parameters
    ----------
    response
        What the provider's client returned, or its JSON as a dictionary.
    question
        The question whose answer is wanted.
    request
        The call's arguments. They supply the wording and the model asked for.
    key
        The provider's name for the answer, where that is not the question's.
    confidence_key
        The member of a language model's JSON reply in which it states its confidence. Without it,
        the confidence comes from log-probabilities.
    model
        The model, where neither the request nor the response names one.
    wording
        What the model was asked, where the request has a schema or stored prompt but no
        instructions.

    Returns
    -------
    Prediction
        The answer and its score. If the model declined, was blocked or left the answer out,
        `refusal` says so.

    Raises
    ------
    InputError
        If the response is of no known form, is still being written, or is a provider's error.

    Examples
    --------
    >>> response = {"model": "jev-1.13.0", "answers": {"legit": {"type": "noul", "noul": 0.93}}}
    >>> read_response(response, Question(kind="yes_no", name="legit")).probability
    0.93
    """
    if not isinstance(question, Question):
        raise InputError(
            f"question is a {type(question).__name__}, which does not say what kind of answer to "
            'read. Pass one such as truing.Question(kind="choice", name="intent", labels=("a", '
            '"b")), or call ledger.decide with the name and response=.'
        )
    question.check_order()
    payload = as_payload(response, "response")
    sent = {} if request is None else as_payload(request, "request")
    if "custom_id" in payload:
        payload, sent = batches.unwrapped(payload, sent)
    reader = _READERS.get(next(filter(payload.__contains__, _READERS), ""))
    if "questions" in sent and payload.keys() <= {"model", "usage"}:
        reader = decisions.read  # Gemini leaves out `answers` when there are none
    if reader is None:
        raise InputError(
            "This is not a response that Truing knows, or it is a provider's error message. It "
            "reads OpenAI, TypeSafe and Gemini decisions, chat replies, Textract, Azure Document "
            "Intelligence, Document AI, Hugging Face pipelines and predict_proba. For anything "
            "else, pass the scores."
        )
    name = question.name if key is None else key
    if confidence_key is not None:
        _check_confidence_key(confidence_key, name, reader)
    requested = str(sent.get("model") or model or "")
    found = reader(payload, Asked(question, name, sent, requested, confidence_key, wording))
    if not question.structure or found.predicted is None:
        return found
    # What follows is the model's doing, and no mistake in the call.
    try:
        stored = question.structure.stored(found.predicted)
        return replace(found, predicted=checked_text(stored, "The answer", MAX_VALUE))
    except LimitError:
        reason = "the answer is too long to store"
    except InputError as error:
        reason = wrong_form(error)
    return replace(found, predicted=None, confidence=None, region=None, refusal=reason)


def _check_confidence_key(confidence_key: str, key: str | int, reader: object) -> None:
    if not isinstance(reader, Reader):
        raise InputError(
            "confidence_key is for a language model's reply, and this response has scores of its "
            "own. Leave it out."
        )
    if checked_text(confidence_key, "confidence_key") in ("", key):
        raise InputError(
            "confidence_key must name a member of the reply, other than the one that holds the "
            'answer. For {"intent": "sales", "confidence": 0.9} it is "confidence".'
        )
