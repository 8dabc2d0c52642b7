"""What `celery --app worker worker` loads."""

import os

from tasks import create_app

app = create_app(os.environ["AMQP_URL"], os.environ["TASK_QUEUE"], os.environ["TASK_QUEUE_TYPE"])
