"""Byte, entropy and string statistics of a file, by EMBER's definitions (Anderson and Roth, 2018)."""

from typing import Any

import numpy as np

_STEP = 1024  # entropy windows are two steps long
_CHUNK = 2**16  # small enough for the cache
_SHORTEST = 5  # printable bytes that make a string
_STEP_OFFSETS = np.repeat(np.arange(0, _CHUNK // _STEP * 16, 16, dtype=np.intp), _STEP)


def entropy(counts: np.ndarray, total: Any) -> Any:
    """In bits, along the last axis."""
    shares = counts.astype(np.float32) / np.float32(total)
    return -(shares * np.log2(shares, out=np.zeros_like(shares), where=shares > 0)).sum(axis=-1)


def histograms(data: bytes) -> tuple[list[int], list[int]]:
    """Of bytes; and of each window's entropy, in 16 bins, against the high halves of its bytes."""
    values, counts, steps = np.frombuffer(data, np.uint8), np.zeros(256, np.int64), []
    for start in range(0, len(values), _CHUNK):
        chunk = values[start : start + _CHUNK]
        counts += np.bincount(chunk, minlength=256)
        whole = len(chunk) // _STEP * _STEP
        steps.append(
            np.bincount(_STEP_OFFSETS[:whole] + (chunk[:whole] >> 4), minlength=whole // _STEP * 16).reshape(-1, 16)
        )
    halves = np.concatenate(steps)
    windows = halves[1:] + halves[:-1] if len(halves) > 1 else counts.reshape(1, 16, 16).sum(axis=2)
    joint = np.zeros((16, 16), np.int64)
    np.add.at(joint, np.minimum(4 * entropy(windows, 2 * _STEP), 15).astype(int), windows)
    return counts.tolist(), joint.ravel().tolist()


def string_statistics(data: bytes) -> dict[str, Any]:
    values, counts, n_strings, reach = np.frombuffer(data, np.uint8), np.zeros(128, np.int64), 0, _SHORTEST
    for start in range(0, len(values), 16 * _CHUNK):
        # With enough of its neighbours to tell which of the chunk's bytes are in a string.
        first = max(0, start - reach)
        around = values[first : start + 16 * _CHUNK + reach]
        printable = np.concatenate([around - np.uint8(0x20) < 0x60, np.zeros(reach, bool)])
        begins_run = np.logical_and.reduce([printable[shift : shift + len(around)] for shift in range(_SHORTEST)])
        in_string = np.zeros(len(around) + reach + 1, bool)
        for shift in range(1, _SHORTEST + 1):
            in_string[shift : shift + len(around)] |= begins_run
        own = slice(start - first, min(len(around), start - first + 16 * _CHUNK))
        counts += np.bincount(around[own][in_string[1:][own]], minlength=128)
        n_strings += int(np.count_nonzero(in_string[1:][own] > in_string[own]))
    total, lower = int(counts.sum()), data.lower()
    return {
        "numstrings": n_strings,
        "avlength": total / max(1, n_strings),
        "printabledist": counts[0x20:].tolist(),
        "printables": total,
        "entropy": float(entropy(counts, max(1, total))),
        "paths": lower.count(b"c:\\"),
        "urls": lower.count(b"http://") + lower.count(b"https://"),
        "registry": data.count(b"HKEY_"),
        "MZ": data.count(b"MZ"),
    }
