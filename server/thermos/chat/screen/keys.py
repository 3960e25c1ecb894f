"""What each key does."""

from collections.abc import Callable

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.filters import Condition, FilterOrBool, has_focus, is_searching, to_filter
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.keys import Keys

from thermos.chat.screen.view import Entered, Screen

_AGAIN_TO_LEAVE = "Press Ctrl+C again to leave."
_HOT_KEYS = "123456789"


def key_bindings(screen: Screen) -> KeyBindings:
    bindings, keys = KeyBindings(), _Keys(screen)
    box, is_writing = screen.message, has_focus(screen.message)

    def bind(sequence: str, action: Callable[[], object], when: FilterOrBool = True) -> None:
        def handle(_: KeyPressEvent) -> None:
            action()
            screen.refocus()  # The next key may be waiting already.

        bindings.add(*sequence.split(), filter=~is_searching & to_filter(when))(handle)

    def bind_hot_key(key: str) -> None:
        def is_hot() -> bool:
            """Never for the agent's question, where the key may begin a sentence."""
            return bool(
                screen.question and screen.takes_reply and key in screen.question.hot_keys()
            )

        bind(key, lambda: keys.press(key), Condition(is_hot))

    bind("enter", keys.enter)
    bind("escape", keys.escape)
    bind("c-c", keys.interrupt)
    bind("<sigint>", keys.interrupt)
    bind("tab", keys.tab, is_writing)
    for sequence in ("c-j", "escape enter"):
        bind(sequence, lambda: box.insert_text("\n"), is_writing)
    bind("c-d", screen.leave, is_writing & Condition(lambda: not box.text))
    bind("c-g", box.open_in_editor, is_writing)
    bind("c-z", lambda: screen.app.suspend_to_background())
    bind("up", keys.up, is_writing)
    bind("up", lambda: keys.move(-1), Condition(lambda: screen.is_choosing))
    bind("down", lambda: keys.move(1), Condition(lambda: screen.is_choosing))
    for key in _HOT_KEYS:
        bind_hot_key(key)
    bindings.add(Keys.BracketedPaste, filter=is_writing)(lambda event: screen.paste(event.data))
    return bindings


class _Keys:
    def __init__(self, screen: Screen) -> None:
        self._screen, self._box = screen, screen.message
        self._box.on_text_changed += self._text_changed

    def press(self, key: str) -> None:
        if question := self._screen.question:
            question.settle(question.hot_keys()[key])

    def _text_changed(self, _: Buffer) -> None:
        if question := self._screen.question:
            question.has_draft = bool(self._box.text) and (question.has_draft or question.is_new)

    def settle(self, answer: int | str | None) -> None:
        if self._screen.question:
            self._screen.question.settle(answer)

    def move(self, step: int) -> None:
        if self._screen.question:
            self._screen.question.move(step)

    def enter(self) -> None:
        screen, box, question = self._screen, self._box, self._screen.question
        is_answer = question and not (question.is_new or question.has_draft)
        if question and screen.is_choosing:
            if (row := question.highlighted()) is not None:
                question.settle(row)
        elif question and screen.takes_reply:
            question.settle(screen.reply.text.strip())
        elif question and (row := screen.typed_row) is not None:
            question.settle(row)
            box.reset()
        elif box.document.char_before_cursor == "\\" and box.document.is_cursor_at_the_end:
            box.delete_before_cursor()
            box.insert_text("\n")
        elif not self._accept_completion() and (text := screen.take_message()):
            if is_answer and not text.startswith("/"):
                self.settle(text)
            else:
                screen.entered.append(Entered(text))

    def _accept_completion(self) -> bool:
        """Whether there is more to write. Half a command's name is never sent as a message."""
        if (state := self._box.complete_state) is None:
            return False
        typed, chosen = self._box.text, state.current_completion
        if chosen and not typed.startswith("/"):
            self._box.insert_text(" ")
            return True
        longer = [each for each in state.completions if each.text.startswith(typed)]
        if longer and typed not in (each.text for each in longer):
            self._box.apply_completion(longer[0])
            return True
        return False

    def tab(self) -> None:
        screen, box = self._screen, self._box
        if box.complete_state:
            box.complete_next()
        elif box.document.get_word_before_cursor(WORD=True).startswith(("@", "/")):
            box.start_completion(select_first=True)
        elif screen.question and not box.text:
            screen.question.is_set_aside = not screen.question.is_set_aside
        elif screen.is_busy and (text := screen.take_message()):
            screen.entered.append(Entered(text, waits=True))

    def up(self) -> None:
        if not self._box.text and self._screen.has_queued:
            self._screen.listener("take back")
        else:
            self._box.auto_up()

    def escape(self) -> None:
        screen = self._screen
        if screen.takes_reply:
            self.settle(None)
        elif self._box.complete_state:
            self._box.cancel_completion()
        else:
            if screen.question and not screen.question.stops_turn:
                self.settle(None)
            screen.put_back(*(each.text for each in screen.entered))
            screen.entered.clear()
            screen.listener("stop")

    def interrupt(self) -> None:
        screen = self._screen
        if screen.question or screen.is_busy or screen.unsent:
            self._box.cancel_completion()
            self.escape()
        elif screen.take_message():
            screen.note("Cleared. Up brings it back.")
        elif screen.current_note == _AGAIN_TO_LEAVE:
            screen.leave()
        else:
            screen.note(_AGAIN_TO_LEAVE)
