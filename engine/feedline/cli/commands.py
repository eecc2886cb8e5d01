"""The commands and their options. Each imports what it needs when it runs, so that all start quickly."""

import math
import os
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import feedline
from feedline.cli.terminal import UnavailableError, ending_cleanly, progress, say, say_json
from feedline.errors import DocumentError

app = typer.Typer(
    help="Input pipelines whose preview is, bit for bit, the batch in training.\n\n"
    "Without a command, 'feedline' or 'feedline FILE' opens the editor. The other commands need no display.",
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


class Format(StrEnum):
    PARQUET = "parquet"
    TFRECORD = "tfrecord"
    MINDRECORD = "mindrecord"


File = Annotated[Path, Argument(metavar="FILE", help="A .feedline file, or MindSpore's serialized JSON.")]
Output = Annotated[str | None, Option(metavar="NAME", help="Which of several Outputs to use.")]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="NODE.PARAM=VALUE", help="Change a parameter for this once. Repeatable."),
]
Seed = Annotated[int | None, Option(min=0, help="In place of the Output's seed.")]
Workers = Annotated[int | None, Option(min=1, help="Worker threads. They change no row.")]
Epochs = Annotated[int, Option(min=1, help="How many epochs to run.")]
Trust = Annotated[
    bool, Option("--trust", help="Run the file's Python code, and contact the hosts that it names.")
]
Json = Annotated[bool, Option("--json", help="Print the result, or the error, as JSON.")]


def with_command(arguments: Sequence[str]) -> list[str]:
    """What names no command is for the editor, but a plain word that names no file is a mistyped command."""
    known = [*(each.name for each in app.registered_commands), "-h", "--help", "--version"]
    first = arguments[0] if arguments else ""
    is_command = first in known or (first.isalpha() and not os.path.exists(first))  # noqa: PTH110 (as in edit)
    return [*arguments] if is_command else ["edit", *arguments]


def _print_version(wanted: bool) -> None:
    if wanted:
        from feedline.transforms.vision.kernels import describe

        say(f"feedline {feedline.__version__} ({describe()})")
        raise typer.Exit


