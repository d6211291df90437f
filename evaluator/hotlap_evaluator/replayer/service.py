"""Carries out the judge's orders with one CUDA context."""

import gc
import signal

from hotlap_evaluator.exchange.channel import Channel
from hotlap_evaluator.exchange.cuda import Cupti, invoke, query
from hotlap_evaluator.exchange.replayer_messages import Done, Install, Remove, Run, Start, ToReplayer
from hotlap_evaluator.replayer.addresses import reserve_runners_addresses
from hotlap_evaluator.replayer.program import Modules, Program
from hotlap_evaluator.replayer.stopwatch import Stopwatch

_INSTALL_SECONDS = 60


def serve(judge: Channel[ToReplayer]) -> None:
    """Ends by an error, or by SIGALRM if the GPU does not answer."""
    start = judge.receive()
    assert isinstance(start, Start)
    invoke("cuInit", 0)
    invoke("cuCtxSetCurrent", query("cuDevicePrimaryCtxRetain", 0))
    reserve_runners_addresses()
    stopwatch, modules = Stopwatch(Cupti(start.cupti)), Modules()
    program: Program | None = None
    gc.freeze()
    judge.send(Done())
    while True:
        match order := judge.receive():
            case Install():
                cubins, *blocks = (judge.receive_fds(1)[0] for _ in range(1 + len(order.memory)))
                signal.alarm(_INSTALL_SECONDS)
                if program:
                    program.close()
                    modules.retire()
                program = Program(order, cubins, blocks, modules)
                stopwatch.install(program.capture)
                program.reset_variables()
            case Run() if program:
                signal.setitimer(signal.ITIMER_REAL, order.patience)
                clocks = stopwatch.run()
                program.reset_variables()  # now, so that the judge's next flush comes after it
            case Remove() if program:
                program.close()
                modules.unload_retired()
                program = None
        signal.alarm(0)
        judge.send(clocks if isinstance(order, Run) else Done())
