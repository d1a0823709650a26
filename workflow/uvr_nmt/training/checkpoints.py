"""The state that resumes training exactly, and the validated weights that may become the model."""

import io
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn

from uvr_nmt.atomic import write_bytes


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
        """Also clear away what a killed run was in the middle of writing."""
        kept = {self.folder / "state.pt", *map(self._weights, updates)}
        for path in set(self.folder.iterdir()) - kept:
            path.unlink()

    def average(self, updates: Collection[int]) -> dict[str, Tensor]:
        mean: dict[str, Tensor] = {}
        for update in updates:
            for name, weight in load_file(self._weights(update)).items():
                mean[name] = mean.get(name, 0) + weight / len(updates)
        return mean

    def _weights(self, update: int) -> Path:
        return self.folder / f"update-{update}.safetensors"
