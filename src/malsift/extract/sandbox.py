"""API counts, DLLs and registry keys from reports of Cuckoo 0.4 to 2 and CAPE.

Only the fields named here are decoded, and each is optional. The sandbox's signatures and scores are never among them.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import msgspec

from malsift.extract.sample import Sample, Unreadable

_REGISTRY_LISTS = ["keys", "read_keys", "write_keys", "delete_keys"]
_REGISTRY_LISTS += ["regkey_opened", "regkey_read", "regkey_written", "regkey_deleted"]
_MACHINE_SPECIFIC = [
    (r"^(hklm|\\registry\\machine)(?=\\|$)", "hkey_local_machine"),
    (r"^hkcr(?=\\|$)", "hkey_classes_root"),
    (r"^hkcu(?=\\|$)", "hkey_current_user"),
    (r"^(hku|\\registry\\user)(?=\\|$)", "hkey_users"),
    (r"s-1-5-21(-\d+){3,4}", "<sid>"),
    (r"^hkey_users\\<sid>(?=\\|$)", "hkey_current_user"),
    (r"(:[\\/]+(?:users|documents and settings|docume~1)[\\/]+)(?!public\b|all users\b|default\b)[^\\/]+", r"\1<user>"),
    (r"\\controlset\d{3}(?=\\|$)", r"\\currentcontrolset"),
]
_REPLACEMENTS = [(re.compile(pattern), replacement) for pattern, replacement in _MACHINE_SPECIFIC]


class _Call(msgspec.Struct, gc=False):
    api: Any = None
    repeated: Any = 0
    arguments: msgspec.Raw = msgspec.Raw(b"null")


class _Process(msgspec.Struct):
    calls: list[_Call] | None = None


class _Behaviour(msgspec.Struct):
    apistats: Any = None
    summary: Any = None
    processes: msgspec.Raw = msgspec.Raw(b"null")


class _Report(msgspec.Struct):
    behavior: _Behaviour | list | None = None
    info: msgspec.Raw = msgspec.Raw()
    target: Any = None


def _field(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _items(value: Any, kind: type) -> list[Any]:
    values = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return [item for item in values if isinstance(item, kind)]


def registry_key(key: str) -> str:
    key = key.lower().rstrip("\\")
    for pattern, replacement in _REPLACEMENTS:
        key = pattern.sub(replacement, key)
    return key


def dll_name(path: str) -> str:
    name = re.split(r"[\\/]", path.strip().lower())[-1]
    return name if "." in name or not name else f"{name}.dll"  # as LoadLibrary completes it


def extract_report(data: bytes, sample: Sample) -> None:
    try:
        report = msgspec.json.decode(data.decode("utf-8-sig", "replace"), type=_Report)
        behaviour = report.behavior if isinstance(report.behavior, _Behaviour) else _Behaviour()
        counts, summary = Counter[str](), behaviour.summary
        for own in _items(behaviour.apistats, dict):
            counts.update({api: count for api, count in own.items() if isinstance(count, int)})
        libraries = _items(_field(summary, "dll_loaded"), str)
        if not counts or not libraries:
            processes = msgspec.json.decode(behaviour.processes, type=list[_Process] | None) or []
            logged = (call for process in processes for call in process.calls or ())
            # CAPE logs its own anomalies as calls without a name.
            calls = [call for call in logged if call.api and isinstance(call.api, str)]
            counts = counts or _count_calls(calls, summary)
            libraries = libraries or list(_loaded(calls, summary))
    except (msgspec.DecodeError, RecursionError) as error:
        raise Unreadable(f"it is not a readable sandbox report: {error}") from error
    if report.behavior is None and not report.info and report.target is None and data.strip() != b"{}":
        sample.kind = "unknown"
        raise Unreadable("it is JSON, but not a Cuckoo or CAPE report")
    target = _field(report.target, "file", "sha256")
    sample.target = target[:64] if isinstance(target, str) else None
    keys = {registry_key(key) for name in _REGISTRY_LISTS for key in _items(_field(summary, name), str)}
    features = {f"api::{api}": min(max(count, 0), 2**53) for api, count in counts.items()}
    features |= {f"dll::{name}": 1 for name in map(dll_name, libraries) if name} | {
        f"registry::{key}": 1 for key in keys if key
    }
    sample.features = dict(sorted(features.items()))


def _count_calls(calls: list[_Call], summary: Any) -> Counter[str]:
    counts = Counter[str]()
    for call in calls:
        counts[call.api] += 1 + (call.repeated if isinstance(call.repeated, int) else 0)
    for entry in [] if counts else _items(_field(summary, "api_calls"), dict):  # seen in Avast-CTU's reduced reports
        if isinstance(entry.get("name"), str) and isinstance(entry.get("count"), int):
            counts[entry["name"]] += entry["count"]
    return counts


def _loaded(calls: list[_Call], summary: Any) -> Iterator[str]:
    for call in calls:
        if call.api == "LdrLoadDll":
            arguments = msgspec.json.decode(call.arguments)
            named = [
                argument.get("value") for argument in _items(arguments, dict) if argument.get("name") == "FileName"
            ]
            yield from _items([*named, _field(arguments, "module_name")], str)
    for api in _items(_field(summary, "resolved_apis"), str):  # kernel32.dll.Sleep, or kernel32.dll!Sleep
        yield api.rpartition("!" if "!" in api else ".")[0]
