# One image for the admin and the workers. Its context is the repository's root.
FROM python:3.13-slim

COPY . /src
RUN pip install --no-cache-dir -c /src/constraints.txt /src
RUN useradd --uid 1000 agent && install -d -o agent -m 700 /data
COPY examples/containers/worker.py /app/worker.py

USER agent
ENV CRDT_MEMORY_DIR=/data/replica PYTHONUNBUFFERED=1
CMD ["python", "/app/worker.py"]
