raise AssertionError("a problem's own evaluator must never run")
