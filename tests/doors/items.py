"""The same items in the form that each door takes: calls, a table, an import and HTTP."""

import json

from truing import ConflictError, InputError

TEAMS = ["billing:refund", "billing:fee", "sales"]
KINDS = {
    "yes_no": {"kind": "yes_no", "labels": ["deny", "approve"]},
    "choice": {"kind": "choice", "labels": TEAMS},
    "vector": {"kind": "choice", "labels": TEAMS},
    "field": {"kind": "field"},
    "rating": {"kind": "choice", "labels": [1, 2, 3, 4, 5], "within": 1},
}
IMPORT = {"model": "m", "random": True, "blind": True}


def as_table(requests, **columns):
    rows = []
    for request in requests:
        row = {"id": request["item"], **request.get("cohorts", {})}
        for name in request.keys() & {"probability", "predicted", "confidence", "amount"}:
            row[name] = request[name]
        if "probabilities" in request:
            row |= {f"p_{team}": (request["probabilities"] or {}).get(team) for team in TEAMS}
        rows.append(row)
    return {name: [row[name] for row in rows] for name in sorted(rows[0])} | columns


def labelled(kind, requests, truths):
    return as_table(requests, **{"label" if kind == "yes_no" else "expected": truths})


def recorded(ledger, requests):
    return [ledger.decision("q", request["item"]) for request in requests]


def doors(ledger, application, kind, requests):
    """Give a function for each way in which some requests can reach a ledger."""
    sent = [request | {"question": "q", "model": "m"} for request in requests]
    truths = [KINDS[kind].get("labels", ["x"])[0]] * len(requests)

    def post():
        reply = application.post("/v1/decisions", content=json.dumps(sent))
        if error := {400: InputError, 409: ConflictError, 413: InputError}.get(reply.status_code):
            raise error(reply.text)

    return [
        lambda: ledger.decide_all(sent),
        lambda: ledger.decide_many("q", as_table(requests), model="m"),
        lambda: ledger.import_labels("q", labelled(kind, requests, truths), **IMPORT),
        post,
    ]
