"""Print pip constraints that pin each dependency of pyproject.toml to its lower bound."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
extras = project["optional-dependencies"]
for requirement in (*project["dependencies"], *extras["cuda"], *extras["cluster"], *extras["lsp"]):
    if found := re.fullmatch(r"([\w-]+)(?:\[.*\])?>=([\d.]+)(?:,.*)?", requirement):
        print(f"{found[1]}=={found[2]}")
    elif requirement in project["dependencies"]:
        raise SystemExit(f"{requirement} has no lower bound")
