"""Puts the plugin where hosts look, with its first sound and the way to the backend."""

import os
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from timbrify.instrument import Instrument
from timbrify.playback.song import Progress
from timbrify.preset import preset_bytes
from timbrify.whole_files import writing
from timbrify_host.plugin.home import Home
from timbrify_host.plugin.state import state_text

FIRST_SOUND = "warm rhodes electric piano"
SETTINGS = "Timbrify.settings"


def usual_folder(format: str) -> Path:
    """The user's own folder for `vst3`, `clap` or `lv2`, which takes no administrator."""
    if sys.platform == "win32":
        return Path(os.environ["LOCALAPPDATA"], "Programs", "Common", format.upper())
    if sys.platform == "darwin":
        return Path.home() / "Library" / "Audio" / "Plug-Ins" / format.upper()
    return Path.home() / f".{format}"


def install(
    bundles: Path,
    first: Instrument,
    home: Home,
    port: int,
    dest: Path | None = None,
    progress: Progress = lambda share: None,
) -> list[Path]:
    """Install each bundle in the folder `bundles`, and say where they went."""
    preset = preset_bytes(first)
    state = state_text(first.prompt, id=home.add_sound(preset, progress), source=preset, seed=first.seed)
    settings = f"version 1\nhome {home.folder}\npython {sys.executable}\nport {port}\nstate {state}\n"
    placed = []
    for bundle in sorted(bundles.glob("Timbrify.*")):
        folder = dest or usual_folder(bundle.suffix[1:])
        with writing(folder):
            placed.append(_replace(bundle, folder))
            (_binary(placed[-1]).parent / SETTINGS).write_bytes(os.fsencode(settings))
    return placed


def _replace(bundle: Path, folder: Path) -> Path:
    """By renaming, because a host that has the old binary loaded would crash if it were written over."""
    folder.mkdir(parents=True, exist_ok=True)
    target = folder / bundle.name
    with TemporaryDirectory(dir=folder, ignore_cleanup_errors=True) as aside:
        new = Path(aside, "new")
        shutil.copytree(bundle, new) if bundle.is_dir() else shutil.copy(bundle, new)
        if target.exists():
            target.rename(Path(aside, "old"))
        return new.rename(target)


def _binary(bundle: Path) -> Path:
    return next((path for path in bundle.rglob("Timbrify*") if path.suffix in ("", ".so", ".dylib", ".vst3")), bundle)
