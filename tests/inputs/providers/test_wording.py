"""Which changes to a language model's request make a new forecaster."""

import pytest
from google.genai import types
from langchain_core.messages import HumanMessage, SystemMessage
from pydantic import BaseModel, Field

from tests.inputs.providers import replies
from tests.inputs.providers.replies import LEGIT, said
from truing import InputError, read_response

SYSTEM = {"role": "system", "content": "Genuine?"}
USER = {"role": "user", "content": "No lamp."}


def wording(request, response=None):
    return read_response(response or said("Yes"), LEGIT, request=request).wording


def schema(text):
    return {"type": "object", "properties": {"description": {"description": text}}}


def model_class(text):
    class Answer(BaseModel):
        legit: bool = Field(description=text)

    return Answer


def function(text):
    def route(): ...

    route.__doc__ = text
    return route


def test_standing_instructions_are_the_wording_and_the_request_reveals_an_alias():
    read = read_response(said("Yes"), LEGIT, request={"model": "chat", "messages": [SYSTEM, USER]})
    assert (read.wording, read.model, read.alias) == ("Genuine?", "chat-2026-05-01", "chat")


@pytest.mark.parametrize(
    "request_with",
    [
        lambda text: {"instructions": text, "input": "No lamp."},
        lambda text: {"prompt": {"id": "p", "version": text, "variables": {"item": "No lamp."}}},
        lambda text: {"prompt": {"id": text}},
        lambda text: {"response_format": {"json_schema": {"name": "a", "schema": schema(text)}}},
        lambda text: {"response_format": model_class(text)},
        lambda text: {"text": {"format": {"name": "a", "schema": schema(text)}}},
        lambda text: {"text_format": model_class(text)},
        lambda text: {"tools": [{"function": {"name": "route", "description": text}}]},
        lambda text: {"tools": [{"name": "route", "input_schema": schema(text)}]},
        lambda text: {"tools": [function(text)]},
        lambda text: {"system": [{"type": "text", "text": text}], "messages": [USER]},
        lambda text: {"output_config": {"format": {"schema": schema(text)}}},
        lambda text: {"system": text, "prompt": "No lamp."},
        lambda text: {"format": schema(text)},
        lambda text: {"systemInstruction": {"parts": [{"text": text}]}, "contents": "No lamp."},
        lambda text: {"generationConfig": {"responseSchema": schema(text)}},
        lambda text: {"config": types.GenerateContentConfig(system_instruction=text)},
        lambda text: {"config": {"system_instruction": types.Content(parts=[{"text": text}])}},
        lambda text: {"config": {"response_schema": list[model_class(text)]}},
        lambda text: {"config": {"response_schema": types.Schema(description=text)}},
        lambda text: {"config": {"cached_content": text}},
        lambda text: {"messages": [SystemMessage(text), HumanMessage("No lamp.")]},
        lambda text: {"messages": [("system", text), ("human", "No lamp.")]},
    ],
)
def test_an_edit_changes_the_wording_and_the_item_stays_out(request_with):
    first, edited = (wording(request_with(text)) for text in ("Strict", "Lenient"))
    assert "Strict" in first
    assert edited == first.replace("Strict", "Lenient")
    assert "lamp" not in first


def test_a_request_with_no_description_or_stored_prompt_has_only_its_instructions():
    bare = {"json_schema": {"name": "a", "schema": {"properties": {"legit": {"type": "boolean"}}}}}
    parts = {"role": "developer", "content": [{"type": "text", "text": "Be brief."}]}
    request = {"messages": [SYSTEM, parts, USER], "response_format": bare, "temperature": 0}
    assert wording(request) == "Genuine?\nBe brief."
    assert wording(request | {"messages": [USER]}) is None
    assert wording({"config": {"response_schema": list[str]}}) is None


def test_a_stored_prompts_version_is_the_one_that_answered():
    response = replies.responses(replies.output_message("Yes"), prompt={"id": "p", "version": "7"})
    assert wording({"prompt": {"id": "p"}}, response) == "Stored prompt p, version 7"


def test_descriptions_follow_the_callers_wording_where_there_are_no_instructions():
    request = {"messages": [USER], "format": schema("Strict")}
    read = read_response(said("Yes"), LEGIT, request=request, wording="Genuine?")
    assert read.wording == "Genuine?\ndescription: Strict"


def test_a_batchs_line_of_input_is_the_request_if_its_id_matches():
    response = replies.batch_line(said("Yes").to_dict())
    line = {"custom_id": "t-1", "method": "POST", "body": {"messages": [SYSTEM]}}
    assert wording(line, response) == "Genuine?"
    with pytest.raises(InputError, match="custom_id"):
        wording(line | {"custom_id": "t-2"}, response)
