"""Puts the compiled plugin into a release wheel. With no TIMBRIFY_BINARIES, the wheel is pure and holds its source."""

import os
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class PluginBinaries(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if folder := os.environ.get("TIMBRIFY_BINARIES"):
            build_data["force_include"][folder] = "timbrify_host/plugin/binaries"
            build_data["pure_python"] = False
            build_data["tag"] = f"py3-none-{os.environ['TIMBRIFY_PLATFORM']}"
