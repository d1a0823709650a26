"""The state that resumes training exactly, and the validated weights that may become the model."""

import io
import logging
import shutil
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn

from uvr_nmt.util.atomic import replacing, write_bytes

log = logging.getLogger(__name__)


@dataclass
class Progress:
    updates: int = 0
    seconds: float = 0.0  # of training, without validation
    tokens: int = 0  # since the last validation, like the losses
    losses: dict[str, Tensor] = field(default_factory=dict)
    curve: list[dict[str, float]] = field(default_factory=list)  # one row for each validation

    def add(self, losses: Mapping[str, Tensor], tokens: int) -> None:
        self.tokens += tokens
        for name, loss in losses.items():
            self.losses[name] = self.losses.get(name, 0) + loss


@runtime_checkable
class Stateful(Protocol):
    def state_dict(self) -> dict[str, Any]: ...
    def load_state_dict(self, state_dict: Any, /) -> Any: ...


@dataclass(frozen=True)
class Checkpoints:
    """A folder that belongs to one combination of data, settings and seed."""

    folder: Path

    def save(self, progress: Progress, parts: Mapping[str, Stateful]) -> None:
        state = {name: part.state_dict() for name, part in parts.items()}
        buffer = io.BytesIO()  # torch's own writer hides a full disk in an assertion
        torch.save(state | {"progress": asdict(progress)}, buffer)
        write_bytes(self.folder / "state.pt", buffer.getbuffer())

    def resume(self, parts: Mapping[str, Stateful]) -> Progress:
        """Restore `parts` from the last save, if there was one."""
        if not (self.folder / "state.pt").exists():
            return Progress()
        state = torch.load(self.folder / "state.pt", map_location="cpu", weights_only=True)
        for name, part in parts.items():
            part.load_state_dict(state[name])
        return Progress(**state["progress"])

    def save_weights(self, update: int, model: nn.Module) -> None:
        write_bytes(self._weights(update), save(model.state_dict()))

    def keep_weights(self, updates: Collection[int]) -> None:
        """Delete all other weights, and any file that a killed run left half written."""
        kept = {self.folder / "state.pt", *map(self._weights, updates)}
        for path in set(self.folder.iterdir()) - kept:
            path.unlink()

    def average(self, updates: Collection[int]) -> dict[str, Tensor]:
        mean: dict[str, Tensor] = {}
        for update in updates:
            for name, weight in load_file(self._weights(update)).items():
                mean[name] = mean.get(name, 0) + weight / len(updates)
        return mean

    def take_over_shorter(self, resume_key: str, updates: int) -> None:
        """Start from the end of the longest finished run that this one would pass through."""
        job = self.folder.parent
        states = {
            int(x.name.rpartition("-")[2]): x for x in job.parent.glob(f"*/state-{resume_key}-at-*")
        }
        usable = [at for at, path in states.items() if at <= updates and path.parent != job]
        if usable and not self.folder.exists():
            log.info(f"going on from {states[max(usable)].parent.name}")
            with replacing(self.folder) as scratch:
                shutil.copytree(states[max(usable)], scratch)

    def finish(self, resume_key: str | None, updates: int) -> None:
        """Delete the state, unless there is a key under which a longer run can find it."""
        if resume_key:
            kept = self.folder.with_name(f"state-{resume_key}-at-{updates}")
            shutil.rmtree(kept, ignore_errors=True)
            self.folder.rename(kept)
        else:
            shutil.rmtree(self.folder)

    def _weights(self, update: int) -> Path:
        return self.folder / f"update-{update}.safetensors"
