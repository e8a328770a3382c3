"""Which of the extractor's features a public table's column stands for, where that is beyond doubt."""

import re
from functools import cache
from importlib.resources import files

from malsift.extract.android.calls import SUSPICIOUS
from malsift.extract.android.dex import FRAMEWORK

# Classes that tables name without their package, and of which the framework has only one.
_PACKAGES = {
    "TelephonyManager": "android/telephony",
    "Context": "android/content",
    "PackageManager": "android/content/pm",
    "Runtime": "java/lang",
    "System": "java/lang",
    "DexClassLoader": "dalvik/system",
    "Cipher": "javax/crypto",
}


@cache
def _permissions() -> dict[str, str]:
    lines = files(__package__).joinpath("permissions.txt").read_text().splitlines()
    return {line.rpartition(".")[2]: line for line in lines if not line.startswith("#")}


def apk_feature(column: str) -> str | None:
    kind, separator, value = column.partition("::")
    if separator:
        return column if _is_computed(kind, value) else None
    if column in _permissions() or re.fullmatch(r"[a-z][\w.]*\.permission\.\w+", column):
        return f"permission::{_permissions().get(column, column)}"
    if re.fullmatch(r"android\.intent\.(action|category)\.[A-Z_]+", column):
        return f"intent::{column}"
    if re.fullmatch(r"android\.hardware\.[a-z_.]+", column):
        return f"feature::{column}"
    if call := re.fullmatch(r"(?:L?((?:[a-z]\w*[./])+))?([A-Z][\w$]*)(?:\.|;?->)([a-z]\w*|<init>)", column):
        package = (call[1] or _PACKAGES.get(call[2], "")).replace(".", "/").rstrip("/")
        return apk_feature(f"api_call::{package}/{call[2]};->{call[3]}")
    return None


def _is_computed(kind: str, value: str) -> bool:
    if kind in ("activity", "service_receiver", "provider"):
        return "." in value[1:] and not value.startswith(".")  # Drebin leaves some relative, and the extractor none
    if kind == "api_call":
        return value.startswith(FRAMEWORK) and not value.startswith("android/support/") and ";->" in value
    if kind == "call":
        return value in (*SUSPICIOUS.values(), "system/bin/su")
    return kind in ("permission", "feature", "intent", "url") and bool(value)
