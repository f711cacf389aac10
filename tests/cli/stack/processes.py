import contextlib

import psutil

from tests.support.waiting import wait_until


def descendants(pid):
    return psutil.Process(pid).children(recursive=True)


def is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def wait_until_gone(processes):
    assert processes
    wait_until(lambda: not any(map(is_alive, processes)), what="the processes to end")


def listening_hosts(processes):
    hosts = set()
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            sockets = process.net_connections()
            hosts |= {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN}
    return hosts
