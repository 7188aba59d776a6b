"""`eyeground models`."""

from typing import Annotated

import typer


def models(
    names: Annotated[
        list[str] | None, typer.Argument(help="Shipped models or folders; by default, all shipped.")
    ] = None,
) -> None:
    """Show model cards: training data and terms, measured figures, limits."""
    from eyeground.models.model import Model, shipped, shipped_names

    for name in names or shipped_names():
        card = Model(name if names else shipped(name)).card
        typer.echo(
            f"{name} (task {card.task}, recipe {card.recipe}, sha256 {card.sha256[:12]})\n  {card.summary}"
        )
        sections = {
            "Training data": [
                "{name}, {images} images: {credit}; {terms}".format_map(entry) for entry in card.training_data
            ],
            "Made by": card.commands,
            "Thresholds": [f"{key}: {value}" for key, value in card.thresholds.items()],
            "Figures": [
                f"{data}: {', '.join(f'{key} {value}' for key, value in found.items())}"
                for data, found in card.figures.items()
            ],
            "Limits": card.limits,
            "Licence": [card.licence],
        }
        for title, lines in sections.items():
            if lines:
                typer.echo("\n    ".join([f"  {title}", *lines]))
        typer.echo()
