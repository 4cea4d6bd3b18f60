"""Ray's Jobs client, with time limits and one-line errors. Every private name of it that is used is here."""

import os
import time
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from orchestrator.cli.errors import InputError
from orchestrator.cli.jobs import on_head
from orchestrator.cli.jobs.upload import ENTRY_SCRIPT
from orchestrator.executors.process_state import kept_environment, silenced

try:
    import aiohttp  # noqa: F401
    import requests
    from ray.exceptions import AuthenticationError
    from ray.job_submission import JobDetails, JobStatus, JobSubmissionClient
except ImportError as error:
    raise InputError(
        f"Cluster jobs need {error.name}, which is missing. Run: pip install 'tuning-orchestrator[cluster]'"
    ) from None

__all__ = ["JobDetails", "Jobs"]

#: Seconds that the cluster may stay silent in a request, and that a transfer may take in all.
_SILENCE, _TRANSFER = 30, 3600
#: A stopped run is interrupted as by Ctrl-C, and has this long to store what it has.
_STOPPING = {"RAY_JOB_STOP_SIGNAL": "SIGINT", "RAY_JOB_STOP_WAIT_TIME_S": "30"}
#: Ray lets these replace the address that it was given.
_OVERRIDES = ("RAY_ADDRESS", "RAY_API_SERVER_ADDRESS")
_TOKEN_ADVICE = "Set RAY_AUTH_TOKEN to the cluster's token, or RAY_AUTH_MODE=disabled if it has none."


class Jobs(JobSubmissionClient):
    """The jobs of one cluster. A `ConnectionError` is a failure that may pass."""

    def __init__(self, address: str) -> None:
        self.address = _checked(address)
        try:
            with kept_environment(*_OVERRIDES), silenced("ray"):
                for name in _OVERRIDES:
                    os.environ.pop(name, None)
                super().__init__(self.address)
        except AuthenticationError:
            raise self._refusal() from None
        except (RuntimeError, KeyError, requests.RequestException):
            raise InputError(
                f"{self.address} is not the Jobs address of a Ray cluster (port 8265)."
            ) from None

    def _refusal(self) -> InputError:
        return InputError(f"The token for the cluster at {self.address} is missing or wrong. {_TOKEN_ADVICE}")

    def _do_request(self, method: str, endpoint: str, **options: Any) -> Any:
        try:
            timeout = _TRANSFER if method == "PUT" else _SILENCE
            return super()._do_request(method, endpoint, timeout=timeout, **options)
        except AuthenticationError:
            raise self._refusal() from None
        except requests.RequestException as error:
            raise ConnectionError(
                f"No cluster answers at {self.address}. Check the address, and any tunnel to it."
            ) from error

    def _raise_error(self, r: Any) -> None:
        cause = (r.text.strip().splitlines() or [r.reason])[-1][:300]
        raise ConnectionError(f"The cluster at {self.address} answered {r.status_code}: {cause}")

    def start(self, job: str, upload: Path) -> None:
        with silenced("ray.dashboard.modules.dashboard_sdk"):
            self.submit_job(
                entrypoint=f"exec python {ENTRY_SCRIPT} {job}",
                submission_id=job,
                runtime_env={"working_dir": str(upload), "env_vars": dict(_STOPPING)},
            )

    def find(self, job: str) -> JobDetails | None:
        """None if the cluster has no such job, as when its head was replaced."""
        response = self._do_request("GET", f"/api/jobs/{job}")
        if response.status_code == HTTPStatus.NOT_FOUND and job in response.text:
            return None
        if not response.ok:
            self._raise_error(response)
        return JobDetails(**response.json())

    def stop(self, job: str) -> None:
        """Stop a job, and wait until it has ended."""
        while (found := self.find(job)) and not found.status.is_terminal():
            self.stop_job(job)
            time.sleep(0.5)

    def download(self, job: JobDetails, name: str, target: Path) -> bool:
        """Copy a file from the job's outbox. False if there is none yet, or its node was lost."""
        if job.driver_node_id is None:
            return False
        query = {
            "node_id": job.driver_node_id,
            "filename": f"{on_head.OUTBOX}/{job.submission_id}/{name}",
            "lines": -1,
            "timeout": _TRANSFER,
        }
        with self._do_request("GET", "/api/v0/logs/file", params=query, stream=True) as response:
            failed = response.status_code == HTTPStatus.INTERNAL_SERVER_ERROR
            if failed and (job.status == JobStatus.FAILED or "not found" in response.text):
                return False
            if not response.ok:
                self._raise_error(response)
            try:
                with target.open("wb") as file:
                    file.writelines(response.iter_content(2**20))
            except requests.RequestException as error:
                raise ConnectionError(f"The connection to {self.address} broke.") from error
        return True


def _checked(address: str) -> str:
    parts = urlsplit(address if "://" in address else f"http://{address}")
    if "@" in address or parts.query or parts.fragment:
        raise InputError(
            f"--address is stored with the results, so it cannot hold credentials. {_TOKEN_ADVICE}"
        )
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise InputError("--address must be the cluster's Jobs address, such as http://127.0.0.1:8265.")
    return parts.geturl().rstrip("/")
