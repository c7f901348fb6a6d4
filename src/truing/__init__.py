"""Calibrate a model's score, automate what the evidence certifies, and audit the rest.

Names load on first use, so that importing the package costs almost nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from truing.analysis.agreement import alpha as alpha
    from truing.analysis.agreement import fleiss_kappa as fleiss_kappa
    from truing.analysis.agreement import kappa as kappa
    from truing.analysis.apply.apply import apply as apply
    from truing.analysis.compare.compare import compare as compare
    from truing.analysis.count.count_table import count_table as count_table
    from truing.analysis.drift import drift_table as drift_table
    from truing.analysis.evaluate.evaluate import evaluate as evaluate
    from truing.analysis.fit.fit import fit as fit
    from truing.analysis.plan import plan as plan
    from truing.analysis.reviewers import reviewers as reviewers
    from truing.analysis.sampling.sample import sample as sample
    from truing.errors import ConflictError as ConflictError
    from truing.errors import InputError as InputError
    from truing.errors import LimitError as LimitError
    from truing.errors import NotFoundError as NotFoundError
    from truing.errors import OverloadedError as OverloadedError
    from truing.errors import StorageError as StorageError
    from truing.errors import TruingError as TruingError
    from truing.inputs.providers.prediction import Prediction as Prediction
    from truing.inputs.providers.region import Region as Region
    from truing.inputs.providers.response import read_response as read_response
    from truing.inputs.providers.sklearn import from_sklearn as from_sklearn
    from truing.inputs.providers.transformers import from_transformers as from_transformers
    from truing.intake.requests import DecisionRequest as DecisionRequest
    from truing.intake.requests import Outcome as Outcome
    from truing.ledger.ledger import Ledger as Ledger
    from truing.ledger.ledger import open as open
    from truing.ledger.simulation.scenarios import simulate as simulate
    from truing.policy.policy import Policy as Policy
    from truing.policy.question import Question as Question
    from truing.rehearsal.workload.plan import plan_workload as plan_workload
    from truing.remote.calls import AsyncRemoteLedger as AsyncRemoteLedger
    from truing.remote.connect import RemoteLedger as RemoteLedger
    from truing.remote.connect import connect as connect
    from truing.remote.connect import connect_async as connect_async
    from truing.stats.adaptive.study import certify_adaptively as certify_adaptively
    from truing.stats.calibration import calibrate as calibrate
    from truing.stats.certify import certify as certify
    from truing.stats.counting.count import audit_probabilities as audit_probabilities
    from truing.stats.counting.count import count as count
    from truing.stats.drift import drift as drift
    from truing.stats.intervals import error_rate as error_rate
    from truing.store.contents import Attachment as Attachment
    from truing.store.decision import Decision as Decision

_EXPORTS = {
    "analysis.agreement": "alpha fleiss_kappa kappa",
    "analysis.apply.apply": "apply",
    "analysis.compare.compare": "compare",
    "analysis.count.count_table": "count_table",
    "analysis.drift": "drift_table",
    "analysis.evaluate.evaluate": "evaluate",
    "analysis.fit.fit": "fit",
    "analysis.plan": "plan",
    "analysis.reviewers": "reviewers",
    "analysis.sampling.sample": "sample",
    "inputs.providers.prediction": "Prediction",
    "inputs.providers.region": "Region",
    "inputs.providers.response": "read_response",
    "inputs.providers.sklearn": "from_sklearn",
    "inputs.providers.transformers": "from_transformers",
    "errors": "ConflictError InputError LimitError NotFoundError OverloadedError StorageError "
    "TruingError",
    "ledger.ledger": "Ledger open",
    "intake.requests": "DecisionRequest Outcome",
    "ledger.simulation.scenarios": "simulate",
    "rehearsal.workload.plan": "plan_workload",
    "remote.calls": "AsyncRemoteLedger",
    "remote.connect": "RemoteLedger connect connect_async",
    "policy.policy": "Policy",
    "policy.question": "Question",
    "stats.adaptive.study": "certify_adaptively",
    "stats.calibration": "calibrate",
    "stats.certify": "certify",
    "stats.counting.count": "audit_probabilities count",
    "stats.drift": "drift",
    "stats.intervals": "error_rate",
    "store.contents": "Attachment",
    "store.decision": "Decision",
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names.split()}

if not TYPE_CHECKING:
    # A star import must not hide the built-in open.
    __all__ = sorted(_HOMES.keys() - {"open"})

    def __getattr__(name: str) -> Any:
        if name == "__version__":
            return import_module("importlib.metadata").version("truing")
        if name not in _HOMES:
            raise AttributeError(f"module 'truing' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"truing.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted(_HOMES)
