import struct
import zipfile

import pytest

from malsift.extract.android import archive
from malsift.extract.android.table_names import apk_feature
from malsift.extract.parse import parse

from builders import SEND, apk, dex, dex_container, installed, manifest, zipped

PLAIN = apk("SEND_SMS", methods=[SEND])


def values(sample, kind):
    return {name.partition("::")[2] for name in sample.features if name.startswith(f"{kind}::")}


def test_drebins_eight_sets():
    code = dex(
        [SEND, ("javax/crypto/Cipher", "getInstance"), ("android/support/Own", "run"), ("org/example/Main", "go")],
        ["see https://example.org/a?b=1 now", "192.0.2.7", "v1.2.3.4", "AES/CBC/PKCS5Padding"],
    )
    sample = parse(
        zipped(
            {
                "AndroidManifest.xml": manifest("SEND_SMS"),
                "classes.dex": dex(defined=["android/support/Own"]),
                "classes2.dex": code,
                "assets/classes.dex": b"",
            }
        )
    )
    assert (sample.kind, sample.status) == ("apk", "ok")
    assert set(sample.features) - {"real_permission::android.permission.READ_EXTERNAL_STORAGE"} == {
        "feature::android.hardware.camera",
        "permission::android.permission.SEND_SMS",
        "real_permission::android.permission.SEND_SMS",
        "activity::org.example.Main",
        "service_receiver::org.example.Sync",
        "provider::other.Files",
        "intent::android.intent.action.MAIN",
        "api_call::android/telephony/SmsManager;->sendTextMessage",
        "api_call::javax/crypto/Cipher;->getInstance",
        "call::sendSMS",
        "call::Cipher(AES/CBC/PKCS5Padding)",
        "url::https://example.org/a?b=1",
        "url::example.org",
        "url::192.0.2.7",
    }


def test_a_real_apk_equals_androguard():
    from androguard.core.apk import APK
    from androguard.core.dex import DEX
    from loguru import logger

    logger.disable("androguard")
    (path,) = installed("uiautomator2", "*.apk")
    ours, theirs = parse(path.read_bytes()), APK(path)
    assert values(ours, "permission") == set(theirs.get_permissions()) != set()
    assert values(ours, "activity") == set(theirs.get_activities())
    assert values(ours, "service_receiver") == {*theirs.get_services(), *theirs.get_receivers()}
    assert (values(ours, "provider"), values(ours, "feature")) == (
        set(theirs.get_providers()),
        set(theirs.get_features()),
    )
    files = [DEX(content) for content in theirs.get_all_dex()]
    own = {name for file in files for name in file.get_classes_names()}
    calls = {
        f"{m.get_class_name()[1:]}->{m.get_name()}"
        for file in files
        for m in file.get_methods()
        if m.get_class_name() not in own
    }
    core = ("android/", "java/", "javax/")
    assert {call for call in values(ours, "api_call") if call.startswith(core)} == {
        call for call in calls if call.startswith(core)
    }


def tampered(content, local, central, value):
    data = bytearray(content)
    for magic, offset in ((b"PK\x03\x04", local), (b"PK\x01\x02", central)):
        place = -1
        while (place := content.find(magic, place + 1)) >= 0:
            struct.pack_into("<H", data, place + offset, value)
    return bytes(data)


MEMBERS = {"AndroidManifest.xml": manifest("SEND_SMS"), "classes.dex": dex([SEND])}
SPLITS = {"base.apk": apk("SEND_SMS"), "splits/feature.apk": apk(methods=[SEND])}
AS_ANDROID_READS = {
    "wrong CRC": tampered(PLAIN, 14, 16, 0xDEAD),
    "encryption flag": tampered(PLAIN, 6, 8, 1),
    "made-up version": tampered(PLAIN, 4, 6, 999),
    "made-up method, deflated": tampered(PLAIN, 8, 10, 0x4242),
    "made-up method, stored": tampered(zipped(MEMBERS, zipfile.ZIP_STORED), 8, 10, 0x4242),
    "UTF-8 strings": zipped(MEMBERS | {"AndroidManifest.xml": manifest("SEND_SMS", utf8=True)}),
    "renamed attribute": zipped(MEMBERS | {"AndroidManifest.xml": manifest("SEND_SMS", attribute="zz")}),
    "DEX container": zipped(MEMBERS | {"classes.dex": dex_container([], [("org/example/Main", "go")], [SEND])}),
    "XAPK": zipped(SPLITS | {"manifest.json": "{}"}, zipfile.ZIP_STORED),
    "APKS": zipped(SPLITS | {"toc.pb": b""}),
}


