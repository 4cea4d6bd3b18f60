"""A client for the HTTP interface of Ray Jobs, with time limits and one-line errors.

Ray's own client sets no time limit and cannot download a file. This one needs no Ray, so the cluster's
version of Ray need not be this machine's.
"""

import os
import time
from enum import Enum
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import requests
from pydantic import BaseModel

from orchestrator.cli.errors import InputError
from orchestrator.cli.jobs import on_head
from orchestrator.cli.jobs.upload import ENTRY_SCRIPT

#: Seconds that the cluster may stay silent during a request.
_REQUEST_TIMEOUT = 30
#: Seconds that an upload or a download may take.
_TRANSFER_TIMEOUT = 3600
#: A stopped run is interrupted as by Ctrl-C, and has this long to store what it has.
_STOP_SETTINGS = {"RAY_JOB_STOP_SIGNAL": "SIGINT", "RAY_JOB_STOP_WAIT_TIME_S": "30"}
_TOKEN_ADVICE = "Set RAY_AUTH_TOKEN to the cluster's token, or RAY_AUTH_MODE=disabled if it has none."


class JobStatus(Enum):
    PENDING = "PENDING"
    RUNNING = "RUNNING"
    STOPPED = "STOPPED"
    SUCCEEDED = "SUCCEEDED"
    FAILED = "FAILED"

    def is_terminal(self) -> bool:
        return self not in (JobStatus.PENDING, JobStatus.RUNNING)


class JobDetails(BaseModel):
    """The fields that we use of the cluster's description of a job."""

    submission_id: str
    status: JobStatus
    message: str | None = None
    #: The node that runs the job, once it has started.
    driver_node_id: str | None = None


class JobsClient:
    """Starts, inspects and stops jobs on one cluster. A `ConnectionError` from it is worth a retry."""

    def __init__(self, address: str) -> None:
        self.address = _normalized_address(address)
        token = _token()
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        response = self._request("GET", "/api/version")
        try:
            self._ray_version = str(response.json()["ray_version"])
        except (ValueError, KeyError, TypeError):
            raise InputError(
                f"{self.address} is not the Jobs address of a Ray cluster (port 8265)."
            ) from None

    def start(self, job: str, upload: Path) -> None:
        """Send a zip file, and run its entry script in the folder that Ray unpacks it to."""
        if self._headers and self._ray_version.startswith("2.52."):
            # That release's head leaves the token out when it asks a node for a file, and is refused.
            raise InputError(
                f"The cluster has Ray {self._ray_version}, which hands back no results when it has a token. "
                "Upgrade it to Ray 2.53 or newer. If it has no token, set RAY_AUTH_MODE=disabled."
            )
        package = f"{job}.zip"
        content = upload.read_bytes()
        self._raise_for_status(
            self._request("PUT", f"/api/packages/gcs/{package}", _TRANSFER_TIMEOUT, data=content)
        )
        submission = {
            "entrypoint": f"exec python {ENTRY_SCRIPT} {job}",
            "submission_id": job,
            "runtime_env": {"working_dir": f"gcs://{package}", "env_vars": _STOP_SETTINGS},
        }
        self._raise_for_status(self._request("POST", "/api/jobs/", json=submission))

    def find(self, job: str) -> JobDetails | None:
        """None if the cluster has no such job, as when its head was replaced."""
        response = self._request("GET", f"/api/jobs/{job}")
        if response.status_code == HTTPStatus.NOT_FOUND and job in response.text:
            return None
        self._raise_for_status(response)
        return JobDetails.model_validate_json(response.content)

    def stop(self, job: str) -> None:
        """Stop a job, and wait until it has ended."""
        while (found := self.find(job)) and not found.status.is_terminal():
            self._raise_for_status(self._request("POST", f"/api/jobs/{job}/stop"))
            time.sleep(0.5)

    def download(self, job: JobDetails, name: str, target: Path) -> bool:
        """Copy a file from the job's outbox. False if there is none yet, or its node was lost."""
        if job.driver_node_id is None:
            return False
        query = {
            "node_id": job.driver_node_id,
            "filename": f"{on_head.OUTBOX}/{job.submission_id}/{name}",
            "lines": -1,
            "timeout": _TRANSFER_TIMEOUT,
        }
        with self._request("GET", "/api/v0/logs/file", params=query, stream=True) as response:
            failed = response.status_code == HTTPStatus.INTERNAL_SERVER_ERROR
            if failed and (job.status == JobStatus.FAILED or "not found" in response.text):
                return False
            self._raise_for_status(response)
            try:
                with target.open("wb") as file:
                    file.writelines(response.iter_content(2**20))
            except requests.RequestException as error:
                raise ConnectionError(f"The connection to {self.address} broke.") from error
        return True

    def _request(
        self, method: str, path: str, timeout: float = _REQUEST_TIMEOUT, **options: Any
    ) -> requests.Response:
        try:
            response = requests.request(
                method, self.address + path, headers=self._headers, timeout=timeout, **options
            )
        except requests.RequestException as error:
            raise ConnectionError(
                f"No cluster answers at {self.address}. Check the address, and any tunnel to it."
            ) from error
        if response.status_code in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            response.close()
            raise InputError(
                f"The token for the cluster at {self.address} is missing or wrong. {_TOKEN_ADVICE}"
            )
        return response

    def _raise_for_status(self, response: requests.Response) -> None:
        if not response.ok:
            cause = (response.text.strip().splitlines() or [response.reason])[-1][:300]
            raise ConnectionError(f"The cluster at {self.address} answered {response.status_code}: {cause}")


def check_settings(address: str) -> None:
    """Refuse the addresses and tokens that `JobsClient` refuses before it connects."""
    _normalized_address(address)
    _token()


def _token() -> str:
    """The cluster's token, from the places where Ray looks for it and in Ray's order. Empty for none."""
    if os.environ.get("RAY_AUTH_MODE", "").lower() == "disabled":
        return ""
    token = os.environ.get("RAY_AUTH_TOKEN", "").strip() or _token_from_file()
    if not (token.isascii() and token.isprintable()):
        raise InputError(f"The token has characters that no token has. {_TOKEN_ADVICE}")
    return token


def _token_from_file() -> str:
    named = os.environ.get("RAY_AUTH_TOKEN_PATH")
    path = Path(named) if named else Path.home() / ".ray" / "auth_token"
    if path.is_file():
        return path.read_text(encoding="utf-8-sig", errors="replace").strip()
    if named:
        raise InputError(f"RAY_AUTH_TOKEN_PATH names {path}, which is no file.")
    return ""


def _normalized_address(address: str) -> str:
    parts = urlsplit(address if "://" in address else f"http://{address}")
    if "@" in address or parts.query or parts.fragment:
        raise InputError(
            f"--address is stored with the results, so it cannot hold credentials. {_TOKEN_ADVICE}"
        )
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise InputError("--address must be the cluster's Jobs address, such as http://127.0.0.1:8265.")
    return parts.geturl().rstrip("/")
