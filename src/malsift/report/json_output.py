"""Results as JSON. Everything beyond ASCII is escaped, so that no name can steer a terminal."""

import json
from collections.abc import Sequence

import msgspec

from malsift.detector.figures import Verdict


def to_json(result: object) -> str:
    return json.dumps(msgspec.to_builtins(result))


def verdict_lines(verdicts: Sequence[Verdict]) -> str:
    """Scores have fixed decimals: 7.37e-08 has been read as 7.37."""
    quote = json.encoder.encode_basestring_ascii
    return "\n".join(
        f'{{"id": {quote(v.id)}, "verdict": {quote(v.verdict)}, "score": {v.score:.6f}}}'
        if v.error is None
        else to_json(v)
        for v in verdicts
    )
