"""Single keys and edited lines from a terminal. Only `rumen review` loads this."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from prompt_toolkit import Application, PromptSession
from prompt_toolkit.application import create_app_session
from prompt_toolkit.input import Input, create_input
from prompt_toolkit.input.typeahead import get_typeahead
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.keys import Keys
from prompt_toolkit.layout import FormattedTextControl, Layout, Window
from prompt_toolkit.output import create_output
from prompt_toolkit.output.vt100 import Vt100_Output


class Keyboard:
    """Ctrl-C and Ctrl-D raise KeyboardInterrupt, and only from these methods."""

    def __init__(self, keys: Input) -> None:
        self._keys = keys

    def forget_typed(self) -> None:
        """Drop what was typed ahead, so that a key pressed twice decides nothing unseen."""
        typed = get_typeahead(self._keys)
        while more := self._keys.read_keys():
            typed += more
        if any(press.key == Keys.ControlC for press in typed):
            raise KeyboardInterrupt

    def choose(self, choices: Mapping[str, str]) -> str:
        """Show each key with its meaning, and wait for one. Other keys and pasted text are ignored."""
        bindings = KeyBindings()
        menu = []
        for key, meaning in choices.items():
            bindings.add(key)(lambda event: event.app.exit(result=event.data))
            menu += [("bold ansicyan", f"[{key}]"), ("", f" {meaning}  ")]
        bindings.add("c-c")(_interrupt)
        bindings.add("c-d")(_interrupt)
        layout = Layout(Window(FormattedTextControl(list(menu), show_cursor=False), wrap_lines=True))
        application: Application[str] = Application(layout, key_bindings=bindings, erase_when_done=True)
        try:
            return application.run()
        except EOFError:  # the terminal has gone
            raise KeyboardInterrupt from None

    def edit(self, text: str) -> str:
        """The text as the user changed it. Empty if they pressed Esc."""
        bindings = KeyBindings()
        bindings.add("escape")(lambda event: event.app.exit(result=""))
        session: PromptSession[str] = PromptSession("> ", key_bindings=bindings)
        session.app.timeoutlen = session.app.ttimeoutlen = 0.1  # how long Esc may be the start of Alt-B
        try:
            return session.prompt(default=text).strip()
        except EOFError:
            raise KeyboardInterrupt from None


def _interrupt(event: KeyPressEvent) -> None:
    event.app.exit(exception=KeyboardInterrupt)


@contextmanager
def open_keyboard() -> Iterator[Keyboard]:
    """In raw mode throughout, where Ctrl-C is a key and no signal: it cannot cut a decision in half."""
    keys, screen = create_input(), create_output()
    if isinstance(screen, Vt100_Output):
        screen.enable_cpr = False  # nothing here needs the cursor's row, and some terminals never tell it
    with create_app_session(keys, screen), keys.raw_mode():
        yield Keyboard(keys)
