"""The loads of auto.py. As a program, it is the handler that does their jobs."""

import json
import socket
import time


def compute(rounds):
    total = 0
    for number in range(rounds):
        total += number


def query(port):
    with socket.create_connection(("127.0.0.1", port)) as service:
        service.recv(1)


STEPS = {"compute": compute, "wait": time.sleep, "query": query}

if __name__ == "__main__":
    jobs, answers = open(3), open(4, "w", buffering=1)
    answers.write('{"ready": true}\n')
    for line in jobs:
        job = json.loads(line)
        for step, argument in job["payload"].items():
            STEPS[step](argument)
        answers.write(json.dumps({"id": job["id"]}) + "\n")
