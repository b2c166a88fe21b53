"""Why a metric, or its interval, is undefined."""

from foldwise.core.messages import Message


def overflow() -> Message:
    return Message("reason-overflow", "the errors are too large to add up")


def constant_target() -> Message:
    return Message("reason-constant-target", "the target does not vary")


def one_class() -> Message:
    return Message("reason-one-class", "it needs rows of both classes")


def no_split() -> Message:
    return Message("reason-no-split", "no split has a defined score")


def one_split() -> Message:
    return Message("reason-one-split", "a single split shows no spread")


def only_labels() -> Message:
    return Message("reason-only-labels", "only labels were predicted, not scores")


def only_ranks() -> Message:
    return Message("reason-only-ranks", "the scores are not probabilities")


def never_predicted(label: str) -> Message:
    return Message("reason-never-predicted", "no row was predicted {label!r}", label=label)


def never_true(label: str) -> Message:
    return Message("reason-never-true", "no row is {label!r}", label=label)


def always_true(label: str) -> Message:
    return Message("reason-always-true", "every row is {label!r}", label=label)


def some_classes(defined: int, classes: int) -> Message:
    return Message(
        "reason-some-classes",
        "over the {defined} of {classes} classes that define it",
        defined=defined,
        classes=classes,
    )
