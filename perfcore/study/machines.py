"""What a study knows of its machines, and recording programs on this one."""

from __future__ import annotations

from perfcore.measure.signature import Signature, merge
from perfcore.study.importing import Importing


class Machines(Importing):
    def signature(self, platform: str) -> Signature | None:
        """Everything measured of a platform's rates, merged."""
        return merge(Signature.from_body(facts.body) for facts in self.facts("signature", platform))
