"""As much of GitHub Actions as the tests need."""

import re


def read_env_file(text):
    """Read $GITHUB_ENV as the runner does on Linux: only LF ends a line, and the first `=` or `<<` gives its form."""
    variables, lines = {}, iter(text.split("\n"))
    for line in filter(None, lines):
        name, form, rest = re.fullmatch(r"(.+?)(=|<<)(.*)", line).groups()
        if form == "<<":
            value = []
            while (each := next(lines)) != rest:
                value.append(each)
            rest = "\n".join(value)
        variables[name] = rest
    return variables
