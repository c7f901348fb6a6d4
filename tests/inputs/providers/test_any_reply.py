"""However a reply is cut into tokens, it is read as its own answer or refused."""

import json
import math
import random
from collections import Counter
from itertools import pairwise

from tests.inputs.providers.replies import LEGIT, TEAM, TOTAL, WITH_LOGPROBS, tokens
from truing import read_response

ANSWERS = {
    LEGIT: ["yes", "no"],
    TEAM: TEAM.labels,
    TOTAL: ["1820.50", "182.50", "20", "-120", "1200", "Acme Ltd", "髙橋", 'a "b"', "s", "end"],
}
THOUGHTS = ["<think>{}</think>\n\n", "{}, hold on.\n</think>", "[THINK]{}[/THINK]"]
ENDS = ["<|im_end|>", "</s>", "\n<|eot_id|>", "<end_of_turn>", "\n"]
UNPRINTED = [*range(33), *range(127, 161), 173]


def written(rng, question, answer):
    """Give a reply in three parts, of which the second is the answer."""
    other = rng.choice(ANSWERS[question])
    if rng.random() < 0.5:
        if question is TOTAL:
            return "", answer, ""
        return "", rng.choice([answer, answer.title()]), rng.choice(["", ".", ", as it says."])
    value = json.dumps(answer, ensure_ascii=rng.random() < 0.5)
    if answer.lstrip("-")[0].isdigit() and rng.random() < 0.5:
        value = answer
    decoy = json.dumps({"draft": {question.name: other}, "why": f'"{question.name}": {other}'})
    opening = rng.choice(["{", decoy[:-1] + ", "]) + f'"{question.name}":' + rng.choice(["", " "])
    before, after = rng.choice([("", ""), ("```json\n", "\n```"), ("So: ", "")])
    return before + opening, value, rng.choice(["}", ', "n": 1}', "\n}"]) + after


def cut(rng, raw):
    """Give the spans of some pieces, which may end inside a character."""
    rate = rng.choice([0.05, 0.3, 1])
    return [*pairwise([0, *(at for at in range(1, len(raw)) if rng.random() < rate), len(raw)])]


def byte_level(piece):
    return "".join(chr(256 + UNPRINTED.index(b) if b in UNPRINTED else b) for b in piece)


def test_the_reading_is_the_replys_own_answer_or_a_refusal():
    rng, counts = random.Random(12), Counter()
    for _ in range(3000):
        question = rng.choice([*ANSWERS])
        answer = rng.choice(ANSWERS[question])
        before, value, after = written(rng, question, answer)
        text, thought = before + value + after, ""
        if rng.random() < 0.4:
            draft = written(rng, question, rng.choice(ANSWERS[question]))
            thought = rng.choice(THOUGHTS).format("".join(draft))
        raw = (thought + text + rng.choice(["", *ENDS])).encode()
        start = len((thought + before).encode())
        end = start + len(value.encode())

        spans = cut(rng, raw)
        if damaged := rng.random() < 0.3:
            at = rng.randrange(len(spans))
            spans[at : at + 1] = rng.choice([[], [spans[at]] * 2])
        chances = {span: rng.uniform(0.97, 1) for span in spans}
        spell = rng.choice([bytes, bytes, byte_level])
        steps = tokens(*({spell(raw[slice(*span)]): chances[span]} for span in spans))
        vendor = rng.choice([*WITH_LOGPROBS])
        content = thought + text if rng.random() < 0.3 else text
        read = read_response(WITH_LOGPROBS[vendor](content, steps), question)

        is_plain = not damaged and raw.isascii() and not thought.startswith(("{", "`"))
        if answer == "card" and not after and raw.endswith(value.encode()):
            assert read.refusal is not None or damaged  # nothing says that it was not card_lost
            continue
        counts[is_plain, read.refusal is None] += 1
        if read.refusal is not None:
            assert not is_plain, (read.refusal, vendor, content, steps)
            continue
        said, confidence = read.predicted, read.confidence
        if question is LEGIT:
            said = "yes" if read.probability >= 0.5 else "no"
            confidence = question.confidence(read.probability)
        assert said == answer, (vendor, content, steps)
        if not damaged:  # every token of the answer counts, and none that is far from it
            own = math.prod(p for (a, b), p in chances.items() if a < end - 1 and b > start)
            near = math.prod(p for (a, b), p in chances.items() if a <= end + 1 and b > start - 3)
            assert near - 1e-9 <= confidence <= own + 1e-9, (vendor, content, steps)
    assert counts[True, True] > 1000
    assert min(counts[False, True], counts[False, False]) > 200
