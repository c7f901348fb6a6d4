"""Read a model provider's response as it comes: the SDK's object or its JSON.

No vendor's package is imported. A response is recognised by the members that only it has.
"""

from collections.abc import Callable, Mapping
from typing import Any

import msgspec

from truing.errors import InputError
from truing.inputs.providers import azure, blueprints, chat, decisions, sklearn, textract
from truing.inputs.providers.prediction import Asked, Prediction, plain
from truing.policy.question import Question

_READERS: dict[str, Callable[[Mapping[str, Any], Asked], Prediction]] = {
    "answers": decisions.read,
    "prompt_feedback": decisions.read,
    "choices": chat.read,
    "output": chat.read,
    "Blocks": textract.read,
    "ExpenseDocuments": textract.read,
    "IdentityDocuments": textract.read,
    "explainability_info": blueprints.read,
    "analyzeResult": azure.read,
    "modelId": azure.read,
    "predict_proba": sklearn.read,
}


def read_response(
    response: Any,
    question: Question,
    *,
    request: Any = None,
    key: str | int | None = None,
    model: str | None = None,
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
    model
        The model, where neither the request nor the response names one.

    Returns
    -------
    Prediction
        The answer and its score. If the model declined, was blocked or left the answer out,
        `refusal` says so.

    Raises
    ------
    InputError
        If the response is of no known form, or is a provider's error message.

    Examples
    --------
    >>> response = {"model": "jev-1.13.0", "answers": {"legit": {"type": "noul", "noul": 0.93}}}
    >>> read_response(response, Question(kind="yes_no", name="legit")).probability
    0.93
    """
    payload = _mapping(response, "response")
    sent = {} if request is None else _mapping(request, "request")
    reader = next((read for member, read in _READERS.items() if member in payload), None)
    if "questions" in sent and payload.keys() <= {"model", "usage"}:
        reader = decisions.read  # Gemini leaves out `answers` when there are none
    if reader is None:
        raise InputError(
            "This is not a response that Truing knows, or it is a provider's error message. It "
            "reads OpenAI, TypeSafe and Gemini decisions, chat log-probabilities, Textract, Azure "
            "Document Intelligence and predict_proba. For anything else, pass the scores."
        )
    name = question.name if key is None else key
    return reader(payload, Asked(question, name, sent, str(sent.get("model") or model or "")))


def _mapping(value: Any, what: str) -> Mapping[str, Any]:
    if isinstance(value, str | bytes):
        try:
            value = msgspec.json.decode(value)
        except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
            raise InputError(f"The {what} is not JSON: {error}.") from None
    payload = plain(value)
    if not isinstance(payload, Mapping):
        raise InputError(
            f"The {what} is a {type(value).__name__}, not an SDK's object or a JSON object. For "
            'scikit-learn, pass {"classes": model.classes_, "predict_proba": row}.'
        )
    return payload
