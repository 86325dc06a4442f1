"""The denoising autoencoder on the frozen encoder's output: 586 parameters a copy.

Cross-fitting needs one copy per fold. They sit along a leading axis and share each forward pass
of the encoder, but no weight and no gradient.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from bids_hopf.normative.gae.encoder import WIDTH
from bids_hopf.normative.reconstruction import FEATURE_WEIGHTS
from bids_hopf.settings import Autoencoder

TARGET_WEIGHTS = (*FEATURE_WEIGHTS, 0.5, 0.5, 0.5, 0.5)  # the dynamics, then the four strengths


class _Linear(nn.Module):
    """Copies of a linear map on ``(..., n_in, samples)``, all starting from the same values."""

    def __init__(self, n_in: int, n_out: int, copies: int, *axes: int) -> None:
        super().__init__()
        start = (2 * torch.rand(*axes, n_out, n_in + 1) - 1) / n_in**0.5
        start = start.expand(copies, *start.shape)
        self.weight = nn.Parameter(start[..., :-1].clone(memory_format=torch.contiguous_format))
        self.bias = nn.Parameter(start[..., -1:].clone(memory_format=torch.contiguous_format))

    def forward(self, x: Tensor) -> Tensor:
        if x.dim() == 2:  # shared by the copies: one product serves all
            return torch.addmm(self.bias.flatten(0, 1), self.weight.flatten(0, 1), x).unflatten(
                0, self.bias.shape[:2]
            )
        return torch.baddbmm(self.bias, self.weight, x)


class Autoencoders(nn.Module):
    scaling: Tensor  # (2, copies, 7, 1): mean and SD of the targets in each copy's controls

    def __init__(self, copies: int, n_relations: int, settings: Autoencoder) -> None:
        super().__init__()
        self.decoupled = settings.edge_decoder == "decoupled"
        n_in, n_hidden = (WIDTH, 16) if self.decoupled else (2 * settings.latent_size, 8)
        self.compress = _Linear(WIDTH, settings.latent_size, copies)
        self.expand = _Linear(settings.latent_size, len(TARGET_WEIGHTS), copies)
        self.edge_hidden = _Linear(n_in, n_hidden, copies, n_relations)
        self.edge_output = _Linear(n_hidden, 1, copies, n_relations)
        self.register_buffer("scaling", torch.ones(2, copies, len(TARGET_WEIGHTS), 1))

    def forward(self, hidden: Tensor, keep: Tensor | None = None) -> Tensor:
        """``(nodes, 32)`` to targets ``(copies, 7, nodes)``. ``keep`` is the dropout mask."""
        z = self.compress(hidden.T)
        return self.expand(z if keep is None else z * keep)

    def standardise(self, targets: Tensor) -> Tensor:
        """``(7, nodes)`` to ``(copies, 7, nodes)``."""
        return (targets - self.scaling[0]) * self.scaling[1].reciprocal()

    def edge_logits(self, pairs: Tensor) -> Tensor:
        """``(relations, pairs, 2, 32)``, source first, to ``(copies, relations, pairs)``."""
        weight: Tensor = self.edge_hidden.weight
        bias: Tensor = self.edge_hidden.bias
        if self.decoupled:
            inputs = (pairs[:, :, 0] - pairs[:, :, 1]).abs()
        else:
            # Coding the two ends and the first layer are both linear, so they fold into one map.
            halves = weight.reshape(len(weight), -1, self.compress.weight.shape[1])
            folded = (halves @ self.compress.bias).view(*weight.shape[:3], 2).sum(3, keepdim=True)
            weight = (halves @ self.compress.weight).view(*weight.shape[:3], -1)
            bias = bias + folded
            inputs = pairs.flatten(2)
        hidden = torch.baddbmm(
            bias.transpose(0, 1).flatten(1, 2), weight.transpose(0, 1).flatten(1, 2), inputs.mT
        )
        hidden = functional.elu(hidden).unflatten(1, (len(weight), -1)).transpose(0, 1)
        return (hidden * self.edge_output.weight.mT).sum(2) + self.edge_output.bias[..., 0]

    def last_copy(self) -> dict[str, Tensor]:
        return {k: v[:, -1:] if k == "scaling" else v[-1:] for k, v in self.state_dict().items()}
