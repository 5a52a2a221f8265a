"""Fails unless every crate that goes into the Windows or Linux binary has a permissive licence.

Given a file's name, it also writes the crates' licence texts there, to be shipped with the binary.
"""

import json
import re
import subprocess
import sys
from pathlib import Path

ALLOWED: set[str] = {"MIT", "Apache-2.0", "BSD-2-Clause", "BSD-3-Clause", "BSL-1.0", "ISC", "Unicode-3.0", "Zlib"}
TARGETS: list[str] = ["x86_64-pc-windows-msvc", "x86_64-unknown-linux-gnu"]


def is_allowed(expression: str) -> bool:
    """Judges an SPDX expression, innermost brackets first."""
    if "(" in expression:
        return is_allowed(re.sub(r"\(([^()]*)\)", lambda part: "MIT" if is_allowed(part[1]) else "no", expression))
    choices = re.split(r" OR |/", expression)
    return any(all(name.strip() in ALLOWED for name in choice.split(" AND ")) for choice in choices)


def cargo(command: str, target_option: str, *options: str) -> str:
    targets = [f"{target_option}={target}" for target in TARGETS]
    return subprocess.check_output(["cargo", command, "--locked", *targets, *options], encoding="utf-8")


def crates() -> dict[str, tuple[str, Path]]:
    """Each crate's licence and folder. The metadata alone would include crates behind unused features."""
    tree = cargo("tree", "--target", "--edges=normal", "--prefix=none")
    used = {" ".join(row.split()[:2]) for row in tree.splitlines() if row}
    packages = json.loads(cargo("metadata", "--filter-platform", "--format-version=1"))["packages"]
    known = {f"{each['name']} v{each['version']}": each for each in packages}
    return {name: (known[name]["license"] or "none", Path(known[name]["manifest_path"]).parent) for name in used}


def notices(folders: dict[str, Path]) -> str:
    """A text that several crates share stands once."""
    owners: dict[str, list[str]] = {}
    for name, folder in sorted(folders.items()):
        files = [path for path in folder.iterdir() if re.match(r"(?i)licen[cs]e|copy(ing|right)|notice", path.name)]
        if not files:
            sys.exit(f"{name} has no licence file in {folder}")
        for file in sorted(path for path in files if path.is_file()):
            owners.setdefault(file.read_text(encoding="utf-8").strip(), []).append(name)
    return "".join(f"==== {', '.join(names)}\n\n{text}\n\n" for text, names in owners.items())


def main() -> int:
    found = crates()
    refused = sorted(f"{name}: licence {licence}" for name, (licence, _) in found.items() if not is_allowed(licence))
    print("\n".join(refused) or f"All {len(found)} crates have a permissive licence.")
    text = notices({name: folder for name, (_, folder) in found.items()})
    for file in sys.argv[1:]:
        Path(file).write_text(text, encoding="utf-8")
    return 1 if refused else 0


if __name__ == "__main__":
    sys.exit(main())
