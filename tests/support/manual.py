"""Runs the blocks of a page of the manual.

Each page runs from top to bottom in a folder of its own, which starts with a copy of examples/.
A block's label says what happens to it:

    sh, or none   each command runs and must succeed, unless NOT_RUN excuses it
    console       the same after each `$ `, and it must print what follows; `…` stands for any text
    python        it runs, and a comment on a `print` line is what that line must print
    scm           it parses; a first line such as `# a.scm` saves it, or compares it if that exists
    latex         its first line, such as `% a.tex`, names the file in which it is saved
    json, lua, text   it is only shown
"""

import ast
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

import causaldsl
from causaldsl.cli.app import app

NOT_RUN = {
    r"^(pip|make) ": "it installs, or runs these tests",
    r"^python benchmarks/": "it is a benchmark",
    r"^causaldsl watch": "it runs until it is stopped, and has tests of its own",
    r"^causaldsl warmup": "it compiles every kernel, and has tests of its own",
    r"--device cuda": "it needs a GPU",
    r"--scheduler ": "it needs a cluster",
}


def tokens(text):
    return MarkdownIt("commonmark").enable("table").parse(text)


def assert_shows(printed, shown):
    pattern = ".*?".join(re.escape(part.strip()) for part in shown.split("…"))
    if not re.fullmatch(pattern, printed.strip(), re.DOTALL):
        pytest.fail(f"{printed}\nis shown as\n{shown}")


def run_command(capfd, line, shown=""):
    if any(re.search(rule, line) for rule in NOT_RUN):
        return
    program, *arguments = shlex.split(line, comments=True)
    if program == "pdflatex":
        if shutil.which(program):
            subprocess.run([program, "-halt-on-error", *arguments], input=b"", check=True)
        return
    assert program == "causaldsl", f"no rule runs or excuses {line!r}"
    capfd.readouterr()
    assert not app(arguments, standalone_mode=False), line
    if shown.strip():
        assert_shows(capfd.readouterr().out, shown)


def run_shell(capfd, text):
    text = text.replace("\\\n", "")
    if text.startswith("$ "):
        for part in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
            run_command(capfd, *part.split("\n", 1))
    else:
        for line in filter(None, text.splitlines()):
            run_command(capfd, line)


def run_python(capfd, text, names):
    for statement in ast.parse(text).body:
        capfd.readouterr()
        exec(compile(ast.Module([statement], []), "<manual>", "exec"), names)
        if shown := re.fullmatch(r"print\(.*\)  # (.*)", text.splitlines()[statement.lineno - 1]):
            assert_shows(capfd.readouterr().out, shown[1])


def read_model(text):
    model = causaldsl.parse(text)
    if name := re.match(r"# (\S+\.scm)\n", text):
        if (path := Path(name[1])).exists():
            assert causaldsl.load(path) == model
        else:
            path.write_text(text, "utf-8")


def run_page(capfd, text):
    """Run the page's blocks in the current folder."""
    names = {}
    for block in (token for token in tokens(text) if token.type in ("fence", "code_block")):
        match block.info:
            case "" | "sh" | "console":
                run_shell(capfd, block.content)
            case "python":
                run_python(capfd, block.content, names)
            case "scm":
                read_model(block.content)
            case "latex":
                Path(block.content.split()[1]).write_text(block.content, "utf-8")
            case label:
                assert label in ("json", "lua", "text")
