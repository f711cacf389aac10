import time


def wait_until(condition, *, timeout=60, what=None):
    """Returns the first truthy value of `condition()`. The timeout only ends a hopeless wait."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still waiting for {what or condition}")
        time.sleep(0.02)
    return value
