"""describe.py TEMPLATE: fills in the man page or a shell's completion, from `sure help --json`."""

import json
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from shlex import quote
from typing import Any

FOLDERS, FILES = "/folders", "/files"
# As in "how QEMU runs: auto, kvm or tcg".
CHOICES = re.compile(r": ((?:\w+, )*\w+) or (\w+)(?: \(|$)")


@dataclass
class Option:
    name: str
    value: str | None
    help: str
    repeats: bool

    @property
    def takes(self) -> str:
        choices = CHOICES.search(self.help)
        if choices:
            return " ".join([*choices[1].split(", "), choices[2]])
        return paths_for(self.value or "")


@dataclass
class Command:
    name: str
    operands: str
    summary: str
    options: list[Option]
    takes: str  # FOLDERS, FILES, or words with spaces between them


def paths_for(placeholder: str) -> str:
    if re.search(r"\b(FILE|IMAGE|ARCHIVE)\b", placeholder):
        return FILES
    return FOLDERS if re.search(r"\b(DIR|FOLDER)\b", placeholder) else ""


def read_command(row: dict[str, Any], names: str) -> Command:
    operands = row["operands"]
    verbs = re.match(r"\[?([a-z]+(?:\|[a-z]+)+)", operands)
    words = names if "COMMAND" in operands else verbs[1].replace("|", " ") if verbs else ""
    options = [Option(**option) for option in row["options"]]
    return Command(row["name"], operands, row["summary"], options, words or paths_for(operands))


def roff(text: str) -> str:
    return "\\&" + text.replace("\\", "\\e").replace("-", "\\-").replace("`", "\\(ga")


def man(commands: list[Command]) -> dict[str, list[str]]:
    def entry(option: Option) -> str:
        value = f" \\fI{roff(option.value)}\\fR" if option.value else ""
        return f".TP\n\\fB{roff('--' + option.name)}\\fR{value}\n{roff(option.help)}"

    common = [one for one in commands[0].options if all(one in c.options for c in commands)]
    lines = []
    for command in commands:
        lines += [f'.SS "sure {command.name} {roff(command.operands)}"']
        lines += [roff(command.summary) + "."]
        lines += [entry(option) for option in command.options if option not in common]
    return {"COMMANDS": lines, "COMMON": [entry(option) for option in common]}


def bash(commands: list[Command]) -> dict[str, list[str]]:
    lines = []
    for command in commands:
        cases = {"": command.takes, "-": " ".join(f"--{o.name}" for o in command.options)}
        cases |= {f"--{option.name}": option.takes for option in command.options if option.value}
        for word, takes in cases.items():
            lines.append(f"    {quote(f'{command.name} {word}')}) takes={quote(takes)} ;;")
    return {"COMMANDS": lines, "NAMES": [" ".join(command.name for command in commands)]}


def zsh(commands: list[Command]) -> dict[str, list[str]]:
    def action(takes: str) -> str:
        return {FOLDERS: "_files -/", FILES: "_files", "": " "}.get(takes, f"({takes})")

    def escape(text: str) -> str:
        return re.sub(r"([][:\\])", r"\\\1", text)

    def spec(option: Option) -> str:
        start = ("*" if option.repeats else "") + f"--{option.name}"
        if not option.value:
            return f"{start}[{escape(option.help)}]"
        return f"{start}=[{escape(option.help)}]:{escape(option.value)}:{action(option.takes)}"

    lines = []
    for command in commands:
        specs = [spec(option) for option in command.options]
        if command.operands:
            specs.append(f"*:{escape(command.operands)}:{action(command.takes)}")
        words = " \\\n        ".join(map(quote, specs))
        lines.append(f"{command.name})\n    _arguments {words}\n    ;;")
    names = [f"    {quote(f'{command.name}:{command.summary}')}" for command in commands]
    return {"COMMANDS": lines, "NAMES": names}


def fish(commands: list[Command]) -> dict[str, list[str]]:
    def text(words: str) -> str:
        return "'" + re.sub(r"(['\\])", r"\\\1", words) + "'"

    def offer(takes: str) -> str:
        known = {FOLDERS: " -f -a '(__fish_complete_directories)'", FILES: " -F", "": " -f"}
        return known.get(takes, f" -f -a {text(takes)}")

    lines = []
    for command in commands:
        start = f"complete -c sure -n '__sure_command_is {command.name}'"
        summary = text(command.summary)
        lines.append(f"complete -c sure -n __fish_use_subcommand -a {command.name} -d {summary}")
        lines.append(start + offer(command.takes))
        for option in command.options:
            value = f" -r{offer(option.takes)}" if option.value else ""
            lines.append(f"{start} -l {option.name}{value} -d {text(option.help)}")
    return {"COMMANDS": lines}


def main(template: Path) -> None:
    sure = json.load(sys.stdin)
    names = " ".join(row["name"] for row in sure["commands"])
    commands = [read_command(row, names) for row in sure["commands"]]
    make = {".1": man, ".bash": bash, ".zsh": zsh, ".fish": fish}[template.suffixes[0]]
    fields = make(commands) | {"VERSION": [sure["version"]]}
    sys.stdout.write(re.sub(r"@([A-Z]+)@", lambda m: "\n".join(fields[m[1]]), template.read_text()))


main(Path(sys.argv[1]))
