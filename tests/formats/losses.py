"""Loaders ignore a field that they do not know, so only a comparison shows that one was renamed."""


def losses(stored, again, path=""):
    """The paths of what `stored` has and `again` has not. New fields are no loss."""
    if isinstance(stored, dict) and isinstance(again, dict):
        return [
            loss
            for key, value in stored.items()
            for loss in (losses(value, again[key], f"{path}/{key}") if key in again else [f"{path}/{key}"])
        ]
    if isinstance(stored, list) and isinstance(again, list) and len(stored) == len(again):
        return losses(dict(enumerate(stored)), dict(enumerate(again)), path)
    return [] if stored == again else [path]
