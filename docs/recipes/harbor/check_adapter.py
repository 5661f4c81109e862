"""Drives the adapter through Harbor's own factory and base classes, with a folder in place of a container.

TestHarborAdapter runs it, in a repository and with a scripted model: check_adapter.py ERRAND FOLDER
"""

import asyncio
import os
import shutil
import subprocess
import sys
from pathlib import Path, PurePosixPath
from unittest.mock import create_autospec

from harbor.agents.factory import AgentFactory
from harbor.agents.installed.base import AgentAuthenticationError
from harbor.environments.base import BaseEnvironment, ExecResult
from harbor.models.agent.context import AgentContext

binary, folder = sys.argv[1], Path(sys.argv[2])
logs = folder / "logs"


def inside(text):
    return str(text).replace("/installed-agent", str(folder / "installed-agent"))


def execute(command, env=None, **_):
    if "/etc/ssl" in command:  # or else the adapter might install a package on this machine
        return ExecResult(return_code=0)
    # As in a container, nothing of the caller's environment is there unless the adapter passes it.
    ran = subprocess.run(["bash", "-c", inside(command)], env={"PATH": os.environ["PATH"], **(env or {})}, capture_output=True, text=True)
    return ExecResult(stdout=ran.stdout, stderr=ran.stderr, return_code=ran.returncode)


def new_agent():
    return AgentFactory.create_agent_from_import_path(
        "errand_agent:Errand",
        logs_dir=logs,
        environment_logs_dir=PurePosixPath(logs),
        model_name=os.environ["ERRAND_MODEL"],
        base_url=os.environ["ERRAND_BASE_URL"],
        binary=binary,
        flags="--verify 'grep -q world greeting.txt'",
    )


async def main():
    # The stand-in refuses any call that BaseEnvironment's own signatures would.
    environment = create_autospec(BaseEnvironment, instance=True)
    environment.exec.side_effect = execute
    environment.upload_file.side_effect = lambda source, target: shutil.copy(source, inside(target))

    agent, context = new_agent(), AgentContext()
    await agent.setup(environment)
    await agent.run("/app is where you greet the world's $(touch marker).", environment, context)
    assert Path("greeting.txt").read_text() == "hello, world\n" and not Path("marker").exists()
    assert context.metadata["status"] == "completed" and context.n_output_tokens == 40 and context.cost_usd > 0, context
    assert agent.to_agent_info().name == "errand" and agent.version() and " " not in agent.version()

    cut_off = AgentContext()
    agent.populate_context_post_run(cut_off)
    assert cut_off.model_usage == context.model_usage, cut_off

    os.environ["ANTHROPIC_API_KEY"] = "sk-wrong-0123456789"
    try:
        await new_agent().run("Greet the world.", environment, AgentContext())
    except AgentAuthenticationError:
        return
    raise AssertionError("a bad key passed for an attempt")


asyncio.run(main())
