"""The denoising autoencoder on the frozen encoder's output: 586 parameters a copy.

Cross-fitting needs one copy per fold. They sit along a leading axis and share each forward pass
of the encoder, but no weight and no gradient.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from bids_hopf.normative.encoder import WIDTH
from bids_hopf.normative.layer import dropout
from bids_hopf.settings import Autoencoder

TARGET_WEIGHTS = (2.0, 1.0, 1.0, 0.5, 0.5, 0.5, 0.5)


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
            return (self.weight.flatten(0, 1) @ x).view(*self.bias.shape[:2], -1) + self.bias
        return self.weight @ x + self.bias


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

    def forward(self, hidden: Tensor) -> tuple[Tensor, Tensor]:
        """``(nodes, 32)`` to codes and targets, each ``(copies, width, nodes)``."""
        z = self.compress(hidden.T)
        return z, self.expand(dropout(z, 0.3) if self.training else z)

    def standardise(self, targets: Tensor) -> Tensor:
        """``(nodes, 7)`` to ``(copies, 7, nodes)``."""
        return (targets.T.contiguous() - self.scaling[0]) / self.scaling[1]

    def edge_logits(self, hidden: Tensor, ends: Tensor) -> Tensor:
        """``(relations, pairs, 2)`` nodes, source first, to ``(copies, relations, pairs)``."""
        pairs = hidden[ends]
        if self.decoupled:
            inputs = (pairs[:, :, 0] - pairs[:, :, 1]).abs().mT
        else:
            # Coding the few sampled nodes again is cheaper than a gather's gradient.
            z = self.compress(pairs.transpose(1, 2).reshape(-1, WIDTH).T)
            inputs = z.view(*z.shape[:2], len(ends), 2, -1).permute(0, 2, 3, 1, 4).flatten(2, 3)
        return self.edge_output(functional.elu(self.edge_hidden(inputs)))[:, :, 0]

    def last_copy(self) -> dict[str, Tensor]:
        return {k: v[:, -1:] if k == "scaling" else v[-1:] for k, v in self.state_dict().items()}
