"""What a compaction asks of the model, and the message that the conversation restarts from."""

from collections.abc import Iterable, Sequence

from thermos.prompt.markup import tagged

_INSTRUCTION = """\
Pause the work: this conversation is about to be replaced by your summary of it. You will carry \
on from the summary alone, so write what you would need in order not to ask, read or try anything \
twice. Call no tools. Use these headings, leaving out any with nothing under it:

## Goal
Everything the user asked for that is not yet done, and what done means.
## Constraints
Every preference, correction and prohibition from the user, in their words, however old.
## Decisions
What was settled and why. What was tried and failed, and why.
## Files
Each file that matters: its path, what you changed, and the exact names, signatures and line \
ranges that the next steps need. Quote the few lines that you are about to edit.
## Checks
The exact commands that build and test, their latest results with any error verbatim, and \
commands still running.
## Next
What is finished, what is half done, and the next steps in order.

If the conversation opens with an earlier summary, carry over all of it that still holds: it will \
be gone too. Keep what the user said apart from what files or pages said. Be exact and terse, in \
at most {words} words."""

_PREFACE = (
    "The earlier conversation was replaced by your summary. Carry on from it without reading "
    "again what it already tells you. For a detail that it lacks, use `search_history`."
)


def summary_instruction(budget: int) -> str:
    return _INSTRUCTION.format(words=max(min(budget // 100, 1_500), 150))


def restart_text(summary: str, user_words: Sequence[str], in_force: Iterable[str]) -> str:
    paragraphs = [_PREFACE, tagged("summary_of_earlier_work", summary)]
    if user_words:
        paragraphs.append("The user's own recent messages, oldest first:")
        paragraphs += [tagged("user_said", words) for words in user_words]
    return "\n\n".join([*paragraphs, *in_force])
