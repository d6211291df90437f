"""Prints what follows in three network namespaces, with one cut off in mid-job."""

import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path

import click

from benchmarks import namespaces
from benchmarks.drill.stack import SLUG, Stack, Worker, wait_for
from benchmarks.drill.steps import Steps
from benchmarks.drill.uploads import TARGET, Competitors
from hotlap_cli.system.processes import die_with_parent

_SITE_ADDRESS = "10.8.0.1"
_JOB_SECONDS = 3


def ip(*commands: str, inside: tuple[str, ...] = ()) -> None:
    subprocess.run([*inside, "ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


def network_of(pid: int | str) -> str:
    return str(Path(f"/proc/{pid}/ns/net").readlink())


def add_host(stack: Stack, site_url: str) -> Worker:
    """A worker in a namespace of its own, whose one cable is named after it and leads to the site's."""
    number = len(stack.workers) + 1
    holder = subprocess.Popen(["unshare", "--net", "sleep", "infinity"], preexec_fn=die_with_parent())
    stack.enter_context(holder)
    stack.callback(holder.kill)
    wait_for("a namespace", lambda: network_of(holder.pid) != network_of("self"))
    cable, inside = f"worker-{number}", ("nsenter", f"--net=/proc/{holder.pid}/ns/net")
    ip(
        f"link add name {cable} type veth peer name eth0 netns {holder.pid}",
        f"address add 10.8.{number}.1/24 dev {cable}",
        f"link set {cable} up",
    )
    ip(
        f"address add 10.8.{number}.2/24 dev eth0",
        "link set eth0 up",
        f"route add {_SITE_ADDRESS} via 10.8.{number}.1",
        inside=inside,
    )
    return stack.add_worker(site_url, [*inside, *namespaces.AS_ORDINARY_USER], no_proxy="*")


def show(stack: Stack, steps: Steps) -> None:
    site = stack.add_site(_SITE_ADDRESS, HOTLAP_PRIVATE_NETWORK="true")
    workers = [add_host(stack, site.url) for _ in range(2)]
    stack.wait_until_ready()
    networks = {network_of(command.process.pid) for command in (site, *workers)}
    steps.check(
        "Two workers join with an address and a token", f"{len(networks)} networks", len(networks) == 3
    )

    competitors = stack.enter_context(closing(Competitors(stack.url, site.url, seed=1)))
    client, upload = competitors.clients[TARGET], competitors.send_slow(_JOB_SECONDS)
    cut_off = wait_for("the job to run", lambda: stack.running(upload.id))
    uploaded_at = client.submission(upload.id).submitted_at
    ip(f"link set {cut_off.name} down")
    since = time.monotonic()
    (other,) = set(workers) - {cut_off}
    wait_for("the other worker to take over", lambda: stack.running(upload.id) is other)
    taken = time.monotonic() - since
    steps.check("One's cable is pulled in mid-job", f"The other has the job after {taken:.0f} s", True)

    def stored() -> tuple[object, ...]:
        tables = ("evaluations", "jobs", "job_attempts")
        rows = [sorted(stack.sql(f"SELECT CAST({table} AS text) FROM {table}")) for table in tables]
        return client.submission(upload.id), client.board(SLUG, "cpu"), rows

    state, before = client.wait(upload.id), stored()
    attempts = [attempt[:2] for attempt in stack.attempts(upload.id)]
    steps.check(
        "The job ends",
        f"`{state.report and state.report.verdict}`, after the tries {', '.join(one for _, one in attempts)}",
        attempts == [(cut_off.name, "lost"), (other.name, "judged")]
        and (state.report and state.report.verdict, state.submitted_at) == ("passed", uploaded_at),
    )

    ip(f"link set {cut_off.name} up")
    wait_for("the late report", lambda: f"late report of {cut_off.name}" in site.output())
    steps.check("The cable is back", "Its report is refused, and no row changes", stored() == before)

    other.stop()
    again = competitors.send_slow(0)
    client.wait(again.id)
    attempts = [attempt[:2] for attempt in stack.attempts(again.id)]
    steps.check("The other stops", "The first judges the next job", attempts == [(cut_off.name, "judged")])


@click.command(help=__doc__)
@click.option("--lease-seconds", default=30.0, show_default=True)
def main(lease_seconds: float) -> None:
    namespaces.enter("net")
    ip("link set lo up", f"address add {_SITE_ADDRESS} dev lo")
    timing = {"lease_seconds": lease_seconds, "sweep_seconds": lease_seconds / 6}
    with tempfile.TemporaryDirectory() as scratch, Stack(Path(scratch), **timing) as stack, Steps() as steps:
        show(stack, steps)


if __name__ == "__main__":
    main()
