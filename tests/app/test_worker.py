import logging

from dialoggraph.app.worker import Worker


def test_jobs_go_before_background_steps_and_a_failed_or_cancelled_one_stops_nothing():
    worker = Worker()
    order = []

    def step():
        order.append("step")
        if order.count("step") == 1:
            worker.submit(lambda: order.append("second"))
        else:
            worker.stop()
        return True

    failed = worker.submit(lambda: 1 / 0)
    worker.submit(lambda: order.append("cancelled")).cancel()
    worker.submit(lambda: order.append("first"))
    worker.run(step)
    assert order == ["first", "step", "second", "step"]
    assert isinstance(failed.exception(), ZeroDivisionError)


def test_what_a_slow_job_logs_is_what_the_page_waits_for():
    worker = Worker()

    def load():
        worker.doing = "Loading"
        logging.getLogger("dialoggraph.hub").warning("Downloading %d MB", 800)
        return worker.doing

    said = worker.submit(load)
    worker.stop()
    worker.run(lambda: False)
    assert (said.result(), worker.doing) == ("Downloading 800 MB", None)
