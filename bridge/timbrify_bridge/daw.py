"""`timbrify daw`: the scripts for Ableton Live and REAPER."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(help="Install the script for Ableton Live or REAPER.", no_args_is_help=True, rich_markup_mode=None)
install = typer.Typer(help="Copy a script to where its DAW looks.", no_args_is_help=True, rich_markup_mode=None)
app.add_typer(install, name="install")


@install.command()
def live(
    dest: Annotated[Path | None, typer.Option(metavar="DIR", help="Live's User Library, if it was moved.")] = None,
    port: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=65535, help="The port of `timbrify serve`, if not its usual.")
    ] = None,
) -> None:
    """Install the Remote Script for Ableton Live."""
    from timbrify_bridge.console import say
    from timbrify_host.daws.install import install_live

    say(str(install_live(dest, port)))
    say("Restart Live, choose Timbrify as a Control Surface in its MIDI settings, and run `timbrify serve`.")


@install.command()
def reaper(
    dest: Annotated[Path | None, typer.Option(metavar="DIR", help="REAPER's resource folder, if portable.")] = None,
) -> None:
    """Install two actions for REAPER. Quit REAPER first."""
    from timbrify_bridge.console import say
    from timbrify_host.daws.install import install_reaper

    say(str(install_reaper(dest)))
    say("Start REAPER, and look for timbrify in its action list. If it was running, quit it and install again.")


@app.command(hidden=True)
def run(job: Path) -> None:
    """Do a job that the REAPER script wrote."""
    from timbrify_bridge.daw_job import run_job

    run_job(job)