@pytest.mark.parametrize("form", AS_ANDROID_READS)
def test_it_reads_what_android_would(form):
    sample = parse(AS_ANDROID_READS[form])
    assert (sample.status, sample.features) == ("ok", parse(PLAIN).features)


@pytest.mark.parametrize(
    ("content", "status", "message"),
    [
        (zipped({"AndroidManifest.xml": manifest()}), "ok", None),
        (zipped(MEMBERS | {"AndroidManifest.xml": b"<manifest/>"}), "partial", "AndroidManifest.xml"),
        (zipped(MEMBERS | {"classes2.dex": dex([SEND])[:0x78]}), "partial", "classes2.dex"),
        (zipped(MEMBERS | {"classes.dex": dex_container([SEND], [])[:-0x78]}), "partial", "classes.dex"),
        (zipped(MEMBERS | {"classes.dex": dex_container(*[[]] * 1001)}), "partial", "more than 1,000 DEX"),
        (zipped({"AndroidManifest.xml": b""}), "error", "AndroidManifest.xml"),
        (PLAIN[:-30], "error", "cut short"),
        (zipped({"a.apk": zipped({"b.apk": PLAIN})}), "error", "bundles within bundles"),
        (zipped({"notes.txt": "hello"}), "error", "no AndroidManifest.xml"),
    ],
    ids=[
        "no DEX",
        "text manifest",
        "short DEX",
        "short container",
        "full container",
        "nothing readable",
        "short zip",
        "nested",
        "other zip",
    ],
)
def test_damage_is_named(content, status, message):
    sample = parse(content)
    assert sample.status == status
    assert message in sample.error if message else sample.error is None


def test_expansion_is_limited_across_a_bundle(monkeypatch):
    monkeypatch.setattr(archive, "MAX_EXPANDED_BYTES", 30_000)
    part = apk(**{"classes2.dex": dex() + bytes(20_000)})
    assert parse(part).status == "ok"
    assert "expands to more than" in parse(zipped({"a.apk": part, "b.apk": part})).error


@pytest.mark.parametrize(
    ("column", "feature"),
    [
        ("SEND_SMS", "permission::android.permission.SEND_SMS"),
        ("READ_HISTORY_BOOKMARKS", "permission::com.android.browser.permission.READ_HISTORY_BOOKMARKS"),
        (
            "com.android.launcher3.permission.READ_SETTINGS",
            "permission::com.android.launcher3.permission.READ_SETTINGS",
        ),
        ("android.intent.action.BOOT_COMPLETED", "intent::android.intent.action.BOOT_COMPLETED"),
        ("Ljava.lang.Class.getMethods", "api_call::java/lang/Class;->getMethods"),
        ("TelephonyManager.getDeviceId", "api_call::android/telephony/TelephonyManager;->getDeviceId"),
        ("Ljava/lang/Runtime;->exec", "api_call::java/lang/Runtime;->exec"),
        *(
            (name, None)
            for name in ("Ljava/lang/Runtime", "->exec", "transact", "Process.start", "android.os.Binder", "chmod")
        ),
        *((name, None) for name in ("activity::.Main", "NOT_A_PERMISSION", "import::a.dll!f")),
    ],
)
def test_only_clear_column_names_map_to_features(column, feature):
    assert apk_feature(column) == feature
