"""Lample et al.'s (2018) objective: denoising, translation, and fooling a discriminator."""

import torch
from torch import Tensor, nn

from uvr_nmt.models.discriminator import Discriminator
from uvr_nmt.models.seq2seq import Seq2Seq
from uvr_nmt.settings import Training, Unsupervised
from uvr_nmt.training.objective import adam, target_loss
from uvr_nmt.training.step import Objective
from uvr_nmt.unsupervised.lessons import Lesson

DISCRIMINATOR_WIDTH, DISCRIMINATOR_LAYERS, DISCRIMINATOR_RATE = 1024, 3, 5e-4
# The discriminator is larger than a small model, so it sees only every so-manyth state. The stride
# wraps from one sentence into the next, and so falls on all positions.
STRIDE = 7


def unsupervised(
    model: Seq2Seq, settings: Unsupervised, training: Training, rate: float
) -> Objective[Lesson]:
    """`model` translates from language 0 into language 1."""
    beta1 = 0.5 if model.architecture.kind == "lstm" else 0.9  # the paper's, and ours
    optimisers: list[torch.optim.Optimizer] = [
        adam(list(model.parameters()), rate, training.weight_decay, beta1)
    ]
    trained, judge = nn.ModuleDict({"translator": model}), None
    if settings.adversarial:
        shape = model.architecture.width, DISCRIMINATOR_WIDTH, DISCRIMINATOR_LAYERS
        judge = trained["discriminator"] = Discriminator(*shape).to(model.device)
        optimisers.append(torch.optim.RMSprop(judge.parameters(), DISCRIMINATOR_RATE, foreach=True))

    def losses(lesson: Lesson) -> dict[str, Tensor]:
        # A language's one embedding serves it as the source and as the target.
        reader = model.turned() if lesson.source_language == 1 else model
        writer = model if lesson.target_language == 1 else model.turned()
        memory = reader.encode(lesson.batch.source)
        name = "denoising" if lesson.source_language == lesson.target_language else "translation"
        found = {
            name: lesson.weight
            * target_loss(writer, memory, lesson.batch, training.label_smoothing)
        }
        if judge:
            states = memory.states.flatten(0, 1)[::STRIDE][memory.visible.flatten()[::STRIDE]]
            languages = torch.full(
                (len(states),), float(lesson.source_language), device=states.device
            )
            found["adversarial"] = (
                settings.adversarial * STRIDE * judge.fooling_loss(states, languages)
            )
            found["discriminator"] = STRIDE * judge.loss(states, languages)
        return found

    return Objective(trained, optimisers, losses)
