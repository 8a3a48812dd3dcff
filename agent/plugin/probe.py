"""Describes an interpreter to the supervisor, quickly: torch is found, but never imported."""

import importlib.util
import os
import platform
import re
import sys


def report(key: str, value: object) -> None:
    print(f"torchdog-probe\t{key}\t{value}")


def package_file(package: str, name: str) -> str:
    """The text of a file in an installed package, or nothing."""
    try:
        spec = importlib.util.find_spec(package)
        folder = next(iter(spec.submodule_search_locations or ()), "") if spec else ""
        if not folder:
            return ""
        with open(os.path.join(folder, name), encoding="utf-8") as file:
            return file.read()
    except (ImportError, OSError, ValueError):
        return ""


def assigned(name: str, source: str) -> str:
    """The string that a version file assigns to a name."""
    match = re.search(rf"""^{name}\b[^=\n]*=[^'"\n]*['"]([^'"\n]+)['"]""", source, re.MULTILINE)
    return match.group(1) if match else ""


def main() -> None:
    report("python", ".".join(platform.python_version_tuple()[:2]))
    if importlib.util.find_spec("pytest"):
        report(
            "pytest", assigned("(?:__version__|version)", package_file("_pytest", "_version.py"))
        )
    source = package_file("torch", "version.py")
    torch = assigned("__version__", source)
    # A nightly's exact ROCm is only in the wheel's name: "2.10.0+rocm7.14.0a20260531".
    named = re.search(r"\+.*rocm(?:sdk)?(\d[^+-]*)", torch)
    rocm = named.group(1) if named else assigned("rocm", source) or assigned("hip", source)
    for key, value in ("torch", torch), ("rocm", rocm), ("cuda", assigned("cuda", source)):
        if value:
            report(key, value)
    sys.stdout.flush()


main()