@app.callback()
def _before_any(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Only holds `--version`."""


@app.command("edit")
def edit(
    file: Annotated[Path | None, Argument(metavar="FILE", help="Without one, an example opens.")] = None,
    trust: Trust = False,
    remote: Annotated[
        str | None, Option(metavar="HOST", help="Run the engine there, over ssh. FILE is there too.")
    ] = None,
    remote_command: Annotated[
        str | None,
        Option(metavar="COMMAND", help="What starts it there: 'feedline serve', or what last worked."),
    ] = None,
    in_process: Annotated[
        bool, Option("--in-process", help="Run the engine in the editor's process.")
    ] = False,
) -> None:
    """Open the editor. This is the default command."""
    from importlib.metadata import entry_points

    if remote == "" or (remote_command and not remote):
        raise typer.BadParameter("name a host.", param_hint="--remote")
    with ending_cleanly():
        if file is not None and not remote and not os.path.exists(file):  # noqa: PTH110 (Path's raises for a long name)
            raise DocumentError("there is no such file or command. See feedline --help.", place=str(file))
        editor = next(iter(entry_points(group="feedline.editor")), None)
        if editor is None:
            raise UnavailableError(
                "only the engine is installed here. Use feedline --remote HOST from a desktop."
            )
        where = {"host": remote, "command": remote_command, "in_process": in_process}
        code = editor.load()(file, trust, **{name: value for name, value in where.items() if value})
    raise typer.Exit(code)


@app.command("serve")
def serve() -> None:
    """Be an editor's engine, on standard input and output. 'feedline --remote HOST' runs it there."""
    if os.isatty(0) or os.isatty(1):
        raise typer.BadParameter(
            "it speaks to an editor through pipes, not a terminal. Use feedline --remote HOST."
        )
    from feedline.service import serving

    serving.serve()


@app.command("run")
def run(
    file: File,
    output: Output = None,
    settings: Settings = None,
    seed: Seed = None,
    workers: Workers = None,
    epochs: Epochs = 1,
    out: Annotated[
        str | None, Option(metavar="DIR", help="Write epoch 0 as shards in a folder or URL.")
    ] = None,
    format: Annotated[Format | None, Option(help="Of the shards. Parquet by default.")] = None,
    shard_size: Annotated[int | None, Option(min=1, help="Rows, or batches, per shard.")] = None,
    ray: Annotated[
        str | None, Option(metavar="ADDRESS", help="Write the shards on this Ray cluster.")
    ] = None,
    trust: Trust = False,
    as_json: Json = False,
) -> None:
    """Run a pipeline. Report its rows, its rate and the bad rows that it skipped."""
    if out is None and (format or shard_size or ray is not None):
        raise typer.BadParameter("--format, --shard-size and --ray need --out DIR.")
    if out is not None and epochs != 1:
        raise typer.BadParameter("--out writes one epoch. For more, add a repeat to the pipeline.")
    with ending_cleanly(as_json):
        from feedline.cli import opening, running

        pipeline = opening.pipeline_at(opening.opened(file, settings, seed, workers), output, trust)
        if out is None:
            running.read(pipeline, epochs, as_json)
        else:
            running.write(pipeline, out, (format or Format.PARQUET).value, shard_size, ray, as_json)


@app.command("index")
def index(
    file: File,
    output: Output = None,
    settings: Settings = None,
    publish: Annotated[bool, Option("--publish", help="Also write the index beside the data.")] = False,
    trust: Trust = False,
    as_json: Json = False,
) -> None:
    """Find where the rows of a pipeline's files start, so that no run has to scan them."""
    with ending_cleanly(as_json):
        from feedline.cli import indexing, opening

        indexing.index(opening.pipeline_at(opening.opened(file, settings), output, trust), publish, as_json)


@app.command("export")
def export(
    file: File,
    to: Annotated[str, Option(metavar="TARGET", help="python, mindspore or torch.")] = "python",
    out: Annotated[Path | None, Option("--out", "-o", help="The script. Without it, stdout.")] = None,
    trainer: Annotated[
        str | None,
        Option(metavar="NAME", help="loop, lightning, transformers, mindspore or keras."),
    ] = None,
    output: Annotated[str | None, Option(metavar="NAME", help="Only this Output, not all.")] = None,
    settings: Settings = None,
    seed: Seed = None,
    workers: Workers = None,
    trust: Annotated[
        bool, Option("--trust", help="Look at the columns of data at URLs. No code is run.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Write a script whose build() returns the dataset."""
    with ending_cleanly(as_json):
        from feedline import export as scripts
        from feedline.cli.opening import opened
        from feedline.document.model.hosts import with_agreed_hosts
        from feedline.storage.atomic import write_atomically

        if to not in scripts.TARGETS:
            raise typer.BadParameter(f"choose from {', '.join(scripts.TARGETS)}.", param_hint="--to")
        _keep_from_overwriting(file, out, "--out")
        document = opened(file, settings, seed, workers)
        script = scripts.export(
            with_agreed_hosts(document) if trust else document, to, out or "script.py", output, trainer
        )
        if out is not None:
            write_atomically(out, script.encode())
        if as_json:
            say_json({"target": to, **({"script": script} if out is None else {"path": str(out)})})
        elif out is None:
            typer.echo(script.encode(), nl=False)
        else:
            say(f"Wrote {out}")


@app.command("check")
def check(
    file: File,
    output: Annotated[str | None, Option(metavar="NAME", help="Only this Output, not all.")] = None,
    settings: Settings = None,
    seed: Seed = None,
    workers: Workers = None,
    sample: Annotated[bool, Option(help="Read rows too, not only the graph.")] = True,
    strict: Annotated[bool, Option("--strict", help="Fail on advice as well.")] = False,
    trust: Trust = False,
    as_json: Json = False,
) -> None:
    """Look for silent mistakes. Exits with 1 if there is a warning."""
    with ending_cleanly(as_json):
        from feedline.cli import opening, reports

        code = reports.check(
            opening.opened(file, settings, seed, workers), output, trust, sample, strict, as_json
        )
    raise typer.Exit(code or 0)


@app.command("audit")
def audit(
    data: Annotated[str, Argument(metavar="FILE", help="A .feedline file, or a folder or file of data.")],
    output: Annotated[str | None, Option(metavar="NAME", help="Only this Output, not all.")] = None,
    settings: Settings = None,
    workers: Workers = None,
    column: Annotated[str | None, Option(metavar="NAME", help="Which images or text to audit.")] = None,
    report: Annotated[Path | None, Option(metavar="FILE", help="Write an HTML page with pictures.")] = None,
    strict: Annotated[bool, Option("--strict", help="Exit with 1 if any row is flagged.")] = False,
    trust: Trust = False,
    as_json: Json = False,
) -> None:
    """Flag unreadable, repeated, blurry, dark and other doubtful rows of the data."""
    with ending_cleanly(as_json):
        from feedline.cli import auditing

        _keep_from_overwriting(Path(data), report, "--report")
        pipelines = auditing.pipelines(data, output, settings, workers, trust)
        code = auditing.audit(pipelines, column, report, strict, as_json)
    raise typer.Exit(code or 0)


@app.command("explain")
def explain(
    file: File,
    output: Output = None,
    settings: Settings = None,
    seed: Seed = None,
    workers: Workers = None,
    epochs: Annotated[int | None, Option(min=1, help="Show the tree for so many epochs.")] = None,
    trust: Trust = False,
    as_json: Json = False,
) -> None:
    """Show the plan, what each pass changes, and the tree that runs."""
    with ending_cleanly(as_json):
        from feedline.cli import opening, reports

        pipeline = opening.pipeline_at(opening.opened(file, settings, seed, workers), output, trust)
        reports.explain(pipeline, epochs or -1, as_json)


@app.command("profile")
def profile(
    file: File,
    output: Output = None,
    settings: Settings = None,
    seed: Seed = None,
    workers: Workers = None,
    epochs: Epochs = 1,
    seconds: Annotated[float, Option(min=0.01, help="Stop after so long, at the latest.")] = 5.0,
    trust: Trust = False,
    as_json: Json = False,
) -> None:
    """Time each node, and name the bottleneck with what to try."""
    if math.isnan(seconds):
        raise typer.BadParameter("it must be a number.", param_hint="--seconds")
    with ending_cleanly(as_json):
        from feedline.cli import opening, reports

        pipeline = opening.pipeline_at(opening.opened(file, settings, seed, workers), output, trust)
        reports.profile(pipeline, seconds, epochs, as_json)


@app.command("preview")
def preview(
    file: File,
    out: Annotated[Path, Option("--out", "-o", help="The picture to write.")] = Path("preview.png"),
    count: Annotated[int, Option(min=1, max=1024, help="How many samples.")] = 16,
    epoch: Annotated[int, Option(min=0, help="Which epoch they come from.")] = 0,
    spread: Annotated[bool, Option("--spread", help="Take them from all over the source.")] = False,
    node: Annotated[str | None, Option(metavar="ID", help="Show this node's samples.")] = None,
    output: Output = None,
    settings: Settings = None,
    seed: Seed = None,
    workers: Workers = None,
    trust: Trust = False,
    as_json: Json = False,
) -> None:
    """Write a contact sheet of samples."""
    picture_format = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}.get(out.suffix.lower())
    if picture_format is None:
        raise typer.BadParameter("the name must end in .png or .jpg.", param_hint="--out")
    with ending_cleanly(as_json):
        from feedline.cli import opening
        from feedline.inspection.views.sheet import contact_sheet
        from feedline.storage.atomic import atomic_path

        pipeline = opening.pipeline_at(opening.opened(file, settings, seed, workers), output, trust, node)
        with progress("Drawing samples", None):
            sheet = contact_sheet(pipeline, count, epoch=epoch, spread=spread)
        with atomic_path(out) as temporary:
            sheet.save(temporary, picture_format)
        if as_json:
            say_json({"path": str(out), "width": sheet.width, "height": sheet.height})
        else:
            say(f"Wrote {out}")


def _keep_from_overwriting(file: Path, out: Path | None, option: str) -> None:
    if out is not None and out.exists() and file.exists() and out.samefile(file):
        raise typer.BadParameter("that would overwrite FILE itself.", param_hint=option)
