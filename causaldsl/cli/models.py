"""Commands on a model file as a whole."""

from causaldsl.cli.inputs import ModelFile, read_model
from causaldsl.cli.output import Format, Output, OutputFile
from causaldsl.reporting.model_text import print_summary


def check(model: ModelFile, style: Format = None, output: OutputFile = None) -> None:
    """Read a model and report every error. Formats: text, scm, json."""
    destination = Output(output, style, ["text", "scm"], [model])
    checked = read_model(model)
    if destination.style == "text":
        destination.write(print_summary(checked))
    else:
        destination.show(checked)
