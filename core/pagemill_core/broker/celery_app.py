"""Celery's settings, which publishers and consumers share."""

from celery import Celery

from pagemill_core.broker.connection import SOCKET_TIMEOUT_SECONDS, RedisAddress


def celery_app(redis_url: str) -> Celery:
    address = RedisAddress(redis_url)
    app = Celery("pagemill", set_as_current=False, fixups=[])
    # Not `result_backend`, which another program's CELERY_RESULT_BACKEND would override.
    app.backend_cls = "disabled"
    app.conf.update(
        # Not `broker_url`, which another program's CELERY_BROKER_URL would override.
        broker_read_url=address.plain_url,
        broker_write_url=address.plain_url,
        broker_use_ssl=address.tls or False,
        accept_content=["json"],
        task_ignore_result=True,
        task_publish_retry=False,
        # Late acknowledgement makes the prefetch count the number of pages in progress.
        task_acks_late=True,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        worker_enable_prefetch_count_reduction=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_channel_error_retry=True,
        broker_transport_options={
            "socket_timeout": SOCKET_TIMEOUT_SECONDS,
            "socket_connect_timeout": SOCKET_TIMEOUT_SECONDS,
            "socket_keepalive": True,
            # Acknowledge in memory: one that failed in Redis would cost its slot for good.
            "ack_emulation": False,
            # One list per queue, so that its length is the number of tickets.
            "priority_steps": [0],
        },
    )
    return app
