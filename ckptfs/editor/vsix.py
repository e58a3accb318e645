"""Packing the extension. A `.vsix` is a zip file with two manifests."""

import io
import json
import zipfile
from pathlib import Path
from xml.sax.saxutils import escape

import xxhash

from ckptfs.version import VERSION

IDENTIFIER = "ckptfs.ckptfs"
_SOURCE = Path(__file__).with_name("extension")
_TYPES = {
    ".js": "text/javascript",
    ".json": "application/json",
    ".svg": "image/svg+xml",
    ".vsixmanifest": "text/xml",
}
_MANIFEST = """<?xml version="1.0" encoding="utf-8"?>
<PackageManifest Version="2.0.0" xmlns="http://schemas.microsoft.com/developer/vsx-schema/2011">
  <Metadata>
    <Identity Language="en-US" Id="{name}" Version="{version}" Publisher="{publisher}"/>
    <DisplayName>{displayName}</DisplayName>
    <Description>{description}</Description>
  </Metadata>
  <Installation><InstallationTarget Id="Microsoft.VisualStudio.Code"/></Installation>
  <Assets>
    <Asset Type="Microsoft.VisualStudio.Code.Manifest" Path="extension/package.json"/>
  </Assets>
</PackageManifest>
"""


def _files() -> dict[str, bytes]:
    return {f.name: f.read_bytes() for f in sorted(_SOURCE.iterdir()) if f.suffix in _TYPES}


def fingerprint() -> str:
    """An installed extension knows by this fingerprint that ckptfs has been upgraded since."""
    return xxhash.xxh3_64_hexdigest(b"".join(_files().values()))


def build(program: str) -> bytes:
    """`program` becomes the default of `ckptfs.path`: an editor's PATH is seldom the shell's."""
    files = _files()
    package = json.loads(files["package.json"])
    package |= {"version": VERSION, "fingerprint": fingerprint()}
    package["contributes"]["configuration"]["properties"]["ckptfs.path"]["default"] = program
    files["package.json"] = json.dumps(package, indent=2).encode()
    texts = {key: escape(value) for key, value in package.items() if isinstance(value, str)}
    types = "".join(f'<Default Extension="{e}" ContentType="{t}"/>' for e, t in _TYPES.items())
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("extension.vsixmanifest", _MANIFEST.format_map(texts))
        archive.writestr(
            "[Content_Types].xml",
            f'<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types">{types}'
            "</Types>",
        )
        for name, data in files.items():
            archive.writestr(f"extension/{name}", data)
    return packed.getvalue()
