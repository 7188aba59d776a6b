"""A task's say in whether a person must look, and how soon."""

from collections.abc import Iterable
from typing import NamedTuple

from eyeground.core.columns import Row

URGENT, ROUTINE, RETAKE, NONE = URGENCIES = ("urgent", "routine", "retake", "none")


class Referral(NamedTuple):
    #: A disease's word in `refer_for`, or `retake`.
    cause: str
    urgency: str
    reason: str

    @classmethod
    def retake(cls, reason: str) -> Referral:
        return cls(RETAKE, RETAKE, reason)


def referral_columns(referrals: Iterable[Referral]) -> Row:
    """With the most urgent reason first. Causes are in the order given, with `retake` last."""
    distinct = list(dict.fromkeys(referrals))
    causes = sorted(dict.fromkeys(each.cause for each in distinct), key=lambda cause: cause == RETAKE)
    distinct.sort(key=lambda each: URGENCIES.index(each.urgency))
    return {
        "refer": bool(distinct),
        "refer_for": ";".join(causes) or None,
        "urgency": distinct[0].urgency if distinct else NONE,
        "refer_reason": "; ".join(each.reason for each in distinct) or None,
    }
