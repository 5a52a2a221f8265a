"""pefile_agrees.py OLD NEW: rebases each DLL under OLD to the base of its twin under NEW, and compares."""

import sys
from pathlib import Path

import pefile

old, new = map(Path, sys.argv[1:])
count = 0
for path in old.rglob("*"):
    twin = new / path.relative_to(old)
    if path.is_file() and path.read_bytes() != twin.read_bytes():
        base = pefile.PE(twin, fast_load=True).OPTIONAL_HEADER.ImageBase
        image = pefile.PE(path, fast_load=True)
        image.parse_data_directories([pefile.DIRECTORY_ENTRY["IMAGE_DIRECTORY_ENTRY_BASERELOC"]])
        image.relocate_image(base)
        image.OPTIONAL_HEADER.ImageBase = base
        if image.OPTIONAL_HEADER.CheckSum:
            image.OPTIONAL_HEADER.CheckSum = image.generate_checksum()
        assert image.write() == twin.read_bytes(), path
        count += 1
print(count, "agree")
