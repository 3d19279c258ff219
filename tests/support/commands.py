"""Running a command in this process."""

import json

from click.testing import CliRunner


def answer(command, *arguments):
    outcome = CliRunner().invoke(command, [*map(str, arguments), "--json"], catch_exceptions=False)
    assert outcome.exit_code == 0, outcome.stderr
    return json.loads(outcome.stdout)
