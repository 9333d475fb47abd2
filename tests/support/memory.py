"""Peak resident memory, less the file pages that the system can take back."""

import threading

import psutil


def private_bytes():
    used = psutil.Process().memory_info()
    return used.rss - getattr(used, "shared", 0)


class PeakMemory:
    """``before`` and ``peak``, in GB, from samples taken fifty times a second."""

    def __enter__(self):
        self.before = self.peak = private_bytes() / 1e9
        self._done = threading.Event()
        self._watcher = threading.Thread(target=self._watch)
        self._watcher.start()
        return self

    def _watch(self):
        while not self._done.wait(0.02):
            self.peak = max(self.peak, private_bytes() / 1e9)

    def __exit__(self, *error):
        self._done.set()
        self._watcher.join()
