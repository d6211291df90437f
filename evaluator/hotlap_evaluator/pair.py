"""A judge and a runner, each in its sandbox, started ahead of their one job."""

import socket

from hotlap_evaluator.devices import Device
from hotlap_evaluator.exchange.channel import Channel, ChannelClosedError
from hotlap_evaluator.exchange.host_messages import TO_HOST, Warm, WarmUp
from hotlap_evaluator.sandbox import Confinement, Sandbox, SandboxError

_WARM_UP_SECONDS = 300
_NAMESPACE_HINT = (
    "The sandbox needs user namespaces. Check the sysctls user.max_user_namespaces and "
    "kernel.apparmor_restrict_unprivileged_userns; in a container, also its seccomp and /proc masks."
)


class Pair:
    """Both start importing at once, but leave the device alone until `warm_up`."""

    def __init__(self, device: Device, confinement: Confinement) -> None:
        shared = {"CUDA_VISIBLE_DEVICES": device.uuid or ""}
        # The judge's idle threads must not spin on the cores that a kernel is timed on.
        for_judge = {**shared, "OMP_WAIT_POLICY": "passive"}
        for_runner = shared if device.kind == "cuda" else {**shared, "TRITON_INTERPRET": "1"}
        host_end, judge_to_host = socket.socketpair()
        self.channel = Channel(host_end, TO_HOST)
        self.versions: dict[str, str] = {}
        judge_to_runner, runner_to_judge = socket.socketpair()

        def start(role: str, connections: list[socket.socket], variables: dict[str, str]) -> Sandbox:
            fds = [connection.fileno() for connection in connections]
            return Sandbox(
                confinement, f"hotlap_evaluator.{role}", [device.kind, *map(str, fds)], fds, variables
            )

        with judge_to_host, judge_to_runner, runner_to_judge:
            self.judge = start("judge", [judge_to_host, judge_to_runner], for_judge)
            self.runner = start("runner", [runner_to_judge], for_runner)

    def warm_up(self) -> None:
        try:
            self.channel.send(WarmUp())
            answer = self.channel.receive() if self.channel.readable(_WARM_UP_SECONDS) else None
        except ChannelClosedError:
            answer = None
        if not isinstance(answer, Warm):
            self.close()
            printed = "\n".join(
                dict.fromkeys(box.output.text().strip() for box in (self.runner, self.judge))
            ).strip()
            hint = f"\n{_NAMESPACE_HINT}" if "bwrap:" in printed else ""
            raise SandboxError(f"The sandbox did not start: {printed[-4000:] or 'it printed nothing'}{hint}")
        self.versions = answer.versions
        self.judge.start_accounting()
        self.runner.start_accounting()

    @property
    def alive(self) -> bool:
        return self.judge.exit_status() is None and self.runner.exit_status() is None

    def kill(self) -> None:
        self.runner.kill()
        self.judge.kill()

    def close(self) -> None:
        self.kill()
        self.runner.close()
        self.judge.close()
        self.channel.close()
