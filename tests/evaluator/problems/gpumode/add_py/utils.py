raise AssertionError("this stale file is not listed in task.yml")
