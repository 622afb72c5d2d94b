"""Say which devices a fit will use, and why an installed GPU is not among them.

example:
  jaxtopics devices
"""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
from collections.abc import Mapping
from importlib import metadata

import jax

from jaxtopics.cli import terminal
from jaxtopics.cli.options import add_json
from jaxtopics.cli.terminal import counted
from jaxtopics.layout.platform import device_memory
from jaxtopics.runners.backend import num_cores
from jaxtopics.runners.devices import choose_devices


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_json(parser)


def run(arguments: argparse.Namespace) -> None:
    devices, cards = choose_devices(), installed_gpus()
    rows = [
        {"id": each.id, "kind": each.device_kind, "memory_gb": device_memory(each) / 1e9} for each in devices
    ]
    platform = devices[0].platform
    reason = why_unused(os.environ, cuda_plugins(), cuda_error()) if cards and platform == "cpu" else None
    if arguments.json:
        found = {"jax": jax.__version__, "platform": platform, "devices": rows, "cores": num_cores()}
        terminal.show_json(found | {"installed_gpus": cards, "why_unused": reason})
        return
    terminal.show(
        f"A fit will use {counted(len(rows), platform.upper() + ' device')} (JAX {jax.__version__}):"
    )
    for row in rows:
        cores = f", {counted(num_cores(), 'core')}" * (platform == "cpu")
        terminal.show(f"  {row['id']}: {row['kind']}{cores}, {row['memory_gb']:.1f} GB")
    if reason:
        terminal.show(f"Installed but not used: {'; '.join(cards)}.")
        terminal.show(reason)
    elif platform == "cpu":
        terminal.show("No NVIDIA GPU was found: nvidia-smi is absent or lists none.")


def installed_gpus() -> list[str]:
    """What NVIDIA's driver reports, which does not depend on JAX."""
    if (tool := shutil.which("nvidia-smi")) is None:
        return []
    query = [tool, "--query-gpu=name,driver_version", "--format=csv,noheader"]
    try:
        answer = subprocess.run(query, capture_output=True, text=True, timeout=20, check=True)
    except (OSError, subprocess.SubprocessError):
        return []
    return [line.replace(", ", ", driver ") for line in answer.stdout.splitlines() if line.strip()]


def cuda_plugins() -> dict[str, str]:
    """The installed ones' versions, by name."""
    plugins = metadata.entry_points(group="jax_plugins")
    return {each.dist.name: each.dist.version for each in plugins if each.dist and "cuda" in each.name}


def cuda_error() -> str:
    try:
        jax.devices("cuda")
    except RuntimeError as error:
        return str(error)
    return ""


def why_unused(environment: Mapping[str, str], plugins: Mapping[str, str], error: str) -> str:
    for name in "JAX_PLATFORMS", "JAX_PLATFORM_NAME":
        if (chosen := environment.get(name)) and not chosen.lower().startswith(("cuda", "gpu")):
            return f"{name}={chosen} tells JAX not to. Unset it."
    if environment.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return "CUDA_VISIBLE_DEVICES hides every GPU. Unset it."
    if not plugins:
        return 'JAX\'s CUDA plugin is not installed. On Linux or WSL, run: pip install "jaxtopics[cuda]"'
    jaxlib = metadata.version("jaxlib")
    for name, version in plugins.items():
        if version != jaxlib:
            return f'{name} is {version}, but jaxlib is {jaxlib}. Run: pip install --upgrade "jax[cuda13]"'
    return (
        f"The CUDA plugin did not start ({error}). CUDA 13 needs driver 580 or later; "
        'for an older one, run: pip install "jax[cuda12]"'
    )
