"""A stretch of the agent's work that has its first snapshot but not yet its last."""

from attrs import Factory, define


@define(eq=False)
class OpenSpan:
    since: str
    unattended: bool = False
    """No tool call accounts for what changes in it, as after a crash."""
    edited: set[str] = Factory(set)
    """The files that its edits name."""
    ran_command: bool = False
    by_others: set[str] = Factory(set)
    """The files that the user or another task changed meanwhile."""
    saw_other_command: bool = False

    @property
    def uncertain(self) -> bool:
        """Whether any change in it may be someone else's."""
        return self.unattended or self.saw_other_command

    def overlaps(self, other: "OpenSpan") -> None:
        for one, another in ((self, other), (other, self)):
            one.by_others |= another.edited
            one.saw_other_command |= another.ran_command
