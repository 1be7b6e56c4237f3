"""A first look at the command line, before typer is loaded. The hook imports this."""

_OPTIONS_WITH_VALUE = ("--env-file", "--database-url")
_SHARED_FLAGS = ("--json", "--demo", "--local")


def command_name(arguments: list[str]) -> str | None:
    return next((word for word in split_shared(arguments)[1] if not word.startswith("-")), None)


def split_shared(arguments: list[str]) -> tuple[list[str], list[str]]:
    """The shared options work after the command as well as before it."""
    shared: list[str] = []
    rest: list[str] = []
    remaining = iter(arguments)
    for argument in remaining:
        if argument == "--":
            rest += [argument, *remaining]
        elif argument in _OPTIONS_WITH_VALUE and (value := next(remaining, None)) is not None:
            shared.append(f"{argument}={value}")
        elif argument in _SHARED_FLAGS or (
            "=" in argument and argument.partition("=")[0] in _OPTIONS_WITH_VALUE
        ):
            shared.append(argument)
        else:
            rest.append(argument)
    return shared, rest
