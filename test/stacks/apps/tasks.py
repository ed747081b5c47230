import os
import sys

from celery import Celery, signals

import work

app = Celery("tasks", broker=os.environ["REDIS_URL"])
app.conf.beat_schedule = {"tick": {"task": "tick", "schedule": 0.25}}
job = app.task(work.job, name="job")


@signals.after_task_publish.connect(sender="tick")
def ticked(**_):
    work.urlopen("http://127.0.0.1:3000/tick/" + os.environ["DROVER_INSTANCE"], b"").close()


if __name__ == "__main__":
    for line in sys.stdin:
        job.delay(line.strip())
