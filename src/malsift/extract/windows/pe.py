"""A PE file as a record of EMBER's form, so that both become features by the same code."""

import struct
from typing import Any

import lief

from malsift.extract.sample import Sample, Unreadable
from malsift.extract.windows.byte_statistics import histograms, string_statistics
from malsift.extract.windows.record import DIRECTORIES, record_features

lief.logging.disable()

# By number and spelled as in EMBER: LIEF's own names have changed between its versions.
_MACHINES = {
    0: "UNKNOWN",
    0x14C: "I386",
    0x8664: "AMD64",
    0x1C0: "ARM",
    0x1C2: "THUMB",
    0x1C4: "ARMNT",
    0x200: "IA64",
    0xAA64: "ARM64",
}
_SUBSYSTEMS = {0: "UNKNOWN", 1: "NATIVE", 2: "WINDOWS_GUI", 3: "WINDOWS_CUI", 7: "POSIX_CUI", 9: "WINDOWS_CE_GUI"}
_SUBSYSTEMS |= {10: "EFI_APPLICATION", 14: "XBOX", 16: "WINDOWS_BOOT_APPLICATION"}
# From the lowest bit up
_FILE_FLAGS = (
    "RELOCS_STRIPPED EXECUTABLE_IMAGE LINE_NUMS_STRIPPED LOCAL_SYMS_STRIPPED AGGRESSIVE_WS_TRIM LARGE_ADDRESS_AWARE - "
    "BYTES_REVERSED_LO CHARA_32BIT_MACHINE DEBUG_STRIPPED REMOVABLE_RUN_FROM_SWAP NET_RUN_FROM_SWAP SYSTEM DLL "
    "UP_SYSTEM_ONLY BYTES_REVERSED_HI"
)
_DLL_FLAGS = (
    "- - - - - HIGH_ENTROPY_VA DYNAMIC_BASE FORCE_INTEGRITY NX_COMPAT NO_ISOLATION NO_SEH NO_BIND APPCONTAINER "
    "WDM_DRIVER GUARD_CF TERMINAL_SERVER_AWARE"
)
_SECTION_FLAGS = "MEM_SHARED MEM_EXECUTE MEM_READ MEM_WRITE"  # the highest four
_NUMBERS = [
    f"{part}_{of}_version" for of in ("image", "linker", "operating_system", "subsystem") for part in ("major", "minor")
]
_NUMBERS += ["sizeof_code", "sizeof_headers", "sizeof_heap_commit"]


def _flags(value: int, names: str) -> list[str]:
    return [name for bit, name in enumerate(names.split()) if value >> bit & 1 and name != "-"]


def _text(name: str | bytes) -> str:
    return name.decode(errors="backslashreplace") if isinstance(name, bytes) else name


def _parse(data: bytes) -> Any:
    settings = lief.PE.ParserConfig()
    settings.parse_signature = settings.parse_rsrc = settings.parse_reloc = False
    binary = lief.PE.parse(data, settings)
    if binary is None:
        raise Unreadable("its PE headers are damaged")
    return binary


def extract_pe(data: bytes, sample: Sample) -> None:
    binary = _parse(data)
    header, optional = binary.header, binary.optional_header
    directories = [{"size": one.size, "virtual_address": one.rva} for one in binary.data_directories]
    present = {name for name, one in zip(DIRECTORIES, directories, strict=False) if one["virtual_address"]}
    imports: dict[str, list[str]] = {}
    for library in binary.imports:
        names = (f"ordinal{entry.ordinal}" if entry.is_ordinal else _text(entry.name) for entry in library.entries)
        imports.setdefault(_text(library.name), []).extend(names)
    entries = binary.get_export().entries if binary.has_exports else []
    exports = [_text(entry.name) for entry in entries]
    sections = [
        {
            "name": _text(section.name),
            "size": section.sizeof_raw_data,
            "entropy": section.entropy,
            "vsize": section.virtual_size,
            "props": _flags(section.characteristics >> 28, _SECTION_FLAGS),
        }
        for section in binary.sections
    ]
    if "import" in present and not any(imports.values()):
        sample.add_fault("its import table cannot be read")
    if len(sections) < header.numberof_sections or any(
        one.size and one.offset + one.size // 2 > len(data) for one in binary.sections
    ):
        sample.add_fault("its sections reach past its end; is the file cut short?")

    # LIEF refuses to name a number that it does not know.
    start = binary.dos_header.addressof_new_exeheader
    machine, magic, subsystem = struct.unpack_from("<4xH18xH66xH", data, start)
    histogram, byte_entropy = histograms(data)
    record = {
        "histogram": histogram,
        "byteentropy": byte_entropy,
        "strings": string_statistics(data),
        "general": {
            "size": len(data),
            "vsize": binary.virtual_size,
            "exports": len(exports),
            "imports": sum(map(len, imports.values())),
            **{f"has_{name}": name in present for name in ("debug", "relocations", "resources", "signature", "tls")},
        },
        "header": {
            "coff": {
                "timestamp": header.time_date_stamps,
                "machine": _MACHINES.get(machine, "OTHER"),
                "characteristics": _flags(header.characteristics, _FILE_FLAGS),
            },
            "optional": {
                "subsystem": _SUBSYSTEMS.get(subsystem, "OTHER"),
                "dll_characteristics": _flags(optional.dll_characteristics, _DLL_FLAGS),
                "magic": "PE32_PLUS" if magic == 0x20B else "PE32",
                **{name: getattr(optional, name) for name in _NUMBERS},
            },
        },
        "section": {"sections": sections},
        "imports": imports,
        "exports": exports,
        "datadirectories": directories,
    }
    sample.features = record_features(record)
