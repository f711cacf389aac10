"""What the tests of `pagemill dataset` put in and read back."""

from pathlib import Path

from tests.support.numbered_pages import numbered_document


def load(place, *config, split="train"):
    import datasets

    return datasets.load_dataset(str(Path(place).resolve()), *config, split=split)


def pages(*numbers):
    return [numbered_document(1, first=number) for number in numbers]
