"""`selector completion`: shell completion for commands, options and arm names."""

import click

from selector.cli.common import Target, command

# bash splits words at colons, which every arm has, so Click's own script would complete "harness:" wrongly.
_BASH = r"""_selector() {
    local line="${COMP_LINE:0:COMP_POINT}" words kind value
    read -ra words <<< "$line"
    [[ $line == *[[:space:]] ]] && words+=("")
    local word="${words[${#words[@]}-1]}" typed=""
    [[ $word == *:* && $COMP_WORDBREAKS == *:* ]] && typed="${word%:*}:"
    COMPREPLY=()
    while IFS=, read -r kind value; do
        [[ $kind == plain ]] && COMPREPLY+=("$(printf %q "${value#"$typed"}")")
    done < <(COMP_WORDS="${words[*]}" COMP_CWORD=$((${#words[@]} - 1)) _SELECTOR_COMPLETE=bash_complete "$1")
    return 0
}
complete -o default -F _selector selector"""


@command("completion")
@click.argument("shell", type=click.Choice(("bash", "zsh", "fish")))
def completion_command(target: Target, shell: str) -> None:
    """Print the code that sets up tab completion.

    \b
    bash, zsh:  eval "$(selector completion bash)"
    fish:       selector completion fish | source
    """
    from click.shell_completion import FishComplete, ZshComplete

    script = _BASH
    if kind := {"zsh": ZshComplete, "fish": FishComplete}.get(shell):
        script = kind(click.get_current_context().find_root().command, {}, "selector", "_SELECTOR_COMPLETE").source()
    target.show({"script": script, "warnings": []}, lambda _: click.echo(script))
