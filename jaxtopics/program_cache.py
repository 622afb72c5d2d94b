"""Compiled programs kept on disk, so that the next process need not compile them again."""

from __future__ import annotations

import atexit
import hashlib
import json
import os
import platform
import warnings
from contextlib import suppress
from pathlib import Path

import jax

MOST_BYTES = 200_000_000


def cache_programs(folder: str | os.PathLike[str] | None = None, most_bytes: int = MOST_BYTES) -> Path | None:
    """Keep compiled programs on disk, for this process and later ones. Call it before the first fit.

    It turns on JAX's persistent cache, which then serves the rest of the process too. A folder that JAX was already
    given stays in use. The folder holds no documents, and can be deleted at any time.

    Args:
        folder: By default, `jaxtopics` in the user's cache folder.
        most_bytes: Past this size, the programs that were used longest ago are deleted.

    Returns:
        The folder in use, or None if it cannot be made or is not the user's own, since it holds code that will run.
    """
    if not jax.config.jax_enable_compilation_cache:
        return None
    if folder is None and (given := jax.config.jax_compilation_cache_dir):
        return Path(given)
    from platformdirs import user_cache_path

    root = user_cache_path("jaxtopics", appauthor=False) if folder is None else Path(folder).expanduser()
    own = root / f"programs-{_processor()}"
    try:
        own.mkdir(0o700, parents=True, exist_ok=True)
        if hasattr(os, "getuid") and (own.is_symlink() or own.stat().st_uid != os.getuid()):
            return None
        own.chmod(0o700)
        _trim(own, most_bytes)
    except OSError:
        return None
    jax.config.update("jax_compilation_cache_dir", str(own))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    # JAX compiles again what it cannot read or write, so neither is the user's concern.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
    atexit.register(_trim, own, most_bytes)
    return own


def _processor() -> str:
    """A home folder may be shared by machines whose processors have other instructions."""
    flags = ""
    with suppress(OSError), open("/proc/cpuinfo") as lines:
        flags = next((line for line in lines if line.startswith(("flags", "Features"))), "")
    return hashlib.sha256(f"{platform.machine()} {flags}".encode()).hexdigest()[:12]


def _trim(folder: Path, most_bytes: int) -> None:
    """JAX never replaces a damaged program, so one that has changed since it was last seen here is deleted too."""
    record, seen, kept, total = folder / "seen.json", {}, {}, 0
    with suppress(OSError, ValueError, TypeError):
        seen = dict(json.loads(record.read_bytes()))
    with suppress(OSError):  # Another process may be doing the same, or the folder may have been deleted.
        files = [(file, file.stat()) for file in folder.glob("*-cache")]
        for file, status in sorted(files, key=lambda each: -max(each[1].st_atime, each[1].st_mtime)):
            total, stamp = total + status.st_size, [status.st_size, status.st_mtime_ns]
            if total > most_bytes or not status.st_size or seen.get(file.name, stamp) != stamp:
                file.unlink()
            else:
                kept[file.name] = stamp
        record.write_text(json.dumps(kept))
