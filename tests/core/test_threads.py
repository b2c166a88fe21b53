import threading
import warnings

from foldwise.core.threads import map_threads, recorded_warnings


def test_each_thread_records_its_own_warnings_while_another_starts_and_stops():
    together, shown = threading.Barrier(2), warnings.showwarning

    def work(category):
        with recorded_warnings() as caught:
            together.wait()
            if category is FutureWarning:
                together.wait()
            warnings.warn("unfinished", category, stacklevel=1)
        if category is UserWarning:
            together.wait()
        return caught

    assert map_threads(work, [UserWarning, FutureWarning], 2) == [{"UserWarning"}, {"FutureWarning"}]
    assert warnings.showwarning is shown
