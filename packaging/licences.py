"""Fails unless every crate that goes into the Windows or Linux binary has a permissive licence."""

import re
import subprocess
import sys

ALLOWED: set[str] = {"MIT", "Apache-2.0", "BSD-2-Clause", "BSD-3-Clause", "BSL-1.0", "ISC", "Unicode-3.0", "Zlib"}
TARGETS: list[str] = ["--target=x86_64-pc-windows-msvc", "--target=x86_64-unknown-linux-gnu"]


def is_allowed(expression: str) -> bool:
    """Judges an SPDX expression, innermost brackets first."""
    if "(" in expression:
        return is_allowed(re.sub(r"\(([^()]*)\)", lambda part: "MIT" if is_allowed(part[1]) else "no", expression))
    choices = re.split(r" OR |/", expression)
    return any(all(name.strip() in ALLOWED for name in choice.split(" AND ")) for choice in choices)


def main() -> int:
    command = ["cargo", "tree", "--locked", "--edges=normal", "--prefix=none", "--format={p}|{l}|", *TARGETS]
    crates = {tuple(row.split("|")[:2]) for row in subprocess.check_output(command, text=True).splitlines() if row}
    refused = sorted(f"{name}: {licence or 'no licence'}" for name, licence in crates if not is_allowed(licence))
    print("\n".join(refused) or f"All {len(crates)} crates have a permissive licence.")
    return 1 if refused else 0


if __name__ == "__main__":
    sys.exit(main())
