import numpy as np

from truing.store.audit_totals import AuditTotals, WeightSums


def test_rates_worked_out_together_are_those_worked_out_alone():
    rng, totals = np.random.default_rng(1), []
    for _ in range(300):
        each = AuditTotals(min_inclusion=rng.choice([0, 0.02, 1]), known=rng.integers(3), items=400)
        related = rng.random() < 0.2
        for result in ("wrong", "right", "pending", "overdue"):
            count, weight = float(rng.choice([0, 0, 1, 30])), rng.uniform(1, 50)
            audits = WeightSums(count, count * weight, count * weight**2)
            each.add(result, audits)
            if related:
                each.clusters.setdefault(1, AuditTotals()).add(result, audits)
        totals.append(each)
    assert AuditTotals.rates(totals) == [each.rate() for each in totals]
