import threading

from threadpoolctl import threadpool_info, threadpool_limits

from bids_hopf.basics.threads import in_threads, one_blas_thread


def blas_threads():
    return {found["num_threads"] for found in threadpool_info() if found["user_api"] == "blas"}


def test_parts_run_together_with_one_blas_thread_and_keep_their_order(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    both = threading.Barrier(2, timeout=60)

    def work(part):
        both.wait()
        return part, blas_threads()

    with one_blas_thread(), threadpool_limits(2, "blas"):
        assert in_threads(work, range(4)) == [(part, {1}) for part in range(4)]
        assert blas_threads() == {2}
