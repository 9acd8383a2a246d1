"""Adds to the MkDocs site what is not in this folder: the top-level pages and the API reference."""

import re
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parents[1]
TOP_LEVEL = ["README.md", "CHANGELOG.md", "LICENSE", "NOTICE"]

# The names to show of each public module. None stands for its `__all__`, or else for all that it
# defines. What `grantfree` takes from `theory` and `simulation` is shown with those modules.
MODULES = {
    "grantfree": [
        *("Group", "Model", "draw", "Slot", "Receiver", "Detection"),
        *("instruction_set", "instruction_sets"),
    ],
    "grantfree.scenarios": None,
    "grantfree.covariance": None,
    "grantfree.pilots": [
        *("gaussian", "qpsk", "random_phase", "zadoff_chu", "partial_dft"),
        *("for_model", "fourier", "Fourier"),
    ],
    "grantfree.signatures": None,
    "grantfree.theory": None,
    "grantfree.simulation": None,
    "grantfree.plot": None,
    "grantfree.files": None,
}


def python_reference(module, names):
    options = f"    options:\n      members: {names}\n" if names else ""
    return f"# {module}\n\n::: {module}\n{options}"


def cpp_reference():
    sections = ["# C++ headers\n\n`grantfree/grantfree.hpp` includes all the others.\n"]
    for header in sorted(ROOT.glob("cpp/include/grantfree/*.hpp")):
        sections.append(f"## {header.name}\n\n```cpp\n{header.read_text('utf-8')}```\n")
    return "\n".join(sections)


def on_files(files, config):
    pages = {name: (ROOT / name).read_text("utf-8") for name in TOP_LEVEL}
    pages["reference/cpp.md"] = cpp_reference()
    for module, names in MODULES.items():
        pages[f"reference/{module}.md"] = python_reference(module, names)
    for name, content in pages.items():
        files.append(File.generated(config, name, content=content))


def on_page_markdown(markdown, **_):
    """The site has the top-level pages and those of this folder side by side."""
    return re.sub(r"\]\((?:\.\./|docs/)", "](", markdown)
