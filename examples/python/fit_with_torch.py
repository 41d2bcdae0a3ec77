"""Fits a predator-prey model to data from many starting points at once, with PyTorch's optimiser."""

import torch

import odec
from odec.torch import Differentiable

PREDATOR_PREY = """
param growth = 1.5, death = 3
state prey = 1, predators = 1
prey' = growth*prey - prey*predators
predators' = prey*predators - death*predators
"""


def main() -> None:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    solve = Differentiable(odec.parse(PREDATOR_PREY).compile(duration=6, save="prey", save_every=0.25))
    data = solve(growth=torch.tensor(1.5, device=device), death=torch.tensor(3.0, device=device)).series[
        "prey"
    ]

    # The loss has many local minima. Each run is a fit of its own, since the losses only add up.
    torch.manual_seed(0)
    logarithms = torch.empty(2, 64, dtype=torch.float64, device=device).uniform_(-0.7, 1.8).requires_grad_()
    optimiser = torch.optim.Adam([logarithms], lr=0.03)
    for _ in range(400):
        growth, death = logarithms.exp()
        losses = (solve(growth=growth, death=death).series["prey"] - data).square().mean(dim=0)
        optimiser.zero_grad()
        losses.sum().backward()
        optimiser.step()

    best = losses.argmin()
    print(
        f"growth {growth[best]:.2f}, death {death[best]:.2f}: found by {(losses < 1e-3).sum()} of 64 starts"
    )


if __name__ == "__main__":
    main()
