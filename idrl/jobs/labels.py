"""The labels that `--labels` names, where they are not simply one pipeline's."""

from collections.abc import Collection, Sequence

from idrl.core.options import require_choice


def chosen_labels(asked: Collection[str] | None, known: Sequence[str]) -> list[str]:
    """In the order of `known`, and all of them by default. An unknown one is an error."""
    names = [
        label.strip()
        for name in asked or known
        for label in ([name] if name in known else name.split(","))
    ]
    for name in names:
        require_choice("labels", name, known)
    return [label for label in known if label in names]
