"""Which package of the standard library is a docstring from? Real text, with no download."""

import argparse
import ast
import shlex
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from pathlib import Path

PACKAGES = [
    "asyncio",
    "email",
    "http",
    "importlib",
    "logging",
    "multiprocessing",
    "unittest",
    "xml",
]


def docstrings() -> Iterator[str]:
    """id, label, text"""
    library = Path(sysconfig.get_path("stdlib"))
    for package in PACKAGES:
        for path in sorted((library / package).rglob("*.py")):
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
                    words = (ast.get_docstring(node) or "").split()
                    if len(words) >= 8:
                        yield f"{path.stem}.{node.name}\t{package}\t{' '.join(words)}\n"


def streamsort(*arguments: object) -> None:
    words = ["streamsort", *map(str, arguments)]
    print(f"\n$ {shlex.join(words)}", flush=True)
    subprocess.run([sys.executable, "-m", *words], check=True)


def main(folder: Path) -> None:
    lines = list(docstrings())
    training, test, model = folder / "training.tsv", folder / "test.tsv", folder / "model"
    folder.mkdir(parents=True, exist_ok=True)
    test.write_text("".join(lines[::5]), encoding="utf-8")
    del lines[::5]
    training.write_text("".join(lines), encoding="utf-8")
    streamsort("train", training, "-o", model, "--overwrite")
    streamsort("evaluate", test, "--model", model)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", help="keep the documents and the model here")
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(parser.parse_args().folder or temporary))
