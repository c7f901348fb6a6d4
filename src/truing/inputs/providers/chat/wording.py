"""What a request tells a language model for every item. User messages hold the item itself."""

from collections.abc import Iterator, Mapping
from typing import Any

from truing.errors import InputError
from truing.inputs.providers.chat.reply import Reply
from truing.inputs.providers.payloads import plain_schema
from truing.inputs.providers.prediction import Asked

_STANDING = ("system", "developer")
_INSTRUCTIONS = ("instructions", "system", "system_instruction", "systemInstruction")
_CACHES = ("cached_content", "cachedContent")
_SCHEMAS = (
    *("tools", "functions", "response_format", "text", "text_format"),  # OpenAI
    *("output_config", "output_format", "format"),  # Anthropic and Ollama
    *("response_schema", "response_json_schema", "responseSchema", "responseJsonSchema"),  # Gemini
)
_SETTINGS = ("config", "generation_config", "generationConfig")


def wording(asked: Asked, reply: Reply) -> str | None:
    """Give the instructions, followed by any stored prompt and the descriptions in any schema."""
    if not asked.request:
        return None
    request = dict(asked.request)
    for name in _SETTINGS:
        request |= {key: value for key, value in _members(request.get(name)).items() if value}
    messages = request.get("messages") or request.get("input")
    standing = [request.get(name) for name in _INSTRUCTIONS]
    standing += map(_standing, messages if isinstance(messages, list | tuple) else [])
    instructions = "\n".join(text for content in standing if content for text in _texts(content))
    further = [f"Cached content {request[name]}" for name in _CACHES if request.get(name)]
    if isinstance(prompt := request.get("prompt"), Mapping):  # its variables hold the item
        version = (reply.prompt or {}).get("version") or prompt.get("version") or "not stated"
        further.append(f"Stored prompt {prompt.get('id')}, version {version}")
    try:
        further += sorted({each for name in _SCHEMAS for each in _described(request.get(name), "")})
    except RecursionError:
        raise InputError(
            "The request's schema is nested too deep. Pass it as it was sent."
        ) from None
    if not further:
        return instructions or None
    return "\n".join(filter(None, [instructions or asked.wording, *further]))


def _members(value: Any) -> Mapping[str, Any]:
    """Give an object's members as they are, since a dump would spoil a schema that is a class."""
    return value if isinstance(value, Mapping) else getattr(value, "__dict__", {})


def _standing(message: Any) -> Any:
    if isinstance(message, list | tuple) and len(message) == 2:  # LangChain's role and text
        return message[1] if message[0] in _STANDING else None
    members = _members(message)
    role = members.get("role") or members.get("type")
    return members.get("content") if role in _STANDING else None


def _texts(content: Any) -> list[str]:
    parts = _members(content).get("parts") or content
    return [
        part if isinstance(part, str) else str(_members(part).get("text") or "")
        for part in (parts if isinstance(parts, list | tuple) else [parts])
    ]


def _described(schema: Any, name: str) -> Iterator[str]:
    """Give each description in a schema or a tool, after the name of what it describes."""
    schema = plain_schema(schema)
    if isinstance(schema, list | tuple):
        for each in schema:
            yield from _described(each, name)
    elif isinstance(schema, Mapping):
        name = own if isinstance(own := schema.get("name"), str) else name
        for key, value in schema.items():
            if key == "description" and isinstance(value, str) and value:
                yield f"{name}: {value}" if name else value
            elif key in ("properties", "$defs") and isinstance(value, Mapping):
                for member, inner in value.items():
                    yield from _described(inner, f"{name}.{member}".lstrip("."))
            elif not isinstance(value, str | None):
                yield from _described(value, name)
