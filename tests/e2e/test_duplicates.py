"""Keys and unique names, where they meet full queues, other pools and one another."""

import collections

import test_limits
from handling import ECHO, handler
from harness import pools, until


class Duplicates(test_limits.Faulty):
    def at_once(self, count, **submission):
        """All the calls are with the daemon before it can store the first."""
        flush = self.gate()
        clients = [self.connect() for _ in range(count)]
        for client in clients:
            client.send("Submit", **submission)
        self.call("Status")
        flush.open()
        return [client.receive() for client in clients]

    def fill_queue(self, on_full, queued):
        self.start_faulty(pools(default=f'max_workers = 0; queue_size = 5; on_full = "{on_full}";'))
        for _ in range(queued):
            self.submit("true")

    def test_one_key_costs_one_drop(self):
        self.fill_queue("drop_oldest", 5)
        self.assertEqual({reply["parameters"]["id"] for reply in self.at_once(20, argv=["true"], key="same")}, {6})
        self.assertEqual(self.states(), ["dropped"] + ["queued"] * 5)

    def test_a_job_does_not_drop_one_that_it_depends_on(self):
        self.fill_queue("drop_oldest", 4)
        for dependency in self.submit("--after", 1, "true"), 1:
            self.wpctl("submit", "--after", dependency, "true", code=75)
        self.assertEqual(self.states(), ["queued"] * 4 + ["waiting"])

    def test_duplicates_need_no_room(self):
        self.fill_queue("reject", 4)
        self.assertEqual({reply["parameters"].get("id") for reply in self.at_once(20, argv=["true"], unique="same")}, {5})

    def test_duplicates_that_wait_for_room_all_get_the_first_ones_job(self):
        self.fill_queue("block", 5)
        clients = [self.connect() for _ in range(5)]
        for client in clients:
            client.send("Submit", argv=["true"], key="same")
        until(lambda: self.pool()["blocked"])
        clients.pop(0).close()
        clients.pop().close()
        self.wpctl("cancel", 1)
        self.assertEqual([client.receive()["parameters"]["id"] for client in clients], [6] * 3)

    def test_each_different_job_costs_one_drop(self):
        self.fill_queue("drop_oldest", 5)
        self.at_once(20, argv=["true"])
        self.assertEqual(collections.Counter(self.states()), {"dropped": 20, "queued": 5})

    def test_a_failing_disk_costs_no_drop(self):
        self.fill_queue("drop_oldest", 5)
        (self.dir / "bad-disk").touch()
        self.wpctl("submit", "true", code=70)
        (self.dir / "bad-disk").unlink()
        until(lambda: self.call("Status")["store_healthy"])
        self.wpctl("add")
        self.wpctl("wait", 1, 2, 3, 4, 5)

    def test_a_unique_name_is_for_one_pool(self):
        self.start(pools(mail="max_workers = 0;", misc="max_workers = 0;"))
        ids = [self.submit("-p", pool, "--unique", "user-7", "true") for pool in ("misc", "mail", "mail", "misc")]
        self.assertEqual(ids, [1, 2, 2, 1])

    def test_a_number_is_not_taken_for_another_members_payload(self):
        self.start(pools(default=handler(ECHO)))
        client = self.connect()
        client.call("OpenBatch")
        client.send("AddItems", payloads=0, results=[1])
        self.assertIn("a list of them is a number", str(client.receive()))

    def test_a_key_compares_the_values_of_payloads(self):
        first, same, other = '{"a":[1,"\u00e9"],"b":1.50}', '{ "b": 15e-1, "a": [1, "\\u00e9"] }', '{"a":["\u00e9",1],"b":1.50}'
        self.start(pools(default=handler(ECHO)))
        self.assertEqual([self.submit("--key", "k", "--payload", payload) for payload in (first, same)], [1, 1])
        self.wpctl("submit", "--key", "k", "--payload", other, code=65)
        for payload in first, same:
            self.assertEqual(self.wpctl("map", "--key", "m", input=payload.encode()).stdout, first.encode() + b"\n")
        self.wpctl("map", "--key", "m", input=other.encode(), code=65)
        self.submit("--key", "s", "--payload", r'"\"xyz"')
        self.wpctl("submit", "--key", "s", "--payload", '"Zyz"', code=65)
