"""A workspace whose runs go to real workers."""

import os
import time

from temporalio.client import WorkflowExecutionStatus

from tests.fakes.postgres import Postgres
from tests.fakes.service import eventually
from tests.harness import Workspace

# On a busy machine, a short lease may end while its holder is only slow. That would put a write in doubt.
LONG_LEASE_SECONDS = 30
# For a worker that is to be lost, so that the takeover is quick.
SHORT_LEASE_SECONDS = 3


class Pool(Workspace):
    """It has a task queue of its own. Its settings are in the environment, where commands and workers find them."""

    def __init__(self, folder, store_url, temporal, monkeypatch):
        self.temporal = temporal
        self.queue = f"queue-{os.urandom(4).hex()}"
        for name in [name for name in os.environ if name.startswith("STUDIOLO_TEMPORAL")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("STUDIOLO_TEMPORAL", temporal.address)
        monkeypatch.setenv("STUDIOLO_TEMPORAL_QUEUE", self.queue)
        # Temporal awaits a task that it gave to a stopping worker for as long as the lease of the run's starter.
        monkeypatch.setenv("STUDIOLO_LEASE_SECONDS", str(SHORT_LEASE_SECONDS))
        super().__init__(folder, store_url)

    def worker(self, *arguments, env=None, lease=LONG_LEASE_SECONDS):
        """A process that is ready. Its `said()` is its output so far."""
        file = self.folder / f"worker-{len(self._processes)}.log"
        env = {"STUDIOLO_LEASE_SECONDS": str(lease)} | (env or {})
        with file.open("w") as output:
            process = self.start("worker", *arguments, env=env, stdout=output, stderr=output)
        process.said = file.read_text
        eventually(lambda: "Working on" in process.said() or process.poll() is not None, 120)
        assert process.poll() is None, process.said()
        return process

    def sql(self, text):
        return Postgres.query(self.store_url, text)

    def status(self, run):
        return self.store.log(run)["status"]

    def wait_for(self, run, status):
        eventually(lambda: self.status(run) == status, 120)
        return self.store.log(run)

    def count(self, status):
        return self.sql(f"SELECT COUNT(*) FROM studiolo.runs WHERE status = '{status}'")[0][0]

    def wait_until_none_runs(self):
        """Looks seldom, because each look takes processor time from the workers."""
        eventually(lambda: self.count("running") == 0 or time.sleep(0.5), 600)

    def workflow(self, run):
        return self.temporal.ask(lambda client: client.get_workflow_handle(f"studiolo-{run}").describe())

    def history(self, run):
        return self.temporal.ask(lambda client: client.get_workflow_handle(f"studiolo-{run}").fetch_history()).events

    def wait_for_end_of_workflow(self, run):
        eventually(lambda: self.workflow(run).status == WorkflowExecutionStatus.COMPLETED)

    def close(self):
        super().close()
        for file in self.folder.glob("worker-*.log"):
            print(f"{file.name}:\n{file.read_text()[-3000:]}")
