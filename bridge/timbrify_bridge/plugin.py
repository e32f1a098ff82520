"""`timbrify plugin`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from timbrify_bridge.options import PORT

app = typer.Typer(help="The VST3, CLAP and LV2 instrument.", no_args_is_help=True, rich_markup_mode=None)

Dest = Annotated[Path | None, typer.Option(metavar="DIR", help="A folder for all formats, in place of the usual ones.")]
Port = Annotated[int, typer.Option(metavar="N", min=1, max=65535, help="Where the plugin finds `timbrify serve`.")]


@app.command()
def install(dest: Dest = None, port: Port = PORT) -> None:
    """Put the plugin and its first sound where hosts look. Installed from source, it is compiled first."""
    from timbrify.casting import Sound
    from timbrify.engine import Engine
    from timbrify.requests import ExportRequest
    from timbrify_bridge import console
    from timbrify_host.plugin.binaries import bundles
    from timbrify_host.plugin.home import Home
    from timbrify_host.plugin.install import FIRST_SOUND, install

    home = Home()
    with console.progress() as progress:
        progress("Getting the plugin ready", 0.0)
        with bundles() as folder:
            told = partial(progress, "Making its first sound")
            told(0.0)
            first = Engine().instrument(Sound(FIRST_SOUND), ExportRequest(out=home.folder, timbre=FIRST_SOUND))
            placed = install(folder, first, home, port, dest and dest.expanduser().absolute(), told)
    for path in placed:
        console.say(str(path))
    console.say(f"Sounds are kept in {home.folder}. Have your DAW scan its plugins, and put Timbrify on a track.")
