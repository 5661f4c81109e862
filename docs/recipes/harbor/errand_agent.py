"""errand as an agent for Harbor, the harness of Terminal-Bench. docs/harbor.md says how to run it."""

import json
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any, override

from harbor.agents.agent_auth_resolution import ModelConnectionSpec
from harbor.agents.capabilities import AgentCapabilities
from harbor.agents.installed import base
from harbor.agents.options import InstalledAgentOptions
from harbor.environments.base import BaseEnvironment
from harbor.models.agent.context import AgentContext, ModelUsage
from pydantic import Field, FilePath

PROGRAM = "/installed-agent/errand"
PROMPT = "/installed-agent/prompt.txt"

# With these statuses the model had its chance, and the task's own tests judge what it left.
ATTEMPTED = {"completed", "blocked", "verify_failed", "invalid_output", "refused", "stuck", "budget_exhausted"}

# Harbor's retry policy goes by the type of an error.
ERRORS: dict[str, type[base.NonZeroAgentExitCodeError]] = {
    "auth": base.AgentAuthenticationError,
    "quota": base.ApiUsageLimitError,
    "unknown_model": base.ModelNotFoundError,
    "rate_limit": base.ApiRateLimitError,
    "unavailable": base.ApiOverloadedError,
    "stalled": base.ApiResponseStalledError,
    "network": base.NetworkConnectionError,
}


class ErrandOptions(InstalledAgentOptions):
    binary: FilePath = Field(description="A static Linux errand for the containers' architecture, from .ci/release.")
    flags: str = Field(default="", description="More flags for errand, such as '--max-cost 2 --timeout 14m'.")


class Errand(base.BaseInstalledAgent):
    options_model = ErrandOptions
    options: ErrandOptions
    capabilities = AgentCapabilities(base_url=True, reasoning_effort=True)
    # An address reaches errand as a flag, and not in a variable.
    MODEL_CONNECTION = ModelConnectionSpec(base_url_destination_names={"default": None})

    @staticmethod
    @override
    def name() -> str:
        return "errand"

    @override
    def get_version_command(self) -> str:
        return f"{PROGRAM} --version"

    @override
    def parse_version(self, stdout: str) -> str:
        return stdout.strip().removeprefix("errand ")

    @override
    async def install(self, environment: BaseEnvironment) -> None:
        await environment.upload_file(self.options.binary, PROGRAM)
        await self.exec_as_root(environment, f"chmod 755 {PROGRAM} && {PROGRAM} --version")
        roots = await environment.exec("test -s /etc/ssl/certs/ca-certificates.crt || test -s /etc/pki/tls/certs/ca-bundle.crt")
        if roots.return_code != 0:
            await self.ensure_system_dependencies(environment, ("ca_certificates",))

    @override
    @base.with_prompt_template
    async def run(self, instruction: str, environment: BaseEnvironment, context: AgentContext) -> None:
        # A space keeps an instruction that starts with a path from being read as a /command.
        prompt = self.logs_dir / "prompt.txt"
        prompt.write_text(" " + instruction if instruction.startswith("/") else instruction, encoding="utf-8")
        await environment.upload_file(prompt, PROMPT)
        await self.exec_as_root(environment, f"chmod 644 {PROMPT}")

        result_file = shlex.quote(str(self.environment_logs_dir / "result.json"))
        progress_file = shlex.quote(str(self.environment_logs_dir / "errand.txt"))
        ran = await environment.exec(
            f"{shlex.join(self._arguments())} >{result_file} 2>{progress_file}; cat {result_file}",
            env=dict(self.model_connection.env),
        )
        try:
            result = json.loads(ran.stdout or "")
        except json.JSONDecodeError:
            raise base.NonZeroAgentExitCodeError(f"errand left no result: {ran.stderr or ran.stdout}") from None
        _count(result["usage"]["by_model"], context)
        context.metadata = {"status": result["status"], "error": result["error"], "steps": result["usage"]["steps"]}
        if result["status"] not in ATTEMPTED:
            error = result["error"]
            raise ERRORS.get(error["code"], base.NonZeroAgentExitCodeError)(f"{error['message']} ({error['hint']})")

    def _arguments(self) -> list[str]:
        logs = self.environment_logs_dir
        # The container is the sandbox, and tasks install packages and change the system.
        arguments = [PROGRAM, "run", "--no-stdin", "--isolated", "--no-session", "--permissions=full"]
        arguments += [f"--prompt-file={PROMPT}", f"--events={logs / 'events.jsonl'}", f"--report={logs / 'report.html'}"]
        chosen = {
            "--model": self.model_name,
            "--base-url": self.model_connection.user_supplied_base_url,
            "--thinking": self.options.reasoning_effort,
        }
        return arguments + [f"{flag}={value}" for flag, value in chosen.items() if value] + shlex.split(self.options.flags)

    @override
    def populate_context_post_run(self, context: AgentContext) -> None:
        """Count the tokens of a run that Harbor's own timeout cut off before it had a result."""
        if context.is_empty():
            _count(_usage_in(self.logs_dir / "events.jsonl"), context)


def _usage_in(events: Path) -> dict[str, dict[str, Any]]:
    by_model: dict[str, dict[str, Any]] = {}
    lines = events.read_bytes().split(b"\n")[:-1] if events.exists() else []
    for event in map(json.loads, lines):
        if event["type"] == "usage":
            total = by_model.setdefault(event["model"], dict.fromkeys(event["usage"], 0))
            for key, amount in event["usage"].items():
                total[key] = None if amount is None or total[key] is None else total[key] + amount
    return by_model


def _count(by_model: Mapping[str, Mapping[str, Any]], context: AgentContext) -> None:
    context.model_usage = {
        model: ModelUsage(
            n_input_tokens=tokens["input_tokens"],
            n_cache_tokens=tokens["cache_read_tokens"],
            n_output_tokens=tokens["output_tokens"],
            cost_usd=tokens["cost_usd"],
        )
        for model, tokens in by_model.items()
    }
    used = context.model_usage.values()
    context.n_input_tokens = sum(usage.n_input_tokens for usage in used)
    context.n_cache_tokens = sum(usage.n_cache_tokens for usage in used)
    context.n_output_tokens = sum(usage.n_output_tokens for usage in used)
    costs = [usage.cost_usd for usage in used if usage.cost_usd is not None]
    context.cost_usd = sum(costs) if len(costs) == len(used) else None
