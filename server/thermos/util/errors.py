"""The error that users see, and what lies behind an error."""


class ThermosError(Exception):
    """Its message is a sentence that names the cause and, where it can, the remedy."""


class TaskLockedError(ThermosError):
    """Another process has the task open."""


class TaskNotFoundError(ThermosError):
    """No stored task has that id."""


def chain_of(error: BaseException) -> list[BaseException]:
    """The error, then all that led to it. Some libraries wrap an error without `from`."""
    chain = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
        chain.append(cause)
    return chain
